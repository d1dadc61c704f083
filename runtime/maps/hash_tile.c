/*
 * The lookups of a tile of packets in a hash map. Each step is a loop over the tile with no branch
 * on what it finds, so waits for memory overlap, and hits mix with misses at no cost. Nor does a
 * store's address depend on it: where loads may not pass such stores, that would chain the rounds.
 */
#include "base/bitset.h"
#include "runtime/maps/hash.h"

enum { MOST_CACHED_BUCKETS = 1 << 15 }; /* with more, each step fetches for the next */

struct tile_key {
	u32 words[MAX_KEY_WORDS];
};

SPECIALISED struct tile_key key_of(const tile_row *keys, u32 lane, u32 words)
{
	struct tile_key key = { 0 };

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
	u64 secret[MAX_KEY_WORDS];
};

SPECIALISED u32 code_of(const struct view *view, const tile_row *keys, u32 lane, u32 words)
{
	return hash_key(view->secret, (const u8 *)key_of(keys, lane, words).words,
			words * HASH_WORD);
}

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

/* Goes on from the second bucket to one that is empty or has the hash. */
static u32 read_further(const struct hash_index *index, u32 code)
{
	struct bucket entry;
	u32 at = code;

	do
		entry = bucket_read(index_bucket(index, ++at));
	while ((entry.id != 0) & (entry.hash != code));
	return entry.id;
}

/*
 * Finds the id that first has each hash, or 0, and returns the lanes that have one. Without @keys,
 * @found starts with the hashes.
 */
SPECIALISED u64 read_buckets(const struct view *view, u64 lanes, const tile_row *keys, u32 *found,
			     u32 words)
{
	u64 likely = 0, unsure = 0;
	tile_row codes;

	for (u64 left = lanes; left; left &= left - 1) {
		const u64 lane = (u64)__builtin_ctzll(left), bit = left & -left;
		const u32 code = keys ? code_of(view, keys, lane, words) : found[lane];
		const struct bucket first = bucket_read(index_bucket(&view->index, code));

		codes[lane] = code;
		found[lane] = first.id;
		likely |= bit & -(u64)(first.id != 0);
		unsure |= bit & -(u64)(first.hash != code);
	}
	for_each_bit(lane, unsure & likely) {
		found[lane] = read_further(&view->index, codes[lane]);
		likely ^= (u64)!found[lane] << lane;
	}
	return likely;
}

static u64 fetch_elements(const struct hash *hash, u64 lanes, u32 *found)
{
	const struct view view = { hash->index, hash->base.pool.base,
				   .stride = hash->base.pool.stride };
	const size_t last =
		hash->base.pool.value_offset + MIN(hash->base.map.stored_size, CACHE_LINE) - 1;
	const u64 likely = read_buckets(&view, lanes, NULL, found, 0);

	for_each_bit(lane, likely) {
		__builtin_prefetch(view.elements + found[lane] * view.stride);
		__builtin_prefetch(view.elements + found[lane] * view.stride + last);
	}
	return likely;
}

static __attribute__((noinline)) u32 find_alone(void *map, const tile_row *keys, u32 lane,
						u32 words)
{
	return hash_find_id(map, key_of(keys, lane, words).words);
}

SPECIALISED struct view view_of(const struct hash *hash, u32 words)
{
	const u32 padding = words * HASH_WORD - hash->base.map.def->key_size;
	struct view view = { hash->index, hash->base.pool.base, hash->base.pool.stride,
			     .last_word = UINT32_MAX >> 8 * padding };

	memcpy(view.secret, hash->base.map.instance->secret, ALIGN_UP(words, 2) * sizeof(u64));
	return view;
}

/* Leaves the likely ids in @found, and returns the lanes that have one. */
SPECIALISED u64 fetch_many(const struct hash *hash, u64 lanes, const tile_row *keys, u32 *found,
			   u32 words)
{
	const struct view view = view_of(hash, words);

	for_each_bit(lane, lanes) {
		found[lane] = code_of(&view, keys, lane, words);
		__builtin_prefetch(index_bucket(&view.index, found[lane]));
	}
	return fetch_elements(hash, lanes, found);
}

SPECIALISED void find_many(void *map, u64 lanes, const tile_row *keys, u32 *found, u32 words)
{
	const struct view view = view_of(map, words);
	const u64 likely = view.index.mask < MOST_CACHED_BUCKETS ?
				   read_buckets(&view, lanes, keys, found, words) :
				   fetch_many(map, lanes, keys, found, words);

	for_each_bit(lane, likely) {
		const struct tile_key key = key_of(keys, lane, words);

		if (unlikely(!has_key(&view, found[lane], &key, words)))
			found[lane] = find_alone(map, keys, lane, words);
	}
}

#define KEY_WORDS(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10)
#define DEFINE(name, words)                                                                    \
	static void name##_##words(void *map, u64 lanes, const tile_row *keys, tile_row found) \
	{                                                                                      \
		name(map, lanes, keys, found, words);                                          \
	}
#define AS_FUNCTIONS(words) DEFINE(find_many, words) DEFINE(fetch_many, words)
#define AS_OPS(words) { hash_find_id, find_many_##words, fetch_many_##words },

KEY_WORDS(AS_FUNCTIONS)

const struct finder_ops *hash_finder(u32 size)
{
	static const struct finder_ops finders[MAX_KEY_WORDS] = { KEY_WORDS(AS_OPS) };

	return size <= MAX_KEY_WORDS * HASH_WORD ? &finders[(size - 1) / HASH_WORD] : NULL;
}
