/*
 * Searching for a tile of keys at once, in passes. Each takes one step for all the keys that stand
 * at one kind of node, so no branch depends on a key, and the misses of a pass overlap.
 */
#include "runtime/prefixes/match.h"
#include "runtime/prefixes/rows.h"
#include "runtime/prefixes/search.h"

/* With fewer elements, the nodes and values are in the cache and not worth fetching. */
enum { CACHED_ELEMENTS = 1 << 14 };

struct tile {
	_Alignas(CACHE_LINE) tile_row references;
	tile_row covers; /* what each lane's latest step has passed */
	tile_row best;
};

/* What the passes read. As a copy, it stays in registers. */
struct sweep {
	struct nodes nodes;
	const tile_row *keys;
	u64 lanes;
	bool fetches;
};

/* Sets of lanes. */
struct kinds {
	u64 tails, lines, tables;
};

ON_ROWS static inline struct kinds kinds_in(const struct tile *tile, u64 lanes)
{
	const struct low_bits bits = low_bits_of(tile->references);
	const u64 odd = bits.lanes[0] & lanes, nodes = bits.lanes[1] & lanes;

	return (struct kinds){ odd & ~nodes, nodes & ~odd, nodes & odd };
}

ON_ROWS static inline vector better_ones(vector answers, vector best)
{
	return answers | (best & (vector)(answers == 0));
}

/* Doing this twice for one step changes nothing, so it is for all lanes. */
ON_ROWS static inline void keep_covers(struct tile *tile)
{
	vector *best = (vector *)tile->best;

#pragma GCC unroll 16
	for (u32 i = 0; i < ROW_VECTORS; i++)
		best[i] = better_ones(((const vector *)tile->covers)[i], best[i]);
}

/* Byte @depth of lane 0's address. Those of the other lanes follow, a word apart. */
static inline const u8 *column(const struct sweep *sweep, u32 depth)
{
	const u8 *bytes = (const u8 *)sweep->keys[1 + depth / sizeof(u32)] + depth % sizeof(u32);

	__asm__("" : "+r"(bytes)); /* or it is worked out again for each lane */
	return bytes;
}

/* Any word leads to some slot, so this is for all lanes. */
ON_ROWS SPECIALISED void step_root(const struct sweep *sweep, struct tile *tile, u32 root_bytes)
{
#pragma GCC unroll 16
	for (size_t lane = 0; lane < TILE_PACKETS; lane++) {
		const size_t slot =
			__builtin_bswap32(sweep->keys[1][lane]) >> (32 - 8 * root_bytes);

		tile->references[lane] = LOAD_LINK(sweep->nodes.slots[slot]);
		tile->covers[lane] = LOAD_LINK(sweep->nodes.covers[slot / TABLE_SLOTS]);
	}
}

/* Far more prefetches than loads can be under way, so each pass has a loop of them before it. */
ON_ROWS static inline void step_tables(const struct sweep *sweep, struct tile *tile, u64 lanes,
				       u32 depth)
{
	const u8 *bytes = column(sweep, depth);

	if (sweep->fetches)
		for_each_lane(lane, lanes)
			__builtin_prefetch(table_slots(&sweep->nodes, tile->references[lane]) +
					   bytes[lane * sizeof(u32)]);
	for_each_lane(lane, lanes) {
		const u32 table = tile->references[lane];

		tile->references[lane] =
			LOAD_LINK(table_slots(&sweep->nodes, table)[bytes[lane * sizeof(u32)]]);
		tile->covers[lane] = LOAD_LINK(*table_cover(&sweep->nodes, table));
	}
}

/* In a key's last stride there are no edges, so the first match is the best. */
ON_ROWS SPECIALISED void step_lines(const struct sweep *sweep, struct tile *tile, u64 lanes,
				    u32 depth, bool is_last)
{
	const u8 *strides = column(sweep, depth);

	if (sweep->fetches)
		for_each_lane(lane, lanes)
			__builtin_prefetch(line_at(&sweep->nodes, tile->references[lane]));
	for_each_lane(lane, lanes) {
		const struct line *line = line_at(&sweep->nodes, tile->references[lane]);
		const entry_set matches =
			line_matches(line, *(const any_u16 *)&strides[lane * sizeof(u32)]);

		tile->references[lane] = first_of(line, matches);
		if (!is_last)
			tile->covers[lane] = second_of(line, matches);
	}
}

/* Takes the lanes from nodes at @depth to the end of its stride, and gives their new kinds. */
ON_ROWS SPECIALISED struct kinds step_stride(const struct sweep *sweep, struct tile *tile,
					     struct kinds kinds, u32 depth, u32 size)
{
	const u32 end = stride_end(depth);

	if (depth % 2 == 0 && kinds.tables) {
		step_tables(sweep, tile, kinds.tables, depth);
		kinds = kinds_in(tile, sweep->lanes);
		keep_covers(tile);
	}
	step_tables(sweep, tile, kinds.tables, end - 1);
	if (end < size) {
		step_lines(sweep, tile, kinds.lines, end - 2, false);
		kinds = kinds_in(tile, sweep->lanes);
	} else {
		step_lines(sweep, tile, kinds.lines, end - 2, true);
		if (!kinds.tables)
			return (struct kinds){ .tails = kinds.tails };
		kinds.lines = kinds.tables = 0;
	}
	keep_covers(tile);
	return kinds;
}

SPECIALISED void key_of_lane(u32 *key, const tile_row *keys, u64 lane, u32 size)
{
#pragma GCC unroll 5
	for (u32 word = 0; word < 1 + ALIGN_UP(size, sizeof(u32)) / sizeof(u32); word++)
		key[word] = keys[word][lane];
}

ON_ROWS SPECIALISED void step_tails(const struct trie *trie, const struct sweep *sweep,
				    struct tile *tile, u64 lanes, u32 size)
{
	if (sweep->fetches)
		for_each_lane(lane, lanes)
			__builtin_prefetch(prefix_at(trie, tile->references[lane]));
	for_each_lane(lane, lanes) {
		const u32 tail = tile->references[lane];
		u32 key[MAX_KEY_WORDS];

		key_of_lane(key, sweep->keys, lane, size);
		tile->references[lane] =
			either(tail_matches(trie, tail, (const struct prefix *)key, size), tail, 0);
	}
}

ON_ROWS static inline void give_numbers(const struct tile *tile, tile_row found)
{
	const vector *last = (const vector *)tile->references, *best = (const vector *)tile->best;

#pragma GCC unroll 16
	for (u32 i = 0; i < ROW_VECTORS; i++)
		((vector *)found)[i] = better_ones(last[i], best[i]) >> KIND_BITS;
}

/* For whole addresses of @size bytes. */
ON_ROWS SPECIALISED void search_tile(const struct trie *trie, const struct sweep *sweep,
				     tile_row found, u32 size)
{
	struct kinds kinds;
	struct tile tile;

	if (trie->root_bytes == 1)
		step_root(sweep, &tile, 1);
	else
		step_root(sweep, &tile, 2);
	kinds = kinds_in(&tile, sweep->lanes);
#pragma GCC unroll 16
	for (u32 i = 0; i < ROW_VECTORS; i++)
		((vector *)tile.best)[i] = ((const vector *)tile.covers)[i];
	if (trie->root_bytes == 1)
		kinds = step_stride(sweep, &tile, kinds, 1, size);
	for (u32 depth = 2; depth < size && kinds.lines | kinds.tables; depth += 2)
		kinds = step_stride(sweep, &tile, kinds, depth, size);
	step_tails(trie, sweep, &tile, kinds.tails, size);
	give_numbers(&tile, found);
}

static inline u32 version_of_all(const struct trie *trie)
{
	return undoings(trie) + LOAD_ACQUIRE(trie->state->changes);
}

/* False if the trie was changing. Then each key is better off alone, since few are near the change.
 */
ON_ROWS SPECIALISED bool search_shared_tile(const struct trie *trie, const struct sweep *sweep,
					    tile_row found, u32 size)
{
	const u32 version = version_of_all(trie);

	if (version % 2)
		return false;
	begin_attempt();
	search_tile(trie, sweep, found, size);
	end_attempt();
	return version_of_all(trie) == version;
}

void trie_find_each(void *subject, u64 lanes, const tile_row *keys, tile_row found)
{
	struct trie *trie = subject;

	for (; lanes; lanes &= lanes - 1) {
		const u32 lane = __builtin_ctzll(lanes);
		u32 key[MAX_KEY_WORDS];

		key_of_lane(key, keys, lane, trie->key_bytes);
		found[lane] = trie->base.map.finder->find(trie, key);
	}
}

static inline void fetch_values(const struct pool *pool, const tile_row found)
{
	const uintptr_t values = (uintptr_t)pool_value(pool, NO_ELEMENT);

#pragma GCC unroll 16
	for (u32 lane = 0; lane < TILE_PACKETS; lane++)
		__builtin_prefetch((const void *)(values + found[lane] * pool->stride));
}

ON_ROWS SPECIALISED void find_many(struct trie *trie, u64 lanes, const tile_row *keys,
				   tile_row found, u32 size, bool is_shared)
{
	const struct pool *pool = &trie->base.pool;
	u64 left = lanes & lanes_other_than(keys[0], 8 * size);
	const struct sweep sweep = { trie->nodes, keys, lanes & ~left,
				     LOAD_ONCE(pool->tally->end) > CACHED_ELEMENTS };

	if (!is_shared)
		search_tile(trie, &sweep, found, size);
	else if (!search_shared_tile(trie, &sweep, found, size))
		left = lanes;
	if (unlikely(left))
		trie_find_each(trie, left, keys, found);
	if (sweep.fetches)
		fetch_values(pool, found);
}

#define DEFINE_FIND_MANY(name, size, is_shared)                                            \
	ON_ROWS void trie_find_many_##name(void *subject, u64 lanes, const tile_row *keys, \
					   tile_row found)                                 \
	{                                                                                  \
		find_many(subject, lanes, keys, found, size, is_shared);                   \
	}

TRIE_VARIANTS(DEFINE_FIND_MANY)
