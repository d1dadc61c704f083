/* Maps as roots of the heap. */
#include "runtime/addresses.h"
#include "runtime/heap/impl.h"
#include "runtime/maps/pool.h"

static struct root_area area_of(const struct map *map)
{
	const struct pool *pool = &((const struct pooled_map *)map)->pool;
	const size_t entries = map->def->max_entries;

	if (map->values)
		return (struct root_area){ .table = { .base = map->values,
						      .size = entries * map->stride },
					   .stride = map->stride };
	return (struct root_area){
		.table = { .base = pool_value(pool, 0),
			   .size = pool_elements_size(map) - pool->value_offset },
		.stride = pool->stride,
		.used = &pool->tally->end,
		.pool = pool,
	};
}

int map_join_heap(struct map *map, struct heap *heap)
{
	struct root_area area = area_of(map);

	area.refs = &map->def->refs;
	if (map->def->initial)
		refs_clear(area.refs, map->values, 0, map->def->value_size);
	map->area = heap_add_area(heap, area);
	return map->area ? 0 : -ENOMEM;
}

void map_export(const struct map *map, void *bytes, u32 offset, u32 size)
{
	const struct instance *instance = map->instance;

	if (instance->snapshot_before > instance->batch_end)
		heap_export(instance->heap, &map->def->refs, bytes, offset, size);
	else
		refs_clear(&map->def->refs, bytes, offset, size);
}

static bool is_pointed_to(u64 value, size_t size, struct roots roots)
{
	for (u32 i = 0; i < root_count(roots); i++)
		if (!is_small_int(roots.words[i]) || roots.map->roots[i].is_interior)
			if (roots.words[i] - value <= size)
				return true;
	return false;
}

bool clear_removed_values(const struct root_area *area, struct roots roots)
{
	const struct pool *pool = area->pool;
	const struct pooled_map *map =
		(const void *)((const u8 *)pool - offsetof(struct pooled_map, pool));
	const u32 size = (u32)(pool->stride - pool->value_offset);
	bool are_cleared = true;

	for (u32 id = pool->tally->next_free; id; id = element_link(pool_element(pool, id))) {
		const u64 value = (uintptr_t)pool_value(pool, id);

		if (is_pointed_to(value, size, roots) ||
		    is_pointed_to(made_up_in_map(&map->map, value), size, roots))
			are_cleared = false;
		else
			refs_clear(area->refs, pool_value(pool, id), 0, size);
	}
	return are_cleared;
}
