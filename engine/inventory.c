#include "engine/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "bytecode/btf.h"
#include "bytecode/abi/map_kinds.h"
#include "engine/operations.h"
#include "runtime/flows/flows.h"
#include "runtime/tables/tables.h"
#include "runtime/maps/impl.h"

struct survey {
	const struct call *call;
	const struct engine *engine;
	u64 *layouts; /* of each BTF type, or 0 until it is known */
	int err;      /* the first sticks */
};

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* Names of members count, as only they tell two swapped integers apart. Those of types do not. */
static u64 layout_of(struct survey *survey, u32 id)
{
	const struct type *type;
	u64 hash;

	if (!id || survey->layouts[id])
		return id ? survey->layouts[id] : 0;
	type = btf_resolve(survey->engine->object.btf, id);
	hash = mix(mix(type->kind, type->size), type->kind == BTF_KIND_INT ? type->encoding : 0);
	if (type->kind == BTF_KIND_ARRAY)
		hash = mix(hash, layout_of(survey, type->target));
	if (type->kind == BTF_KIND_STRUCT || type->kind == BTF_KIND_UNION) {
		for (u32 i = 0; i < type->count; i++) {
			const struct type_member *member = &type->members[i];

			for (const char *c = member->name; *c; c++)
				hash = mix(hash, (u8)*c);
			hash = mix(mix(hash, member->value), member->bits);
			hash = mix(hash, layout_of(survey, member->type));
		}
	}
	return survey->layouts[id] = hash | 1;
}

static bool refers(const struct map_def *def, const u8 *value, u32 begin, u32 end)
{
	const struct ref_run *run;

	for (; (run = refs_within(&def->refs, begin, end)); begin = ref_run_end(run)) {
		begin = MAX(begin, run->offset);
		if (!bytes_are_zero(value + begin, MIN(end, ref_run_end(run)) - begin))
			return true;
		if (ref_run_end(run) >= end)
			break;
	}
	return false;
}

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

static void add_map(struct survey *survey, struct map *map)
{
	const struct map_def *def = map->def;
	struct holding holding = { .role = HOLDING_MAP,
				   .index = map->index,
				   .kind = def->kind,
				   .key_size = def->key_size,
				   .value_size = def->value_size,
				   .max_entries = def->max_entries,
				   .is_array = map->values != NULL };
	struct map_walk walk = { 0 };
	bool has_timers = false;

	if (def->value_type)
		holding.layout = mix(layout_of(survey, def->key_type),
				     2 * layout_of(survey, def->value_type));
	for (u32 count = 1; map->ops->update && map->ops->next && map->ops->next(map, &walk);
	     count++) {
		if (!map->values || !bytes_are_zero(walk.value, def->value_size))
			holding.used = count;
		if (holding.used == count)
			holding.room = is_indexed(map, &walk) ? load_u32(walk.key) + 1 : count;
		holding.has_references |= refers(def, walk.value, 0, def->value_size);
		has_timers |= def->has_timer && load_u32((u8 *)walk.value + def->timer_offset);
	}
	if (map->index >= map->instance->object->maps.count + TABLE_COUNT)
		snprintf(holding.outer, sizeof(holding.outer), "%s",
			 find_outer(map->instance, map));
	add(survey, &holding, def->name);
	if (has_timers || map->is_filled)
		add(survey,
		    &(struct holding){ .role = has_timers ? HOLDING_TIMERS : HOLDING_MEMBERS },
		    def->name);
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
		.has_references = refers(section->def, section->values, global->offset,
					 global->offset + global->size),
		.layout = layout_of(survey, global->type),
	};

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
	add(survey, &holding, engine->object.entries.at[entry].name);
}

static void add_state(struct survey *survey)
{
	struct instance *instance = survey->engine->instance;

	survey->err = survey->err ?: tables_open_all(instance, survey->call->error);
	for (u32 i = 0; i < instance->map_count; i++)
		if (instance->maps[i] && !instance->maps[i]->def->is_section)
			add_map(survey, instance->maps[i]);
	vec_for_each(global, &instance->object->globals) {
		const struct map *section = instance->maps[global->map];

		if (section && !section->def->is_constant)
			add_global(survey, global, section);
	}
	if (instance->flows && instance->flows->table.count)
		add(survey, &(struct holding){ .role = HOLDING_FLOWS },
		    survey->engine->program->name);
}

static int list_holdings(const struct call *call)
{
	const struct engine *engine = call->engine;
	const struct btf *btf = engine->object.btf;
	struct survey survey = { call, engine, calloc(btf ? btf->types.count : 1, sizeof(u64)), 0 };

	if (!survey.layouts)
		return error_no_memory(call->error);
	add_program(&survey, engine->entry, &engine->main);
	for (u32 i = 0; engine->siblings && i < engine->object.entries.count; i++)
		if (!engine->siblings[i].failure)
			add_program(&survey, i, &engine->siblings[i].unit);
	if (call->args->mode == INVENTORY_STATE)
		add_state(&survey);
	free(survey.layouts);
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

int serve_inventory(const struct call *call)
{
	if (call->args->mode == INVENTORY_SLOTS)
		return list_initial_slots(call);
	return list_holdings(call);
}
