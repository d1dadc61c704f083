/* The host's operations on a map of any kind. */
#include <stdlib.h>

#include "runtime/maps/impl.h"
#include "runtime/membership.h"
#include "runtime/sharing/words.h"

/* False if it leads to a map that this run cannot have. */
static bool copy_link(const struct map *map, void *value, const struct map_link *link)
{
	const struct map *inner = map_def_holds_maps(map->def) ? map_follow(map, link) : NULL;
	const u32 number = inner ? inner->index : LOAD_ONCE(link->number);

	memcpy(value, &number, sizeof(number));
	return inner || map_has(map, MAP_OF_PROGRAMS);
}

static void copy_value(const struct map *map, void *value, u8 *stored)
{
	if (map->is_shared) {
		share_load(map, value, stored, 0, map->def->value_size);
		return;
	}
	memcpy(value, stored, map->def->value_size);
	if (map->def->has_timer)
		memset((u8 *)value + map->def->timer_offset, 0, sizeof(struct bpf_timer));
	if (map->area)
		map_export(map, value, 0, map->def->value_size);
}

/* An element to copy out: the one with a key, or for a @cursor the next. */
struct reading {
	const void *key;
	u64 *cursor;
	void *found_key;
	u8 *value;
	u32 cpus; /* that each have a value there, or 0 for only this run's */
};

static int try_reading(struct map *map, const struct reading *reading, struct map_walk *walk)
{
	if (reading->cursor) {
		*walk = (struct map_walk){ .position = *reading->cursor };
		if (!map->ops->next(map, walk))
			return -ENOENT;
		if (map->def->key_size)
			words_load(reading->found_key, walk->key, map->def->key_size);
	} else {
		walk->value = map->ops->find(map, reading->key);
		if (!walk->value)
			return -ENOENT;
	}
	if (map_def_holds_links(map->def))
		return copy_link(map, reading->value, walk->value) ? 0 : -ENOMEM;
	if (!reading->cpus)
		copy_value(map, reading->value, walk->value);
	for (u32 cpu = 0; cpu < reading->cpus; cpu++)
		copy_value(map, reading->value + (size_t)cpu * map->def->value_size,
			   map_value_of_cpu(map, walk->value, cpu));
	return 0;
}

static int read_element(struct map *map, const struct reading *reading)
{
	const u64 *reuses = map->ledger ? &map->ledger->reuses : NULL;
	struct map_walk walk;
	u64 seen;
	int err;

	if (map->class->locks_readers)
		map_lock(map);
	do {
		seen = reuses ? LOAD_ACQUIRE(*reuses) : 0;
		err = try_reading(map, reading, &walk);
	} while (reuses && !count_is_still(reuses, seen));
	if (map->class->locks_readers)
		map_unlock(map);
	if (!err && reading->cursor)
		*reading->cursor = walk.position;
	return err;
}

int map_host_lookup(struct map *map, const void *key, void *value)
{
	if (!map->ops->find)
		return -KERNEL_ENOTSUPP;
	return read_element(map, &(struct reading){ .key = key, .value = value });
}

int map_host_lookup_all(struct map *map, const void *key, void *values)
{
	return read_element(
		map, &(struct reading){ .key = key, .value = values, .cpus = map_cpus(map) });
}

int map_host_next(struct map *map, u64 *cursor, void *key, void *value)
{
	if (!map->ops->next)
		return -ENOENT;
	return read_element(map, &(struct reading){ NULL, cursor, key, value, 0 });
}

int map_host_next_all(struct map *map, u64 *cursor, void *key, void *values)
{
	return read_element(map, &(struct reading){ NULL, cursor, key, values, map_cpus(map) });
}

u32 map_host_count(struct map *map)
{
	struct map_walk walk = { 0 };
	u32 count = 0;

	if (map->values)
		return map->def->max_entries;
	if (map->class->count)
		return map->class->count(map);
	if (map->class->locks_readers)
		map_lock(map);
	while (map->ops->next && map->ops->next(map, &walk))
		count++;
	if (map->class->locks_readers)
		map_unlock(map);
	return count;
}

/* The verifier took the inner shape on trust, so nothing else may go into a slot. */
static int resolve_map(const struct map *outer, struct map_link *link)
{
	struct map *inner = instance_map_indexed(outer->instance, link->number);

	if (!inner)
		return -EBADF;
	if (!outer->def->inner || !map_def_fits(inner->def, outer->def->inner))
		return -EINVAL;
	link->target = inner;
	if (outer->is_shared)
		link->number = membership_pin(inner);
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

	if (map->is_shared)
		link.target = NULL;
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

static int update_element(struct map *map, const void *key, const void *value, u64 flags)
{
	const int err = check_writable(map);

	if (err)
		return err;
	if (!map_flags_are_valid(map, flags))
		return -EINVAL;
	if (map_has(map, MAP_OF_DEVICES) && map_kind(map->def->kind)->storage == STORAGE_HASH &&
	    !load_u32(value))
		return -EINVAL;
	if (map_def_holds_links(map->def))
		return map_set_link(map, key, load_u32(value), flags, NULL);
	if (map->area)
		return update_with_nil(map, key, value, flags);
	return map->ops->update(map, key, value, flags);
}

static void lock_for_host(const struct map *map)
{
	if (map->share)
		share_lock(map->share, true);
}

int map_host_update(struct map *map, const void *key, const void *value, u64 flags)
{
	int err;

	lock_for_host(map);
	err = update_element(map, key, value, flags);
	map_unlock(map);
	return err;
}

int map_host_update_all(struct map *map, const void *key, const void *values, u64 flags)
{
	const size_t size = map->def->value_size;
	int err;

	lock_for_host(map);
	err = update_element(map, key, (const u8 *)values + run_cpu(map->instance) * size, flags);
	for (u32 cpu = 0; !err && cpu < map_cpus(map); cpu++)
		map_store(map, map_value_of_cpu(map, map->ops->find(map, key), cpu),
			  (const u8 *)values + cpu * size);
	map_unlock(map);
	return err;
}

int map_host_delete(struct map *map, const void *key)
{
	int err;

	lock_for_host(map);
	err = check_writable(map) ?: map->ops->remove(map, key);
	map_unlock(map);
	return err;
}
