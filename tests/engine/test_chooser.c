/* The choice among ways to run, on costs that the test makes up. */
#include "engine/chooser.h"
#include "tests/support/test.h"

enum { LANES, SCALAR, FIRST_TIER };

/*
 * The holder's best slice costs 100. The challenger's cost @cold until it has had @warm_up
 * tries, and then @warm. Returns how many tries it got.
 */
static u32 challenge(struct chooser *chooser, u64 cold, u32 warm_up, u64 warm)
{
	static const u64 holder_costs[] = { 120, 9000, 100, 110 };
	const u32 holder = chooser->holder;
	u32 tries = 0;

	chooser->due = 0;
	for (size_t i = 0; i < ARRAY_SIZE(holder_costs); i++) {
		assert_int_equal(chooser_on_trial(chooser), holder);
		chooser_score(chooser, holder_costs[i], CHOOSER_SLICE, 0);
	}
	for (; chooser_wants_slice(chooser, CHOOSER_SLICE, 0); tries++) {
		assert_int_not_equal(chooser_on_trial(chooser), holder);
		chooser_score(chooser, tries < warm_up ? cold : warm, CHOOSER_SLICE, 0);
	}
	return tries;
}

static void a_challenger_takes_over_if_it_is_faster_when_warm(void **state UNUSED)
{
	struct chooser chooser = chooser_start(2, false, 0);

	assert_int_equal(challenge(&chooser, 0, 0, 400), 4);
	assert_int_equal(challenge(&chooser, 0, 0, 105), 16);
	assert_int_equal(challenge(&chooser, 50, 3, 150), 16);
	assert_int_equal(chooser.holder, LANES);
	assert_int_equal(challenge(&chooser, 250, 9, 70), 13);
	assert_int_equal(chooser.holder, SCALAR);
	assert_int_equal(challenge(&chooser, 9000, 1, 70), 5);
	assert_int_equal(chooser.holder, LANES);
}

static void each_way_gets_its_turn_and_the_first_turns_come_soon(void **state UNUSED)
{
	struct chooser chooser = chooser_start(3, true, 0);
	const u64 first_period = chooser.due;

	challenge(&chooser, 0, 0, 110);
	assert_int_equal(chooser.due, first_period);
	challenge(&chooser, 0, 0, 90);
	assert_int_equal(chooser.holder, FIRST_TIER);
	assert_true(chooser.due > 8 * first_period);
	for (u32 turn = 0; turn < 4; turn++) {
		assert_int_equal(chooser.challenger, turn % 2 ? SCALAR : LANES);
		challenge(&chooser, 0, 0, 110);
	}
}

static void a_slow_challenger_costs_little_of_its_period(void **state UNUSED)
{
	struct chooser chooser = chooser_start(2, false, 0);

	for (u64 ratio = 1; ratio <= 64; ratio++) {
		const u64 tries = challenge(&chooser, 0, 0, 100 * ratio);

		assert_true(tries * CHOOSER_SLICE * (ratio - 1) * 60 < chooser.due);
	}
}

/* Returns how many were timed. Each takes 10 ns in the last way, and 20 in the others. */
static u32 run_lone_packets(struct chooser *chooser, u64 from, u64 to)
{
	u32 timed = 0;

	for (u64 now = from; now < to; now++) {
		if (!chooser_wants_slice(chooser, 1, now))
			continue;
		chooser_score(chooser, chooser_on_trial(chooser) == chooser->ways - 1 ? 10 : 20, 1,
			      now);
		timed++;
	}
	return timed;
}

static void small_batches_decide_between_tiers_if_there_are_no_others(void **state UNUSED)
{
	struct chooser chooser = chooser_start(2, false, 0);

	assert_int_equal(run_lone_packets(&chooser, 0, CHOOSER_PERIOD), 0);
	chooser = chooser_start(3, true, 0);
	assert_false(chooser_wants_slice(&chooser, LEAST_FOR_LANES, 0));
	assert_int_equal(run_lone_packets(&chooser, 0, CHOOSER_PERIOD), 0);
	assert_in_range(run_lone_packets(&chooser, CHOOSER_PERIOD, 2 * CHOOSER_PERIOD), 100, 1000);
	assert_int_equal(chooser.holder, FIRST_TIER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_challenger_takes_over_if_it_is_faster_when_warm),
		cmocka_unit_test(each_way_gets_its_turn_and_the_first_turns_come_soon),
		cmocka_unit_test(a_slow_challenger_costs_little_of_its_period),
		cmocka_unit_test(small_batches_decide_between_tiers_if_there_are_no_others),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
