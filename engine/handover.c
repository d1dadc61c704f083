#include "engine/handover.h"

#include "engine/saved/elements.h"
#include "runtime/flows/flows.h"
#include "runtime/heap/impl.h"

bool value_refers(const struct map_def *def, const u8 *value, u32 begin, u32 end)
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

/* Whether there is nothing of its own that a handover would replace. */
static bool is_unused(const struct instance *instance)
{
	return !(instance->heap && heap_used(instance->heap)) &&
	       !(instance->flows && instance->flows->table.count) &&
	       !instance->timers.own_tally.end;
}

int serve_kinship(const struct call *call)
{
	call->reply->count = digest_definitions(call->engine);
	call->reply->cursor = is_unused(call->engine->instance);
	return 0;
}

/* Giving. */

static void save_sizes(struct saving *saving)
{
	const struct instance *instance = saving->instance;

	put_word(&saving->out, instance->heap ? heap_used(instance->heap) : 0);
	put_word(&saving->out, instance->flows ? instance->flows->table.end - 1 : 0);
	for (u32 i = 0; i < instance->object->maps.count; i++) {
		const struct map *map = instance->maps[i];

		put_word(&saving->out, map && map_is_handed_over(map) ? map->def->max_entries : 0);
	}
}

static void save_handed_map(struct saving *saving, struct map *map)
{
	struct held_element element;

	put_word(&saving->out, map->index + 1);
	if (element_init(&element, map))
		save_elements(saving, &element);
	else
		words_fail(&saving->out, error_no_memory(saving->out.error));
	free(element.key);
}

/* The flows come before the maps, so that a frame that does not fit leaves those untouched. */
int serve_hand_over(const struct call *call)
{
	struct instance *instance = call->engine->instance;
	struct saving saving = { .out = { call->reply, .error = call->error },
				 .engine = call->engine,
				 .instance = instance };

	save_sizes(&saving);
	save_map_list(&saving);
	if (instance->heap)
		save_heap(&saving);
	if (instance->flows)
		save_flows(&saving);
	put_word(&saving.out, instance->timers.starts);
	put_word(&saving.out, instance->timers.clock);
	for (u32 i = 0; i < instance->map_count; i++)
		if (instance->maps[i] && map_is_handed_over(instance->maps[i]))
			save_handed_map(&saving, instance->maps[i]);
	put_word(&saving.out, 0);
	if (saving.out.err)
		reply_release(call->reply);
	return saving.out.err;
}

/* Taking. */

static void check_size(struct word_reader *in, u64 most, const char *what, const char *name)
{
	const u64 size = take_word(in);

	if (size > most)
		words_fail(in,
			   error_limit(in->error, "the new %s%s takes %llu, not %llu", what, name,
				       (unsigned long long)most, (unsigned long long)size));
}

static void check_sizes(struct word_reader *in, const struct instance *instance)
{
	check_size(in, instance->heap ? instance->heap->limit : 0, "heap_limit", "");
	check_size(in, instance->flows ? instance->flows->table.limit : 0, "flow_limit", "");
	vec_for_each(def, &instance->object->maps)
		check_size(in, def->max_entries, "map ", def->name);
}

/* The rest of the section is for the host to copy, where it is state. */
static void take_globals(struct engine *engine, const struct held_element *section)
{
	struct map *map = section->map;

	vec_for_each(global, &engine->object.globals) {
		if (global->map != map->index ||
		    !value_refers(map->def, section->values, global->offset,
				  global->offset + global->size))
			continue;
		memcpy(map->values + global->offset, section->values + global->offset,
		       global->size);
		global->is_assigned = true;
	}
	heap_remember_record(engine->instance->heap, map->area, map->values);
}

static void take_elements(struct engine *engine, struct restoring *restoring, struct map *map)
{
	struct held_element element;

	if (!element_init(&element, map))
		words_fail(&restoring->in, error_no_memory(restoring->in.error));
	while (take_word(&restoring->in) && element_read(restoring, &element)) {
		if (map->def->is_section && map->area)
			take_globals(engine, &element);
		else
			element_restore(restoring, &element);
	}
	free(element.key);
}

static void take_maps(struct engine *engine, struct restoring *restoring)
{
	struct word_reader *in = &restoring->in;

	for (u64 number; (number = take_at_most(in, restoring->map_count, "a map's index"));) {
		struct map *map = restoring->maps[number - 1];

		if (expect(in, map && (map->area || map->def->has_timer),
			   "a map is not one to hand over") &&
		    map)
			take_elements(engine, restoring, map);
	}
}

static void take_all(struct engine *engine, struct restoring *restoring)
{
	struct instance *instance = restoring->instance;
	struct word_reader *in = &restoring->in;

	restore_map_list(restoring);
	if (!in->err && instance->heap)
		restore_heap(restoring);
	if (!in->err && instance->flows)
		restore_flows(restoring);
	(void)expect(in, !restoring->unclaimed_frames, "the heap has frames of no flow");
	instance->timers.starts = take_word(in);
	instance->timers.clock = take_word(in);
	take_maps(engine, restoring);
	(void)expect(in, in->at == in->end, "it goes on past its end");
}

static void make_nil(struct heap *heap UNUSED, u64 *slot, u32 class_id UNUSED)
{
	if (*slot)
		*slot = 0;
}

static void empty_heap_and_flows(struct instance *instance)
{
	if (instance->flows)
		empty_flows(instance->flows);
	if (instance->heap) {
		empty_heap(instance->heap);
		visit_areas(instance->heap, make_nil);
	}
	instance->snapshot_before = 0;
}

int serve_take_on(const struct call *call)
{
	const u64 *words = call->request->data.bytes;
	struct instance *instance = call->engine->instance;
	struct restoring restoring = {
		.in = { words, words + call->request->data.size / sizeof(u64),
			.error = call->error },
		.engine = call->engine,
		.instance = instance,
		.needs_every_word = true,
	};

	check_sizes(&restoring.in, instance);
	if (restoring.in.err)
		return restoring.in.err;
	empty_heap_and_flows(instance);
	take_all(call->engine, &restoring);
	if (restoring.in.err)
		empty_heap_and_flows(instance);
	free((void *)restoring.maps);
	free(restoring.referable);
	return restoring.in.err;
}
