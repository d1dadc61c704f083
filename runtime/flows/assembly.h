/* One datagram whose fragments are arriving. */
#pragma once

#include "runtime/flows/key.h"

enum { DATAGRAM_BLOCK = 8, MAX_DATAGRAM_SIZE = UINT16_MAX };

/* The bytes so far. A plain IP header goes right before them. */
struct assembly {
	u64 has_block[(MAX_DATAGRAM_SIZE + 1) / DATAGRAM_BLOCK / 64];
	u32 block_count;
	u32 capacity, furthest;
	u32 cut; /* the first byte that a snap length has cut off */
	bool has_last;
	u8 header[IPV6_HEADER_SIZE], bytes[];
};

/* It outlasts its assembly, so that copies of its fragments find their flow. */
struct datagram {
	struct flow_key flow;
	struct assembly *assembly;
	u32 number;
	bool has_conflict, was_whole;
};
