/* An expression against libpcap and a three-valued evaluator, on packets cut at every length. */
#pragma once

#include "base/types.h"

enum { MAX_TRIAL_FRAME = 256 };

struct expression_trial {
	const char *text; /* any at all: no name in it is looked up */
	int dlt;
	u32 flags; /* for the engine, or KELP_EXPR_SWAPPED */
	u32 frames;
	/* Returns the length of the next one. */
	u32 (*make_frame)(void *context, u8 frame[MAX_TRIAL_FRAME]);
	void *context;
};

/* Returns how many verdicts it has compared, unless it has a finding. */
u64 expression_try(const struct expression_trial *trial);
