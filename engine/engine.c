/* Dispatching requests, and those about what runs have left behind. */
#include <stdlib.h>
#include <string.h>

#include "engine/handover.h"
#include "runtime/flows/flows.h"
#include "runtime/frags.h"
#include "runtime/guards.h"
#include "runtime/interp.h"
#include "runtime/slices.h"
#include "verifier/explain/refusal.h"

void engine_use_code(struct engine *engine)
{
	const struct tiers *tiers = &engine->tiers;

	if (!engine->is_plain)
		return;
	engine->direct_until = engine->trace.file ? 0 : tiers_idle_until(tiers);
	engine->lone_until = tiers_holder(tiers)->heeds_pauses || engine->main.facts.needs_run ?
				     0 :
				     engine->direct_until;
	engine->run_scalar = tiers_holder(tiers)->run_scalar;
	engine->has_no_choice = tiers->chooser.ways == 1;
}

static void run_packets(struct engine *engine, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	const struct facts *facts = &engine->main.facts;

	if (unlikely(engine->trace.file))
		for (size_t i = 0; i < n; i++)
			interp_trace(facts, engine->instance, &packets[i], &verdicts[i],
				     engine->trace.file);
	else if (engine->tiers.chooser.ways)
		tiers_run(engine, packets, n, verdicts);
	else
		interp_run(facts, engine->instance, packets, n, verdicts);
}

/* Each long frame runs alone, since the instance holds the length of its fragments. */
static void run_with_frags(struct engine *engine, struct kelp_packet *packets, size_t n,
			   u32 *verdicts)
{
	size_t done = 0;

	for (size_t i = 0; i < n; i++) {
		if (likely(!frame_needs_frags(&packets[i])))
			continue;
		run_packets(engine, packets + done, i - done, verdicts + done);
		frags_hide(engine->instance, &packets[i], FIRST_BUFFER_BYTES);
		run_packets(engine, &packets[i], 1, &verdicts[i]);
		frags_restore(engine->instance, &packets[i]);
		done = i + 1;
	}
	run_packets(engine, packets + done, n - done, verdicts + done);
}

static void run_frames(void *context, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct engine *engine = context;

	(engine->has_frags ? run_with_frags : run_packets)(engine, packets, n, verdicts);
}

void engine_run_in_time(void *context, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct engine *engine = context;

	if (engine->instance->timers.code_count)
		timers_run(engine->instance, run_frames, engine, packets, n, verdicts);
	else
		run_frames(engine, packets, n, verdicts);
}

static void run_in_slice(struct engine *engine, struct kelp_packet *packets, size_t n,
			 u32 *verdicts)
{
	const u32 flags = engine->info.flags;

	slices_run(engine->instance,
		   (struct sliced_batch){
			   .run = engine_run_in_time,
			   .context = engine,
			   .reach = flags & KELP_INFO_RESIZES_PACKETS ? UINT32_MAX :
									engine->info.packet_reach,
			   .writes = flags & KELP_INFO_WRITES_PACKETS,
			   .packets = packets,
			   .n = n,
			   .verdicts = verdicts,
		   });
}

void engine_dispatch(struct engine *engine, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	const bool is_counted = engine->options.flags & KELP_COUNT_TRAFFIC;

	if (is_counted)
		traffic_count_arrivals(&engine->traffic, packets, n);
	run_begin_use(engine->instance);
	if (unlikely(run_is_sliced(engine->instance)))
		run_in_slice(engine, packets, n, verdicts);
	else
		engine_run_in_time(engine, packets, n, verdicts);
	run_end_use(engine->instance);
	if (is_counted)
		traffic_count_results(&engine->traffic, packets, n, verdicts);
	if (unlikely(engine->instance->batch_end >= engine->tiers.due) &&
	    !engine->instance->is_frozen)
		tiers_attend(engine);
	engine_use_code(engine);
}

static void flush(void *context)
{
	struct engine *engine = context;
	const struct jit_code *code = tiers_holder(&engine->tiers);
	const struct tail_target program = { code ? code->tail_call : interp_tail_call,
					     &engine->main.facts };

	engine->has_flushed = flows_flush(engine->instance->flows, &program) == FLUSH_DONE;
}

static int serve_flush(const struct call *call)
{
	struct engine *engine = call->engine;
	struct instance *instance = engine->instance;

	engine->has_flushed = !instance->flows;
	if (instance->flows && run_is_sliced(instance))
		slices_call(instance, flush, engine);
	else if (instance->flows)
		flush(engine);
	call->reply->count = engine->has_flushed ? FLUSH_DONE : FLUSH_PAUSED;
	return 0;
}

static int serve_trace(const struct call *call)
{
	struct engine *engine = call->engine;
	const int err = engine_chart(engine, call->error);

	if (err)
		return err;
	if (!reply_stream_open(&engine->trace, &engine->trace_text))
		return error_no_memory(call->error);
	engine_use_code(engine);
	return 0;
}

static int serve_result(const struct call *call)
{
	struct engine *engine = call->engine;
	const int err = reply_stream_close(&engine->trace, 0, call->error);

	engine_use_code(engine);
	SWAP(*call->reply, engine->trace_text);
	call->reply->count = engine->instance->result;
	return err;
}

static int serve_lose_events(const struct call *call)
{
	struct instance *instance = call->engine->instance;

	for (const struct event *event; (event = events_peek(&instance->events));
	     events_pop(&instance->events))
		run_count_lost_event(instance,
				     event->kind == EVENT_RING || event->kind == EVENT_PERF ?
					     instance->maps[event->source] :
					     NULL);
	return 0;
}

static int serve_events(const struct call *call)
{
	struct event_queue *queue = &call->engine->instance->events;
	struct reply *reply = call->reply;
	const struct event *event;

	while (reply->size < BULK_BYTES && (event = events_peek(queue))) {
		const size_t size = sizeof(*event) + event->size;
		u8 *room = reply_extend(reply, ALIGN_UP(size, _Alignof(struct event)));

		/* What has left the queue must be delivered; the rest can wait. */
		if (!room)
			return reply->size ? 0 : error_no_memory(call->error);
		memcpy(room, event, size);
		events_pop(queue);
	}
	return 0;
}

static int serve_counters(const struct call *call)
{
	const struct instance_counters *counted = &call->engine->instance->counters;
	const struct flows *flows = call->engine->instance->flows;
	const struct flow_counters of_flows = flows ? flows->counters : (struct flow_counters){ 0 };
	const struct timers *timers = &call->engine->instance->timers;
	const struct kelp_counters counters = {
		.failed_updates = counted->failed_updates,
		.evictions = counted->evictions,
		.lost_events = counted->lost_events,
		.failed_resizes = counted->failed_resizes,
		.missed_tail_calls = counted->missed_tail_calls,
		.missed_redirects = counted->missed_redirects,
		.unanswered_routes = counted->unanswered_routes,
		.unanswered_tunnels = counted->unanswered_tunnels,
		.unanswered_cgroups = counted->unanswered_cgroups,
		.unanswered_interfaces = counted->unanswered_interfaces,
		.unanswered_sockets = counted->unanswered_sockets,
		.unanswered_connections = counted->unanswered_connections,
		.flows = of_flows.started,
		.timed_out_flows = of_flows.ended[ENDING_IDLE],
		.evicted_flows = of_flows.ended[ENDING_EVICTED],
		.failed_flows = of_flows.failed,
		.stream_holes = of_flows.streams[STREAM_HOLE],
		.stream_conflicts = of_flows.streams[STREAM_CONFLICT],
		.broken_streams =
			of_flows.streams[STREAM_BROKEN] -
			MIN(of_flows.streams[STREAM_BROKEN], of_flows.streams[STREAM_MENDED]),
		.lost_datagrams = flows ? flows->datagrams.lost : 0,
		.fired_timers = timers->fired,
		.failed_timers = timers->failed,
		.pending_timers = timers_pending(call->engine->instance),
		.timer_overruns = timers->overruns,
	};

	return reply_add(call->reply, &counters, sizeof(counters), call->error);
}

static int serve_traffic(const struct call *call)
{
	const struct kelp_traffic traffic = traffic_sum(&call->engine->traffic);

	if (!(call->engine->options.flags & KELP_COUNT_TRAFFIC))
		return error_input(call->error, "the handle was opened without KELP_COUNT_TRAFFIC");
	return reply_add(call->reply, &traffic, sizeof(traffic), call->error);
}

static bool has_guard(const struct facts *facts, u64 number)
{
	return number - facts->first_guard < facts->guards.count;
}

static int serve_guard(const struct call *call)
{
	const struct engine *engine = call->engine;
	const struct facts *facts = &engine->main.facts;
	const u64 number = call->args->count;
	struct kelp_guard guard;

	for (u32 i = 0; engine->siblings && i < engine->object.entries.count; i++)
		if (!has_guard(facts, number) && !engine->siblings[i].failure)
			facts = &engine->siblings[i].unit.facts;
	if (!has_guard(facts, number))
		return error_set(call->error, KELP_ERROR_INPUT, -ENOENT, "%s has no guard %llu",
				 engine->object.name, (unsigned long long)number);
	describe_guard(facts->program, &facts->guards.at[number - facts->first_guard], &guard);
	guard.stopped = guard_count(engine->instance, (u32)number);
	return reply_add(call->reply, &guard, sizeof(guard), call->error);
}

static int serve_program_index(const struct call *call)
{
	const int entry = object_find_entry(&call->engine->object, call->name, call->error);

	if (entry < 0)
		return entry;
	call->reply->count = entry;
	return 0;
}

static int serve_leave(const struct call *call)
{
	engine_release(call->engine);
	*call->engine = (struct engine){ 0 };
	return 0;
}

static int (*const operations[])(const struct call *) = {
	[REQUEST_LOAD] = serve_load,
	[REQUEST_RESIZE] = serve_setting,
	[REQUEST_PRESET] = serve_setting,
	[REQUEST_HELPER] = serve_helper,
	[REQUEST_START] = serve_start,
	[REQUEST_REPORT] = serve_report,
	[REQUEST_JOIN] = serve_join,
	[REQUEST_LEAVE] = serve_leave,
	[REQUEST_MAP_INFO] = serve_map_info,
	[REQUEST_MAP_LOOKUP] = serve_map_lookup,
	[REQUEST_MAP_DELETE] = serve_map_delete,
	[REQUEST_MAP_WRITE] = serve_map_write,
	[REQUEST_MAP_READ] = serve_map_read,
	[REQUEST_MAP_FIND_EACH] = serve_map_find_each,
	[REQUEST_MAP_DELETE_EACH] = serve_map_delete_each,
	[REQUEST_MAP_COUNT] = serve_map_count,
	[REQUEST_MAP_AT] = serve_map_at,
	[REQUEST_GLOBAL_AT] = serve_global_at,
	[REQUEST_MAP_CREATE] = serve_map_create,
	[REQUEST_PROGRAM_INDEX] = serve_program_index,
	[REQUEST_GLOBAL_GET] = serve_global,
	[REQUEST_GLOBAL_SET] = serve_global,
	[REQUEST_EVENTS] = serve_events,
	[REQUEST_LOSE_EVENTS] = serve_lose_events,
	[REQUEST_COUNTERS] = serve_counters,
	[REQUEST_TRAFFIC] = serve_traffic,
	[REQUEST_USAGE] = serve_usage,
	[REQUEST_HEAP_STATS] = serve_heap_stats,
	[REQUEST_CLASS_STATS] = serve_class_stats,
	[REQUEST_HEAP_SNAPSHOT] = serve_heap_snapshot,
	[REQUEST_GUARD] = serve_guard,
	[REQUEST_FLUSH] = serve_flush,
	[REQUEST_INVENTORY] = serve_inventory,
	[REQUEST_SAVE] = serve_save,
	[REQUEST_RESTORE] = serve_restore,
	[REQUEST_MARK] = serve_mark,
	[REQUEST_REWIND] = serve_rewind,
	[REQUEST_KINSHIP] = serve_kinship,
	[REQUEST_HAND_OVER] = serve_hand_over,
	[REQUEST_TAKE_ON] = serve_take_on,
	[REQUEST_TUNE] = serve_tune,
	[REQUEST_PLACES] = serve_places,
	[REQUEST_COUNTS] = serve_counts,
	[REQUEST_MAP_ADD] = serve_map_add,
	[REQUEST_MAP_DROP] = serve_map_drop,
	[REQUEST_MAP_TEST] = serve_map_test,
	[REQUEST_TEST_RUN] = serve_test_run,
	[REQUEST_TRACE] = serve_trace,
	[REQUEST_RESULT] = serve_result,
};

/* What a request may do to the state. One that is not listed is taken to do anything. */
enum effect {
	CHANGES_ANY_MAP,
	CHANGES_NAMED_MAP,
	CHANGES_NAMED_GLOBAL,
	ADDS_MAP,
	NEEDS_THAWED_RUN,
	SUITS_FROZEN_RUN, /* it changes nothing that a program can see */
};

static const enum effect effects[ARRAY_SIZE(operations)] = {
	[REQUEST_MAP_DELETE] = CHANGES_NAMED_MAP,
	[REQUEST_MAP_WRITE] = CHANGES_NAMED_MAP,
	[REQUEST_MAP_DELETE_EACH] = CHANGES_NAMED_MAP,
	[REQUEST_GLOBAL_SET] = CHANGES_NAMED_GLOBAL,
	[REQUEST_MAP_CREATE] = ADDS_MAP,
	[REQUEST_HEAP_SNAPSHOT] = NEEDS_THAWED_RUN,
	[REQUEST_INVENTORY] = NEEDS_THAWED_RUN,
	[REQUEST_SAVE] = NEEDS_THAWED_RUN,
	[REQUEST_MARK] = NEEDS_THAWED_RUN,
	[REQUEST_REWIND] = NEEDS_THAWED_RUN, /* it undoes only what programs have done */
	[REQUEST_KINSHIP] = NEEDS_THAWED_RUN,
	[REQUEST_HAND_OVER] = NEEDS_THAWED_RUN,
	[REQUEST_TRACE] = NEEDS_THAWED_RUN,
	[REQUEST_RESULT] = NEEDS_THAWED_RUN,
	[REQUEST_MAP_INFO] = SUITS_FROZEN_RUN,
	[REQUEST_MAP_LOOKUP] = SUITS_FROZEN_RUN,
	[REQUEST_MAP_READ] = SUITS_FROZEN_RUN,
	[REQUEST_MAP_FIND_EACH] = SUITS_FROZEN_RUN,
	[REQUEST_MAP_COUNT] = SUITS_FROZEN_RUN,
	[REQUEST_MAP_AT] = SUITS_FROZEN_RUN,
	[REQUEST_GLOBAL_AT] = SUITS_FROZEN_RUN,
	[REQUEST_PROGRAM_INDEX] = SUITS_FROZEN_RUN,
	[REQUEST_GLOBAL_GET] = SUITS_FROZEN_RUN,
	[REQUEST_EVENTS] = SUITS_FROZEN_RUN,
	[REQUEST_LOSE_EVENTS] = SUITS_FROZEN_RUN,
	[REQUEST_COUNTERS] = SUITS_FROZEN_RUN,
	[REQUEST_TRAFFIC] = SUITS_FROZEN_RUN,
	[REQUEST_USAGE] = SUITS_FROZEN_RUN,
	[REQUEST_HEAP_STATS] = SUITS_FROZEN_RUN,
	[REQUEST_CLASS_STATS] = SUITS_FROZEN_RUN,
	[REQUEST_GUARD] = SUITS_FROZEN_RUN,
	[REQUEST_PLACES] = SUITS_FROZEN_RUN,
	[REQUEST_COUNTS] = SUITS_FROZEN_RUN,
	[REQUEST_TUNE] = SUITS_FROZEN_RUN,
	[REQUEST_FLUSH] = SUITS_FROZEN_RUN, /* the host then sends it only to thaw one */
};

static bool changes_state(enum effect effect)
{
	return effect != NEEDS_THAWED_RUN && effect != SUITS_FROZEN_RUN;
}

/* All that a host changes passes here first, so no code outlives what it relies on. */
static void warn_tiers(const struct call *call, enum effect effect)
{
	struct engine *engine = call->engine;

	if (effect == CHANGES_ANY_MAP)
		tiers_note_change(engine, EVERY_MAP);
	else if (effect == CHANGES_NAMED_MAP)
		tiers_note_change(engine, index_of_named_map(call));
	else if (effect == CHANGES_NAMED_GLOBAL)
		tiers_note_change(engine, index_of_named_section(call));
	else if (effect == ADDS_MAP)
		tiers_interrupt(engine);
}

int engine_serve(struct engine *engine, const struct request *request, struct reply *reply,
		 struct kelp_error *error)
{
	const struct call call = {
		.engine = engine,
		.request = request,
		.args = &request->args,
		.name = request->name.size ? request->name.bytes : NULL,
		.reply = reply,
		.error = error,
	};
	int err;

	reply_clear(reply);
	if (request->args.op <= REQUEST_LEAVE)
		return operations[request->args.op](&call);
	if (engine->instance->is_frozen && effects[request->args.op] != SUITS_FROZEN_RUN)
		return error_set(error, KELP_ERROR_INPUT, -EBUSY,
				 "the program is frozen between two slices, so its state can be "
				 "read but not changed or taken: let it finish first");
	run_begin_use(engine->instance);
	warn_tiers(&call, effects[request->args.op]);
	if (changes_state(effects[request->args.op]))
		mark_forget(engine);
	err = operations[request->args.op](&call);
	run_end_use(engine->instance);
	return err;
}

static void release_unit(struct unit *unit)
{
	jit_release(&unit->code);
	for (u32 i = 0; i < unit->callback_count; i++)
		jit_release(&unit->callbacks[i]);
	free(unit->callbacks);
	facts_release(&unit->facts);
}

void engine_release(struct engine *engine)
{
	tiers_release(engine);
	mark_forget(engine);
	reply_stream_close(&engine->trace, 0, NULL);
	reply_release(&engine->trace_text);
	instance_destroy(engine->instance);
	cover_release(&engine->cover);
	atlas_release(&engine->atlas);
	for (u32 i = 0; engine->siblings && i < engine->object.entries.count; i++) {
		release_unit(&engine->siblings[i].unit);
		free(engine->siblings[i].failure);
	}
	free(engine->siblings);
	free(engine->test);
	release_unit(&engine->main);
	object_release(&engine->object);
}
