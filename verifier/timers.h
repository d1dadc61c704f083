/* What verify() does once the program's own entry is proved. */
#pragma once

#include "verifier/verifier.h"

/* Returns as verify() does, and writes only a refusal to the options' report. */
int verify_callbacks(struct facts *facts, const struct verify_options *options, u64 budget,
		     struct kelp_error *error);
void release_callbacks(struct facts *facts);
