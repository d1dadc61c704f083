/* The counts of each compiled function, summed over all programs and handles that have it. */
#pragma once

#include "cli/coverage/coverage.h"

/* A struct kelp_place that outlasts its handle. */
struct spot {
	const struct routine *routine;
	char *file, *text; /* which it may share with the spot before */
	u32 offset;	   /* of its first instruction in the routine */
	u32 size, line, column, flags;
	u64 counts[KELP_COUNT_VERDICTS];
	u64 *verdicts; /* by outcome, or NULL if it has decided none */
};

struct routine {
	u64 digest;
	char *name;
	u32 type; /* enum kelp_type */
	size_t count;
	struct spot spots[];
};

#define for_each_spot(spot, routine)                                                              \
	for (__auto_type spot = &(routine)->spots[0]; spot < (routine)->spots + (routine)->count; \
	     spot++)

/* A spot with the line of its end, or failing that its last with any line; or NULL. */
const struct spot *routine_last_line(const struct routine *routine);
