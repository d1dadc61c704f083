#include "engine/inventory.h"

#include <string.h>

#include "bytecode/btf.h"
#include "bytecode/abi/map_kinds.h"
#include "engine/handover.h"
#include "runtime/flows/flows.h"
#include "runtime/sharing/directory.h"
#include "runtime/tables/tables.h"

struct survey {
	const struct call *call;
	const struct engine *engine;
	int err; /* the first sticks */
};

static void add(struct survey *survey, struct holding *holding, const char *name)
{
	snprintf(holding->name, sizeof(holding->name), "%s", name);
	if (!survey->err)
		survey->err = reply_add(survey->call->reply, holding, sizeof(*holding),
					survey->call->error);
}

static const char *find_outer(const struct instance *instance, const struct map *inner)
{
	vec_for_each(def, &instance->object->maps)
		if (def->inner && map_def_fits(inner->def, def->inner))
			return def->name;
	return "";
}

/* Whether the keys are indexes, which a smaller map might not reach. */
static bool is_indexed(const struct map *map, const struct map_walk *walk)
{
	return map->def->key_size && walk->key == &walk->position;
}

/* Every run can reach a lot that is pinned. */
static void note_lot(const struct survey *survey, const struct map *map, struct holding *holding)
{
	const struct span *uncounted = &survey->call->request->data;

	if (!map->is_shared)
		return;
	holding->lot = lot_number(map->instance->member, map->lot) + 1;
	holding->is_uncounted = uncounted->size && (LOAD_ONCE(map->lot->is_pinned) ||
						    bitset_has(uncounted->bytes, holding->lot - 1));
}

static struct holding describe_map(const struct survey *survey, const struct map_def *def)
{
	return (struct holding){
		.role = HOLDING_MAP,
		.kind = def->kind,
		.key_size = def->key_size,
		.value_size = def->value_size,
		.max_entries = def->max_entries,
		.layout = btf_element_layout(survey->engine->object.btf, def->key_type,
					     def->value_type),
	};
}

static bool is_blank(const struct map *map, u8 *value)
{
	bool are_blank = bytes_are_zero(value, map->def->value_size);

	for (u32 cpu = 0; are_blank && cpu < map_cpus(map); cpu++)
		are_blank = bytes_are_zero(map_value_of_cpu(map, value, cpu), map->def->value_size);
	return are_blank;
}

/* Returns the role of what cannot be read from it, or HOLDING_MAP if there is no such thing. */
static enum holding_role count_elements(struct map *map, struct holding *holding)
{
	const struct map_def *def = map->def;
	struct map_walk walk = { 0 };
	bool has_timers = false;

	if (map_has(map, MAP_OF_MEMBERS) && bloom_is_filled(map))
		return HOLDING_MEMBERS;
	for (u32 count = 1; map->ops->update && map->ops->next && map->ops->next(map, &walk);
	     count++) {
		if (!map->values || !is_blank(map, walk.value))
			holding->used = MIN(count, def->max_entries);
		if (holding->used == count)
			holding->room = is_indexed(map, &walk) ? load_u32(walk.key) + 1 : count;
		holding->has_references |= value_refers(def, walk.value, 0, def->value_size);
		has_timers |= def->has_timer && load_u32((u8 *)walk.value + def->timer_offset);
	}
	return has_timers ? HOLDING_TIMERS : HOLDING_MAP;
}

static void add_map(struct survey *survey, struct map *map)
{
	struct holding holding = describe_map(survey, map->def);
	enum holding_role unreadable = HOLDING_MAP;

	holding.index = map->index;
	holding.value_size *= MAX(map_cpus(map), 1);
	holding.is_array = map->values != NULL;
	holding.is_handed_over = map_is_handed_over(map);
	note_lot(survey, map, &holding);
	if (!holding.is_uncounted)
		unreadable = count_elements(map, &holding);
	if (map->index >= map->instance->object->maps.count + TABLE_COUNT)
		snprintf(holding.outer, sizeof(holding.outer), "%s",
			 find_outer(map->instance, map));
	add(survey, &holding, map->def->name);
	if (unreadable != HOLDING_MAP)
		add(survey,
		    &(struct holding){ .role = unreadable,
				       .is_handed_over = holding.is_handed_over },
		    map->def->name);
}

/* One that has not been made is empty, but could be filled. */
static void add_unmade_tables(struct survey *survey)
{
	for (enum system_table table = 0; table < TABLE_COUNT; table++) {
		struct holding holding = describe_map(survey, table_definition(table));

		if (!table_if_made(survey->engine->instance, table))
			add(survey, &holding, table_definition(table)->name);
	}
}

static void add_global(struct survey *survey, const struct global *global,
		       const struct map *section)
{
	const u8 *value = section->values + global->offset, *initial = section->def->initial;
	struct holding holding = {
		.role = HOLDING_GLOBAL,
		.value_size = global->size,
		.used = initial ? !!memcmp(value, initial + global->offset, global->size) :
				  !bytes_are_zero(value, global->size),
		.is_assigned = global->is_assigned,
		.has_references = value_refers(section->def, section->values, global->offset,
					       global->offset + global->size),
		.layout = btf_layout(survey->engine->object.btf, global->type),
	};

	holding.is_handed_over = holding.has_references;
	note_lot(survey, section, &holding);
	add(survey, &holding, global->name);
}

static void add_program(struct survey *survey, u32 entry, const struct unit *unit)
{
	const struct engine *engine = survey->engine;
	struct holding holding = { .role = HOLDING_PROGRAM, .index = entry };

	if (engine->options.flags & KELP_NAME_CODE) {
		holding.code = (uintptr_t)unit->code.bytes;
		holding.code_size = unit->code.text_size;
	}
	if (holding.code && unit == &engine->main && engine->tiers.phase != PHASE_OVER) {
		holding.range = (uintptr_t)engine->recompiler->range.bytes;
		holding.range_size = engine->recompiler->range.size;
	}
	add(survey, &holding, engine->object.entries.at[entry].name);
}

/* Other handles may have made some. */
static void meet_shared_maps(struct instance *instance)
{
	for (u32 lot = 0;
	     instance->member && lot < LOAD_ACQUIRE(instance->member->commons->lot_count); lot++)
		instance_map_indexed(instance, instance->object->maps.count + TABLE_COUNT + lot);
}

static void add_state(struct survey *survey)
{
	struct instance *instance = survey->engine->instance;

	add_unmade_tables(survey);
	meet_shared_maps(instance);
	for (u32 i = 0; i < instance->map_count; i++)
		if (instance->maps[i] && !instance->maps[i]->def->is_section)
			add_map(survey, instance->maps[i]);
	vec_for_each(global, &instance->object->globals) {
		const struct map *section = instance->maps[global->map];

		if (section && !section->def->is_constant)
			add_global(survey, global, section);
	}
	if (instance->flows && instance->flows->table.count)
		add(survey, &(struct holding){ .role = HOLDING_FLOWS, .is_handed_over = true },
		    survey->engine->program->name);
}

static int list_holdings(const struct call *call)
{
	const struct engine *engine = call->engine;
	struct survey survey = { call, engine, 0 };

	add_program(&survey, engine->entry, &engine->main);
	for (u32 i = 0; engine->siblings && i < engine->object.entries.count; i++)
		if (!engine->siblings[i].failure)
			add_program(&survey, i, &engine->siblings[i].unit);
	if (call->args->mode == INVENTORY_STATE)
		add_state(&survey);
	return survey.err;
}

/* A program array is filled only for a program that uses one. */
static int list_initial_slots(const struct call *call)
{
	const struct map *map = instance_find_map(call->engine->instance, call->name);

	if (!map || !map->def->slots.count ||
	    (map_kind_has(map->def->kind, MAP_OF_PROGRAMS) && !call->engine->siblings))
		return 0;
	return reply_add(call->reply, map->def->slots.at,
			 map->def->slots.count * sizeof(struct map_slot), call->error);
}

static int give_item(const struct call *call, const char *name, u32 size, bool is_constant)
{
	struct kelp_item item = { .value_size = size, .is_constant = is_constant };

	snprintf(item.name, sizeof(item.name), "%s", name);
	return reply_add(call->reply, &item, sizeof(item), call->error);
}

static int fail_past_last(const struct call *call, const char *what)
{
	return error_set(call->error, KELP_ERROR_INPUT, -ENOENT, "%s has no %s number %llu",
			 call->engine->object.name, what, (unsigned long long)call->args->count);
}

int serve_map_at(const struct call *call)
{
	struct instance *instance = call->engine->instance;
	u64 skipped = 0;

	meet_shared_maps(instance);
	for (u32 i = 0; i < instance->map_count; i++) {
		const struct map_def *def = instance->maps[i] ? instance->maps[i]->def : NULL;

		if (def && !def->is_section && skipped++ == call->args->count)
			return give_item(call, def->name, def->value_size, def->is_constant);
	}
	return fail_past_last(call, "map");
}

int serve_global_at(const struct call *call)
{
	const struct object *object = &call->engine->object;
	const struct global *global;

	if (call->args->count >= object->globals.count)
		return fail_past_last(call, "global");
	global = &object->globals.at[call->args->count];
	return give_item(call, global->name, global->size,
			 object->maps.at[global->map].is_constant);
}

int serve_inventory(const struct call *call)
{
	if (call->args->mode == INVENTORY_SLOTS)
		return list_initial_slots(call);
	return list_holdings(call);
}
