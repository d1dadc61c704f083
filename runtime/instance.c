/* A run's life: making its maps from an object, adding to them, and letting them go. */
#include <stdlib.h>
#include <sys/random.h>

#include "base/error.h"
#include "bytecode/abi/map_kinds.h"
#include "runtime/addresses.h"
#include "runtime/flows/flows.h"
#include "runtime/tables/tables.h"

enum {
	MAX_INSTANCE_MAPS = 1 << 14, /* the host's inner maps included */
};

static int create_at(struct instance *instance, u32 index, const struct map_def *def,
		     struct kelp_error *error)
{
	const int err = map_create(instance, def, &instance->maps[index], error);

	if (!err)
		instance->maps[index]->index = index;
	return err;
}

/* A map that is wrong in itself only stops the programs that use it, in instance_admit(). */
static int create_maps(struct instance *instance, struct kelp_error *error)
{
	const u32 count = instance->object->maps.count;
	int err = 0;

	instance->maps = (struct map **)calloc(count + TABLE_COUNT, sizeof(*instance->maps));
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

static int fill_slots(struct instance *instance, bool of_programs, struct kelp_error *error)
{
	for (u32 i = 0; i < instance->object->maps.count; i++) {
		struct map *map = instance->maps[i];

		if (!map || !(of_programs ? map_kind_has(map->def->kind, MAP_OF_PROGRAMS) :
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
				     options->checks_heap);
	if (!instance->heap)
		return error_no_space(error, "the heap");
	for (u32 i = 0; i < instance->map_count; i++)
		if (instance->maps[i] && instance->maps[i]->def->refs.count &&
		    map_join_heap(instance->maps[i], instance->heap))
			return error_no_memory(error);
	return 0;
}

static int set_up(struct instance *instance, struct kelp_error *error)
{
	int err;

	if (getrandom(instance->secret, sizeof(instance->secret), 0) < 0)
		return error_set(error, KELP_ERROR_SYSTEM, -errno, "cannot seed the hash maps");
	err = create_maps(instance, error) ?: create_heap(instance, error);
	return err ? err : fill_slots(instance, false, error);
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

int instance_admit(const struct instance *instance, const struct program *program,
		   struct kelp_error *error)
{
	vec_for_each(index, &program->maps) {
		struct map *map = instance->maps[*index];
		const int err =
			map ? map_admit(map, error) ?: admit_inner_maps(instance, map, error) :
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
		if (instance->maps[i] && !strcmp(instance->maps[i]->def->name, name))
			return instance->maps[i];
	return table_named(name) < TABLE_COUNT ? table_open(instance, table_named(name)) : NULL;
}

_Static_assert(AREA_FIRST_MAP + MAX_INSTANCE_MAPS <= MADE_UP_BIT >> AREA_SHIFT,
	       "each map has an area of made-up addresses");

static int append_map(struct instance *instance, const struct map_def *def,
		      struct kelp_error *error)
{
	struct map **maps;
	int err;

	if (instance->map_count == MAX_INSTANCE_MAPS)
		return error_limit(error, "there can be at most %d maps", MAX_INSTANCE_MAPS);
	maps = (struct map **)reallocarray((void *)instance->maps, instance->map_count + 1,
					   sizeof(*maps));
	if (!maps)
		return error_no_memory(error);
	instance->maps = maps;
	err = create_at(instance, instance->map_count, def, error);
	if (err)
		return err;
	err = map_admit(maps[instance->map_count], error);
	if (err)
		map_destroy(maps[instance->map_count]);
	return err ?: (int)instance->map_count++;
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
		return error_set(error, KELP_ERROR_INPUT, -EEXIST, "there is already a map '%s'",
				 name);
	def = *shape;
	def.name = name;
	if (max_entries)
		def.max_entries = max_entries;
	if (!map_def_fits(&def, shape))
		return error_input(error, "the maps in '%s' must have %u entries and hold no maps",
				   outer->def->name, shape->max_entries);
	err = map_def_check(&def, error);
	return err ? err : append_map(instance, &def, error);
}
