/* Packets that suit a program, and their places against unmapped pages. */
#pragma once

#include "tests/support/guard.h"
#include "tests/support/random.h"
#include "verifier/facts.h"

enum {
	/* Three groups of eight lanes and some over. The first two have no runts in them. */
	PACKET_COUNT = 27,
	MAX_PACKET_SPACE = 2048, /* rooms included */
	PACKET_SHELVES = 2,
};

struct packet_set {
	struct kelp_packet packets[PACKET_COUNT]; /* without their data */
	u8 bytes[PACKET_COUNT][MAX_PACKET_SPACE]; /* from the start of the head room */
};

static inline u32 packet_space(const struct kelp_packet *packet)
{
	return packet->headroom + packet->len + packet->tailroom;
}

/* Lengths and bytes come from the program's own constants, so that its tests go both ways. */
void packets_make(struct packet_set *set, const struct facts *facts, struct random *random);

/* Copies that last until @shelf is next used. Each shelf has other addresses. */
void packets_place(const struct packet_set *set, u32 shelf, enum guard_side side,
		   struct kelp_packet copies[PACKET_COUNT]);

/* A checksum of the bytes that a copy had when it was placed, and of those beside them. */
u32 packet_digest(const struct kelp_packet *placed, enum guard_side side);
