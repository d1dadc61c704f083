/*
 * One thread at a time in a sandboxed handle. A second would write into the slot that the first
 * is waiting on, so it is turned away before it touches anything, the handle's error included.
 */
#pragma once

#include "api/handle.h"

struct turn {
	struct kelp *kelp; /* NULL if there is nothing to give back */
	const void *previous;
	bool is_refused;
};

/* A thread may nest its turns, until one of them calls its @hosts_code. */
struct turn turn_claim(struct kelp *kelp, bool hosts_code);

/* Why this thread's last call on @kelp was turned away, or NULL if it was not. */
const struct kelp_error *turn_refusal(const struct kelp *kelp);
void turn_forget(const struct kelp *kelp);

static inline struct turn turn_take(struct kelp *kelp, bool hosts_code)
{
	return kelp->is_sandboxed ? turn_claim(kelp, hosts_code) : (struct turn){ 0 };
}

static inline void turn_end(const struct turn *turn)
{
	if (turn->kelp)
		atomic_store_explicit(&turn->kelp->user, turn->previous, memory_order_release);
}

/* Declares a turn that ends with its scope. */
#define TURN(name, kelp, hosts_code)                                        \
	const struct turn name __attribute__((cleanup(turn_end), unused)) = \
		turn_take(kelp, hosts_code)

/* Begins a call on a handle that returns an errno. */
#define TAKE_TURN(kelp)          \
	TURN(turn, kelp, false); \
	if (turn.is_refused)     \
	return -EBUSY
