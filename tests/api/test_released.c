/* Release 0.1's example hosts, programs and dumps give today what they gave then. */
#include "tests/support/command.h"
#include "tests/support/test.h"

#define RELEASED SOURCE_DIR "/tests/released"
#define BUILT BUILD_DIR "/tests/released/examples"

/* The one difference, which CHANGELOG.md gives: a ring's declared type now decodes its events. */
#define DECODED                                                                                    \
	"\"value\": {\"key\": {\"source\": \"::ffff:198.51.100.1\", \"destination\": "             \
	"\"::ffff:198.51.100.2\", \"id\": 7, \"protocol\": 1}, \"length\": 32, \"fragments\": 2, " \
	"\"hash\": 2553426409, \"checksum_holds\": true}"
#define IN_HEX                                                                        \
	"\"hex\": \"00000000000000000000ffffc633640100000000000000000000ffffc6336402" \
	"07000000010000002000000002000000e931329801000000\""

static const char *const engines[] = { "", "--no-sandbox", "--engine interp" };

static void assert_as_released(const char *part, const char *options)
{
	const struct outcome outcome =
		run_shell("cd \"$(mktemp -d -p .)\" && '" RELEASED "/replay' %s '" BUILT "' %s && "
			  "sed -i 's/" DECODED "/" IN_HEX "/' *.txt && "
			  "diff -ru '" RELEASED "/results/%s' .",
			  part, options, part);

	if (outcome.status)
		fail_msg("%s %s:\n%s%s", part, options, outcome.out, outcome.err);
}

static void its_hosts_run_with_this_library(UNUSED void **state)
{
	require_real_kernel("the sandbox");
	assert_as_released("hosts", "");
}

static void its_programs_give_the_same_results(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		assert_as_released("programs", engines[i]);
}

static void its_dumps_load(UNUSED void **state)
{
	assert_as_released("dumps", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(its_hosts_run_with_this_library),
		cmocka_unit_test(its_programs_give_the_same_results),
		cmocka_unit_test(its_dumps_load),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
