/*
 * Runs as BPF_PROG_TEST_RUN makes them: each repeat gets the packet and the context as the last
 * one left them, and the clock is the machine's. A step ends soon, so that the host can pass
 * events on and see whether anyone still waits.
 */
#include <stdlib.h>

#include "base/clock.h"
#include "engine/operations.h"
#include "engine/served.h"
#include "runtime/maps/impl.h"

enum { STEP_NS = 20 * NS_PER_MS, TICK_NS = 10000, MOST_RUNS_ON_ONE_TIME = 64 };

struct test {
	u32 repeats_left, verdict;
	struct kelp_packet packet;
	struct kelp_context context; /* so that a tag stays out of the frame */
	u8 bytes[];
};

static int begin(const struct call *call)
{
	struct engine *engine = call->engine;
	struct instance *instance = engine->instance;
	struct test_run run;
	struct test *test;
	u32 size;

	memcpy(&run, call->request->data.bytes, sizeof(run));
	size = run.packet.size;
	free(engine->test);
	test = engine->test = calloc(1, sizeof(*test) + run.headroom + size + run.tailroom);
	if (!test)
		return error_no_memory(call->error);
	test->repeats_left = run.repeats;
	test->packet = (struct kelp_packet){ .data = test->bytes + run.headroom,
					     .len = size,
					     .headroom = (u16)run.headroom,
					     .tailroom = (u16)run.tailroom,
					     .ingress = run_has_socket_buffer(instance) ?
								run.packet.skb.ifindex :
								run.packet.xdp.ingress_ifindex,
					     .context = &test->context };
	memcpy(test->packet.data - run.packet.meta_size,
	       (const u8 *)call->request->data.bytes + sizeof(run), run.packet.meta_size + size);
	instance->keeps_context = true;
	instance->context.skb = run.packet.skb;
	instance->meta_len = run.packet.meta_size;
	instance->state = (struct packet_state){ .network_offset = run.network_offset,
						 .known_headroom = run.packet.meta_size };
	return 0;
}

static void tell_of_readers(const struct call *call)
{
	const struct span *readers = &call->request->keys;

	for (size_t at = 0; at < readers->size; at += sizeof(struct test_reader)) {
		struct test_reader each;
		struct map *map;

		memcpy(&each, (const u8 *)readers->bytes + at, sizeof(each));
		map = instance_map_indexed(call->engine->instance, (u32)each.map);
		if (map && map_has(map, MAP_OF_EVENTS))
			ring_set_reader(map, each.reader);
	}
}

static void run_once(struct engine *engine, struct test *test)
{
	run_start_batch(engine->instance, &test->packet, 1);
	engine_run_in_time(engine, &test->packet, 1, &test->verdict);
	test->repeats_left = test->packet.status ? 0 : test->repeats_left - 1;
}

static bool goes_on(const struct engine *engine, const struct test *test)
{
	return test->repeats_left && events_bytes(&engine->instance->events) < BULK_BYTES;
}

/* Returns the time that it took. Quick runs share one look at the clock. */
static u64 repeat(struct engine *engine, struct test *test)
{
	const u64 start = monotonic_ns();
	u64 now = start;

	for (u32 runs = 1; goes_on(engine, test) && now - start < STEP_NS;) {
		test->packet.time_ns = now;
		for (u32 i = 0; i < runs && goes_on(engine, test); i++)
			run_once(engine, test);
		now = monotonic_ns();
		runs = now - test->packet.time_ns < TICK_NS ? MIN(2 * runs, MOST_RUNS_ON_ONE_TIME) :
							      1;
	}
	return now - start;
}

static int report(const struct call *call, const struct test *test, u64 elapsed_ns)
{
	struct instance *instance = call->engine->instance;
	struct test_result result = { .has_events = !!events_bytes(&instance->events),
				      .elapsed_ns = elapsed_ns,
				      .next_timer = timers_next_due(&instance->timers) };
	const bool is_over = test && !test->repeats_left;
	int err;

	if (test)
		result.repeats_left = test->repeats_left;
	if (is_over) {
		result.verdict = test->verdict;
		result.status = test->packet.status;
		result.packet = (struct test_packet){ .skb = instance->context.skb,
						      .meta_size = instance->meta_len,
						      .size = test->packet.len };
	}
	err = reply_add(call->reply, &result, sizeof(result), call->error);
	if (err || !is_over)
		return err;
	return reply_add(call->reply, test->packet.data - instance->meta_len,
			 instance->meta_len + test->packet.len, call->error);
}

int serve_test_run(const struct call *call)
{
	struct engine *engine = call->engine;
	const int err = call->args->mode == TEST_BEGIN ? begin(call) : 0;

	if (err)
		return err;
	/* The host has taken the events that paused the last step. */
	atomic_store(engine->instance->pause, 0);
	engine->instance->timers.keeps_strays = true;
	tell_of_readers(call);
	if (call->args->mode != TEST_TIMERS)
		return report(call, engine->test, repeat(engine, engine->test));
	timers_catch_up(engine->instance, monotonic_ns());
	return report(call, NULL, 0);
}
