/*
 * The elements of a keyed map: numbered from 1, and never moved or unmapped.
 *
 * A removed element is handed out again, as in the kernel's preallocated maps,
 * so a stale value pointer still points at some value of the same map. Numbers
 * depend only on the order of operations, which makes walks repeatable.
 */
#pragma once

#include "runtime/maps/id_set.h"
#include "runtime/maps/impl.h"

enum { NO_ELEMENT = 0 };

/* The value follows the key, at a multiple of 8. */
struct element {
	u32 is_live : 1;
	u32 link : 31; /* the next free element; in a live one, the map's to use */
	u8 key[];
};

struct pool {
	u8 *base;
	size_t stride;
	u32 value_offset;
	u32 count;     /* of live elements */
	u32 end;       /* no element from here on has been used */
	u32 next_free; /* the most recently removed */
	struct id_set live;
	struct extent memory; /* the set's words, then the elements */
};

/* A map whose elements are in a pool. */
struct pooled_map {
	struct map map;
	struct pool pool;
};

/* The pool can grow to max_entries elements and one more, for replacements. */
u64 pool_footprint(const struct map *map);
u64 pool_elements_size(const struct map *map);
int pool_init(struct pooled_map *map);
void pool_release(struct pooled_map *map);

/* Makes room for a further element, and for replacing any. Returns 0 or -ENOMEM. */
static inline int pool_reserve(struct pooled_map *map)
{
	struct pool *pool = &map->pool;
	const size_t start = (size_t)(pool->base - pool->memory.base);

	return map_reserve(&map->map, pool->count + 1) ?:
							 extent_reach(&pool->memory,
								      start + ((size_t)pool->count + 3) * pool->stride);
}

/* Takes an element and fills it. @key and @stored may point into the pool. */
u32 pool_add(struct pooled_map *map, const void *key, const void *stored);
void pool_remove(struct pool *pool, u32 id);

/* The next() and the memory() of every pooled map. */
bool pool_next(struct map *map, struct map_walk *walk);
struct map_memory pool_memory(const struct map *map);

static inline struct element *pool_element(const struct pool *pool, u32 id)
{
	return (struct element *)(pool->base + id * pool->stride);
}

static inline u8 *pool_value(const struct pool *pool, u32 id)
{
	return (u8 *)pool_element(pool, id) + pool->value_offset;
}
