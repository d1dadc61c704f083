/* qemu-user cannot confine a process. There kelp must refuse to open, and never run unconfined. */
#include <seccomp.h>

#include "api/handle.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

static const char program[] = "r0 = 7\nexit\n";

static void require_emulator(void)
{
	if (!is_emulated())
		skip_because("this is for a cross build under qemu-user");
}

/* If this fails, the emulator has learnt seccomp, and tests can do without KELP_IN_PROCESS. */
static void filters_are_refused(UNUSED void **state)
{
	scmp_filter_ctx filter;

	require_emulator();
	filter = seccomp_init(SCMP_ACT_ALLOW);
	assert_non_null(filter);
	assert_true(seccomp_load(filter) < 0);
	seccomp_release(filter);
}

/* handle_open() is kelp_open() without the tests' wrapper. */
static void the_library_fails_to_open(UNUSED void **state)
{
	const struct kelp_source source = { .name = "seven.s",
					    .bytes = program,
					    .size = strlen(program) };
	struct kelp_error error;

	require_emulator();
	assert_null(handle_open(&source, NULL, worker_image(), &error));
	assert_int_equal(error.kind, KELP_ERROR_SYSTEM);
	assert_contains(error.message, "sandbox");
}

static void the_command_runs_only_when_told(UNUSED void **state)
{
	struct outcome outcome;

	require_emulator();
	scratch_file("seven.s", program, strlen(program));
	outcome = run_shell("$KELP_TEST_EMULATOR \"$KELP_TEST_BUILD/kelp\" run seven.s --mem ''");
	assert_int_equal(outcome.status, 2);
	assert_string_equal(outcome.out, "");
	assert_contains(outcome.err, "sandbox");
	assert_string_equal(run_shell("kelp run seven.s --mem ''").out, "0x7\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(filters_are_refused),
		cmocka_unit_test(the_library_fails_to_open),
		cmocka_unit_test(the_command_runs_only_when_told),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
