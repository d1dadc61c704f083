/*
 * Hash maps: a pool of elements under an open-addressed index. Compiled code
 * looks keys up by itself (jit/build/map.c), so it shares this layout and hash.
 *
 * Only the index depends on the secret seed: walks and evictions go by the
 * pool's numbers. An LRU map evicts by the clock algorithm, with an element's
 * link as its "used lately" bit, so a lookup writes no list.
 */
#pragma once

#include "runtime/hash_index.h"
#include "runtime/maps/pool.h"

enum { HASH_WORD = 4 }; /* a key is hashed in words of this many bytes */

enum { ELEMENT_IS_USED = 1 << 1 | ELEMENT_IS_LIVE };

/* Where a key is, or the empty bucket where it would go. */
struct probe {
	struct bucket *bucket;
	struct bucket entry; /* as it was read, with the key's hash */
};

struct hash {
	struct pooled_map base;
	struct hash_index index;
	bool evicts;
	struct probe (*probe)(const struct hash *hash, const void *key);
};

/* NULL unless @map is a hash map whose lookups give its stored values. */
const struct hash *map_as_hash(const struct map *map);

/* The two steps, in order, that bring into the cache what lookups of these hashes will read. */
typedef void hash_prefetcher(const struct hash *hash, const u32 *codes, u32 count);
hash_prefetcher hash_prefetch_buckets, hash_prefetch_elements;
