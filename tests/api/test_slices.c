/* Runs in slices of fuel give the results of whole ones, and the host can do no harm between. */
#include <errno.h>
#include <linux/bpf.h>
#include <pthread.h>
#include <signal.h>
#include <zlib.h>

#include "tests/support/frames.h"
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

/* More than the sandbox takes in one piece. */
enum { PACKETS = 300, ROOM = 32, MOST_PAYLOAD = 64, HEAP_LIMIT = 64 << 10 };

static const u32 modes[] = { 0,
			     KELP_IN_PROCESS,
			     KELP_INTERPRET,
			     KELP_IN_PROCESS | KELP_INTERPRET,
			     KELP_SHARE_MAPS,
			     KELP_IN_PROCESS | KELP_SHARE_MAPS };

struct subject {
	const char *program, *text;
	enum kelp_format format;
	u32 flags;
	u64 fuel;
};

struct batch {
	struct kelp_packet packets[PACKETS];
	struct kelp_context contexts[PACKETS];
	u8 bytes[PACKETS][ROOM + MAX_FRAME_HEADERS + MOST_PAYLOAD + ROOM];
	u32 verdicts[PACKETS];
};

struct findings {
	u32 packets, events;
	u64 digest;
	struct kelp_counters counters;
};

static u64 ask(UNUSED void *context, const union kelp_arg *args)
{
	return args[0].number * 7;
}

static struct kelp *open_subject(const struct subject *subject, u32 flags)
{
	static const struct kelp_helper helper = { "ask", ask, NULL, { KELP_ARG_NUMBER } };
	struct kelp_source source = { .name = TEST_PROG("slicing") };

	if (subject->text)
		source = (subject->format == KELP_FORMAT_EXPRESSION ?
				  expression_source :
				  assembly_source)(subject->text);
	return must_open(source, &(struct kelp_options){ .program = subject->program,
							 .flags = flags | subject->flags,
							 .fuel = subject->fuel,
							 .heap_limit = HEAP_LIMIT,
							 .flow_limit = 16,
							 .helpers = subject->text ? NULL : &helper,
							 .helper_count = !subject->text });
}

static struct kelp *open_program(const char *name, u32 flags)
{
	return open_subject(&(struct subject){ .program = name }, flags | KELP_SLICES);
}

static struct batch *make_batch(bool has_contexts)
{
	static struct batch batch;
	struct random random = { 1 };

	memset(&batch, 0, sizeof(batch));
	for (u32 i = 0; i < PACKETS; i++) {
		u8 payload[MOST_PAYLOAD];
		const struct segment segment = { .flow = random_below(&random, 24),
						 .is_udp = true,
						 .is_ipv6 = i % 3 == 0,
						 .has_options = i % 2,
						 .payload = payload,
						 .size = random_below(&random, MOST_PAYLOAD),
						 .time_ms = 3 * (u64)i };
		struct kelp_packet *packet = &batch.packets[i];

		random_fill(&random, payload, sizeof(payload));
		*packet = frame_make(batch.bytes[i] + ROOM, &segment);
		packet->headroom = packet->tailroom = ROOM;
		batch.contexts[i] = (struct kelp_context){ .mark = i, .meta_len = i % 2 * 4 };
		packet->context = has_contexts && i % 5 ? &batch.contexts[i] : NULL;
	}
	return &batch;
}

static u32 digest_packets(const struct batch *batch)
{
	u32 digest = crc32(0, (const u8 *)batch->verdicts, sizeof(batch->verdicts));

	for (u32 i = 0; i < PACKETS; i++) {
		struct kelp_packet packet = batch->packets[i];
		const u32 meta = packet.context ? packet.context->meta_len : 0;

		digest = crc32(digest, packet.data - meta, meta + packet.len);
		digest = crc32(digest, (const u8 *)&packet, sizeof(packet));
	}
	return crc32(digest, (const u8 *)batch->contexts, sizeof(batch->contexts));
}

static void drain(struct kelp *kelp, struct findings *findings)
{
	struct kelp_event event;

	while (kelp_next_event(kelp, &event) == 1) {
		const u64 numbers[] = { event.packet, event.time_ns };

		findings->events = crc32(findings->events, event.data, event.size);
		findings->events = crc32(findings->events, (const u8 *)numbers, sizeof(numbers));
	}
}

static void conclude(struct kelp *kelp, const struct subject *subject, const struct batch *batch,
		     struct findings *findings)
{
	drain(kelp, findings);
	findings->packets = digest_packets(batch);
	assert_int_equal(kelp_get_counters(kelp, &findings->counters), 0);
	if (!subject->text)
		assert_int_equal(kelp_global_get(kelp, "digest", &findings->digest, sizeof(u64)),
				 0);
}

static struct kelp_usage usage_of(struct kelp *kelp)
{
	struct kelp_usage usage;

	assert_int_equal(kelp_get_usage(kelp, &usage), 0);
	return usage;
}

/* Returns the fuel that it has counted. */
static u64 run_whole(const struct subject *subject, u32 flags, struct findings *findings)
{
	struct kelp *kelp = open_subject(subject, flags);
	struct batch *batch = make_batch(subject->flags & KELP_CONTEXTS);
	u64 fuel;

	assert_int_equal(kelp_run(kelp, batch->packets, PACKETS, batch->verdicts), 0);
	assert_int_equal(kelp_flush(kelp), 0);
	conclude(kelp, subject, batch, findings);
	fuel = usage_of(kelp).fuel;
	kelp_close(kelp);
	return fuel;
}

static size_t count_done(const struct batch *batch, size_t done, size_t end)
{
	while (done < end && batch->packets[done].status != KELP_STATUS_NOT_RUN)
		done++;
	return done;
}

/* From a sliver of a packet's fuel to that of many. */
static u64 any_slice(struct random *random, u64 whole_fuel)
{
	return 1 + random_below(random, 1 + (whole_fuel >> (4 + random_below(random, 12))));
}

/* Returns how often it was frozen. */
static u32 run_sliced(const struct subject *subject, u32 flags, u64 whole_fuel,
		      struct findings *findings)
{
	struct kelp *kelp = open_subject(subject, flags | KELP_SLICES);
	struct batch *batch = make_batch(subject->flags & KELP_CONTEXTS);
	struct random random = { flags };
	u32 freezes = 0;
	int result;

	for (size_t done = 0, n; done < PACKETS; done = count_done(batch, done, done + n)) {
		n = random_percent(&random, 50) ? PACKETS - done :
						  1 + random_below(&random, PACKETS - done);
		if (random_percent(&random, 5))
			kelp_pause(kelp, KELP_PAUSE_SOON);
		result = kelp_run_slice(kelp, batch->packets + done, n, batch->verdicts + done,
					any_slice(&random, whole_fuel));
		assert_int_equal(result, count_done(batch, done, done + n) < done + n);
		freezes += usage_of(kelp).is_frozen;
		if (random_percent(&random, 30))
			drain(kelp, findings);
	}
	while ((result = kelp_flush_slice(kelp, 1 + random_below(&random, 200))))
		assert_int_equal(result, 1);
	conclude(kelp, subject, batch, findings);
	assert_int_equal(usage_of(kelp).fuel, whole_fuel);
	kelp_close(kelp);
	return freezes;
}

/* A shared map is walked in an order of its own. */
static void slices_change_no_result(void **state)
{
	const struct subject *subject = *state;

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		const u32 plain = KELP_IN_PROCESS | (modes[i] & KELP_SHARE_MAPS);
		struct findings wanted = { 0 }, counted = { 0 }, got = { 0 };
		const u64 fuel = run_whole(subject, plain | KELP_SLICES, &counted);

		assert_int_equal(run_whole(subject, plain, &wanted), 0);
		assert_memory_equal(&counted, &wanted, sizeof(wanted));
		assert_true(run_sliced(subject, modes[i], fuel, &got) > 20);
		assert_memory_equal(&got, &wanted, sizeof(wanted));
	}
}

/* Leaves the first packet of @batch frozen. */
static struct kelp *freeze(const char *program, u32 flags, struct batch *batch)
{
	struct kelp *kelp = open_program(program, flags);

	assert_int_equal(kelp_run_slice(kelp, batch->packets, 2, batch->verdicts, 1), 1);
	assert_int_equal(batch->packets[0].status, KELP_STATUS_NOT_RUN);
	assert_true(usage_of(kelp).is_frozen);
	return kelp;
}

static void assert_busy(struct kelp *kelp, int result)
{
	assert_int_equal(result, -EBUSY);
	assert_contains(kelp_last_error(kelp)->message, "frozen between two slices");
}

static void a_frozen_handle_can_be_read_but_not_changed(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct batch *batch = make_batch(false);
		struct kelp *kelp = freeze("rewrites", modes[i], batch);
		struct kelp *other = open_program("rewrites", modes[i]);
		struct kelp_packet *packets = batch->packets;
		struct kelp_buffer heap;
		u64 value = 0;
		u32 key = 0;

		assert_int_equal(kelp_global_get(kelp, "digest", &value, sizeof(value)), 0);
		assert_int_equal(kelp_map_lookup(kelp, "seen", &key, 4, &value, 8), -ENOENT);
		assert_busy(kelp, kelp_global_set(kelp, "digest", &value, sizeof(value)));
		assert_busy(kelp, kelp_map_update(kelp, "seen", &key, 4, &value, 8));
		assert_busy(kelp, kelp_map_delete(kelp, "seen", &key, 4));
		assert_busy(kelp, kelp_snapshot_heap(kelp, &heap));
		assert_busy(kelp, kelp_save(kelp, scratch_path("state")));
		assert_busy(kelp, kelp_run(kelp, packets, 1, batch->verdicts));
		assert_busy(kelp, kelp_run_one(kelp, packets, &value, NULL));
		assert_busy(kelp,
			    kelp_submit(kelp, &(struct kelp_batch){ packets, 1, &key, NULL }));
		assert_busy(kelp, kelp_flush(kelp));
		assert_busy(kelp, kelp_flush_slice(kelp, 1));
		assert_busy(other, kelp_take_over(other, kelp, NULL));
		assert_busy(kelp, kelp_take_over(kelp, other, NULL));
		assert_int_equal(kelp_run_slice(kelp, packets + 1, 1, batch->verdicts, 0), -EINVAL);
		assert_contains(kelp_last_error(kelp)->message, "must come first");
		assert_int_equal(kelp_run_slice(kelp, packets, 0, batch->verdicts, 0), -EINVAL);

		assert_int_equal(kelp_run_slice(kelp, packets, 2, batch->verdicts, 0), 0);
		assert_int_equal(kelp_run(other, packets + 2, 1, batch->verdicts), 0);
		assert_int_equal(kelp_map_update(kelp, "seen", &key, 4, &value, 8), 0);
		kelp_close(kelp);
		kelp_close(other);
	}
}

static void a_frozen_packet_is_as_it_was_and_can_be_closed_on(UNUSED void **state)
{
	const struct holdings holdings = holdings_now();

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct batch *batch = make_batch(false);
		const u32 before = crc32(0, batch->bytes[0], sizeof(batch->bytes));
		struct kelp *kelp = freeze("rewrites", modes[i], batch);

		assert_int_equal(kelp_run_slice(kelp, batch->packets, 2, batch->verdicts, 100), 1);
		assert_int_equal(crc32(0, batch->bytes[0], sizeof(batch->bytes)), before);
		kelp_close(kelp);
	}
	assert_holdings(holdings);
}

static void a_frozen_flush_must_be_finished(UNUSED void **state)
{
	struct kelp *kelp = open_program("follows", 0);
	struct batch *batch = make_batch(false);

	assert_int_equal(kelp_run(kelp, batch->packets, 50, batch->verdicts), 0);
	assert_int_equal(kelp_flush_slice(kelp, 1), 1);
	assert_busy(kelp, kelp_run_slice(kelp, batch->packets, 1, batch->verdicts, 0));
	assert_int_equal(kelp_flush_slice(kelp, 0), 0);
	assert_int_equal(kelp_run(kelp, batch->packets, 1, batch->verdicts), 0);
	kelp_close(kelp);
}

/* The host's lookup would wait for ever for a shared lock, and see a private value half done. */
static void no_slice_ends_under_a_lock(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_program("locks", modes[i]);
		struct batch *batch = make_batch(false);
		u32 key = 0, pair[3] = { 0 };

		for (size_t done = 0; done < 8; done = count_done(batch, done, 8)) {
			assert_in_range(kelp_run_slice(kelp, batch->packets + done, 8 - done,
						       batch->verdicts + done, 1),
					0, 1);
			assert_int_equal(
				kelp_map_lookup(kelp, "pairs", &key, 4, pair, sizeof(pair)), 0);
			assert_int_equal(pair[1], pair[2]);
		}
		assert_true(pair[1] > 8);
		kelp_close(kelp);
	}
}

static void a_slice_is_overspent_by_one_round_at_most(UNUSED void **state)
{
	enum { SLICE = 1000, ROUND = 2 };
	const struct subject endless = { .text = "r0 = 0\nagain: r0 += 1\ngoto again",
					 .fuel = 100500 };

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct kelp *kelp = open_subject(&endless, modes[i] | KELP_SLICES);
		struct kelp_packet packet = { 0 };
		u64 before = 0;
		u32 verdict;

		while (kelp_run_slice(kelp, &packet, 1, &verdict, SLICE) == 1) {
			assert_in_range(usage_of(kelp).fuel - before, SLICE + 1, SLICE + ROUND);
			before = usage_of(kelp).fuel;
		}
		assert_int_equal(packet.status, KELP_STATUS_OUT_OF_FUEL);
		assert_int_equal(usage_of(kelp).fuel, endless.fuel + ROUND);
		kelp_close(kelp);
	}
}

/* The packet that finds the heap full spends no fuel, since its collection is free. */
static void a_major_collection_is_cut_into_slices(UNUSED void **state)
{
	struct kelp *kelp = open_program("hoards", KELP_IN_PROCESS);
	struct kelp_packet packet = { .ingress = 1 };
	u32 verdict = XDP_PASS, slices = 0;

	while (verdict == XDP_PASS)
		for (slices = 1; kelp_run_slice(kelp, &packet, 1, &verdict, 100) == 1; slices++)
			assert_true(usage_of(kelp).is_frozen);
	assert_true(slices > HEAP_LIMIT / 72 / 100);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	kelp_close(kelp);
}

struct thawing {
	struct kelp *kelp;
	struct batch *batch;
	int result;
};

static bool was_unblocked;

static u64 note_mask(UNUSED void *context, UNUSED const union kelp_arg *args)
{
	sigset_t mask;

	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	was_unblocked = !sigismember(&mask, SIGUSR1);
	return 0;
}

static void *thaw_with_signals_blocked(void *argument)
{
	struct thawing *job = argument;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	job->result = kelp_run_slice(job->kelp, job->batch->packets, 1, job->batch->verdicts, 0);
	return NULL;
}

static void another_thread_can_thaw_and_keeps_its_mask(UNUSED void **state)
{
	const struct kelp_helper helper = { "ask", note_mask, NULL, { KELP_ARG_NUMBER } };
	const struct kelp_options options = { .program = "marks",
					      .flags = KELP_IN_PROCESS | KELP_SLICES,
					      .helpers = &helper,
					      .helper_count = 1 };
	struct thawing job = { must_open((struct kelp_source){ .name = TEST_PROG("slicing") },
					 &options),
			       make_batch(false), -1 };
	pthread_t thread;

	assert_int_equal(kelp_run_slice(job.kelp, job.batch->packets, 1, job.batch->verdicts, 1),
			 1);
	was_unblocked = true;
	assert_int_equal(pthread_create(&thread, NULL, thaw_with_signals_blocked, &job), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_int_equal(job.result, 0);
	assert_false(was_unblocked);
	kelp_close(job.kelp);
}

static void slices_must_be_asked_for(UNUSED void **state)
{
	struct kelp *kelp = must_open(expression_source("udp"), NULL);
	struct batch *batch = make_batch(false);

	assert_int_equal(kelp_run_slice(kelp, batch->packets, 1, batch->verdicts, 1), -EINVAL);
	assert_contains(kelp_last_error(kelp)->message, "KELP_SLICES");
	kelp_close(kelp);
	/* A program that spends no fuel is never stopped. */
	kelp = must_open(expression_source("udp"), &(struct kelp_options){ .flags = KELP_SLICES });
	assert_int_equal(kelp_run_slice(kelp, batch->packets, PACKETS, batch->verdicts, 1), 0);
	assert_true(batch->verdicts[2]);
	kelp_close(kelp);
}

#define SUBJECT(title, ...)                                                                        \
	{                                                                                          \
		.name = "slices_change_no_result_of_" title, .test_func = slices_change_no_result, \
		.initial_state = &(struct subject)                                                 \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}

int main(void)
{
	static const char sums_in_place[] = "r0 = 0\nr2 += r1\n"
					    "again: r3 = r1\nr3 += 1\nif r3 > r2 goto done\n"
					    "r4 = *(u8 *)(r1 + 0)\nr0 += r4\n*(u8 *)(r1 + 0) = r0\n"
					    "r1 = r3\ngoto again\ndone: exit";
	const struct CMUnitTest tests[] = {
		SUBJECT("calls", .program = "rewrites"),
		SUBJECT("metadata", .program = "rewrites", .flags = KELP_CONTEXTS),
		SUBJECT("scarce_fuel", .program = "rewrites", .fuel = 5000),
		SUBJECT("tc", .program = "marks", .flags = KELP_CONTEXTS),
		SUBJECT("sockets", .program = "weighs"),
		SUBJECT("timers", .program = "sets_alarms"),
		SUBJECT("locks", .program = "locks", .fuel = 700),
		SUBJECT("the_heap", .program = "allocates", .fuel = 8000),
		SUBJECT("flows", .program = "follows"),
		SUBJECT("raw_programs", .text = sums_in_place),
		SUBJECT("expressions", .text = "ip6 protochain 17",
			.format = KELP_FORMAT_EXPRESSION),
		cmocka_unit_test(a_frozen_handle_can_be_read_but_not_changed),
		cmocka_unit_test(a_frozen_packet_is_as_it_was_and_can_be_closed_on),
		cmocka_unit_test(a_frozen_flush_must_be_finished),
		cmocka_unit_test(no_slice_ends_under_a_lock),
		cmocka_unit_test(a_slice_is_overspent_by_one_round_at_most),
		cmocka_unit_test(a_major_collection_is_cut_into_slices),
		cmocka_unit_test(another_thread_can_thaw_and_keeps_its_mask),
		cmocka_unit_test(slices_must_be_asked_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
