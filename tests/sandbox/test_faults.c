/* Workers that die, stall or lie: the host gets a clear error and keeps its memory whole. */
#include <errno.h>
#include <linux/bpf.h>
#include <signal.h>

#include "api/handle.h"
#include "tests/support/guard.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

#define LIE "an answer that cannot be right"

enum { SHORT_TIMEOUT_MS = 40, ROOM = 16, LENGTH = 64, SPACE = LENGTH + 2 * ROOM };

#define RESIZER                                                     \
	assembly_source(".map m, hash, key=4, value=8, entries=4\n" \
			".section xdp\n"                            \
			"r2 = -4\ncall xdp_adjust_head\nr0 = 2\nexit\n")

static struct kelp *must_open_rogue(struct kelp_source source, const char *deed, u32 timeout_ms)
{
	struct kelp_error error;
	struct kelp *kelp = open_rogue(source, deed, POST_FIRST_CALL, 0, timeout_ms, &error);

	if (!kelp)
		fail_msg("%s", error.message);
	return kelp;
}

/* The loss is reported by every call, with the first reason, and closes the handle. */
static void assert_lost(struct kelp *kelp, const char *reason)
{
	u8 bytes[SPACE] = { 0 };
	struct kelp_counters counters;
	struct kelp_event event;

	for (int round = 0; round < 2; round++) {
		struct kelp_packet packet = {
			.data = bytes + ROOM, .len = LENGTH, .headroom = ROOM, .tailroom = ROOM
		};
		u32 verdict = XDP_PASS;

		assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), -EPIPE);
		assert_int_equal(packet.status, KELP_STATUS_WORKER_LOST);
		assert_int_equal(verdict, kelp_get_info(kelp)->drop_verdict);
		assert_true(packet.data == bytes + ROOM && packet.len == LENGTH);
		assert_int_equal(kelp_get_counters(kelp, &counters), -EPIPE);
		assert_int_equal(kelp_next_event(kelp, &event), -EPIPE);
		assert_null(kelp_alloc(kelp, 1));
		assert_contains(kelp_last_error(kelp)->message, reason);
	}
	assert_int_equal(holdings_now().children, 0);
	kelp_close(kelp);
}

static void killed(UNUSED void **state)
{
	struct kelp *kelp = must_open(RESIZER, NULL);

	kill(worker_pid(kelp), SIGKILL);
	assert_lost(kelp, "killed by signal 9");

	/* Passing a descriptor writes to the dead worker's socket, which must raise no SIGPIPE. */
	kelp = must_open(RESIZER, NULL);
	kill(worker_pid(kelp), SIGKILL);
	assert_null(kelp_alloc(kelp, 1));
	assert_lost(kelp, "killed by signal 9");
}

static void stopped_gets_no_time_for_fuel(UNUSED void **state)
{
	const struct kelp_options options = { .fuel = BIT(60),
					      .timeout_ms = 10 * SHORT_TIMEOUT_MS };
	struct kelp *kelp = must_open(assembly_source("again: goto again\n"), &options);

	kill(worker_pid(kelp), SIGSTOP);
	assert_lost(kelp, "was stopped for too long");
}

static void stopped_briefly_goes_on(UNUSED void **state)
{
	struct kelp *kelp = must_open(RESIZER, NULL);

	for (int i = 0; i < 20; i++) {
		kill(worker_pid(kelp), SIGSTOP);
		kill(worker_pid(kelp), SIGINT);
		kill(worker_pid(kelp), SIGCONT);
		assert_int_equal(must_run(kelp), XDP_PASS);
	}
	kelp_close(kelp);
}

static void stalled(UNUSED void **state)
{
	static const char *const deeds[] = { "spin", "hang", "chatter" };
	struct kelp_error error;

	for (size_t i = 0; i < ARRAY_SIZE(deeds); i++) {
		assert_lost(must_open_rogue(RESIZER, deeds[i], SHORT_TIMEOUT_MS),
			    "did not answer in time");
		assert_null(open_rogue(RESIZER, deeds[i], POST_LOAD, 0, 2, &error));
		assert_contains(error.message, "did not answer in time");
	}
}

static void honest_fuel_outlasts_the_timeout(UNUSED void **state)
{
	const struct kelp_options options = { .flags = KELP_INTERPRET,
					      .timeout_ms = SHORT_TIMEOUT_MS };
	struct kelp *kelp = must_open(assembly_source("again: goto again\n"), &options);
	struct kelp_packet packet = { 0 };
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(packet.status, KELP_STATUS_OUT_OF_FUEL);
	kelp_close(kelp);
}

static void lies_about_packets(UNUSED void **state)
{
	static const char *const deeds[] = { "lengthen", "move", "long-metadata", "bad-status" };
	struct kelp_error error;

	for (size_t i = 0; i < ARRAY_SIZE(deeds); i++) {
		assert_lost(must_open_rogue(RESIZER, deeds[i], 0), LIE);
		assert_lost(must_open_rogue(expression_source("tcp"), deeds[i], 0), LIE);
	}
	assert_null(open_rogue(expression_source("tcp"), "claim-writes", POST_START, 0, 0, &error));
	assert_contains(error.message, LIE);
}

static void a_worker_that_only_pauses_is_lost(UNUSED void **state)
{
	struct kelp *kelp =
		must_open_rogue(assembly_source("again: goto again\n"), "never-start", 0);
	struct kelp_packet packet = { 0 };
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), -EPIPE);
	assert_lost(kelp, LIE);
}

static int read_map(struct kelp *kelp)
{
	u32 keys[4];
	u64 values[4], cursor = 0;
	struct kelp_elements elements = { keys, values, sizeof(*keys), sizeof(*values), 4 };
	const int err = kelp_map_read(kelp, "m", &cursor, &elements);

	assert_in_range(elements.count, 0, 4);
	return err;
}

static int write_map(struct kelp *kelp)
{
	return kelp_map_update(kelp, "m", &(u32){ 1 }, sizeof(u32), &(u64){ 2 }, sizeof(u64));
}

static int get_counters(struct kelp *kelp)
{
	return kelp_get_counters(kelp, &(struct kelp_counters){ 0 });
}

static int next_event(struct kelp *kelp)
{
	return kelp_next_event(kelp, &(struct kelp_event){ 0 });
}

static int create_map(struct kelp *kelp)
{
	return kelp_map_create(kelp, "m", "inner");
}

static void lies_in_replies(UNUSED void **state)
{
	static const struct {
		const char *deed;
		int (*call)(struct kelp *kelp);
	} cases[] = {
		{ "long-reply", get_counters }, { "short-reply", get_counters },
		{ "bad-result", get_counters }, { "long-reply", create_map },
		{ "short-reply", read_map },	{ "bad-count", read_map },
		{ "bad-count", write_map },	{ "short-reply", next_event },
		{ "long-event", next_event },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct kelp *kelp = must_open_rogue(RESIZER, cases[i].deed, 0);

		assert_int_equal(cases[i].call(kelp), -EPIPE);
		assert_lost(kelp, LIE);
	}
}

static void run_guarded(struct kelp *kelp, enum guard_side side)
{
	u8 *space = guarded_copy((u8[SPACE]){ 0 }, SPACE, side);
	struct kelp_packet packet = {
		.data = space + ROOM, .len = LENGTH, .headroom = ROOM, .tailroom = ROOM
	};
	u32 verdict;

	kelp_run(kelp, &packet, 1, &verdict);
	assert_ptr_equal(packet.data - packet.headroom, space);
	assert_int_equal((u64)packet.headroom + packet.len + packet.tailroom, SPACE);
	guarded_free(space, SPACE);
}

static void random_damage_stays_in_bounds(UNUSED void **state)
{
	static int (*const calls[])(struct kelp *) = { read_map, write_map, get_counters,
						       next_event };
	u32 caught = 0;

	for (u32 seed = 1; seed <= 300; seed++) {
		struct kelp *kelp =
			open_rogue(RESIZER, "scribble", POST_START + seed % 3, seed, 0, NULL);

		for (u32 i = 0; kelp && i < 8; i++) {
			run_guarded(kelp, i % 2);
			calls[(seed + i) % ARRAY_SIZE(calls)](kelp);
		}
		caught += !kelp || strstr(kelp_last_error(kelp)->message, LIE);
		kelp_close(kelp);
	}
	assert_true(caught > 200);
}

static u64 count_call(void *calls, UNUSED const union kelp_arg *args)
{
	return ++*(u64 *)calls;
}

static void lies_in_calls_of_helpers(UNUSED void **state)
{
	static const char *const deeds[] = { "call-unknown", "call-long", "call-past-end",
					     "call-forever" };
	u64 calls = 0;
	const struct kelp_helper helper = {
		"f", count_call, &calls, { KELP_ARG_OUT, KELP_ARG_SIZE }
	};
	const struct kelp_options options = { .helpers = &helper, .helper_count = 1 };

	for (size_t i = 0; i < ARRAY_SIZE(deeds); i++) {
		const bool is_endless = i + 1 == ARRAY_SIZE(deeds);
		struct kelp *kelp =
			must_open_rogue(RESIZER, deeds[i], is_endless ? 10 * SHORT_TIMEOUT_MS : 0);

		assert_int_equal(helper_table_create(&options, &kelp->helpers, NULL), 0);
		kelp->sandbox.helpers = kelp->helpers;
		assert_lost(kelp, is_endless ? "did not answer in time" : LIE);
		assert_int_equal(calls > 0, is_endless);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(killed),
		cmocka_unit_test(stopped_gets_no_time_for_fuel),
		cmocka_unit_test(stopped_briefly_goes_on),
		cmocka_unit_test(stalled),
		cmocka_unit_test(honest_fuel_outlasts_the_timeout),
		cmocka_unit_test(lies_about_packets),
		cmocka_unit_test(a_worker_that_only_pauses_is_lost),
		cmocka_unit_test(lies_in_replies),
		cmocka_unit_test(lies_in_calls_of_helpers),
		cmocka_unit_test(random_damage_stays_in_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
