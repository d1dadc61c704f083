/* The worker's twin: who has one, what each of the two can do, and how they end. */
#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handle.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

enum { NOW = KELP_TUNE_COMPILE | KELP_TUNE_WAIT };

/* Its verdict is 7, whatever its twin is told of the global. */
static const char stateful[] = ".data\nword: .long 5\n.bss\ncount: .zero 4\n.text\n"
			       "r3 = word ll; r4 = *(u32 *)(r3 + 0); r0 = 7\n"
			       "if r2 < 2 goto out; r5 = *(u8 *)(r1 + 1); r5 &= 15\n"
			       "if r4 == r5 goto out; r3 = count ll; lock *(u32 *)(r3 + 0) += w0\n"
			       "out: exit\n";

#define STATEFUL assembly_source(stateful)

/* The other member of the worker's group, or 0. */
static pid_t twin_pid(struct kelp *kelp)
{
	DIR *processes = opendir("/proc");
	pid_t twin = 0;

	assert_non_null(processes);
	/* The worker forks before it answers again. */
	assert_int_equal(kelp_tune(kelp, 0, NULL), 0);
	for (const struct dirent *entry; (entry = readdir(processes));) {
		const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid && pid != worker_pid(kelp) && getpgid(pid) == worker_pid(kelp)) {
			assert_int_equal(twin, 0);
			twin = pid;
		}
	}
	closedir(processes);
	return twin;
}

/* Skips the test if there is no twin. */
static struct kelp *open_pair(u32 flags, pid_t *twin)
{
	struct kelp *kelp = must_open(STATEFUL, &(struct kelp_options){ .flags = flags });

	require_second_tier(kelp);
	*twin = twin_pid(kelp);
	assert_true(*twin > 0);
	return kelp;
}

static void require_twins(void)
{
	kelp_close(open_pair(0, &(pid_t){ 0 }));
}

static void await_state(pid_t child, int state)
{
	assert_int_equal(waitid(P_PID, child, &(siginfo_t){ 0 }, state | WNOWAIT), 0);
}

static void only_a_program_that_wants_feedback_has_a_twin(UNUSED void **state)
{
	struct kelp *const handles[] = {
		must_open(assembly_source("r0 = 7\nexit\n"), NULL),
		must_open(expression_source("tcp"), NULL),
		must_open(STATEFUL, &(struct kelp_options){ .flags = KELP_NO_FEEDBACK }),
		must_open(STATEFUL, &(struct kelp_options){ .flags = KELP_INTERPRET }),
	};

	for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
		assert_int_equal(twin_pid(handles[i]), 0);
		kelp_close(handles[i]);
	}
}

static void a_spare_worker_gets_a_twin_after_a_report(UNUSED void **state)
{
	const struct kelp_source source = STATEFUL;
	struct kelp_options options = { 0 };
	struct kelp_buffer report;
	struct kelp *kelp;

	require_twins();
	options.spare = kelp_spare_start(NULL);
	assert_int_equal(kelp_report(&source, &options, KELP_REPORT_IR, &report, NULL), 0);
	free(report.data);
	kelp = must_open(source, &options);
	assert_int_equal(must_tune(kelp, NOW).tier, 2);
	kelp_close(kelp);
	kelp_spare_free(options.spare);
}

static void a_twin_that_hangs_holds_nothing_up_and_is_reaped(UNUSED void **state)
{
	const struct holdings before = holdings_now();
	pid_t twin;
	struct kelp *kelp = open_pair(0, &twin);
	/* As a forked child of the host would have. */
	const int lifeline = dup(kelp->sandbox.process.lifeline);

	kill(twin, SIGSTOP);
	await_state(twin, WSTOPPED);
	assert_true(must_tune(kelp, KELP_TUNE_COMPILE).flags & KELP_TIER_COMPILING);
	assert_int_equal(must_run(kelp), 7);
	kelp_close(kelp);
	close(lifeline);
	assert_holdings(before);
}

static void a_dead_twin_leaves_the_code_that_there_is(UNUSED void **state)
{
	for (u32 dies_at_work = false; dies_at_work <= true; dies_at_work++) {
		const struct holdings before = holdings_now();
		pid_t twin;
		struct kelp *kelp = open_pair(0, &twin);

		assert_int_equal(must_tune(kelp, NOW).tier, 2);
		kill(twin, SIGSTOP);
		await_state(twin, WSTOPPED);
		must_tune(kelp, dies_at_work ? KELP_TUNE_COMPILE : 0);
		kill(twin, SIGKILL);
		await_state(twin, WEXITED);
		for (int tries = 0; tries < 3; tries++)
			assert_int_equal(must_tune(kelp, NOW).replacements, 1);
		assert_false(must_tune(kelp, 0).flags & KELP_TIER_FOLLOWS);
		assert_int_equal(must_run(kelp), 7);
		kelp_close(kelp);
		assert_holdings(before);
	}
}

static void a_twin_ends_with_its_worker(UNUSED void **state)
{
	pid_t twin;
	struct kelp *kelp = open_pair(0, &twin);

	kill(worker_pid(kelp), SIGKILL);
	await_state(twin, WEXITED);
	kelp_close(kelp);
}

/* A host may reap any child, and the number then go to another worker. */
static void a_close_does_not_wait_for_a_group_that_has_the_same_number(UNUSED void **state)
{
	pid_t twin;
	struct kelp *kelp = open_pair(0, &twin), *other = must_open(STATEFUL, NULL);

	kill(worker_pid(kelp), SIGKILL);
	assert_int_equal(waitpid(worker_pid(kelp), NULL, 0), worker_pid(kelp));
	assert_int_equal(waitpid(twin, NULL, 0), twin);
	kelp->sandbox.process.pid = worker_pid(other);
	kelp_close(kelp);
	assert_int_equal(must_run(other), 7);
	kelp_close(other);
}

/* The open returns before the fork, and a twin on the worker's one core would hold up packets. */
static void a_twin_is_not_pinned_with_its_worker(UNUSED void **state)
{
	cpu_set_t allowed, of_twin;

	require_twins();
	assert_int_equal(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
	for (u32 round = 0; round < 16; round++) {
		const struct kelp_options options = { .flags = round % 2 ? KELP_ONE_CORE : 0 };
		struct kelp *kelp = must_open(STATEFUL, &options);

		if (!options.flags)
			assert_int_equal(kelp_pin_worker(kelp, sched_getcpu()), 0);
		assert_int_equal(must_run(kelp), 7);
		assert_int_equal(sched_getaffinity(twin_pid(kelp), sizeof(of_twin), &of_twin), 0);
		kelp_close(kelp);
		assert_true(CPU_EQUAL(&of_twin, &allowed));
	}
}

/* Its timeout is longer than any test may take. */
static bool works_in_first_tier(void)
{
	const struct kelp_source source = STATEFUL;
	struct kelp *kelp =
		kelp_open(&source, &(struct kelp_options){ .timeout_ms = 3600000 }, NULL);
	struct kelp_packet packet = { 0 };
	struct kelp_tier tier;
	u32 verdict;
	const bool works = kelp && !kelp_tune(kelp, NOW, &tier) && tier.tier == 1 &&
			   !kelp_run(kelp, &packet, 1, &verdict) && verdict == 7;

	kelp_close(kelp);
	return works;
}

/* The refusal may come before the host looks, or after, so there are many rounds. */
static bool works_where_twins_are_refused(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	bool works = !seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
				       SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_PARENT, CLONE_PARENT)) &&
		     !seccomp_load(filter);

	seccomp_release(filter);
	for (u32 round = 0; works && round < 32; round++)
		works = works_in_first_tier();
	return works;
}

static void an_open_does_not_wait_for_a_fork_that_was_refused(UNUSED void **state)
{
	int status;
	pid_t child;

	require_twins();
	child = fork();
	if (!child)
		_exit(!works_where_twins_are_refused());
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static char *read_mappings(pid_t pid)
{
	char path[64], *text = NULL;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	file = fopen(path, "r");
	if (!file)
		return NULL;
	assert_true(getdelim(&text, &(size_t){ 0 }, 0, file) > 0);
	fclose(file);
	return text;
}

static void a_twin_has_no_memory_of_the_hosts_and_executes_none_that_it_shares(UNUSED void **state)
{
	pid_t twin;
	struct kelp *kelp = open_pair(KELP_SHARE_MAPS, &twin);
	char *of_twin, *of_worker;

	assert_non_null(kelp_alloc(kelp, 4096));
	assert_int_equal(must_tune(kelp, NOW).tier, 2);
	of_twin = read_mappings(twin);
	of_worker = read_mappings(worker_pid(kelp));
	kelp_close(kelp);
	if (!of_twin || !of_worker)
		skip_because("only root may look at a worker's mappings");
	assert_contains(of_worker, "kelp-channel");
	assert_contains(of_worker, " r-xs ");
	for (const char *name = of_twin; (name = strstr(name, "memfd:")); name++)
		assert_memory_equal(name, "memfd:kelp-worker", strlen("memfd:kelp-worker"));
	assert_null(strstr(of_twin, "xs "));
	assert_null(strstr(of_worker, " rwx"));
	free(of_twin);
	free(of_worker);
}

static void a_worker_cannot_change_its_twins_work(UNUSED void **state)
{
	static const char *const deeds[][2] = {
		{ "write-text", "Segmentation fault" }, { "write-data", "Segmentation fault" },
		{ "run-data", "Segmentation fault" },	{ "unseal-text", "its policy forbids" },
		{ "fork-twin", "its policy forbids" },
	};

	require_twins();
	for (size_t i = 0; i < ARRAY_SIZE(deeds); i++) {
		struct kelp *kelp = open_rogue(STATEFUL, deeds[i][0], POST_FIRST_CALL, 0, 0, NULL);

		assert_non_null(kelp);
		assert_int_equal(kelp_tune(kelp, 0, NULL), -EPIPE);
		assert_contains(kelp_last_error(kelp)->message, deeds[i][1]);
		kelp_close(kelp);
	}
}

static void a_tier_that_cannot_be_is_a_lie(UNUSED void **state)
{
	static const char *const deeds[] = { "third-tier", "unknown-tier-flag", "long-tier" };

	for (size_t i = 0; i < ARRAY_SIZE(deeds); i++) {
		struct kelp *kelp = open_rogue(STATEFUL, deeds[i], POST_FIRST_CALL, 0, 0, NULL);

		assert_non_null(kelp);
		assert_int_equal(kelp_tune(kelp, 0, NULL), -EPIPE);
		kelp_close(kelp);
	}
}

static void text_cannot_be_stretched_over_data(UNUSED void **state)
{
	struct kelp *kelp;

	require_twins();
	kelp = open_rogue(STATEFUL, "stretch-text", POST_START, 0, 0, NULL);
	assert_non_null(kelp);
	assert_int_equal(must_run(kelp), 7);
	kelp_close(kelp);
}

/* The rogue takes the host's one consent for a child that never ends, and then asks again. */
static void a_worker_forks_once_at_most(UNUSED void **state)
{
	const struct holdings before = holdings_now();
	struct kelp *kelp;

	require_twins();
	kelp = open_rogue(STATEFUL, "multiply", POST_START, 0, 0, NULL);
	assert_non_null(kelp);
	assert_true(twin_pid(kelp) > 0);
	assert_int_equal(must_tune(kelp, NOW).tier, 1);
	assert_int_equal(must_run(kelp), 7);
	kelp_close(kelp);
	assert_holdings(before);
}

static void any_bytes_are_an_order(UNUSED void **state)
{
	struct kelp *kelp;

	require_twins();
	kelp = open_rogue(STATEFUL, "garble-orders", POST_FIRST_CALL, 0, 0, NULL);
	assert_non_null(kelp);
	for (u32 round = 1; round <= 30; round++) {
		assert_int_equal(must_tune(kelp, NOW).replacements, round);
		assert_int_equal(must_run(kelp), 7);
	}
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_program_that_wants_feedback_has_a_twin),
		cmocka_unit_test(a_spare_worker_gets_a_twin_after_a_report),
		cmocka_unit_test(a_twin_that_hangs_holds_nothing_up_and_is_reaped),
		cmocka_unit_test(a_dead_twin_leaves_the_code_that_there_is),
		cmocka_unit_test(a_twin_ends_with_its_worker),
		cmocka_unit_test(an_open_does_not_wait_for_a_fork_that_was_refused),
		cmocka_unit_test(a_tier_that_cannot_be_is_a_lie),
		cmocka_unit_test(a_twin_is_not_pinned_with_its_worker),
		cmocka_unit_test(a_close_does_not_wait_for_a_group_that_has_the_same_number),
		cmocka_unit_test(
			a_twin_has_no_memory_of_the_hosts_and_executes_none_that_it_shares),
		cmocka_unit_test(a_worker_cannot_change_its_twins_work),
		cmocka_unit_test(text_cannot_be_stretched_over_data),
		cmocka_unit_test(a_worker_forks_once_at_most),
		cmocka_unit_test(any_bytes_are_an_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
