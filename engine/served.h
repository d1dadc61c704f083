/*
 * What the bpf(2) server asks of engines that share its maps. One engine keeps the maps, which
 * come and go. Others have a bundle, and make test runs of it.
 *
 * Like all that crosses the sandbox, these have no padding and hold no address.
 */
#pragma once

#include "bytecode/bundle.h"
#include "runtime/maps/map.h"

/* A map that the engine does not declare has this index, plus its number among the shared. */
enum { KEPT_MAPS_FOLLOW = 7 };

enum test_step {
	TEST_BEGIN, /* data is a struct test_run and the bytes of its packet */
	TEST_GO_ON, /* with the repeats that are left */
	TEST_TIMERS /* runs no packet */
};

/* The reader of one map of events. Any other map is only made known to the engine. */
struct test_reader {
	u64 map; /* its index */
	struct ring_reader reader;
};

struct test_packet {
	union {
		struct __sk_buff skb;
		struct xdp_md xdp;
	};
	u32 meta_size, size; /* the bytes of both follow */
};

struct test_run {
	u32 repeats;
	u32 network_offset;
	u32 headroom, tailroom;
	struct test_packet packet;
};

/* The packet's bytes follow only once no repeat is left. */
struct test_result {
	u32 repeats_left;
	u32 verdict, status;
	u32 has_events;
	u64 elapsed_ns; /* in this step */
	u64 next_timer; /* when one is due, or 0 */
	struct test_packet packet;
};

enum { MAX_TEST_BYTES = 1 << 17 };
