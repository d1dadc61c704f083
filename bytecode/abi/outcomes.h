/* What each type of program means by its verdicts. */
#pragma once

#include "base/types.h"
#include "kelp.h"

/* As kelp_outcomes() describes them. */
struct outcomes {
	const struct kelp_outcome *at;
	u32 count;
};

struct outcomes outcomes_of(enum kelp_type type);

static inline u32 outcome_index(struct outcomes outcomes, u32 verdict)
{
	return MIN(verdict - outcomes.at->verdict, outcomes.count - 1);
}
