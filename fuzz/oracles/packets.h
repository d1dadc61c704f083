/* Packets that suit a program, and their places against unmapped pages. */
#pragma once

#include "tests/support/guard.h"
#include "tests/support/random.h"
#include "verifier/facts.h"

enum {
	/* Three groups of eight lanes and some over. The first two have no runts in them. */
	FEW_PACKETS = 27,
	MAX_PACKETS = 267,
	MAX_PACKET_SPACE = 2048, /* rooms included */
	PACKET_SHELVES = 2,
};

struct packet_set {
	u32 count;
	bool has_runts;
	struct kelp_packet packets[MAX_PACKETS]; /* without their data */
	u8 bytes[MAX_PACKETS][MAX_PACKET_SPACE]; /* from the start of the head room */
};

static inline u32 packet_space(const struct kelp_packet *packet)
{
	return packet->headroom + packet->len + packet->tailroom;
}

/* FEW_PACKETS, whose lengths and bytes come from the program's own constants. */
void packets_make(struct packet_set *set, const struct facts *facts, struct random *random);

/* Traffic as it often is: perhaps a long batch, in which packets of @earlier keep coming. */
void packets_make_repeats(struct packet_set *set, const struct packet_set *earlier,
			  const struct facts *facts, struct random *random);

/* Copies that last until @shelf is next used. Each shelf has other addresses. */
void packets_place(const struct packet_set *set, u32 shelf, enum guard_side side,
		   struct kelp_packet *copies);

/* Room for a batch, in which each array ends at an unmapped page. It lasts until the next call. */
struct kelp_packet *guarded_descriptors(u32 count);
u32 *guarded_verdicts(u32 count);

/* A checksum of the bytes that a copy had when it was placed, and of those beside them. */
u32 packet_digest(const struct kelp_packet *placed, enum guard_side side);
