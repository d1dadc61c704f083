/*
 * Choosing among the ways to run a program as the traffic changes: lanes or scalar code, of either
 * tier. Lanes do the work of every path, so scalar code wins when packets are so alike that its
 * branches are predicted, and a second tier loses when packets are not like its sample. Nothing but
 * a clock can tell, so now and then the holder and one of the others each run a few timed slices.
 * They give the same results, so only speed depends on it.
 */
#pragma once

#include "base/types.h"

enum { LEAST_FOR_LANES = 8, CHOOSER_SLICE = 256 }; /* packets */

/* Ways are numbered from 0, which holds at first. */
struct chooser {
	u32 ways, holder, challenger;
	u32 untried;	  /* challengers */
	s64 packets_left; /* until the next challenge */
	u32 slices;	  /* so far in this one: first the holder's, then the challenger's */
	u32 wins;	  /* of the challenger */
	u64 least[2];	  /* the cheapest slice of each, in that order */
};

struct chooser chooser_start(u32 ways);

/* Whether a batch of @n must begin with a timed slice. */
static inline bool chooser_wants_slice(const struct chooser *chooser, size_t n)
{
	return chooser->packets_left <= 0 && n >= LEAST_FOR_LANES;
}

/* The way that is to run that slice, and then what a packet cost in it. */
u32 chooser_on_trial(const struct chooser *chooser);
void chooser_score(struct chooser *chooser, u64 cost);
