#include "runtime/maps/pool.h"

/* A tile's packets nearly always share the map, so the others go without. */
static void fetch_from_first_map(void *subject UNUSED, u64 lanes, const tile_row *keys,
				 tile_row found)
{
	const u32 first = (u32)__builtin_ctzll(lanes);
	struct map *map = as_pointer((u64)keys[1][first] << 32 | keys[0][first]);

	if (map->finder && pool_is_large(map))
		fetcher_of(map->finder)(map, lanes, keys + MAP_WORDS, found);
}

const struct finder_ops any_map_fetcher = { .fetch_many = fetch_from_first_map };
