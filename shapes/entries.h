/* The entries of one map, packed as kelp.h takes and gives them. */
#pragma once

#include "shapes/catalog.h"

struct entries {
	const struct item *map;
	u8 *keys, *values;
	size_t count, capacity;
	u32 *order; /* after entries_sort(), the indexes by ascending key */
};

static inline u8 *entry_key(const struct entries *entries, size_t index)
{
	return entries->keys + index * entries->map->key.size;
}

static inline u8 *entry_value(const struct entries *entries, size_t index)
{
	return entries->values + index * item_value_size(entries->map);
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
 * Reads the map called @name, and returns 0 or a negative errno. A queue or stack keeps its order,
 * and a long array leaves out its zero elements.
 */
int entries_read(struct entries *entries, struct kelp *kelp, const char *name,
		 struct kelp_error *error);

/* Keys are ordered member by member, and prefixes by address. These two fail only when memory does.
 */
bool entries_sort(struct entries *entries);

/* Takes out those whose keys @others has. */
bool entries_subtract(struct entries *entries, const struct entries *others);

/* All of them, for kelp.h. */
struct kelp_elements entries_elements(const struct entries *entries);

void entries_release(struct entries *entries);
