/* The worker's confinement, tried from inside by tests/sandbox/rogue.c. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/handles.h"
#include "tests/support/test.h"

#define PROGRAM assembly_source("r0 = 7\nexit\n")
#define FORBIDDEN "a system call that its policy forbids"

/* What the host is told when the worker does @deed at @post; "" if all goes well. */
static const char *outcome_of(const char *deed, u32 post)
{
	static struct kelp_error error;
	struct kelp *kelp = open_rogue(PROGRAM, deed, post, 0, 0, &error);
	struct kelp_packet packet = { 0 };
	u32 verdict;

	if (!kelp)
		return error.message;
	if (!kelp_run(kelp, &packet, 1, &verdict))
		assert_int_equal(verdict, 7);
	error = *kelp_last_error(kelp);
	kelp_close(kelp);
	return error.message;
}

static void forbidden_calls_kill_at_every_stage(UNUSED void **state)
{
	static const char *const deeds[] = {
		"open",	 "socket",	 "fork",     "exec",	   "signal", "signal-pidfd",
		"trace", "cut-lifeline", "map-code", "map-shared", "alias",  "writable-code",
	};

	for (u32 post = POST_LOAD; post <= POST_FIRST_CALL; post++) {
		assert_string_equal(outcome_of("nothing", post), "");
		for (size_t i = 0; i < ARRAY_SIZE(deeds); i++)
			if (!strstr(outcome_of(deeds[i], post), FORBIDDEN))
				fail_msg("'%s' was not stopped at post %u", deeds[i], post);
	}
}

static void other_abis_kill(UNUSED void **state)
{
#ifdef __x86_64__
	assert_contains(outcome_of("x32", POST_LOAD), FORBIDDEN);
	/* A kernel with no 32-bit support faults before seccomp is asked. */
	assert_contains(outcome_of("i386", POST_LOAD), "was killed");
#else
	skip_because("only x86-64 lets a process call through another ABI");
#endif
}

static void code_is_made_only_while_loading(UNUSED void **state)
{
	assert_string_equal(outcome_of("seal-code", POST_START), "");
	assert_contains(outcome_of("seal-code", POST_FIRST_CALL), FORBIDDEN);
}

static void no_descriptor_or_variable_is_inherited(UNUSED void **state)
{
	const int low = open("/dev/null", O_RDONLY), high = fcntl(low, F_DUPFD, 500);

	assert_true(high >= 500 && !setenv("SECRET", "1", true));
	assert_string_equal(outcome_of("look-around", POST_LOAD), "");
	close(high);
	close(low);
}

static void memory_is_limited(UNUSED void **state)
{
	assert_string_equal(outcome_of("hog", POST_LOAD), "out of memory");
	assert_string_equal(outcome_of("hog", POST_START), "out of memory");
	assert_string_equal(outcome_of("hog", POST_FIRST_CALL), "");
}

static void crashes_leave_no_core(UNUSED void **state)
{
	struct kelp *kelp = must_open(PROGRAM, NULL);
	struct rlimit core;

	assert_int_equal(prlimit(worker_pid(kelp), RLIMIT_CORE, NULL, &core), 0);
	assert_int_equal(core.rlim_max, 0);
	kelp_close(kelp);
	assert_contains(outcome_of("crash", POST_FIRST_CALL), "Segmentation fault");
}

static void a_reader_cannot_write_packet_memory(UNUSED void **state)
{
	struct kelp *kelp = open_rogue(PROGRAM, "write-block", POST_FIRST_CALL + 1, 0, 0, NULL);
	struct kelp_packet packet = { .data = kelp_alloc(kelp, 4096), .len = 1 };
	u32 verdict;

	assert_non_null(packet.data);
	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), -EPIPE);
	assert_int_equal(*packet.data, 0);
	kelp_close(kelp);

	kelp = open_rogue(PROGRAM, "want-writable", POST_FIRST_CALL, 0, 0, NULL);
	assert_null(kelp_alloc(kelp, 4096));
	assert_contains(kelp_last_error(kelp)->message, "cannot map packet memory");
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(forbidden_calls_kill_at_every_stage),
		cmocka_unit_test(other_abis_kill),
		cmocka_unit_test(code_is_made_only_while_loading),
		cmocka_unit_test(no_descriptor_or_variable_is_inherited),
		cmocka_unit_test(memory_is_limited),
		cmocka_unit_test(crashes_leave_no_core),
		cmocka_unit_test(a_reader_cannot_write_packet_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
