/* Arrays of plain values, data sections among them. Every element always exists. */
#include "runtime/maps/impl.h"

/* Values are aligned for the widest access that fits in one. */
static u32 array_stride(const struct map *map)
{
	return map->stored_size <= 4 ? 4 : ALIGN_UP(map->stored_size, 8);
}

static u64 values_size(const struct map *map)
{
	return (u64)array_stride(map) * map->def->max_entries + VALUES_PADDING;
}

/* Each CPU's values lie together, so that no two CPUs write one cache line. */
static u64 cpu_stride(const struct map *map)
{
	return map_cpus(map) ? ALIGN_UP(values_size(map), 2 * CACHE_LINE) : 0;
}

static u64 array_footprint(const struct map *map)
{
	return map_cpus(map) * cpu_stride(map) ?: values_size(map);
}

static void *array_lookup(struct map *map, const void *key)
{
	const u32 index = load_u32(key);

	return index < map->def->max_entries ? map->values + (size_t)index * map->stride : NULL;
}

static int array_update(struct map *map, const void *key, const void *stored, u64 flags)
{
	u8 *value = array_lookup(map, key);

	if (!value)
		return -E2BIG;
	if (flags & BPF_NOEXIST)
		return -EEXIST;
	map_note_loss(map, value, stored);
	map_store(map, value, stored);
	return 0;
}

static int array_remove(struct map *map UNUSED, const void *key UNUSED)
{
	return -EINVAL;
}

static bool array_next(struct map *map, struct map_walk *walk)
{
	if (!walk_next_index(walk, map->def->max_entries))
		return false;
	walk->value = array_lookup(map, walk->key);
	return true;
}

static void array_release(struct map *map)
{
	map_release_pages(map, map->values, array_footprint(map));
}

static struct map_memory array_memory(const struct map *map)
{
	return (struct map_memory){ map_value_of_cpu(map, map->values, 0), array_footprint(map),
				    array_footprint(map) };
}

static int array_init(struct map *map)
{
	static const struct map_ops ops = {
		.lookup = array_lookup,
		.find = array_lookup,
		.update = array_update,
		.remove = array_remove,
		.next = array_next,
		.release = array_release,
		.memory = array_memory,
	};

	map->ops = &ops;
	map->stride = array_stride(map);
	map->cpu_stride = cpu_stride(map);
	map->values = map_reserve_pages(map, array_footprint(map));
	if (!map->values)
		return -ENOMEM;
	map->values += run_cpu(map->instance) * map->cpu_stride;
	if (map->def->initial && !map->is_shared)
		map_store(map, map->values, map->def->initial);
	return 0;
}

const struct map_class array_class = { sizeof(struct map), array_footprint, array_init,
				       .has_no_structure = true };
