/*
 * The elements of a keyed map: numbered from 1, and never moved or unmapped.
 *
 * A removed element is handed out again, as in the kernel's preallocated maps,
 * so a stale value pointer still points at some value of the same map. Numbers
 * depend only on the order of operations, which makes walks repeatable.
 *
 * A shared pool has spares, and hands out the element that was removed longest ago, once no other
 * CPU can be looking at it. Only a program that finds the spares used up does not wait for that.
 * There, too, a walk goes by places: a replacement inherits its predecessor's, so a walk meets
 * each key that stays in the map exactly once.
 */
#pragma once

#include "runtime/maps/id_set.h"
#include "runtime/maps/impl.h"

enum { NO_ELEMENT = 0, ELEMENT_IS_LIVE = 1 };

/* The value follows the key, at a multiple of 8. */
struct element {
	/* Whether it is live, and above that a link: to the next free one, or else the map's to
	 * use. */
	u32 state;
	u8 key[];
};

struct pool_tally {
	u32 count; /* of live elements */
	u32 end;   /* no element from here on has been used */
	u32 next_free;
	u32 last_free, free_count; /* if it is shared */
	u32 hand;		   /* the map's to use */
};

/* What a shared pool knows of a number. The first two are XORed with it, so they start as it. */
struct pool_note {
	u32 place;  /* of the element with that number */
	u32 holder; /* of the place with that number */
	u64 retired;
};

struct pool {
	u8 *base;
	size_t stride;
	size_t value_offset; /* of this CPU's value, which may lie far from the key */
	struct pool_tally *tally, own_tally;
	struct pool_note *notes; /* NULL unless it is shared */
	struct id_set live;	 /* by place */
	struct extent memory;	 /* the set's words, then the elements */
};

/* A map whose elements are in a pool. */
struct pooled_map {
	struct map map;
	struct pool pool;
};

/* The pool can grow to max_entries elements and this many more, for replacements. */
u32 pool_spares(const struct map *map);
u32 pool_last_id(const struct map *map); /* element 0 is never used */
u64 pool_footprint(const struct map *map);
u64 pool_elements_size(const struct map *map);
u32 pool_count(const struct map *map);
bool pool_is_large(const struct map *map); /* enough for fetching ahead to gain */
int pool_init(struct pooled_map *pooled);
void pool_release(struct pooled_map *map);

/* Makes room for a further element, and for replacing any. Returns 0 or -ENOMEM. */
static inline int pool_reserve(struct pooled_map *map)
{
	struct pool *pool = &map->pool;
	const size_t start = (size_t)(pool->base - pool->memory.base);
	const size_t padding = map->map.share ? 0 : VALUES_PADDING;

	return map_reserve(&map->map, pool->tally->count + 1) ?:
								extent_reach(&pool->memory,
									     start + ((size_t)pool->tally->count + 3) * pool->stride +
										     padding);
}

/* Takes an element and fills it, to replace any @old one. @key and @stored may lie in the pool. */
u32 pool_add(struct pooled_map *map, const void *key, const void *stored, u32 old);

/* No reader may be able to reach it any longer. */
void pool_remove(struct pooled_map *map, u32 id);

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

static inline u32 pool_holder(const struct pool *pool, u32 place)
{
	return pool->notes ? place ^ LOAD_ACQUIRE(pool->notes[place].holder) : place;
}

static inline u32 element_link(const struct element *element)
{
	return LOAD_LINK(element->state) >> 1;
}

static inline void element_set_link(struct element *element, u32 link, struct ledger *ledger)
{
	PUT(ledger, element->state, link << 1 | ELEMENT_IS_LIVE);
}
