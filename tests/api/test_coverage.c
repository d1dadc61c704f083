/* KELP_COVER: the places of a handle, and their counts, in and out of the sandbox. */
#include <errno.h>
#include <linux/bpf.h>

#include "tests/support/handles.h"
#include "tests/support/test.h"

enum { PASS, DROP, BY_FUNCTION, BY_TAIL_CALL, EMPTY_SLOT, BY_CALLBACK, BY_TIMER };

/* A handle, and the counts that were last taken. */
struct covered {
	struct kelp *kelp;
	const struct kelp_place *places;
	const struct kelp_count *counts;
	size_t place_count, count;
};

static struct covered open_source(void **state, struct kelp_source source, const char *program)
{
	const struct kelp_options options = { .flags = KELP_COVER | *(u32 *)*state,
					      .program = program };
	struct covered covered = { .kelp = must_open(source, &options) };

	assert_int_equal(kelp_get_places(covered.kelp, &covered.places, &covered.place_count), 0);
	return covered;
}

static struct covered open_program(void **state, const char *program)
{
	return open_source(state, (struct kelp_source){ .name = TEST_PROG("covered") }, program);
}

static void take(struct covered *covered)
{
	assert_int_equal(kelp_take_counts(covered->kelp, &covered->counts, &covered->count), 0);
}

static u32 run(struct covered *covered, struct kelp_packet packet)
{
	u32 verdict;

	assert_int_equal(kelp_run(covered->kelp, &packet, 1, &verdict), 0);
	take(covered);
	return verdict;
}

static u32 run_bytes(struct covered *covered, u8 way, u8 argument)
{
	return run(covered, (struct kelp_packet){ .data = (u8[]){ way, argument }, .len = 2 });
}

/* The most of any place that has @word in its text. There must be one. */
static u64 counted(const struct covered *covered, const char *word, u32 kind)
{
	bool is_listed = false;
	u64 most = 0;

	for (size_t i = 0; i < covered->place_count; i++)
		is_listed |= !!strstr(covered->places[i].text, word);
	if (!is_listed)
		fail_msg("no place has \"%s\"", word);
	for (size_t i = 0; i < covered->count; i++) {
		const struct kelp_place *place = &covered->places[covered->counts[i].place];

		if (covered->counts[i].kind == kind && strstr(place->text, word))
			most = MAX(most, covered->counts[i].count);
	}
	return most;
}

static u64 calls(const struct covered *covered, const char *function)
{
	for (size_t i = 0; i < covered->count; i++)
		if (covered->counts[i].kind == KELP_COUNT_CALLS &&
		    !strcmp(covered->places[covered->counts[i].place].function, function))
			return covered->counts[i].count;
	return 0;
}

static u64 verdicts(const struct covered *covered)
{
	u64 sum = 0;

	for (size_t i = 0; i < covered->count; i++)
		if (covered->counts[i].kind >= KELP_COUNT_VERDICTS)
			sum += covered->counts[i].count;
	return sum;
}

static void assert_decided(const struct covered *covered, const char *word, u32 verdict)
{
	assert_int_equal(counted(covered, word, KELP_COUNT_VERDICTS + verdict), 1);
	assert_int_equal(verdicts(covered), 1);
}

static void a_take_has_what_ran_since_the_last(void **state)
{
	struct covered covered = open_source(state,
					     assembly_source("r0 = 0\n"
							     "again: r0 += 1\n"
							     "if r0 < r2 goto again\n"
							     "if r0 > 99 goto out\n"
							     "exit\n"
							     "out: r0 = 77\n"
							     "exit\n"),
					     NULL);

	assert_int_equal(run(&covered, (struct kelp_packet){ .data = (u8[5]){ 0 }, .len = 5 }), 5);
	assert_int_equal(counted(&covered, "r0 += 1", KELP_COUNT_RUNS), 5);
	assert_int_equal(counted(&covered, "goto again", KELP_COUNT_JUMPS), 4);
	assert_int_equal(counted(&covered, "goto again", KELP_COUNT_FALLS), 1);
	assert_int_equal(counted(&covered, "r0 = 77", KELP_COUNT_RUNS), 0);
	take(&covered);
	assert_int_equal(covered.count, 0);
	kelp_close(covered.kelp);
}

static void code_without_lines_has_places(void **state)
{
	static const u64 code[] = { 0xb7, 0x200010225, 0x1000000b7, 0x95 }; /* r0 = r2 <= 2 */
	struct covered covered = open_source(
		state,
		(struct kelp_source){ .name = "bare.bin", .bytes = code, .size = sizeof(code) },
		NULL);

	assert_int_equal(covered.place_count, 3);
	assert_int_equal(covered.places[0].flags, KELP_PLACE_BEGINS_FUNCTION | KELP_PLACE_BRANCHES);
	assert_int_equal(covered.places[2].instruction, 3);
	assert_int_equal(covered.places[2].line, 0);
	assert_string_equal(covered.places[2].file, "bare.bin");
	assert_int_equal(run_bytes(&covered, 0, 0), 1);
	assert_int_equal(counted(&covered, "", KELP_COUNT_JUMPS), 0);
	assert_int_equal(counted(&covered, "", KELP_COUNT_FALLS), 1);
	assert_int_equal(verdicts(&covered), 1);
	kelp_close(covered.kelp);
}

static void targets_callbacks_and_timers_are_counted(void **state)
{
	struct covered covered = open_program(state, "first");

	run_bytes(&covered, BY_TAIL_CALL, 0xff);
	assert_int_equal(calls(&covered, "later"), 1);
	assert_int_equal(counted(&covered, "/* later */", KELP_COUNT_RUNS), 1);
	run_bytes(&covered, BY_CALLBACK, 3);
	assert_int_equal(calls(&covered, "each_round"), 3);
	assert_int_equal(counted(&covered, "/* round */", KELP_COUNT_RUNS), 3);
	run_bytes(&covered, BY_TIMER, 0);
	assert_int_equal(counted(&covered, "/* rung */", KELP_COUNT_RUNS), 0);
	run(&covered, (struct kelp_packet){ .data = (u8[2]){ PASS }, .len = 2, .time_ns = 9 });
	assert_int_equal(counted(&covered, "/* rung */", KELP_COUNT_RUNS), 1);
	assert_int_equal(counted(&covered, "/* dead */", KELP_COUNT_RUNS), 0);
	assert_int_equal(verdicts(&covered), 1);
	kelp_close(covered.kelp);
}

static void a_verdict_counts_for_the_line_that_decided_it(void **state)
{
	struct covered covered = open_program(state, "first");
	u8 to_later[] = { BY_TAIL_CALL, 0xff };

	run(&covered, (struct kelp_packet){ .data = to_later, .len = 1 });
	assert_decided(&covered, "/* short */", XDP_DROP);
	assert_int_equal(counted(&covered, "/* counting */", KELP_COUNT_RUNS), 1);
	run_bytes(&covered, BY_FUNCTION, 10);
	assert_decided(&covered, "/* judged */", XDP_TX);
	run(&covered, (struct kelp_packet){ .data = to_later, .len = 2 });
	assert_decided(&covered, "/* later */", XDP_TX);
	run(&covered, (struct kelp_packet){ .data = to_later, .len = 2, .ingress = 7 });
	assert_decided(&covered, "/* redirected */", XDP_REDIRECT);
	run_bytes(&covered, EMPTY_SLOT, 0xff);
	assert_decided(&covered, "/* tail */", XDP_PASS);
	kelp_close(covered.kelp);
}

static void a_flow_is_counted_across_its_sleeps(void **state)
{
	u8 frame[42] = { [12] = 8, [14] = 0x45, [17] = 28, [23] = 17, [39] = 8 };
	const struct kelp_packet packet = { .data = frame, .len = sizeof(frame) };
	struct covered covered = open_program(state, "flow");

	run(&covered, packet);
	assert_int_equal(calls(&covered, "flow"), 1);
	assert_int_equal(counted(&covered, "/* woke */", KELP_COUNT_RUNS), 0);
	assert_int_equal(verdicts(&covered), 1);
	run(&covered, packet);
	assert_int_equal(calls(&covered, "flow"), 0);
	assert_int_equal(calls(&covered, "await"), 1);
	assert_int_equal(counted(&covered, "/* woke */", KELP_COUNT_RUNS), 1);
	assert_int_equal(verdicts(&covered), 1);
	assert_int_equal(kelp_flush(covered.kelp), 0);
	take(&covered);
	assert_int_equal(counted(&covered, "/* ended */", KELP_COUNT_RUNS), 1);
	assert_int_equal(verdicts(&covered), 0);
	kelp_close(covered.kelp);
}

static void the_calls_need_the_flag(void **state)
{
	struct covered covered = { .kelp = must_open(
					   expression_source("ip"),
					   &(struct kelp_options){ .flags = *(u32 *)*state }) };

	assert_int_equal(kelp_take_counts(covered.kelp, &covered.counts, &covered.count), -EINVAL);
	assert_contains(kelp_last_error(covered.kelp)->message, "KELP_COVER");
	assert_int_equal(kelp_get_places(covered.kelp, &covered.places, &covered.count), -EINVAL);
	assert_int_equal(covered.count, 0);
	kelp_close(covered.kelp);
}

#define IN_BOTH(test) \
	cmocka_unit_test_prestate(test, &modes[0]), cmocka_unit_test_prestate(test, &modes[1])

int main(void)
{
	u32 modes[] = { KELP_IN_PROCESS, 0 };
	const struct CMUnitTest tests[] = {
		IN_BOTH(a_take_has_what_ran_since_the_last),
		IN_BOTH(code_without_lines_has_places),
		IN_BOTH(targets_callbacks_and_timers_are_counted),
		IN_BOTH(a_verdict_counts_for_the_line_that_decided_it),
		IN_BOTH(a_flow_is_counted_across_its_sleeps),
		IN_BOTH(the_calls_need_the_flag),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
