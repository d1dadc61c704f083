/*
 * A function that a timer may run. It runs between packets, on a stack of its own, so it is
 * proved and compiled as a further entry of its program, once for each map that it may meet.
 */
#pragma once

#include "base/types.h"

struct timer_callback {
	u32 pc, map;
	bool is_inner;		     /* the timer is in one of the maps in that map */
	const struct facts *facts;   /* its proof */
	struct timer_callback *next; /* that the same call may set */
};

static inline bool timer_callbacks_agree(const struct timer_callback *a,
					 const struct timer_callback *b)
{
	return a->pc == b->pc && a->map == b->map && a->is_inner == b->is_inner;
}
