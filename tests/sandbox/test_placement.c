/* Which processors a worker is given. */
#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>

#include "api/handle.h"
#include "tests/support/command.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

static cpu_set_t allowed;

static int unpin_self(UNUSED void **state)
{
	return sched_setaffinity(0, sizeof(allowed), &allowed);
}

static cpu_set_t only(int cpu)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	return one;
}

static void pin_self(int cpu)
{
	const cpu_set_t one = only(cpu);

	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
}

static void assert_worker_has(const struct kelp *kelp, cpu_set_t wanted)
{
	cpu_set_t set;

	assert_int_equal(sched_getaffinity(worker_pid(kelp), sizeof(set), &set), 0);
	assert_true(CPU_EQUAL(&set, &wanted));
}

static struct kelp *open_with(u32 flags)
{
	return must_open(expression_source("tcp"), &(struct kelp_options){ .flags = flags });
}

static bool may_move(void)
{
	return !prctl(PR_GET_SECCOMP);
}

static void a_moved_worker_keeps_its_processors(UNUSED void **state)
{
	struct kelp *kelp = open_with(0);

	assert_int_equal(process_move_away(&kelp->sandbox.process),
			 CPU_COUNT(&allowed) > 1 && may_move());
	assert_worker_has(kelp, allowed);
	kelp_close(kelp);
}

static void a_worker_on_one_core_follows_its_host(UNUSED void **state)
{
	struct kelp *kelp = open_with(KELP_ONE_CORE);

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		pin_self(cpu);
		must_run(kelp);
		assert_worker_has(kelp, may_move() ? only(cpu) : allowed);
	}
	kelp_close(kelp);
}

static void a_pinned_thread_does_not_pin_its_worker(UNUSED void **state)
{
	const int cpu = sched_getcpu();
	struct kelp *kelp;

	pin_self(cpu);
	kelp = open_with(0);
	assert_worker_has(kelp, may_move() ? allowed : only(cpu));
	kelp_close(kelp);
}

/* Runs in a new process that was started on one core. */
static int worker_stays_on_one_core(void)
{
	struct kelp *kelp = open_with(0);

	assert_worker_has(kelp, only(sched_getcpu()));
	kelp_close(kelp);
	return 0;
}

static void a_worker_keeps_to_what_its_host_was_started_with(UNUSED void **state)
{
	pin_self(sched_getcpu());
	assert_int_equal(run_shell("'" BUILD_DIR "/tests/sandbox/test_placement' confined").status,
			 0);
}

static void a_host_chooses_the_core(UNUSED void **state)
{
	struct kelp *kelp = open_with(KELP_ONE_CORE), *here = open_with(KELP_IN_PROCESS);

	pin_self(sched_getcpu());
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed))
			continue;
		assert_int_equal(kelp_pin_worker(kelp, cpu), 0);
		for (int i = 0; i < 20; i++)
			must_run(kelp);
		assert_false(process_follow(&kelp->sandbox.process));
		assert_worker_has(kelp, only(cpu));
	}
	assert_int_equal(kelp_pin_worker(kelp, KELP_ANY_CORE), 0);
	assert_int_equal(kelp_pin_worker(kelp, -2), -EINVAL);
	assert_int_equal(kelp_pin_worker(kelp, INT32_MAX), -EINVAL);
	assert_contains(kelp_last_error(kelp)->message, "not one that this process may use");
	assert_worker_has(kelp, allowed);
	assert_int_equal(kelp_pin_worker(here, 0), 0);
	kelp_close(kelp);
	kelp_close(here);
}

int main(int argc, UNUSED char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_moved_worker_keeps_its_processors),
		cmocka_unit_test_teardown(a_worker_on_one_core_follows_its_host, unpin_self),
		cmocka_unit_test_teardown(a_pinned_thread_does_not_pin_its_worker, unpin_self),
		cmocka_unit_test_teardown(a_worker_keeps_to_what_its_host_was_started_with,
					  unpin_self),
		cmocka_unit_test_teardown(a_host_chooses_the_core, unpin_self),
	};

	if (argc > 1)
		return worker_stays_on_one_core();
	sched_getaffinity(0, sizeof(allowed), &allowed);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
