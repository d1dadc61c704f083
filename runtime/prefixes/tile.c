/*
 * Searching for a tile of keys at once, in passes. Each takes one step for all the keys that stand
 * at one kind of node, so no branch depends on a key, and the misses of a pass overlap.
 */
#include "runtime/prefixes/match.h"
#include "runtime/prefixes/search.h"

enum { CACHED_POOL = 256 << 10 }; /* the values of a smaller one are not worth fetching */

#define for_each_lane(lane, lanes)                                                           \
	for (u64 left_ = (lanes), lane; left_ && (lane = (u32)__builtin_ctzll(left_), true); \
	     left_ &= left_ - 1)

typedef u32 quad __attribute__((vector_size(16), may_alias));

struct tile {
	_Alignas(quad) tile_row references;
	tile_row best;
};

/* The lanes whose references have each of the two bits of a kind. */
struct kinds {
	u64 nodes, odd;
};

#ifdef __x86_64__
/* The first bytes of sixteen words, if no word is above 255. */
static inline __m128i narrow(quad a, quad b, quad c, quad d)
{
	return _mm_packus_epi16(_mm_packs_epi32((__m128i)a, (__m128i)b),
				_mm_packs_epi32((__m128i)c, (__m128i)d));
}

static inline u64 bytes_with_bit(__m128i bytes, int bit)
{
	return (u32)_mm_movemask_epi8(_mm_slli_epi16(bytes, 7 - bit));
}
#else
static inline uint8x16_t narrow(quad a, quad b, quad c, quad d)
{
	return vuzp1q_u8((uint8x16_t)vuzp1q_u16((uint16x8_t)a, (uint16x8_t)b),
			 (uint8x16_t)vuzp1q_u16((uint16x8_t)c, (uint16x8_t)d));
}

static inline u64 bytes_with_bit(uint8x16_t bytes, int bit)
{
	const uint8x16_t weights = (uint8x16_t)vdupq_n_u64(0x8040201008040201);
	const uint8x16_t bits = vtstq_u8(bytes, vdupq_n_u8((u8)BIT(bit))) & weights;

	return vaddv_u8(vget_low_u8(bits)) | (u32)vaddv_u8(vget_high_u8(bits)) << 8;
}
#endif

static inline struct kinds kinds_in(const tile_row references)
{
	const quad *q = (const quad *)references;
	struct kinds kinds = { 0 };

#pragma GCC unroll 4
	for (u32 lane = 0; lane < TILE_PACKETS; lane += 16, q += 4) {
		const __auto_type bytes = narrow(q[0] & KIND_MASK, q[1] & KIND_MASK,
						 q[2] & KIND_MASK, q[3] & KIND_MASK);

		kinds.nodes |= bytes_with_bit(bytes, 1) << lane;
		kinds.odd |= bytes_with_bit(bytes, 0) << lane;
	}
	return kinds;
}

/* The @lanes whose keys are not whole addresses. */
static inline u64 partial_lanes(const tile_row lengths, u64 lanes, u32 whole)
{
	const quad *q = (const quad *)lengths;
	quad differences = { 0 };
	u64 partial = 0;

#pragma GCC unroll 16
	for (u32 i = 0; i < TILE_PACKETS / 4; i++)
		differences |= q[i] ^ whole;
	if (likely(bytes_are_zero(&differences, sizeof(differences))))
		return 0;
	for (u32 lane = 0; lane < TILE_PACKETS; lane += 16, q += 4)
		partial |=
			bytes_with_bit(narrow((quad)(q[0] != whole) & 1, (quad)(q[1] != whole) & 1,
					      (quad)(q[2] != whole) & 1, (quad)(q[3] != whole) & 1),
				       0)
			<< lane;
	return partial & lanes;
}

/* Byte @depth of lane 0's address. Those of the other lanes follow, a word apart. */
static inline const u8 *column(const tile_row *keys, u32 depth)
{
	return (const u8 *)keys[1 + depth / sizeof(u32)] + depth % sizeof(u32);
}

static inline u16 stride_in(const u8 *strides, u64 lane)
{
	return *(const any_u16 *)&strides[lane * sizeof(u32)];
}

/* Any word leads to some slot, so this is for all lanes. */
SPECIALISED void step_root(const struct trie *trie, struct tile *tile, const tile_row *keys,
			   u32 root_bytes)
{
	const u32 *slots = trie->slots, *covers = trie->covers;
	const u8 *bytes = column(keys, 0);

#pragma GCC unroll 8
	for (u32 lane = 0; lane < TILE_PACKETS; lane++) {
		const size_t first = bytes[lane * sizeof(u32)];
		const size_t slot =
			root_bytes == 1 ? first : __builtin_bswap16(stride_in(bytes, lane));

		tile->references[lane] = LOAD_LINK(slots[slot]);
		tile->best[lane] = LOAD_LINK(covers[root_bytes == 1 ? 0 : first]);
	}
}

static inline void step_tables(const struct trie *trie, struct tile *tile, u64 lanes,
			       const u8 *bytes)
{
	for_each_lane(lane, lanes) {
		const u32 table = tile->references[lane];

		tile->references[lane] =
			LOAD_LINK(table_slots(trie, table)[bytes[lane * sizeof(u32)]]);
		tile->best[lane] = better(LOAD_LINK(*table_cover(trie, table)), tile->best[lane]);
	}
}

/* In a key's last stride there are no edges, so the first match is the best. */
SPECIALISED void step_lines(const struct trie *trie, struct tile *tile, u64 lanes,
			    const u8 *strides, bool is_last)
{
	for_each_lane(lane, lanes) {
		const struct line *line = line_at(trie, tile->references[lane]);
		const u64 matches = line_matches(line, stride_in(strides, lane));

		tile->references[lane] = first_of(line, matches);
		if (!is_last)
			tile->best[lane] = better(second_of(line, matches), tile->best[lane]);
	}
}

SPECIALISED void key_of_lane(u32 *key, const tile_row *keys, u64 lane, u32 size)
{
#pragma GCC unroll 5
	for (u32 word = 0; word < 1 + ALIGN_UP(size, sizeof(u32)) / sizeof(u32); word++)
		key[word] = keys[word][lane];
}

SPECIALISED void step_tails(const struct trie *trie, struct tile *tile, u64 lanes,
			    const tile_row *keys, u32 size)
{
	for_each_lane(lane, lanes) {
		const u32 tail = tile->references[lane];
		u32 key[MAX_KEY_WORDS];

		key_of_lane(key, keys, lane, size);
		tile->references[lane] =
			either(tail_matches(trie, tail, (const struct prefix *)key, size), tail, 0);
	}
}

/* Takes the @lanes through the stride that has byte @depth, and gives their new kinds. */
SPECIALISED struct kinds step_stride(const struct trie *trie, struct tile *tile, u64 lanes,
				     struct kinds kinds, const tile_row *keys, u32 depth, u32 size)
{
	const u32 end = stride_end(depth);

	if (depth % 2 == 0 && lanes & kinds.nodes & kinds.odd) {
		step_tables(trie, tile, lanes & kinds.nodes & kinds.odd, column(keys, depth));
		kinds = kinds_in(tile->references);
	}
	lanes &= kinds.nodes;
	step_tables(trie, tile, lanes & kinds.odd, column(keys, end - 1));
	if (end < size) {
		step_lines(trie, tile, lanes & ~kinds.odd, column(keys, end - 2), false);
		return kinds_in(tile->references);
	}
	step_lines(trie, tile, lanes & ~kinds.odd, column(keys, end - 2), true);
	return (struct kinds){ 0, kinds.odd & ~kinds.nodes };
}

static inline void finish(const struct tile *tile, tile_row found)
{
	const quad *references = (const quad *)tile->references, *best = (const quad *)tile->best;

#pragma GCC unroll 16
	for (u32 i = 0; i < TILE_PACKETS / 4; i++)
		((quad *)found)[i] =
			(references[i] | (best[i] & (quad)(references[i] == 0))) >> KIND_BITS;
}

/* For whole addresses of @size bytes. */
SPECIALISED void search_tile(const struct trie *given, u64 lanes, const tile_row *keys,
			     tile_row found, u32 size)
{
	/* A copy of what the steps read, which stays in registers across their loads. */
	const struct trie trie = { .slots = given->slots,
				   .covers = given->covers,
				   .lines = given->lines };
	struct kinds kinds;
	struct tile tile;

	if (given->root_bytes == 1) {
		step_root(&trie, &tile, keys, 1);
		kinds = step_stride(&trie, &tile, lanes, kinds_in(tile.references), keys, 1, size);
	} else {
		step_root(&trie, &tile, keys, 2);
		kinds = kinds_in(tile.references);
	}
	for (u32 depth = 2; depth < size && lanes & kinds.nodes; depth += 2)
		kinds = step_stride(&trie, &tile, lanes, kinds, keys, depth, size);
	step_tails(given, &tile, lanes & kinds.odd & ~kinds.nodes, keys, size);
	finish(&tile, found);
}

static inline u32 version_of_all(const struct trie *trie)
{
	return undoings(trie) + LOAD_ACQUIRE(trie->state->changes);
}

/* False if the trie was changing. Then each key is better off alone, since few are near the change.
 */
SPECIALISED bool search_shared_tile(const struct trie *trie, u64 lanes, const tile_row *keys,
				    tile_row found, u32 size)
{
	const u32 version = version_of_all(trie);

	if (version % 2)
		return false;
	search_tile(trie, lanes, keys, found, size);
	atomic_thread_fence(memory_order_acquire);
	return version_of_all(trie) == version;
}

static __attribute__((noinline)) void find_each(struct trie *trie, u64 lanes, const tile_row *keys,
						tile_row found)
{
	for_each_lane(lane, lanes) {
		u32 key[MAX_KEY_WORDS];

		key_of_lane(key, keys, lane, trie->key_bytes);
		found[lane] = trie->base.map.finder->find(trie, key);
	}
}

static inline void fetch_values(const struct pool *pool, const tile_row found)
{
	const uintptr_t values = (uintptr_t)pool_value(pool, NO_ELEMENT);

#pragma GCC unroll 8
	for (u32 lane = 0; lane < TILE_PACKETS; lane++)
		__builtin_prefetch((const void *)(values + found[lane] * pool->stride));
}

SPECIALISED void find_many(struct trie *trie, u64 lanes, const tile_row *keys, tile_row found,
			   u32 size, bool is_shared)
{
	const struct pool *pool = &trie->base.pool;
	u64 left = partial_lanes(keys[0], lanes, 8 * size);

	if (!is_shared)
		search_tile(trie, lanes & ~left, keys, found, size);
	else if (!search_shared_tile(trie, lanes & ~left, keys, found, size))
		left = lanes;
	if (unlikely(left))
		find_each(trie, left, keys, found);
	if (LOAD_ONCE(pool->tally->end) * pool->stride > CACHED_POOL)
		fetch_values(pool, found);
}

#define DEFINE_FIND_MANY(name, size, is_shared)                                                    \
	void trie_find_many_##name(void *subject, u64 lanes, const tile_row *keys, tile_row found) \
	{                                                                                          \
		find_many(subject, lanes, keys, found, size, is_shared);                           \
	}

TRIE_VARIANTS(DEFINE_FIND_MANY)
