/* kelp_mark() and kelp_rewind(). */
#include <errno.h>

#include "tests/saved/states.h"

enum { PACKETS = 60, SEEDS = 3 };

static char *go_on(struct kelp *kelp, u64 seed)
{
	struct log log;

	log_open(&log);
	talk_to(kelp, &(struct conversations){ .random = { seed } }, PACKETS, log.file);
	must(kelp, stateful_dump(kelp, log.file) ?: stateful_flush(kelp, log.file));
	return log_close(&log);
}

/* The twin goes back by a restore. */
static void assert_rewinds(const struct stateful *subject, u32 flags, u32 history)
{
	struct kelp *kelp = open_filled(subject, (struct kelp_options){ .flags = flags });
	struct kelp *twin = open_empty(subject, (struct kelp_options){ .flags = KELP_IN_PROCESS });
	struct kelp_buffer state;

	give_history(kelp, history, history);
	state = saved_by(kelp);
	must(kelp, kelp_mark(kelp));
	for (u64 seed = 0; seed < SEEDS; seed++) {
		struct kelp_buffer twins;

		must(twin, kelp_restore_bytes(&twin, 1, state.data, state.size));
		assert_same_lines(go_on(kelp, seed), go_on(twin, seed));
		must(kelp, kelp_rewind(kelp));
		must(twin, kelp_restore_bytes(&twin, 1, state.data, state.size));
		twins = saved_by(twin);
		assert_holds(kelp, twins);
		free(twins.data);
	}
	free(state.data);
	kelp_close(twin);
	kelp_close(kelp);
}

static void a_rewind_is_as_good_as_a_restore(void **state UNUSED)
{
	for (const struct stateful *subject = statefuls; subject < statefuls + STATEFUL_COUNT;
	     subject++) {
		print_message("%s %s\n", subject->path, subject->program ?: "");
		assert_rewinds(subject, KELP_INTERPRET, 0);
		assert_rewinds(subject, KELP_IN_PROCESS, PACKETS);
	}
}

static struct kelp *open_counter(u32 cpus)
{
	struct kelp *kelp = kelp_open_file(EXAMPLE_PROG("flow_counter"),
					   &(struct kelp_options){ .cpus = cpus }, NULL);

	assert_non_null(kelp);
	return kelp;
}

static void a_change_by_the_host_ends_the_mark(void **state UNUSED)
{
	struct kelp *kelp = open_counter(1);
	u64 count = 7;

	assert_int_equal(kelp_rewind(kelp), -ENOENT);
	must(kelp, kelp_mark(kelp));
	must(kelp, kelp_global_get(kelp, "not_ip", &(u64){ 0 }, sizeof(u64)) ?: kelp_rewind(kelp));
	must(kelp, kelp_global_set(kelp, "not_ip", &count, sizeof(count)));
	assert_int_equal(kelp_rewind(kelp), -ENOENT);
	must(kelp, kelp_global_get(kelp, "not_ip", &count, sizeof(count)));
	assert_int_equal(count, 7);
	kelp_close(kelp);
}

static void shared_state_has_no_mark(void **state UNUSED)
{
	struct kelp *kelp = open_counter(2);

	assert_int_equal(kelp_mark(kelp), -EOPNOTSUPP);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rewind_is_as_good_as_a_restore),
		cmocka_unit_test(a_change_by_the_host_ends_the_mark),
		cmocka_unit_test(shared_state_has_no_mark),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
