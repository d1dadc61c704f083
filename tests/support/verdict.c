#include "tests/support/verdict.h"

#include "tests/support/load.h"
#include "tests/support/test.h"

#include <jansson.h>

void verify_text(struct verified *verified, enum kelp_type type, const char *text,
		 const struct verify_options *options)
{
	const struct program *program;

	load_text(&verified->object, text);
	if (object_link(&verified->object, 0, type, &program, &verified->error))
		fail_msg("%s", verified->error.message);
	verified->result = verify(program, options, &verified->facts, &verified->error);
}

void verified_release(struct verified *verified)
{
	facts_release(&verified->facts);
	object_release(&verified->object);
}

static void check_refusal(const struct verdict_case *expected, const char *report)
{
	json_t *json = json_loads(report, 0, NULL);
	const char *message = "";
	int insn = -1;

	assert_int_equal(json_unpack(json, "{s:{s:s,s:i}}", "refusal", "message", &message,
				     "instruction", &insn),
			 0);
	if (!strstr(message, expected->why) || insn != (int)expected->insn)
		fail_msg("%s: refused at %d: %s", expected->name, insn, message);
	json_decref(json);
}

static void run_case(void **state)
{
	const struct verdict_case *expected = *state;
	struct verified verified;
	char *report;
	size_t size;
	const struct verify_options options = { .json = open_memstream(&report, &size),
						.budget = 1 << 20 };

	verify_text(&verified, expected->type, expected->text, &options);
	fclose(options.json);
	if (!expected->why != !verified.result)
		fail_msg("%s: %s", expected->name,
			 verified.result ? verified.error.message : "accepted");
	if (expected->why) {
		assert_int_equal(verified.error.kind, KELP_ERROR_REFUSED);
		check_refusal(expected, report);
	} else {
		assert_int_equal(verified.facts.makes_up_addresses, expected->makes_up_addresses);
	}
	free(report);
	verified_release(&verified);
}

int run_verdict_cases(const struct verdict_case *cases, size_t count)
{
	struct CMUnitTest *tests = calloc(count, sizeof(*tests));
	int failures;

	assert_non_null(tests);
	for (size_t i = 0; i < count; i++)
		tests[i] = (struct CMUnitTest){ .name = cases[i].name,
						.test_func = run_case,
						.initial_state = (void *)&cases[i] };
	failures = _cmocka_run_group_tests("verdicts", tests, count, NULL, NULL);
	free(tests);
	return failures;
}
