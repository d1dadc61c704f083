/* kelp_skim() in the process that has the engine, which has the file for the time of the call. */
#pragma once

#include "engine/engine.h"

enum { SKIM_GROUP = 1024 }; /* packets that may run between two looks at the clock */

/* @stretch has been checked. Returns 0, or a negative errno with @error filled in. */
int engine_skim(struct engine *engine, const struct kelp_stretch *stretch,
		struct kelp_skimmed *skimmed, struct kelp_error *error);
