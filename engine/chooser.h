/*
 * Choosing between lanes and scalar code as the traffic changes. Lanes do the work of
 * every path, so scalar code wins when packets are so alike that its branches are
 * predicted, or leave a long program early. Nothing but a clock can tell, so now and then
 * each runs a few timed slices. They give the same results, so only speed depends on it.
 */
#pragma once

#include "jit/jit.h"

enum { LEAST_FOR_LANES = 8 }; /* packets in a batch */

struct chooser {
	batch_fn *holder, *challenger;
	s64 packets_left; /* until the next challenge */
	u32 slices;	  /* so far in this one: first the holder's, then the challenger's */
	u32 wins;	  /* of the challenger */
	u64 least[2];	  /* the cheapest slice of each, in that order */
};

struct chooser chooser_start(batch_fn *lanes, batch_fn *scalar);
void chooser_run(struct chooser *chooser, struct kelp_packet *packets, size_t n, u32 *verdicts);

/* Takes what a packet cost in the challenge's next slice. */
void chooser_score(struct chooser *chooser, u64 cost);
