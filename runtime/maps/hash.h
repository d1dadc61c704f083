/*
 * Hash maps: a pool of elements under an open-addressed index. Compiled code
 * looks keys up by itself (jit/opt/lower.c), so it shares this layout and hash.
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

/* The word at @at of a key that is padded with zeros. */
SPECIALISED u64 hash_word(const u8 *key, u32 size, u32 at)
{
	u32 word = 0;

	if (at + HASH_WORD <= size)
		return load_u32(key + at);
	for (u32 i = size; i > at; i--)
		word = word << 8 | key[i - 1];
	return word;
}

/*
 * Pair-multiply (Thorup, "High speed hashing for integers and strings"): the products
 * do not wait for each other. The sum is stirred whenever the secret starts again.
 */
SPECIALISED u32 hash_key(const u64 *secret, const u8 *key, u32 size)
{
	u64 sum = 0;

#pragma GCC unroll 5
	for (u32 at = 0; at < size; at += 2 * HASH_WORD) {
		const u32 i = at / HASH_WORD % SECRET_WORDS;

		if (at && !i)
			sum = hash_stir(sum);
		sum += (hash_word(key, size, at) + secret[i]) *
		       (hash_word(key, size, at + HASH_WORD) + secret[i + 1]);
	}
	return hash_finish(sum);
}

/* hash_tile.c: for a key of @size bytes, or NULL if that is too long. */
const struct finder_ops *hash_finder(u32 size);
u32 hash_find_id(void *map, const u32 *key);

/* NULL unless @map is a hash map whose lookups give its stored values. */
const struct hash *map_as_hash(const struct map *map);

/* The element may have been removed by now, and then its link is not for us. */
void hash_note_shared_use(struct element *element);
