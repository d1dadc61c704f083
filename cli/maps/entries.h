/* The entries of one map, packed as kelp.h takes and gives them. */
#pragma once

#include "cli/maps/catalog.h"

struct entries {
	const struct item *map;
	u8 *keys, *values;
	size_t count, capacity;
	u32 *order; /* after entries_read(), the indexes by ascending key */
};

static inline u8 *entry_key(const struct entries *entries, size_t index)
{
	return entries->keys + index * entries->map->key.size;
}

static inline u8 *entry_value(const struct entries *entries, size_t index)
{
	return entries->values + index * entries->map->value.size;
}

/* For a walk through the order that has come to @place. */
static inline void entries_prefetch(const struct entries *entries, size_t place)
{
	enum { AHEAD = 4 };

	if (place + AHEAD < entries->count) {
		__builtin_prefetch(entry_key(entries, entries->order[place + AHEAD]));
		__builtin_prefetch(entry_key(entries, entries->order[place + AHEAD] + 1));
		__builtin_prefetch(entry_value(entries, entries->order[place + AHEAD]));
	}
}

/* Makes room for @more entries after the last. These two fail only when memory does. */
bool entries_reserve(struct entries *entries, size_t more);

/* The first entry whose key is the same to the map as an earlier one's; both 0 if there is none. */
struct twins {
	size_t first, second;
};

bool entries_find_twins(const struct entries *entries, struct twins *twins);

/*
 * Reads the map called @name. Keys are ordered member by member and prefixes by address,
 * and a queue or stack keeps its order. A long array leaves out its zero elements.
 * Reports any error and returns an enum exit_status.
 */
int entries_read(struct entries *entries, struct kelp *kelp, const char *name);

void entries_release(struct entries *entries);
