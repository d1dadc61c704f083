#include "runtime/pool.h"

static u32 value_offset(const struct map *map)
{
	return ALIGN_UP(sizeof(struct element) + map->def->key_size, 8);
}

static size_t stride(const struct map *map)
{
	return value_offset(map) + ALIGN_UP((size_t)map->stored_size, 8);
}

u64 pool_footprint(const struct map *map)
{
	/* Element 0 is never used, and one is spare. */
	return ((u64)map->def->max_entries + 2) * stride(map);
}

int pool_init(struct pooled_map *map)
{
	map->pool = (struct pool){
		.base = pages_reserve(pool_footprint(&map->map)),
		.stride = stride(&map->map),
		.value_offset = value_offset(&map->map),
		.end = 1,
	};
	return map->pool.base ? 0 : -ENOMEM;
}

void pool_release(struct pooled_map *map)
{
	pages_release(map->pool.base, pool_footprint(&map->map));
}

u32 pool_add(struct pooled_map *map, const void *key, const void *stored)
{
	struct pool *pool = &map->pool;
	const u32 id = pool->next_free ? pool->next_free : pool->end++;
	struct element *element = pool_element(pool, id);

	if (pool->next_free)
		pool->next_free = element->link;
	pool->count++;
	*element = (struct element){ .is_live = true };
	memmove(element->key, key, map->map.def->key_size);
	map_store(&map->map, pool_value(pool, id), stored);
	return id;
}

void pool_remove(struct pool *pool, u32 id)
{
	*pool_element(pool, id) = (struct element){ .link = pool->next_free };
	pool->next_free = id;
	pool->count--;
}

bool pool_next(struct map *map, struct map_walk *walk)
{
	const struct pool *pool = &((struct pooled_map *)map)->pool;

	while (walk->position < pool->end - 1) {
		const u32 id = ++walk->position;
		struct element *element = pool_element(pool, id);

		if (element->is_live) {
			walk->key = element->key;
			walk->value = pool_value(pool, id);
			return true;
		}
	}
	return false;
}
