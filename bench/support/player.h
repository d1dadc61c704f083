/*
 * Plays the same packets to a handle again and again. A program may change them, so it gets fresh
 * copies each time, and their clock goes on. Copying is not timed. Any failure ends the program.
 */
#pragma once

#include "bench/support/drive.h"

struct player {
	struct kelp *kelp;
	const struct kelp_packet *packets;
	u32 count; /* a multiple of USUAL_BATCH */
	u32 batch; /* divides USUAL_BATCH, which it is at first */
	u32 *verdicts;
	double seconds; /* of the last play */

	struct kelp_packet *copies;
	u8 *bytes;
	u64 clock_ns;
};

/* Takes over @kelp. */
void player_open(struct player *player, struct kelp *kelp, const struct kelp_packet *packets,
		 u32 count);
void player_close(struct player *player);

/* These take a player. The first copies all packets beforehand, the second a batch at a time. */
void play_fetched(void *player);
void play_cached(void *player);
