/* SPDX-License-Identifier: MIT */
/*
 * Part of kelp.h: looking into the heap. All is zero for a program that has none.
 * In maps and globals a host reads and writes every reference as nil, which is 0.
 */
#ifndef KELP_HEAP_H
#define KELP_HEAP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct kelp_buffer;

struct kelp_pauses {
	uint64_t count, total_ns, longest_ns;
};

/* Sizes count each object's 8-byte header, and garbage that has not been collected yet. */
struct kelp_heap_stats {
	uint64_t limit, used, peak;
	uint64_t refused; /* allocations that gave NULL */
	struct kelp_pauses minor, major;
	uint64_t class_count;
	uint64_t reserved[5];
};

/* The program's own classes follow these. Id 0 stands for kelp_value, and has no objects. */
enum kelp_class {
	KELP_CLASS_ARRAY = 1,
	KELP_CLASS_BYTES,
	KELP_CLASS_BIG, /* 256 bits of two's complement, lowest first */
	KELP_CLASS_DOUBLE,
};

struct kelp_class_stats {
	uint64_t allocations, bytes; /* since the open */
	uint64_t reserved[4];
	char name[80];
};

int kelp_get_heap_stats(struct kelp *kelp, struct kelp_heap_stats *stats);
int kelp_get_class_stats(struct kelp *kelp, uint32_t class_id, struct kelp_class_stats *stats);

/* In a snapshot, its bytes follow it, padded to a multiple of 8. */
struct kelp_object {
	uint32_t class_id, size;
};

/*
 * Collects, and copies out the live objects, one after another. There, and in maps and
 * globals until the next run, a reference reads as the offset of its object's bytes in
 * the snapshot, and a tagged integer n as 2n + 1. Check an offset before following it.
 */
int kelp_snapshot_heap(struct kelp *kelp, struct kelp_buffer *snapshot);

#ifdef __cplusplus
}
#endif

#endif
