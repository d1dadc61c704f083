/*
 * A few flows of all kinds, interleaved. Their segments are lost, late, fragmented and snapped, and
 * their connections open, close and fall silent. So at any packet much is half done.
 */
#pragma once

#include "tests/support/frames.h"
#include "tests/support/random.h"

enum { CONVERSATIONS = 8, MOST_DELAYED = 8, MOST_SAID = 120 };

/* Set only the seed. */
struct conversations {
	struct random random;
	u32 next[CONVERSATIONS][2]; /* the sequence numbers of the client and the server */
	struct segment delayed[MOST_DELAYED];
	u32 delayed_count;
	u16 datagrams;
	u64 time_ms;
};

/* Its payload is of at most MOST_SAID bytes, and lasts for ever. */
struct segment conversations_next(struct conversations *talk);
