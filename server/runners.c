/* The handles that run programs: opening and closing them, and what goes around each step. */
#include "base/clock.h"
#include "server/programs.h"
#include "server/streams.h"

/* Well under the programs that can share state. */
enum { MOST_RUNNERS = 48 };

static struct served_program *program_of(const struct runner *runner)
{
	return runner->linkage.programs.at[0];
}

static void destroy(struct server *server, struct runner *runner)
{
	if (runner->kelp)
		server->options.hooks->close_handle(server->options.context, runner->kelp);
	kelp_close(runner->kelp);
	linkage_release(&runner->linkage);
	free((void *)runner->reached.at);
	free(runner);
}

static struct runner *take_out(struct server *server, u32 at)
{
	struct runner **runners = server->runners.at, *runner = runners[at];

	memmove((void *)(runners + at), (void *)(runners + at + 1),
		(--server->runners.count - at) * sizeof(*runners));
	return runner;
}

static bool has_unmarked(const struct runner *runner)
{
	list_for_each(program, &runner->linkage.programs)
		if (!program->asset.is_marked)
			return true;
	list_for_each(map, &runner->reached)
		if (!map->asset.is_marked)
			return true;
	return false;
}

void runners_forget_unmarked(struct server *server)
{
	for (u32 at = server->runners.count; at--;)
		if (has_unmarked(server->runners.at[at]))
			destroy(server, take_out(server, at));
}

static u64 count_slot_changes(const struct server *server, const struct runner *runner)
{
	u64 changes = 0;

	list_for_each(map, &runner->linkage.maps) {
		slots_drop_if_abandoned(server, map);
		changes += map_has_trait(map, MAP_OF_PROGRAMS) ? map->slot_changes : 0;
	}
	return changes;
}

static int open_handle(struct server *server, struct runner *runner, struct served_program *program)
{
	struct kelp_options options = server->options.kelp;
	struct reply bundle = { 0 };
	struct kelp_error error;
	int err = link_bundle(server, program, WITH_TAIL_CALLS, &runner->linkage, &bundle);
	const struct kelp_source source = bundle_source(program, &bundle);

	options.flags |= KELP_NO_LANES | KELP_NO_FEEDBACK;
	options.timeout_ms = PATIENCE_MS;
	options.share_with = server_keeper(server);
	options.spare = server->spare;
	if (!err && options.share_with) {
		runner->kelp = kelp_open(&source, &options, &error);
		if (!runner->kelp)
			err = server_say(server, error.code, "%s", error.message);
	}
	/* The next one starts while the caller goes on. */
	kelp_spare_free(server->spare);
	server->spare = NULL;
	server_spare(server);
	reply_release(&bundle);
	runner->slot_changes = count_slot_changes(server, runner);
	return options.share_with ? err : -ENOMEM;
}

static bool holds_maps(const struct runner *runner)
{
	list_for_each(map, &runner->linkage.maps)
		if (kind_of_map(map)->content == CONTENT_MAP)
			return true;
	return false;
}

/* Any map that has been in a slot is taken to be in reach of any program with a map of maps. */
static int list_reached(const struct server *server, struct runner *runner)
{
	bool has_room = true;

	if (runner->reached.count && runner->inner_changes == server->inner_changes)
		return 0;
	runner->reached.count = 0;
	list_for_each(map, &runner->linkage.maps)
		has_room &= list_add(&runner->reached, map);
	for (u32 i = 0; holds_maps(runner) && i < server->kept.count; i++) {
		struct served_map *map = server->kept.at[i];

		if (map && map->is_inner && !list_has(&runner->linkage.maps, map))
			has_room &= list_add(&runner->reached, map);
	}
	runner->inner_changes = server->inner_changes - !has_room;
	return has_room ? 0 : -ENOMEM;
}

static struct runner *open_runner(struct server *server, struct served_program *program)
{
	struct runner *runner = calloc(1, sizeof(*runner));
	int err;

	if (!runner)
		return NULL;
	if (server->runners.count == MOST_RUNNERS)
		destroy(server, take_out(server, 0));
	err = open_handle(server, runner, program) ?: list_reached(server, runner);
	if (!err)
		return runner;
	destroy(server, runner);
	errno = -err;
	return NULL;
}

struct runner *runner_for(struct server *server, struct served_program *program)
{
	struct runner *runner = NULL;

	for (u32 at = server->runners.count; !runner && at--;)
		if (program_of(server->runners.at[at]) == program)
			runner = take_out(server, at);
	if (runner && (runner->slot_changes != count_slot_changes(server, runner) ||
		       handle_check(runner->kelp))) {
		destroy(server, runner);
		runner = NULL;
	}
	runner = runner ?: open_runner(server, program);
	if (!runner || list_add(&server->runners, runner))
		return runner;
	destroy(server, runner);
	errno = ENOMEM;
	return NULL;
}

/* Test runs are all on the first CPU. */
static struct perf *perf_of(const struct served_map *map)
{
	return map_has_trait(map, MAP_OF_SAMPLES) ? (struct perf *)slots_find(map, 0) : NULL;
}

static int prepare_map(struct server *server, const struct runner *runner, u32 at,
		       struct reply *readers)
{
	struct served_map *map = runner->reached.at[at];
	const u32 declared = runner->linkage.maps.count;
	const bool is_declared = at < declared;
	const struct test_reader reader = {
		is_declared ? at : declared + KEPT_MAPS_FOLLOW + map->number,
		map->asset.stream ? stream_reader(map->asset.stream) :
				    (struct ring_reader){ .is_there = !!perf_of(map) },
	};

	walk_note_change(map, NULL);
	if (map->mirror.mapped)
		return mirror_push(server,
				   is_declared && !map->is_frozen ? runner->kelp : server->keeper,
				   map);
	/* An engine knows of an inner map's timers only once it has met that map. */
	return map_has_trait(map, MAP_OF_EVENTS) || shape_of_map(map)->timer_offset >= 0 ?
		       reply_add(readers, &reader, sizeof(reader), NULL) :
		       0;
}

static void deliver(struct server *server, const struct runner *runner,
		    const struct kelp_event *event)
{
	const u32 declared = runner->linkage.maps.count;
	const struct served_map *map = event->source < declared ?
					       runner->linkage.maps.at[event->source] :
					       map_by_index(server, event->source, declared);

	if (event->kind == KELP_EVENT_PRINT) {
		trace_pipe_write(&server->trace_pipe, event);
		server->options.hooks->print(server->options.context, event->data, event->size);
	} else if (event->kind == KELP_EVENT_RING && map && map->asset.stream) {
		ring_stream_write(map->asset.stream, event);
	} else if (event->kind == KELP_EVENT_PERF && map && perf_of(map)) {
		perf_write(perf_of(map), event);
	}
}

/* A reader that an event wakes must find the globals as the program left them. */
static int pass_on(struct server *server, const struct runner *runner, bool has_events)
{
	struct kelp_event event;
	int err = 0;

	for (u32 at = 0; !err && at < runner->reached.count; at++)
		if (runner->reached.at[at]->mirror.mapped)
			err = mirror_pull(server,
					  at < runner->linkage.maps.count ? runner->kelp :
									    server->keeper,
					  runner->reached.at[at]);
	while (has_events && !err && (err = kelp_next_event(runner->kelp, &event)) > 0) {
		deliver(server, runner, &event);
		err = 0;
	}
	for (u32 at = 0; has_events && at < runner->reached.count; at++) {
		const struct served_map *map = runner->reached.at[at];
		struct stream *stream =
			perf_of(map) ? perf_of(map)->asset.stream : map->asset.stream;

		if (stream)
			stream_flush(server, stream);
	}
	return err;
}

static int take_result(struct kelp *kelp, struct test_result *result, struct reply *packet)
{
	const struct reply *reply = &kelp->reply;

	*result = (struct test_result){ 0 };
	if (reply->size < sizeof(*result))
		return handle_distrust(kelp);
	memcpy(result, reply->bytes, sizeof(*result));
	if (reply->size - sizeof(*result) != (u64)result->packet.meta_size + result->packet.size)
		return handle_distrust(kelp);
	reply_clear(packet);
	return reply_add(packet, reply->bytes + sizeof(*result), reply->size - sizeof(*result),
			 NULL);
}

int runner_step(struct server *server, struct runner *runner, enum test_step step, struct span run,
		struct test_result *result, struct reply *packet)
{
	struct request request = { .args = { .op = REQUEST_TEST_RUN, .mode = step },
				   .data = run,
				   .reply_limit = 2 * MAX_TEST_BYTES };
	struct reply readers = { 0 };
	int err = list_reached(server, runner);

	for (u32 at = 0; !err && at < runner->reached.count; at++)
		err = prepare_map(server, runner, at, &readers);
	request.keys = (struct span){ readers.bytes, readers.size };
	server->at_work = runner->kelp;
	err = err ?: handle_ask(runner->kelp, &request);
	server->at_work = NULL;
	err = err ?: take_result(runner->kelp, result, packet);
	reply_release(&readers);
	if (!err)
		timers_note(server, runner, result->next_timer);
	return server_explain(server, runner->kelp,
			      err ?: pass_on(server, runner, result->has_events));
}
