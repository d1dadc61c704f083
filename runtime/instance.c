/* A run's life: making its maps from an object, adding to them, and letting them go. */
#include <stdlib.h>
#include <sys/random.h>

#include "base/error.h"
#include "bytecode/abi/map_kinds.h"
#include "runtime/addresses.h"
#include "runtime/flows/flows.h"
#include "runtime/membership.h"
#include "runtime/sharing/directory.h"
#include "runtime/slices.h"
#include "runtime/tables/tables.h"

_Static_assert(MAX_MAPS + TABLE_COUNT + MAX_LOTS <= MAX_INSTANCE_MAPS, "each lot has an index");

void instance_adopt(struct instance *instance, struct map *map, u32 index)
{
	map->index = index;
	instance->maps[index] = map;
	instance->map_count = MAX(instance->map_count, index + 1);
	if (map->share && map->def->has_timer)
		timers_watch(&instance->timers, &map->share->timers);
}

static int create_at(struct instance *instance, u32 index, const struct map_def *def,
		     struct kelp_error *error)
{
	struct map *map;
	const int err = map_create(instance, def, &map, error);

	if (!err)
		instance_adopt(instance, map, index);
	return err;
}

/* A map that is wrong in itself only stops the programs that use it, in instance_admit(). */
static int create_maps(struct instance *instance, struct kelp_error *error)
{
	const u32 count = instance->object->maps.count;
	const u32 room = count + TABLE_COUNT + (instance->member ? MAX_LOTS : 0);
	int err = 0;

	instance->maps = (struct map **)calloc(room, sizeof(*instance->maps));
	if (!instance->maps)
		return error_no_memory(error);
	instance->map_count = count + TABLE_COUNT;
	instance->map_memory_left = MAX_MAP_BYTES;
	for (u32 i = 0; !err && i < count; i++)
		if (!map_def_check(&instance->object->maps.at[i], NULL))
			err = create_at(instance, i, &instance->object->maps.at[i], error);
	return err;
}

static int fill_slot(struct map *map, const struct map_slot *slot, struct kelp_error *error)
{
	struct kelp_error cause = { 0 };

	if (map->def->key_size != sizeof(slot->key))
		return error_input(error, "map '%s' has initial slots, so its keys must be 4 bytes",
				   map->def->name);
	if (!map_set_link(map, &slot->key, slot->target, BPF_ANY, &cause))
		return 0;
	if (cause.code)
		return error_set(error, cause.kind, cause.code, "%s", cause.message);
	return error_input(error, "map '%s' cannot hold its initial value for key %u: %s",
			   map->def->name, slot->key,
			   slot->key >= map->def->max_entries ? "the map is too small" :
								"it is not of the declared shape");
}

/* A map that was there before this run keeps its slots. One of a worker's waits for the join. */
static int fill_slots(struct instance *instance, bool of_programs, struct kelp_error *error)
{
	for (u32 i = 0; i < instance->object->maps.count; i++) {
		struct map *map = instance->maps[i];

		if (!map || (map->is_shared && !map->is_fresh) ||
		    !(of_programs ? map_kind_has(map->def->kind, MAP_OF_PROGRAMS) :
				    map_kind(map->def->kind)->content == CONTENT_MAP))
			continue;
		vec_for_each(slot, &map->def->slots) {
			const int err = fill_slot(map, slot, error);

			if (err)
				return err;
		}
	}
	return 0;
}

static int create_heap(struct instance *instance, struct kelp_error *error)
{
	const struct instance_options *options = &instance->options;

	if (!instance->object->classes.count)
		return 0;
	instance->heap = heap_create(instance->object, options->heap_limit ?: DEFAULT_HEAP_MB << 20,
				     options->checks_heap, &instance->budget);
	if (!instance->heap)
		return error_no_space(error, "the heap");
	for (u32 i = 0; i < instance->map_count; i++)
		if (instance->maps[i] && instance->maps[i]->def->refs.count &&
		    map_join_heap(instance->maps[i], instance->heap))
			return error_no_memory(error);
	return 0;
}

static int create_state(struct instance *instance, struct kelp_error *error)
{
	return create_maps(instance, error)	    ?:
		       create_heap(instance, error) ?:
						      fill_slots(instance, false, error);
}

static int set_up(struct instance *instance, struct kelp_error *error)
{
	int err = 0;

	if (instance->options.membership)
		err = membership_begin(instance, error);
	else if (getrandom(instance->secret, sizeof(instance->secret), 0) < 0)
		err = error_set(error, KELP_ERROR_SYSTEM, -errno, "cannot seed the hash maps");
	if (err)
		return err;
	return instance->options.commons ? membership_join(instance, -1, create_state, error) :
					   create_state(instance, error);
}

static int claim_maps(struct instance *instance, struct kelp_error *error)
{
	int err = 0;

	for (u32 i = 0; !err && i < instance->map_count; i++)
		if (instance->maps[i])
			err = share_claim_late(instance->maps[i], error);
	return err ?: fill_slots(instance, false, error);
}

int instance_join(struct instance *instance, int fd, struct kelp_error *error)
{
	const int err = membership_join(instance, fd, claim_maps, error);

	for (u32 i = 0; !err && i < instance->map_count; i++)
		if (instance->maps[i])
			share_warm(instance->maps[i]);
	return err;
}

int instance_create(const struct object *object, const struct instance_options *options,
		    struct instance **created, struct kelp_error *error)
{
	struct instance *instance = calloc(1, sizeof(*instance));
	int err;

	if (!instance)
		return error_no_memory(error);
	instance->object = object;
	instance->options = *options;
	instance->type = options->type;
	instance->fuel_budget = options->fuel ? (s64)MIN(options->fuel, INT64_MAX) : DEFAULT_FUEL;
	instance->random = options->seed;
	instance->pause = options->host.pause ?: &instance->own_pause;
	instance->meter = options->host.meter ?: &instance->own_meter;
	*instance->meter = (struct fuel_meter){ .end = NO_SLICE };
	timers_init(&instance->timers, &instance->budget);
	err = set_up(instance, error);
	if (err)
		instance_destroy(instance);
	else
		*created = instance;
	return err;
}

void instance_destroy(struct instance *instance)
{
	if (!instance)
		return;
	for (u32 i = 0; i < instance->map_count; i++)
		map_destroy(instance->maps[i]);
	free((void *)instance->maps);
	membership_end(instance);
	slices_destroy(instance->slicer);
	flows_destroy(instance->flows);
	heap_destroy(instance->heap);
	events_release(&instance->events);
	timers_release(&instance->timers);
	free(instance->stops);
	free(instance);
}

/* Any map that fits @outer may come to be in it. */
static int admit_inner_maps(const struct instance *instance, const struct map *outer,
			    struct kelp_error *error)
{
	int err = 0;

	for (u32 i = 0; !err && outer->def->inner && i < instance->map_count; i++)
		if (instance->maps[i] && map_def_fits(instance->maps[i]->def, outer->def->inner))
			err = map_admit(instance->maps[i], error);
	return err;
}

/* A reference means nothing to another CPU's collector. Only a per-CPU array can do without. */
static int admit_references(const struct map *map, struct kelp_error *error)
{
	if (!map->def->refs.count || run_cpus(map->instance) == 1 ||
	    (map_has(map, MAP_PER_CPU) && map_def_is_array(map->def)))
		return 0;
	return error_unsupported(
		error,
		"%s '%s' holds references to the heap, and each CPU has a heap of its "
		"own, so it cannot be shared. Keep them in a per-CPU array, or open "
		"the program for one CPU",
		map->def->is_section ? "the globals' section" : "map", map->def->name);
}

int instance_admit(const struct instance *instance, const struct program *program,
		   struct kelp_error *error)
{
	vec_for_each(index, &program->maps) {
		struct map *map = instance->maps[*index];
		const int err = map ? admit_references(map, error) ?:
					map_admit(map, error)	   ?:
				      admit_inner_maps(instance, map, error) :
				      map_def_check(&instance->object->maps.at[*index], error);

		if (err)
			return err;
	}
	return 0;
}

int instance_link_programs(struct instance *instance, struct kelp_error *error)
{
	return fill_slots(instance, true, error);
}

struct map *instance_find_map(struct instance *instance, const char *name)
{
	for (u32 i = 0; i < instance->map_count; i++)
		if (instance->maps[i] &&
		    !strcmp(instance->maps[i]->def->shared_as ?: instance->maps[i]->def->name,
			    name))
			return instance->maps[i];
	if (table_named(name) < TABLE_COUNT)
		return table_open(instance, table_named(name));
	return instance->member ? membership_map_named(instance, name) : NULL;
}

struct map *instance_map_indexed(struct instance *instance, u32 index)
{
	struct map *map = index < instance->map_count ? instance->maps[index] : NULL;

	return !map && instance->member ? membership_map_indexed(instance, index) : map;
}

_Static_assert(AREA_FIRST_MAP + MAX_INSTANCE_MAPS <= MADE_UP_BIT >> AREA_SHIFT,
	       "each map has an area of made-up addresses");

static int append_map(struct instance *instance, const struct map_def *def,
		      struct kelp_error *error)
{
	struct map **maps, *map;
	int err;

	if (instance->map_count == MAX_INSTANCE_MAPS)
		return error_limit(error, "there can be at most %d maps", MAX_INSTANCE_MAPS);
	maps = (struct map **)reallocarray((void *)instance->maps, instance->map_count + 1,
					   sizeof(*maps));
	if (!maps)
		return error_no_memory(error);
	instance->maps = maps;
	err = map_create(instance, def, &map, error);
	if (err)
		return err;
	err = map_admit(map, error);
	if (err)
		map_destroy(map);
	else
		instance_adopt(instance, map, instance->map_count);
	return err ?: (int)map->index;
}

void instance_drop_last_map(struct instance *instance)
{
	struct map *map = instance->maps[--instance->map_count];

	instance->map_memory_left += map->paid_bytes;
	map_destroy(map);
}

static int refuse_name(const char *name, struct kelp_error *error)
{
	return error_set(error, KELP_ERROR_INPUT, -EEXIST, "there is already a map '%s'", name);
}

int instance_keep_map(struct instance *instance, const struct map_def *def,
		      struct kelp_error *error)
{
	struct map *map;
	const int err = map_create(instance, def, &map, error);

	if (err)
		return err;
	if (!map->is_fresh) {
		map_destroy(map);
		return refuse_name(def->name, error);
	}
	membership_pin(map);
	instance_adopt(instance, map, membership_index(instance, map));
	return (int)map->index;
}

void instance_drop_kept_map(struct instance *instance, struct map *map)
{
	struct lot *lot = map->lot;

	if (map->share && map->def->has_timer)
		timers_unwatch(&instance->timers, &map->share->timers);
	instance->maps[map->index] = NULL;
	map_destroy(map);
	directory_lock(instance->member);
	directory_give_up(instance->member, lot);
	directory_unlock(instance->member);
}

int instance_add_inner_map(struct instance *instance, const struct map *outer, const char *name,
			   u32 max_entries, struct kelp_error *error)
{
	const struct map_def *shape = outer->def->inner;
	struct map_def def;
	int err;

	if (!shape)
		return error_input(error, "map '%s' declares no inner maps", outer->def->name);
	if (instance_find_map(instance, name))
		return refuse_name(name, error);
	def = *shape;
	def.name = name;
	if (max_entries)
		def.max_entries = max_entries;
	if (!map_def_fits(&def, shape))
		return error_input(error, "the maps in '%s' must have %u entries and hold no maps",
				   outer->def->name, shape->max_entries);
	err = map_def_check(&def, error);
	return err ?: (instance->member ? instance_keep_map : append_map)(instance, &def, error);
}
