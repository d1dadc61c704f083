/* kelp as a guest: in hosts that fork, die, ignore SIGCHLD, use threads or lack resources. */
#include <errno.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handle.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

#define PROGRAM assembly_source("r0 = 7\nexit\n")

enum { THREADS = 16 };

/* For threads and children, where a failed assertion has no test to end. */
static bool gives_seven(struct kelp *kelp)
{
	struct kelp_packet packet = { 0 };
	u32 verdict;

	return kelp && !kelp_run(kelp, &packet, 1, &verdict) && verdict == 7;
}

static struct kelp *try_open(struct kelp_error *error)
{
	const struct kelp_source source = PROGRAM;

	return kelp_open(&source, NULL, error);
}

static void assert_child_passed(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

/* KELP_TEST_OPENS asks for a longer run. */
static void opens_leak_nothing(UNUSED void **state)
{
	const long opens = strtol(getenv("KELP_TEST_OPENS") ?: "300", NULL, 10);
	const struct kelp_source unsafe = assembly_source("r0 = *(u8 *)(r1 + 0)\nexit\n");
	const struct holdings before = holdings_now();

	for (long i = 0; i < opens; i++) {
		struct kelp *kelp;

		signal(SIGCHLD, i % 2 ? SIG_IGN : SIG_DFL);
		kelp = must_open(PROGRAM, NULL);
		assert_non_null(kelp_alloc(kelp, 1));
		assert_true(gives_seven(kelp));
		if (i % 3 == 0)
			kill(worker_pid(kelp), SIGKILL);
		kelp_close(kelp);
		if (i % 10 == 0)
			assert_null(kelp_open(&unsafe, NULL, NULL));
	}
	signal(SIGCHLD, SIG_DFL);
	assert_holdings(before);
}

static void a_death_is_seen_with_sigchld_ignored(UNUSED void **state)
{
	struct kelp *kelp = must_open(PROGRAM, NULL);

	signal(SIGCHLD, SIG_IGN);
	kill(worker_pid(kelp), SIGKILL);
	assert_false(gives_seven(kelp));
	signal(SIGCHLD, SIG_DFL);
	assert_string_equal(kelp_last_error(kelp)->message, "the sandbox's worker has died");
	kelp_close(kelp);
}

static void a_forked_child_is_refused_and_does_no_harm(UNUSED void **state)
{
	struct kelp *kelp = must_open(PROGRAM, NULL);
	const pid_t child = fork();

	if (!child) {
		const bool is_refused =
			!gives_seven(kelp) && kelp_last_error(kelp)->code == -ECHILD;

		kelp_close(kelp);
		_exit(!(is_refused && gives_seven(try_open(NULL))));
	}
	assert_child_passed(child);
	assert_true(gives_seven(kelp));
	kelp_close(kelp);
}

static void *open_and_run(void *result)
{
	struct kelp *kelp = try_open(NULL);
	bool is_right = true;

	for (int i = 0; i < 50; i++)
		is_right &= gives_seven(kelp);
	*(struct kelp **)result = is_right ? kelp : NULL;
	return NULL;
}

static void handles_outlive_their_threads(UNUSED void **state)
{
	struct kelp *handles[THREADS];
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		assert_int_equal(
			pthread_create(&threads[i], NULL, open_and_run, (void *)&handles[i]), 0);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		assert_true(gives_seven(handles[i]));
		kelp_close(handles[i]);
	}
}

static void be_doomed_host(const char *deed, bool leaves_child, int report, const int hold[2])
{
	struct kelp *kelp = open_rogue(PROGRAM, deed, POST_FIRST_CALL, 0, 0, NULL);
	const pid_t worker = worker_pid(kelp);
	char end;

	close(hold[1]);
	if (leaves_child && !fork())
		_exit(read(hold[0], &end, 1) != 0);
	/* A post with no wait for its answer lets the deed begin. */
	sandbox_post(&kelp->sandbox, &(struct post){ .kind = POST_MORE });
	channel_spin(&kelp->sandbox.end, &kelp->sandbox.end.channel->slots[0].answered, 1);
	if (write(report, &worker, sizeof(worker)) > 0)
		raise(SIGKILL);
	_exit(1);
}

/* The orphaned worker becomes our child, so a wait tells that it has ended. */
static void assert_worker_follows_host(const char *deed, bool leaves_child)
{
	int report[2], hold[2];
	pid_t host, worker;

	assert_true(!pipe(report) && !pipe(hold));
	host = fork();
	if (!host)
		be_doomed_host(deed, leaves_child, report[1], hold);
	close(report[1]);
	assert_int_equal(read(report[0], &worker, sizeof(worker)), sizeof(worker));
	assert_int_equal(waitpid(host, NULL, 0), host);
	assert_int_equal(waitpid(worker, NULL, 0), worker);
	close(hold[1]);
	while (wait(NULL) > 0)
		continue;
	close(hold[0]);
	close(report[0]);
}

static void a_dead_host_leaves_no_worker(UNUSED void **state)
{
	assert_int_equal(prctl(PR_SET_CHILD_SUBREAPER, 1L), 0);
	assert_worker_follows_host("nothing", false);
	assert_worker_follows_host("nothing", true);
	assert_worker_follows_host("spin", false);
	assert_worker_follows_host("hang", false);
	prctl(PR_SET_CHILD_SUBREAPER, 0L);
}

static void an_idle_worker_sleeps(UNUSED void **state)
{
	struct kelp *kelp = must_open(PROGRAM, NULL);
	const _Atomic u32 *is_asleep = &kelp->sandbox.end.peer->is_asleep;

	for (int round = 0; round < 20; round++) {
		assert_true(gives_seven(kelp));
		for (int naps = 0; !*is_asleep && naps < 10000; naps++)
			usleep(1000);
		assert_true(*is_asleep);
	}
	kelp_close(kelp);
}

static void one_core_and_closed_standard_streams_will_do(UNUSED void **state)
{
	const pid_t child = fork();
	struct kelp *kelp;
	cpu_set_t one;

	if (child) {
		assert_child_passed(child);
		return;
	}
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) || close_range(0, 2, 0))
		_exit(2);
	open_and_run((void *)&kelp);
	_exit(!kelp);
}

static void workers_share_one_image(UNUSED void **state)
{
	struct kelp *first = must_open(PROGRAM, NULL), *second = must_open(PROGRAM, NULL), *third;
	const int fd = first->sandbox.process.image->fd;
	pid_t child;

	assert_int_equal(second->sandbox.process.image->fd, fd);
	assert_true(write(fd, "", 1) < 0 && errno == EPERM);
	kelp_close(first);
	third = must_open(PROGRAM, NULL);
	assert_int_equal(third->sandbox.process.image->fd, fd);
	child = fork();
	if (!child)
		_exit(close_range(3, ~0U, 0) || !gives_seven(try_open(NULL)));
	assert_child_passed(child);
	assert_true(gives_seven(second) && gives_seven(third));
	kelp_close(second);
	kelp_close(third);
}

static void a_spare_serves_reports_and_then_one_open(UNUSED void **state)
{
	const struct holdings before = holdings_now();
	const struct kelp_options options = { .spare = kelp_spare_start(NULL) };
	const struct holdings with_one = holdings_now();
	const struct kelp_source good = assembly_source("r0 = 7\nexit\n");
	const struct kelp_source bad = assembly_source("exit\n");
	struct kelp_buffer text;
	struct kelp *first, *second;

	for (int i = 0; i < 3; i++) {
		assert_int_equal(kelp_report(i == 1 ? &bad : &good, &options, KELP_REPORT_VERIFY,
					     &text, NULL),
				 i == 1 ? -EACCES : 0);
		free(text.data);
		assert_holdings(with_one);
	}
	first = must_open(good, &options);
	assert_holdings(with_one);
	second = must_open(good, &options);
	kelp_spare_free(options.spare);
	assert_int_not_equal(worker_pid(first), worker_pid(second));
	assert_int_equal(must_run(first), 7);
	kelp_close(first);
	kelp_close(second);
	kelp_spare_free(kelp_spare_start(NULL));
	assert_holdings(before);
}

static struct kelp *open_under_limit(int resource, rlim_t most, struct kelp_error *error)
{
	struct rlimit usual;
	struct kelp *kelp;

	getrlimit(resource, &usual);
	setrlimit(resource, &(struct rlimit){ most, usual.rlim_max });
	kelp = try_open(error);
	setrlimit(resource, &usual);
	return kelp;
}

static void limits_fail_the_open_cleanly(UNUSED void **state)
{
	const struct holdings before = holdings_now();
	struct kelp_error error;
	struct kelp *kelp;

	for (rlim_t most = 0; !(kelp = open_under_limit(RLIMIT_NOFILE, most, &error)); most++) {
		assert_int_equal(error.code, -EMFILE);
		assert_holdings(before);
	}
	assert_true(gives_seven(kelp));
	kelp_close(kelp);
	assert_null(open_under_limit(RLIMIT_FSIZE, 4096, &error));
	assert_contains(error.message, "ulimit -f");
}

/* For a child, whose workers inherit the filter. */
static void deny(u32 action, const char *call)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(call), 0) ||
	    seccomp_load(filter))
		_exit(2);
}

static void assert_denial_is_explained(u32 action, const char *call, const char *advice)
{
	const pid_t child = fork();
	struct kelp_error error;

	if (child) {
		assert_child_passed(child);
		return;
	}
	deny(action, call);
	_exit(try_open(&error) || !strstr(error.message, advice) ||
	      !strstr(error.message, "--no-sandbox"));
}

static void a_denied_call_is_named_with_the_setting(UNUSED void **state)
{
	assert_denial_is_explained(SCMP_ACT_ERRNO(EPERM), "seccomp", "SystemCallFilter=seccomp");
	assert_denial_is_explained(SCMP_ACT_KILL_PROCESS, "seccomp", "SystemCallFilter=seccomp");
	assert_denial_is_explained(SCMP_ACT_ERRNO(EACCES), "execveat", "vm.memfd_noexec");
	assert_denial_is_explained(SCMP_ACT_ERRNO(ENOSYS), "close_range", "Linux 5.9");
}

/* As systemd's MemoryDenyWriteExecute=yes does it. */
static void denied_code_is_named_and_can_be_interpreted(UNUSED void **state)
{
	const struct kelp_source source = PROGRAM;
	const pid_t child = fork();
	struct kelp_error error;
	scmp_filter_ctx filter;

	if (child) {
		assert_child_passed(child);
		return;
	}
	filter = seccomp_init(SCMP_ACT_ALLOW);
	if (seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(mprotect), 1,
			     SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC)) ||
	    seccomp_load(filter))
		_exit(2);
	for (u32 flags = 0; flags <= KELP_IN_PROCESS; flags++)
		if (kelp_open(&source, &(struct kelp_options){ .flags = flags }, &error) ||
		    !strstr(error.message, "MemoryDenyWriteExecute=no"))
			_exit(3);
	_exit(!gives_seven(
		kelp_open(&source, &(struct kelp_options){ .flags = KELP_INTERPRET }, NULL)));
}

/* As under SystemCallFilter=~@resources. A spare's start and a shared core both want a move. */
static void a_hint_never_kills_the_host(UNUSED void **state)
{
	const pid_t child = fork();
	struct kelp *kelp;

	if (child) {
		assert_child_passed(child);
		return;
	}
	deny(SCMP_ACT_KILL_PROCESS, "sched_setaffinity");
	kelp_spare_free(kelp_spare_start(NULL));
	open_and_run((void *)&kelp);
	_exit(!kelp || process_move_away(&kelp->sandbox.process));
}

static bool has_capabilities(pid_t pid)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, pid };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];

	return syscall(SYS_capget, &header, held) || held[0].permitted || held[1].permitted;
}

/* Without CAP_SETPCAP the exec does grant root its capabilities, and the worker must drop them. */
static void a_worker_has_no_capabilities(UNUSED void **state)
{
	if (!has_capabilities(0))
		skip_because("this needs a host that has capabilities");
	for (int can_set_bits = 0; can_set_bits < 2; can_set_bits++) {
		struct __user_cap_header_struct self = { _LINUX_CAPABILITY_VERSION_3, 0 };
		struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3];
		const pid_t child = fork();
		struct kelp *kelp;

		if (child) {
			assert_child_passed(child);
			continue;
		}
		if (syscall(SYS_capget, &self, held))
			_exit(2);
		held[0].effective &= can_set_bits ? ~0U : ~CAP_TO_MASK(CAP_SETPCAP);
		if (syscall(SYS_capset, &self, held))
			_exit(2);
		kelp = try_open(NULL);
		_exit(!gives_seven(kelp) || has_capabilities(worker_pid(kelp)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(opens_leak_nothing),
		cmocka_unit_test(a_death_is_seen_with_sigchld_ignored),
		cmocka_unit_test(a_forked_child_is_refused_and_does_no_harm),
		cmocka_unit_test(handles_outlive_their_threads),
		cmocka_unit_test(a_dead_host_leaves_no_worker),
		cmocka_unit_test(an_idle_worker_sleeps),
		cmocka_unit_test(one_core_and_closed_standard_streams_will_do),
		cmocka_unit_test(workers_share_one_image),
		cmocka_unit_test(a_spare_serves_reports_and_then_one_open),
		cmocka_unit_test(limits_fail_the_open_cleanly),
		cmocka_unit_test(a_denied_call_is_named_with_the_setting),
		cmocka_unit_test(denied_code_is_named_and_can_be_interpreted),
		cmocka_unit_test(a_hint_never_kills_the_host),
		cmocka_unit_test(a_worker_has_no_capabilities),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
