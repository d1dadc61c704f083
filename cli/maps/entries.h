/* The entries of one map, packed as kelp.h takes and gives them. */
#pragma once

#include "cli/maps/catalog.h"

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
	return entries->values + index * entries->map->value.size;
}

/* Makes room for @more entries after the last. These two fail only when memory does. */
bool entries_reserve(struct entries *entries, size_t more);

/*
 * Orders keys member by member and prefixes by address; a queue or stack keeps its
 * order. @twin gets the place in order of the first entry whose key is the same to
 * the map as the one before it, or 0.
 */
bool entries_sort(struct entries *entries, size_t *twin);

/*
 * Reads the map called @name, sorted. A long array leaves out its zero elements.
 * Reports any error and returns an enum exit_status.
 */
int entries_read(struct entries *entries, struct kelp *kelp, const char *name);

void entries_release(struct entries *entries);
