/*
 * The index over a hash map's elements and over a flow table's records. It probes
 * linearly, is at most half full, and doubles as it fills. It knows no keys: its
 * user compares those of the ids that it finds.
 */
#pragma once

#include "base/types.h"

struct bucket {
	u32 hash;
	u32 id; /* 0 in an empty bucket */
};

struct hash_index {
	struct bucket *buckets;
	u32 mask;
};

/* Each returns 0 or -ENOMEM. The second makes room for one more, in an index of @count ids. */
int index_init(struct hash_index *index);
int index_reserve(struct hash_index *index, u32 count);
void index_release(struct hash_index *index);

/* The most bytes that an index of @count ids takes. */
u64 index_footprint(u64 count);

/* Where probing for @position starts, or goes on. */
static inline struct bucket *index_bucket(const struct hash_index *index, u32 position)
{
	return &index->buckets[position & index->mask];
}

static inline void index_put(struct hash_index *index, struct bucket entry)
{
	u32 position = entry.hash;

	while (index_bucket(index, position)->id)
		position++;
	*index_bucket(index, position) = entry;
}

/* @entry must be there. */
void index_remove(struct hash_index *index, struct bucket entry);
