/*
 * The index over a hash map's elements and over a flow table's records. It probes
 * linearly, is at most half full, and doubles as it fills. It knows no keys: its
 * user compares those of the ids that it finds.
 *
 * That of a shared map has a fixed size, and a ledger. A removal there may carry an id back past a
 * reader, which finds that out from the ledger's moves. It never empties the first bucket of one.
 */
#pragma once

#include "runtime/sharing/ledger.h"

struct bucket {
	_Alignas(u64) u32 hash;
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

/* The buckets of one that cannot grow. Fewer are full, since a miss beyond the first costs more. */
u64 index_fixed_size(u64 count);

/* Where probing for @position starts, or goes on. */
static inline struct bucket *index_bucket(const struct hash_index *index, u32 position)
{
	return &index->buckets[position & index->mask];
}

static inline struct bucket bucket_read(const struct bucket *bucket)
{
	const u64 word = LOAD_LINK(*(const any_u64 *)bucket);

	return (struct bucket){ (u32)word, (u32)(word >> 32) };
}

static inline void bucket_write(struct bucket *bucket, struct bucket entry, struct ledger *ledger)
{
	if (ledger)
		ledger_put64(ledger, (any_u64 *)bucket, (u64)entry.id << 32 | entry.hash);
	else
		*bucket = entry;
}

static inline struct bucket *index_vacancy(const struct hash_index *index, u32 position)
{
	while (index_bucket(index, position)->id)
		position++;
	return index_bucket(index, position);
}

static inline void index_put(struct hash_index *index, struct bucket entry)
{
	*index_vacancy(index, entry.hash) = entry;
}

/* @entry must be there. */
void index_remove(struct hash_index *index, struct bucket entry);
void index_remove_shared(struct hash_index *index, struct bucket entry, struct ledger *ledger);
