/* The choice between lanes and scalar code, on costs that the test makes up. */
#include "engine/chooser.h"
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

/*
 * The holder's best slice costs 100. The challenger's cost @cold until it has had @warm_up
 * tries, and then @warm. Returns how many tries it got.
 */
static u32 challenge(struct chooser *chooser, u64 cold, u32 warm_up, u64 warm)
{
	static const u64 holder_costs[] = { 120, 9000, 100, 110 };
	u32 tries = 0;

	chooser->packets_left = 0;
	for (size_t i = 0; i < ARRAY_SIZE(holder_costs); i++)
		chooser_score(chooser, holder_costs[i]);
	for (; !chooser->packets_left; tries++)
		chooser_score(chooser, tries < warm_up ? cold : warm);
	return tries;
}

static void a_challenger_takes_over_if_it_is_faster_when_warm(void **state UNUSED)
{
	struct chooser chooser = chooser_start(lanes, scalar);

	assert_int_equal(challenge(&chooser, 0, 0, 400), 4);
	assert_int_equal(challenge(&chooser, 0, 0, 105), 16);
	assert_int_equal(challenge(&chooser, 50, 3, 150), 16);
	assert_ptr_equal(chooser.holder, lanes);
	assert_int_equal(challenge(&chooser, 250, 9, 70), 13);
	assert_ptr_equal(chooser.holder, scalar);
	assert_int_equal(challenge(&chooser, 9000, 1, 70), 5);
	assert_ptr_equal(chooser.holder, lanes);
}

static void every_packet_runs_once_and_both_sides_get_some(void **state UNUSED)
{
	enum { MOST = 1500 };
	struct chooser chooser = chooser_start(lanes, scalar);
	struct random random = { 1 };
	u32 sides = 0;

	for (int batch = 0; batch < 500; batch++) {
		const size_t n = random_below(&random, MOST);
		struct kelp_packet packets[MOST] = { 0 };
		u32 verdicts[MOST] = { 0 };

		chooser_run(&chooser, packets, n, verdicts);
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
		cmocka_unit_test(a_challenger_takes_over_if_it_is_faster_when_warm),
		cmocka_unit_test(every_packet_runs_once_and_both_sides_get_some),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
