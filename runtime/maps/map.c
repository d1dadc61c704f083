/* Making a map of any kind, and the host's operations on it. */
#include <stdlib.h>

#include "base/error.h"
#include "bytecode/abi/map_kinds.h"
#include "runtime/maps/impl.h"

static const struct map_class *const classes[] = {
	[STORAGE_ARRAY] = &array_class, [STORAGE_SLOTS] = &slots_class,
	[STORAGE_HASH] = &hash_class,	[STORAGE_TRIE] = &lpm_class,
	[STORAGE_QUEUE] = &queue_class, [STORAGE_RING] = &ring_class,
	[STORAGE_BLOOM] = &bloom_class, [STORAGE_STRINGS] = &string_set_class,
};

_Static_assert(ARRAY_SIZE(classes) == STORAGE_COUNT, "each kind of storage has a class");

static bool holds_links(const struct map_def *def)
{
	return map_kind_has(def->kind, MAP_OF_PROGRAMS) || map_def_holds_maps(def);
}

/* One block holds the class's structure, then the definition, then the name. */
static struct map *allocate(size_t size, const struct map_def *def)
{
	const size_t name_size = strlen(def->name) + 1;
	u8 *block = calloc(1, size + sizeof(*def) + name_size);
	struct map_def *copy;

	if (!block)
		return NULL;
	copy = (struct map_def *)(block + size);
	*copy = *def;
	copy->name = memcpy(copy + 1, def->name, name_size);
	((struct map *)block)->def = copy;
	return (struct map *)block;
}

static const struct map_class *class_of(const struct map *map)
{
	return classes[map_kind(map->def->kind)->storage];
}

static int refuse_size(const struct map *map, struct kelp_error *error)
{
	return error_limit(
		error, "map '%s' has %llu MB, which takes the maps past their limit of %d MB",
		map->def->name,
		(unsigned long long)ALIGN_UP(class_of(map)->footprint(map), BIT(20)) >> 20,
		CONFIG_MAP_MEMORY_MB);
}

int map_create(struct instance *instance, const struct map_def *def, struct map **created,
	       struct kelp_error *error)
{
	const struct map_class *class = classes[map_kind(def->kind)->storage];
	struct map *map = allocate(class->size, def);

	if (!map)
		return error_no_memory(error);
	map->stored_size = holds_links(def) ? sizeof(struct map_link) : def->value_size;
	map->traits = map_kind(def->kind)->traits;
	map->instance = instance;
	if (!class->grows && class->footprint(map) > MAX_MAP_BYTES) {
		const int err = refuse_size(map, error);

		free(map);
		return err;
	}
	if (class->init(map)) {
		map_destroy(map);
		return error_no_space(error, "map '%s'", def->name);
	}
	*created = map;
	return 0;
}

int map_pay_for(struct map *map, u64 count)
{
	const u64 entries = MAX(map->def->max_entries, 1);
	const u64 each = (class_of(map)->footprint(map) + entries - 1) / entries;
	const u64 cost = (count - map->paid_entries) * each;

	if (cost > map->instance->map_memory_left)
		return -ENOMEM;
	map->instance->map_memory_left -= cost;
	map->paid_entries = (u32)count;
	return 0;
}

int map_admit(struct map *map, struct kelp_error *error)
{
	const u64 size = class_of(map)->footprint(map);

	if (class_of(map)->grows || map->paid_entries)
		return 0;
	if (size > map->instance->map_memory_left)
		return refuse_size(map, error);
	map->instance->map_memory_left -= size;
	map->paid_entries = map->def->max_entries;
	return 0;
}

void map_destroy(struct map *map)
{
	if (map)
		map->ops->release(map);
	free(map);
}

void *map_lookup_inner(struct map *map, const void *key)
{
	const struct map_link *link = map->ops->find(map, key);

	return link ? link->target : NULL;
}

u64 map_walk_next(struct map *map, struct map_walk *walk)
{
	map->is_walked = true;
	return map->ops->next(map, walk);
}

static void copy_out(const struct map *map, void *value, const void *stored)
{
	if (holds_links(map->def))
		stored = &((const struct map_link *)stored)->number;
	memcpy(value, stored, map->def->value_size);
	if (map->def->has_timer)
		memset((u8 *)value + map->def->timer_offset, 0, sizeof(struct bpf_timer));
	if (map->area)
		map_export(map, value, 0, map->def->value_size);
}

int map_host_lookup(struct map *map, const void *key, void *value)
{
	const void *stored;

	if (!map->ops->find)
		return -KERNEL_ENOTSUPP;
	stored = map->ops->find(map, key);
	if (!stored)
		return -ENOENT;
	copy_out(map, value, stored);
	return 0;
}

/* The verifier took the inner shape on trust, so nothing else may go into a slot. */
static int resolve_map(const struct map *outer, struct map_link *link)
{
	const struct instance *instance = outer->instance;
	struct map *inner =
		link->number < instance->map_count ? instance->maps[link->number] : NULL;

	if (!inner)
		return -EBADF;
	if (!outer->def->inner || !map_def_fits(inner->def, outer->def->inner))
		return -EINVAL;
	link->target = inner;
	return 0;
}

static int resolve_program(const struct instance *instance, struct map_link *link,
			   struct kelp_error *error)
{
	const struct tail_target *target = NULL;
	int err;

	if (link->number >= instance->object->entries.count || !instance->options.resolve)
		return -EBADF;
	err = instance->options.resolve(instance->options.owner, link->number, &target, error);
	link->target = (void *)target;
	return err;
}

int map_set_link(struct map *map, const void *key, u32 number, u64 flags, struct kelp_error *error)
{
	struct map_link link = { .number = number };
	const int err = map_has(map, MAP_OF_PROGRAMS) ?
				resolve_program(map->instance, &link, error) :
				resolve_map(map, &link);

	return err ? err : map->ops->update(map, key, &link, flags);
}

static int check_writable(const struct map *map)
{
	if (!map->ops->update)
		return -KERNEL_ENOTSUPP;
	return map->def->is_constant ? -EPERM : 0;
}

/* A host must not forge a reference. */
static int update_with_nil(struct map *map, const void *key, const void *value, u64 flags)
{
	const u32 size = map->def->value_size;
	u8 *copy = malloc(size);
	int err;

	if (!copy)
		return -ENOMEM;
	refs_clear(&map->def->refs, memcpy(copy, value, size), 0, size);
	err = map->ops->update(map, key, copy, flags);
	free(copy);
	return err;
}

int map_host_update(struct map *map, const void *key, const void *value, u64 flags)
{
	const int err = check_writable(map);

	if (err)
		return err;
	if (!map_flags_are_valid(map, flags))
		return -EINVAL;
	if (map_has(map, MAP_OF_DEVICES) && map_kind(map->def->kind)->storage == STORAGE_HASH &&
	    !load_u32(value))
		return -EINVAL;
	if (holds_links(map->def))
		return map_set_link(map, key, load_u32(value), flags, NULL);
	if (map->area)
		return update_with_nil(map, key, value, flags);
	return map->ops->update(map, key, value, flags);
}

int map_host_delete(struct map *map, const void *key)
{
	const int err = check_writable(map);

	return err ? err : map->ops->remove(map, key);
}

int map_host_next(struct map *map, u64 *cursor, void *key, void *value)
{
	struct map_walk walk = { .position = *cursor };

	if (!map->ops->next || !map->ops->next(map, &walk))
		return -ENOENT;
	*cursor = walk.position;
	if (map->def->key_size)
		memcpy(key, walk.key, map->def->key_size);
	copy_out(map, value, walk.value);
	return 0;
}
