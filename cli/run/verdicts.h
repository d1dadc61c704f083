/* How `kelp run` treats each type of program, and its verdicts. */
#pragma once

#include "base/types.h"
#include "kelp.h"

struct verdict_scheme {
	const char *type_name;
	bool needs_ethernet;
	bool trims;  /* the verdict is the number of bytes to keep */
	u32 goes_on; /* the verdict that gives a packet to the next program of a chain */
	const struct kelp_outcome *outcomes;
	u32 outcome_count;
};

struct verdict_scheme verdict_scheme(enum kelp_type type);

/* The place of kelp_outcome_of() among the outcomes, without a call for each packet. */
static inline u32 verdict_classify(const struct verdict_scheme *scheme, u32 verdict)
{
	return MIN(verdict - scheme->outcomes->verdict, scheme->outcome_count - 1);
}
