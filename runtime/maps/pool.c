#include "runtime/maps/pool.h"

static u32 value_offset(const struct map *map)
{
	return ALIGN_UP(sizeof(struct element) + map->def->key_size, 8);
}

static size_t stride(const struct map *map)
{
	return value_offset(map) + ALIGN_UP((size_t)map->stored_size, 8);
}

/* Element 0 is never used, and one is spare. */
static u32 last_id(const struct map *map)
{
	return map->def->max_entries + 1;
}

u64 pool_elements_size(const struct map *map)
{
	return ((u64)last_id(map) + 1) * stride(map);
}

static size_t set_size(const struct map *map)
{
	return ALIGN_UP(id_set_size(last_id(map)), CACHE_LINE);
}

u64 pool_footprint(const struct map *map)
{
	return set_size(map) + pool_elements_size(map);
}

int pool_init(struct pooled_map *map)
{
	const size_t start = set_size(&map->map);
	struct pool *pool = &map->pool;

	*pool = (struct pool){
		.stride = stride(&map->map),
		.value_offset = value_offset(&map->map),
		.end = 1,
	};
	if (extent_open(&pool->memory, start + pool->stride,
			MIN(pool_footprint(&map->map), start + MAX_MAP_BYTES + 3 * pool->stride)))
		return -ENOMEM;
	pool->base = pool->memory.base + start;
	id_set_init(&pool->live, last_id(&map->map), pool->memory.base);
	return 0;
}

void pool_release(struct pooled_map *map)
{
	extent_close(&map->pool.memory);
}

u32 pool_add(struct pooled_map *map, const void *key, const void *stored)
{
	struct pool *pool = &map->pool;
	const u32 id = pool->next_free ? pool->next_free : pool->end++;
	struct element *element = pool_element(pool, id);

	if (pool->next_free)
		pool->next_free = element->link;
	pool->count++;
	id_set_add(&pool->live, id);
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
	id_set_remove(&pool->live, id);
}

bool pool_next(struct map *map, struct map_walk *walk)
{
	const struct pool *pool = &((struct pooled_map *)map)->pool;
	const u32 id =
		walk->position < pool->end ? id_set_next(&pool->live, walk->position) : NO_ELEMENT;

	if (!id)
		return false;
	*walk = (struct map_walk){ pool_element(pool, id)->key, pool_value(pool, id), id };
	return true;
}

struct map_memory pool_memory(const struct map *map)
{
	const struct pool *pool = &((const struct pooled_map *)map)->pool;
	const size_t start = (size_t)(pool->base - pool->memory.base);

	return (struct map_memory){ pool->base, pool->memory.size - start,
				    pool->memory.limit - start };
}
