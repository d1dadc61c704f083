/* Arrays of plain values, data sections among them. Every element always exists. */
#include "runtime/maps/impl.h"

/* Values are aligned for the widest access that fits in one. */
static u32 array_stride(const struct map *map)
{
	return map->stored_size <= 4 ? 4 : ALIGN_UP(map->stored_size, 8);
}

static u64 array_footprint(const struct map *map)
{
	return (u64)array_stride(map) * map->def->max_entries + VALUES_PADDING;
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
	pages_release(map->values, array_footprint(map));
}

static struct map_memory array_memory(const struct map *map)
{
	return (struct map_memory){ map->values, array_footprint(map), array_footprint(map) };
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
	map->values = pages_reserve(array_footprint(map));
	if (!map->values)
		return -ENOMEM;
	if (map->def->initial)
		map_store(map, map->values, map->def->initial);
	return 0;
}

const struct map_class array_class = { sizeof(struct map), array_footprint, array_init,
				       .grows = false };
