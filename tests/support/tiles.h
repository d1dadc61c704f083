/* Asking a map's finder for keys that lie one after another, as compiled lanes would. */
#pragma once

#include <string.h>

#include "runtime/maps/map.h"

/* A key as a finder takes it. */
struct key_words {
	u32 words[MAX_KEY_WORDS];
};

static inline struct key_words key_in_words(const struct map *map, const void *key)
{
	struct key_words padded = { 0 };

	memcpy(padded.words, key, map->def->key_size);
	return padded;
}

/* The @count keys lie @stride bytes apart. The other lanes get words that mean nothing. */
static inline void find_in_tile(struct map *map, const void *keys, size_t stride, u32 count,
				u64 lanes, u32 *found)
{
	_Alignas(16) tile_row rows[MAX_KEY_WORDS], numbers;

	memset(rows, 0xa5, sizeof(rows));
	for (u32 lane = 0; lane < count; lane++) {
		const struct key_words key = key_in_words(map, (const u8 *)keys + lane * stride);

		for (u32 word = 0; word < MAX_KEY_WORDS; word++)
			rows[word][lane] = key.words[word];
	}
	map->finder->find_many(map, lanes, rows, numbers);
	memcpy(found, numbers, count * sizeof(u32));
}
