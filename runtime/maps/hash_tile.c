/*
 * The lookups of a tile of packets in a hash map. Each step is a loop over the tile with no branch
 * on what it finds, so waits for memory overlap, and hits mix with misses at no cost.
 */
#include "base/bitset.h"
#include "runtime/maps/hash.h"

/* A smaller index stays in the cache, and so sparse that a key is seldom past its first bucket. */
enum { MOST_CACHED_BUCKETS = 1 << 15 };

struct tile_key {
	u32 words[MAX_KEY_WORDS];
};

SPECIALISED struct tile_key key_of(const tile_row *keys, u32 lane, u32 words)
{
	struct tile_key key;

#pragma GCC unroll 10
	for (u32 i = 0; i < words; i++)
		key.words[i] = keys[i][lane];
	return key;
}

/* What the loops need of a map, apart from what their stores might change. */
struct view {
	struct hash_index index;
	const u8 *elements;
	size_t stride;
	u32 last_word; /* the bits of it that are the key's */
};

SPECIALISED bool has_key(const struct view *view, u32 id, const struct tile_key *key, u32 words)
{
	const u8 *stored = ((const struct element *)(view->elements + id * view->stride))->key;
	u32 difference = (load_u32(stored + (words - 1) * HASH_WORD) & view->last_word) ^
			 key->words[words - 1];

#pragma GCC unroll 10
	for (u32 i = 0; i + 1 < words; i++)
		difference |= load_u32(stored + i * HASH_WORD) ^ key->words[i];
	return !difference;
}

/* Each of these two returns the lanes that it is not sure of. */
SPECIALISED u64 try_cached(const struct view *view, const u64 *secret, u64 lanes,
			   const tile_row *keys, u32 *restrict found, u32 words)
{
	u64 unsure = 0;

	for_each_bit(lane, lanes) {
		const struct tile_key key = key_of(keys, lane, words);
		const u32 code = hash_key(secret, (const u8 *)key.words, words * HASH_WORD);
		const u32 id = index_bucket(&view->index, code)->id;

		found[lane] = id;
		unsure |= (u64)((id != 0) & !has_key(view, id, &key, words)) << lane;
	}
	return unsure;
}

/* A key is nearly always in one of two buckets. Gives the one where its probe ends, if either. */
static inline struct bucket likely_bucket(const struct hash_index *index, u32 code)
{
	const struct bucket first = bucket_read(index_bucket(index, code));

	return bucket_read(index_bucket(index, code + ((first.id != 0) & (first.hash != code))));
}

SPECIALISED u64 try_distant(const struct view *view, const struct hash *hash, u64 lanes,
			    const tile_row *keys, u32 *restrict found, u32 words)
{
	const size_t value_offset = hash->base.pool.value_offset;
	const u64 *secret = hash->base.map.instance->secret;
	u64 unsure = 0, hits = 0;

	for_each_bit(lane, lanes) {
		const struct tile_key key = key_of(keys, lane, words);

		found[lane] = hash_key(secret, (const u8 *)key.words, words * HASH_WORD);
		__builtin_prefetch(index_bucket(&view->index, found[lane]));
	}
	for_each_bit(lane, lanes) {
		const struct bucket entry = likely_bucket(&view->index, found[lane]);
		const u32 id = entry.id & -(u32)(entry.hash == found[lane]);

		__builtin_prefetch(view->elements + id * view->stride);
		__builtin_prefetch(view->elements + id * view->stride + value_offset + sizeof(u64));
		found[lane] = id;
		hits |= (u64)(id != 0) << lane;
		unsure |= (u64)(entry.id != id) << lane;
	}
	for_each_bit(lane, hits) {
		const struct tile_key key = key_of(keys, lane, words);

		unsure |= (u64)!has_key(view, found[lane], &key, words) << lane;
	}
	return unsure;
}

SPECIALISED void find_many(void *map, u64 lanes, const tile_row *keys, u32 *found, u32 words)
{
	const struct hash *hash = map;
	const u32 padding = words * HASH_WORD - hash->base.map.def->key_size;
	const struct view view = { hash->index, hash->base.pool.base, hash->base.pool.stride,
				   UINT32_MAX >> 8 * padding };
	u64 unsure;

	if (hash->index.mask < MOST_CACHED_BUCKETS && !hash->base.map.is_shared)
		unsure = try_cached(&view, hash->base.map.instance->secret, lanes, keys, found,
				    words);
	else
		unsure = try_distant(&view, hash, lanes, keys, found, words);
	for_each_bit(lane, unsure) {
		const struct tile_key key = key_of(keys, lane, words);

		found[lane] = hash_find_id(map, key.words);
	}
}

#define KEY_WORDS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10)
#define AS_FUNCTION(words)                                                                        \
	static void find_many_##words(void *map, u64 lanes, const tile_row *keys, tile_row found) \
	{                                                                                         \
		find_many(map, lanes, keys, found, words);                                        \
	}
#define AS_OPS(words) { hash_find_id, find_many_##words },

KEY_WORDS(AS_FUNCTION)

const struct finder_ops *hash_finder(u32 size)
{
	static const struct finder_ops finders[MAX_KEY_WORDS] = { KEY_WORDS(AS_OPS) };

	return size <= MAX_KEY_WORDS * HASH_WORD ? &finders[(size - 1) / HASH_WORD] : NULL;
}
