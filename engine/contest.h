/*
 * Choosing between lanes and scalar code as the traffic changes. Lanes do the work of
 * every path, so scalar code wins when packets are so alike that its branches are
 * predicted, or leave a long program early. Nothing but a clock can tell, so now and then
 * the two run a few slices in turns. They give the same results, so only speed depends on it.
 */
#pragma once

#include "jit/jit.h"

enum { LEAST_FOR_LANES = 8 }; /* packets in a batch */

struct contest {
	batch_fn *holder, *challenger;
	s64 packets_left; /* until the next challenge */
	u64 holder_cost;  /* of the slice just before the challenger's, or 0 if that is not next */
	u8 wins, losses;  /* of the challenger */
};

struct contest contest_start(batch_fn *lanes, batch_fn *scalar);
void contest_run(struct contest *contest, struct kelp_packet *packets, size_t n, u32 *verdicts);

/* Takes the cost of a slice, which contest->holder_cost says the owner of. */
void contest_score(struct contest *contest, u64 cost);
