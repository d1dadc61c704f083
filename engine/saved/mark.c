/*
 * A mark: the state that programs can change, kept in the engine to go back to. Maps are copied
 * where they can be, and all else is in saved words.
 *
 * Any change by the host ends the mark, so the maps that programs leave alone need no copy, and a
 * rewind changes nothing that a second tier has taken for a constant.
 */
#include <stdlib.h>

#include "bytecode/abi/map_kinds.h"
#include "engine/map_changes.h"
#include "engine/saved/copies.h"
#include "engine/saved/saved.h"

struct mark {
	struct reply words;
	bool had_table[TABLE_COUNT];
	u32 count;
	struct map_copy maps[]; /* one without bytes is in the words */
};

static bool may_change(const struct map *map, struct map_changes changes)
{
	const struct map_def *def = map->def;
	const struct map_kind *kind = map_kind(def->kind);

	if (def->is_constant || kind->storage == STORAGE_SLOTS || map_def_holds_maps(def))
		return false;
	return map->index >= map->instance->object->maps.count || def->has_timer || map->area ||
	       kind->traits & (MAP_EVICTS | MAP_OF_RECORDS | MAP_PUSH) ||
	       (changes.values | changes.elements) & map_bit(map->index);
}

static struct map *table_of(const struct instance *instance, enum system_table table)
{
	return instance->maps[instance->object->maps.count + table];
}

static void mark_maps(struct mark *mark, struct saving *saving)
{
	const struct map_changes changes = find_map_changes(saving->engine);
	const struct instance *instance = saving->instance;

	for (enum system_table table = 0; table < TABLE_COUNT; table++)
		mark->had_table[table] = table_of(instance, table);
	for (u32 i = 0; i < instance->map_count && !saving->out.err; i++) {
		struct map *map = instance->maps[i];
		struct map_copy *copy;

		if (!map || !may_change(map, changes))
			continue;
		copy = &mark->maps[mark->count++];
		copy->map = map;
		if (!map_can_be_copied(map))
			save_contents(saving, map);
		else if (!copy_take(copy, map))
			words_fail(&saving->out, error_no_memory(saving->out.error));
	}
}

void mark_forget(struct engine *engine)
{
	struct mark *mark = engine->mark;

	if (!mark)
		return;
	for (u32 i = 0; i < mark->count; i++)
		free(mark->maps[i].bytes);
	reply_release(&mark->words);
	free(mark);
	engine->mark = NULL;
}

int serve_mark(const struct call *call)
{
	struct engine *engine = call->engine;
	struct instance *instance = engine->instance;
	struct saving saving = { .out.error = call->error, .engine = engine, .instance = instance };

	if (instance->member)
		return error_set(call->error, KELP_ERROR_UNSUPPORTED, -EOPNOTSUPP,
				 "a handle that shares state cannot have a mark");
	mark_forget(engine);
	engine->mark =
		calloc(1, sizeof(struct mark) + instance->map_count * sizeof(struct map_copy));
	if (!engine->mark)
		return error_no_memory(call->error);
	saving.out.bytes = &engine->mark->words;
	save_clocks(&saving);
	if (instance->heap)
		save_heap(&saving);
	mark_maps(engine->mark, &saving);
	if (instance->flows)
		save_flows(&saving);
	if (saving.out.err)
		mark_forget(engine);
	return saving.out.err;
}

/* In the order of a restore. A system table that has been made since the mark stays, empty. */
static void empty_all_but_copies(const struct mark *mark, struct instance *instance)
{
	if (instance->heap)
		empty_heap(instance->heap);
	for (u32 i = 0; i < mark->count; i++)
		if (!mark->maps[i].bytes)
			empty_map(mark->maps[i].map);
	for (enum system_table table = 0; table < TABLE_COUNT; table++)
		if (!mark->had_table[table] && table_of(instance, table))
			empty_map(table_of(instance, table));
	if (instance->flows)
		empty_flows(instance->flows);
	instance->snapshot_before = 0;
}

static void rewind_all(const struct mark *mark, struct restoring *restoring)
{
	struct word_reader *in = &restoring->in;

	restore_clocks(restoring);
	if (restoring->instance->heap)
		restore_heap(restoring);
	for (const struct map_copy *copy = mark->maps; copy < mark->maps + mark->count && !in->err;
	     copy++) {
		if (!copy->bytes)
			restore_contents(restoring, copy->map);
		else if (!copy_put_back(copy))
			words_fail(in, error_no_space(in->error, "map '%s'", copy->map->def->name));
	}
	if (!in->err && restoring->instance->flows)
		restore_flows(restoring);
}

int serve_rewind(const struct call *call)
{
	struct instance *instance = call->engine->instance;
	const struct mark *mark = call->engine->mark;
	struct restoring restoring = { .in.error = call->error,
				       .engine = call->engine,
				       .instance = instance,
				       .maps = instance->maps,
				       .map_count = instance->map_count };

	if (!mark)
		return error_set(
			call->error, KELP_ERROR_INPUT, -ENOENT,
			"there is no mark to rewind to, or the host has changed the state since");
	restoring.in.at = (const u64 *)mark->words.bytes;
	restoring.in.end = restoring.in.at + mark->words.size / sizeof(u64);
	empty_all_but_copies(mark, instance);
	rewind_all(mark, &restoring);
	free(restoring.referable);
	if (restoring.in.err) {
		empty_all_but_copies(mark, instance);
		mark_forget(call->engine);
	}
	return restoring.in.err;
}
