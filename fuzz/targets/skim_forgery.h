/* A worker's answer to kelp_skim(), as the host takes it. */
#pragma once

#include "fuzz/choices.h"
#include "kelp.h"

/* The host must take @truth. Of a forgery of it, what it takes must lie inside the stretch. */
void check_forged_skim(const struct kelp_stretch *stretch, const struct kelp_skimmed *truth,
		       struct choices *choices);
