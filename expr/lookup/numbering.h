/* Numbers things from 0 in the order in which they are first met. */
#pragma once

#include "base/arena.h"

/* Zeroed, it is empty. */
struct numbering {
	struct numbered *slots;
	u32 count, capacity;
};

/* The number of the pair, which is the old count if the pair is new. @thing is not NULL. */
u32 number_of(struct arena *arena, struct numbering *numbering, const void *thing, u64 detail);
