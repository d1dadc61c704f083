/* The choice between lanes and scalar code, on costs that the test makes up. */
#include "engine/contest.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static void count_run(struct kelp_packet *packets, size_t n, u32 *verdicts, u32 weight)
{
	for (size_t i = 0; i < n; i++) {
		packets[i].len++;
		verdicts[i] = weight;
	}
}

static void lanes(struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	count_run(packets, n, verdicts, 1);
}

static void scalar(struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	count_run(packets, n, verdicts, 2);
}

/* The holder's slices cost 100. Returns how many of the challenger's @costs were needed. */
static size_t challenge(struct contest *contest, const u64 *costs)
{
	size_t used = 0;

	for (contest->packets_left = 0; !contest->packets_left; used++) {
		contest_score(contest, 100);
		contest_score(contest, costs[used]);
	}
	return used;
}

static void only_a_clearly_faster_challenger_takes_over(void **state UNUSED)
{
	struct contest contest = contest_start(lanes, scalar);

	assert_int_equal(challenge(&contest, (u64[]){ 300, 300 }), 2);
	assert_int_equal(challenge(&contest, (u64[]){ 99, 99 }), 2);
	assert_int_equal(challenge(&contest, (u64[]){ 50, 300, 50, 50, 300 }), 5);
	assert_ptr_equal(contest.holder, lanes);
	assert_int_equal(challenge(&contest, (u64[]){ 9000, 70, 70, 70, 70 }), 5);
	assert_ptr_equal(contest.holder, scalar);
	assert_int_equal(challenge(&contest, (u64[]){ 70, 70, 70, 70 }), 4);
	assert_ptr_equal(contest.holder, lanes);
}

static void every_packet_runs_once_and_both_sides_get_some(void **state UNUSED)
{
	enum { MOST = 1500 };
	struct contest contest = contest_start(lanes, scalar);
	struct random random = { 1 };
	u32 sides = 0;

	for (int batch = 0; batch < 500; batch++) {
		const size_t n = random_below(&random, MOST);
		struct kelp_packet packets[MOST] = { 0 };
		u32 verdicts[MOST] = { 0 };

		contest_run(&contest, packets, n, verdicts);
		for (size_t i = 0; i < MOST; i++) {
			assert_int_equal(packets[i].len, i < n);
			assert_int_equal(verdicts[i] != 0, i < n);
			sides |= verdicts[i];
		}
	}
	assert_int_equal(sides, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_clearly_faster_challenger_takes_over),
		cmocka_unit_test(every_packet_runs_once_and_both_sides_get_some),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
