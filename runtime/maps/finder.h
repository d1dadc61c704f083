/* Looking keys up by number, for compiled code: one key, or one for each packet of a tile. */
#pragma once

#include "base/types.h"

enum { TILE_PACKETS = 64, MAX_KEY_WORDS = 10 };

/* A word for each packet of a tile. Rows start on a multiple of 16 bytes. */
typedef u32 tile_row[TILE_PACKETS];

typedef void tile_finder(void *subject, u64 lanes, const tile_row *keys, tile_row found);

/* A key is in words, the last padded with zeros. Finding changes nothing that a program can see. */
struct finder_ops {
	/* Gives 0 for none. */
	u32 (*find)(void *subject, const u32 *key);
	/*
	 * The same for each packet i that has a bit in @lanes: word w of its key is keys[w][i]. The
	 * other packets' words may be anything, and so may what they get. It also starts to fetch
	 * whatever the numbers stand for. In a shared map that is all: a miss may be wrong.
	 */
	tile_finder *find_many;
	tile_finder *fetch_many; /* if set: only starts to fetch, and so waits less */
};

static inline tile_finder *fetcher_of(const struct finder_ops *ops)
{
	return ops->fetch_many ?: ops->find_many;
}

/* Only fetches, in the map whose address is in the first words of the key. It finds nothing. */
enum { MAP_WORDS = 2 };
extern const struct finder_ops any_map_fetcher;
