/*
 * Choosing among the ways to run a program as the traffic changes: lanes or scalar code, of either
 * tier. Lanes do the work of every path, so scalar code wins when packets are so alike that its
 * branches are predicted, and a second tier loses when packets are not like its sample. Nothing but
 * a clock can tell, so now and then the holder and one of the others each run a few timed slices.
 * They give the same results, so only speed depends on it.
 */
#pragma once

#include "base/types.h"

/* In packets. */
enum { LEAST_FOR_LANES = 8, CHOOSER_SLICE = 256, CHOOSER_PERIOD = 1 << 19 };

/* Ways are numbered from 0, which holds at first. Times are numbers of packets. */
struct chooser {
	u32 ways, holder, challenger;
	u32 untried;	 /* challengers */
	u64 due;	 /* when the next challenge begins */
	u64 small_from;	 /* when batches too small for lanes may be timed */
	u32 slices;	 /* so far in this challenge: first the holder's, then the challenger's */
	u32 wins;	 /* of the challenger */
	u64 least[2];	 /* the cheapest slice of each, in that order */
	u64 ns, packets; /* so far in a slice that is made of small batches */
};

/* Unless the ways @differ_for_small batches, those are never timed. */
struct chooser chooser_start(u32 ways, bool differ_for_small, u64 now);

/* From when a small batch must be shown to chooser_wants_slice(). */
static inline u64 chooser_due_for_small(const struct chooser *chooser)
{
	return MAX(chooser->due, chooser->small_from);
}

/* Whether a batch of @n must begin with a timed slice. Small ones decide only if all are small. */
static inline bool chooser_wants_slice(struct chooser *chooser, size_t n, u64 now)
{
	if (n < LEAST_FOR_LANES)
		return now >= chooser_due_for_small(chooser);
	chooser->small_from = MAX(chooser->small_from, now + CHOOSER_PERIOD);
	return now >= chooser->due;
}

/* The way that is to run that slice, and then how long it took for how many @packets. */
u32 chooser_on_trial(const struct chooser *chooser);
void chooser_score(struct chooser *chooser, u64 ns, size_t packets, u64 now);
