#include "engine/saved/copies.h"

#include <stdlib.h>

enum { PIECE_BYTES = 4096 };

bool map_can_be_copied(const struct map *map)
{
	return !map->area && !map->def->has_timer && (map->values || map->ops->next == pool_next);
}

static void copy_differences(u8 *to, const u8 *from, size_t size)
{
	for (size_t at = 0; at < size; at += PIECE_BYTES)
		if (memcmp(to + at, from + at, MIN(size - at, PIECE_BYTES)) != 0)
			memcpy(to + at, from + at, MIN(size - at, PIECE_BYTES));
}

static struct pool *pool_of(const struct map_copy *copy)
{
	return &((struct pooled_map *)copy->map)->pool;
}

static size_t size_of(const struct map_copy *copy)
{
	const struct map *map = copy->map;

	return map->values ? (size_t)map->def->max_entries * map->stride :
			     copy->tally.end * pool_of(copy)->stride;
}

bool copy_take(struct map_copy *copy, struct map *map)
{
	*copy = (struct map_copy){ map, .is_walked = map->is_walked };
	if (!map->values)
		copy->tally = *pool_of(copy)->tally;
	copy->bytes = calloc(size_of(copy), 1);
	if (copy->bytes)
		copy_differences(copy->bytes, map->values ?: pool_of(copy)->base, size_of(copy));
	return copy->bytes;
}

static const struct element *copied_element(const struct map_copy *copy, u32 id)
{
	return (const struct element *)(copy->bytes + id * pool_of(copy)->stride);
}

static bool is_live(const struct element *element)
{
	return element->state & ELEMENT_IS_LIVE;
}

static bool has_key_of(const struct map_copy *copy, u32 id, const struct element *element)
{
	return id < copy->tally.end && is_live(copied_element(copy, id)) &&
	       !memcmp(copied_element(copy, id)->key, element->key, copy->map->def->key_size);
}

/* Calls @mend for each of the first @end elements that is not as in the copy, until that fails. */
static bool mend_elements(const struct map_copy *copy, u32 end,
			  bool (*mend)(const struct map_copy *copy, u32 id))
{
	const struct pool *pool = pool_of(copy);
	const u32 together = (u32)MAX(PIECE_BYTES / pool->stride, 1);

	for (u32 first = 1; first < end; first += together) {
		const u32 last = MIN(first + together, end);

		if (last <= copy->tally.end &&
		    !memcmp(pool_element(pool, first), copied_element(copy, first),
			    (last - first) * pool->stride))
			continue;
		for (u32 id = first; id < last; id++)
			if (!mend(copy, id))
				return false;
	}
	return true;
}

static bool remove_stranger(const struct map_copy *copy, u32 id)
{
	const struct element *element = pool_element(pool_of(copy), id);

	if (is_live(element) && !has_key_of(copy, id, element))
		return !copy->map->ops->remove(copy->map, element->key);
	return true;
}

/* An ordinary update keeps the index right, once the pool is set to hand out the old number. */
static bool restore_element(const struct map_copy *copy, u32 id)
{
	const struct element *old = copied_element(copy, id);
	struct pool *pool = pool_of(copy);
	struct element *element = pool_element(pool, id);

	if (is_live(old) && !is_live(element)) {
		pool->tally->next_free = id;
		if (copy->map->ops->update(copy->map, old->key,
					   (const u8 *)old + pool->value_offset, BPF_ANY))
			return false;
	}
	/* A live element's link is its map's own, unless it only notes a use. */
	if (!is_live(old) || map_has(copy->map, MAP_EVICTS))
		element->state = old->state;
	memcpy(element->key, old->key, pool->stride - sizeof(*old));
	return true;
}

static bool put_back_pool(const struct map_copy *copy)
{
	struct pool *pool = pool_of(copy);
	const u32 end = pool->tally->end;

	if (!mend_elements(copy, end, remove_stranger) ||
	    !mend_elements(copy, copy->tally.end, restore_element))
		return false;
	memset(pool_element(pool, copy->tally.end), 0, (end - copy->tally.end) * pool->stride);
	*pool->tally = copy->tally;
	return true;
}

bool copy_put_back(const struct map_copy *copy)
{
	copy->map->is_walked = copy->is_walked;
	if (!copy->map->values)
		return put_back_pool(copy);
	copy_differences(copy->map->values, copy->bytes, size_of(copy));
	return true;
}
