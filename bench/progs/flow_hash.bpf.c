/* Picks one of 251 back ends by a hash of the flow, with MurmurHash3's mixing steps. */
#include "flow.h"

enum { BACK_ENDS = 251 };

static __always_inline __u32 rotate_left(__u32 word, int count)
{
	return word << count | word >> (32 - count);
}

static __always_inline __u32 mix(__u32 hash, __u32 word)
{
	return rotate_left(hash ^ rotate_left(word * 0xcc9e2d51, 15) * 0x1b873593, 13) * 5 +
	       0xe6546b64;
}

static __always_inline __u32 flow_hash(struct cursor cursor)
{
	struct flow flow;
	__u32 hash;

	if (!take_flow(&cursor, &flow))
		return BACK_ENDS;
	hash = mix(mix(flow.protocol, flow.source), flow.destination);
	hash = mix(hash, (__u32)flow.source_port << 16 | flow.destination_port);
	hash = (hash ^ hash >> 16) * 0x85ebca6b;
	hash = (hash ^ hash >> 13) * 0xc2b2ae35;
	return (hash ^ hash >> 16) % BACK_ENDS;
}

PROGRAM(flow_hash)
