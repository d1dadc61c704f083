/* What helpers keep in the opaque structures of a program. */
#pragma once

#include "base/types.h"

/* In a struct bpf_iter_num. Any contents are safe, so a program may touch it. */
struct number_iterator {
	s32 current, end;
};

enum { MAX_LOOP_ROUNDS = 1 << 23 }; /* of one iterator or one bpf_loop, as in the kernel */

enum { DYNPTR_SIZE = 16, TIMER_SIZE = 16 };

enum { SEARCH_SIZE = 264 }; /* of a struct kelp_search, in which any contents are safe too */

/* Of a struct kelp_endpoints and a struct kelp_transport. */
enum { ENDPOINTS_SIZE = 40, TRANSPORT_SIZE = 28 };

enum dynptr_kind { DYNPTR_NULL, DYNPTR_MEMORY, DYNPTR_PACKET };

/* The verifier has proved that only helpers have written it, in two aligned slots. */
struct dynptr {
	u8 *memory; /* the packet may move, so one of that has none */
	u32 offset;
	u32 size : 24;
	u32 kind : 8; /* enum dynptr_kind */
};

_Static_assert(sizeof(struct dynptr) == DYNPTR_SIZE, "it fills a struct bpf_dynptr");
