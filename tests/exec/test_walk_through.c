/* docs/testing.md, typed as it stands. */
#include "tests/exec/unprivileged.h"

#define PAGE SOURCE_DIR "/docs/testing.md"

/* Writes the page's @number-th block of a @language to a @file. */
static void take_block(const char *language, int number, const char *file)
{
	assert_prints("",
		      "awk '/^```/ { on = !on && $0 == \"```%s\" && ++n == %d; next } on' " PAGE
		      " >%s",
		      language, number, file);
}

/* The search is timed, so only its seeds are tried. */
static struct outcome type_block(int number)
{
	take_block("sh", number, "typed");
	return run_shell("sed -i 's|$(pkg-config.*)|-I" SOURCE_DIR
			 "/include|; s/--time 60/--time 0/' "
			 "typed && sh -e typed");
}

static void each_step_does_what_the_page_says(UNUSED void **state)
{
	struct outcome outcome;

	require_real_kernel("seccomp");
	require_package("libbpf-dev", !access("/usr/include/bpf/libbpf.h", R_OK));
	require_command("lcov", "genhtml");
	take_block("c", 1, "ports.bpf.c");
	take_block("c", 2, "test.c");
	take_block("json", 1, "closed.json");
	assert_contains(type_block(1).out, "no liberties");
	outcome = type_block(2);
	assert_contains(outcome.err, "bpf_map_lookup_elem(closed, key 53): hit");
	assert_int_equal(outcome.status, 0);
	outcome = type_block(3);
	assert_contains(outcome.err, "1 XDP_DROP");
	assert_int_equal(outcome.status, 0);
	outcome = type_block(4);
	assert_contains(outcome.out, "not-dropped");
	assert_int_equal(outcome.status, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_step_does_what_the_page_says) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
