/* Rule sets and matchers, in and out of the sandbox. */
#include <errno.h>
#include <pcap/dlt.h>

#include "kelp.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

enum { FRAME_BYTES = 54, PORT_AT = 36 };

static const u32 engines[] = { 0, KELP_INTERPRET, KELP_IN_PROCESS };

static struct kelp_packet tcp_to(u16 port, u8 frame[FRAME_BYTES])
{
	memset(frame, 0, FRAME_BYTES);
	frame[12] = 0x08;
	frame[14] = 0x45;
	frame[23] = 6;
	frame[PORT_AT] = (u8)(port >> 8);
	frame[PORT_AT + 1] = (u8)port;
	return (struct kelp_packet){ frame, .len = FRAME_BYTES };
}

/* Rule i + 1 is @format with i. One free() releases them. */
static const char **numbered_rules(const char *format, size_t count)
{
	enum { TEXT_BYTES = 64 };
	const char **rules = (const char **)calloc(count, sizeof(char *) + TEXT_BYTES);

	assert_non_null(rules);
	for (size_t i = 0; i < count; i++) {
		char *text = (char *)(rules + count) + i * TEXT_BYTES;

		snprintf(text, TEXT_BYTES, format, (int)i);
		rules[i] = text;
	}
	return rules;
}

static u32 verdict_on_port(struct kelp *kelp, u16 port)
{
	u8 frame[FRAME_BYTES];
	struct kelp_packet packet = tcp_to(port, frame);
	u32 verdict;

	assert_non_null(kelp);
	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	return verdict;
}

static void the_first_match_is_the_verdict(void **state UNUSED)
{
	const char **rules = numbered_rules("tcp dst portrange %d-300", 200);

	rules[0] = "vlan and tcp";
	rules[1] = "tcp[2:2] + ip[9] = tcp[0:2] + 1006";
	rules[2] = "udp";
	rules[199] = "tcp[2:2] > tcp[0:2] + 2000";
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		struct kelp *kelp =
			kelp_open_rules(rules, 200, DLT_EN10MB,
					&(struct kelp_options){ .flags = engines[i] }, NULL);

		assert_int_equal(verdict_on_port(kelp, 2), 0);
		assert_int_equal(verdict_on_port(kelp, 300), 4);
		assert_int_equal(verdict_on_port(kelp, 1000), 2);
		assert_int_equal(verdict_on_port(kelp, 3000), 200);
		kelp_close(kelp);
	}
	free((void *)rules);
}

static void no_rules_match_nothing_and_an_empty_one_everything(void **state UNUSED)
{
	static const char *const rules[] = { "udp", "" };
	struct kelp *none = kelp_open_rules(NULL, 0, DLT_EN10MB, NULL, NULL);
	struct kelp *rest = kelp_open_rules(rules, 2, DLT_EN10MB, NULL, NULL);

	assert_int_equal(verdict_on_port(none, 1), 0);
	assert_int_equal(verdict_on_port(rest, 1), 2);
	kelp_close(none);
	kelp_close(rest);
}

static void errors_name_their_rule(void **state UNUSED)
{
	const char *rules[] = { "tcp", "udp and port 70000", NULL };
	struct kelp_error error;

	assert_null(kelp_open_rules(rules, 2, DLT_EN10MB, NULL, &error));
	assert_contains(error.message, "rule 2:1:");
	assert_null(kelp_matcher_open(rules, 3, DLT_EN10MB, NULL, &error));
	assert_string_equal(error.message, "rule 3 is NULL");
	assert_null(kelp_open_rules(rules, KELP_MAX_RULES + 1, DLT_EN10MB, NULL, &error));
	assert_int_equal(error.code, -E2BIG);
}

static void files_are_read_only_by_leave_and_only_when_compiling(void **state UNUSED)
{
	const char *path = scratch_file("ports", "80\n", 3);
	const struct kelp_options options = { .flags = KELP_EXPR_FILES };
	struct kelp_buffer compiled;
	struct kelp_error error;
	struct kelp *kelp;
	char *rule;

	assert_true(asprintf(&rule, "port @%s", path) > 0);
	assert_null(kelp_open_rules((const char *[]){ rule }, 1, DLT_EN10MB, NULL, &error));
	assert_contains(error.message, "KELP_EXPR_FILES");
	assert_int_equal(kelp_compile_rules((const char *[]){ "udp", rule }, 2, DLT_EN10MB,
					    &options, &compiled, NULL),
			 0);
	assert_int_equal(remove(path), 0);
	kelp = must_open((struct kelp_source){ .bytes = compiled.data,
					       .size = compiled.size,
					       .format = KELP_FORMAT_COMPILED },
			 NULL);
	assert_int_equal(verdict_on_port(kelp, 80), 2);
	assert_int_equal(verdict_on_port(kelp, 81), 0);
	kelp_close(kelp);
	free(compiled.data);
	free(rule);
}

/* Port p matches rules 1 to p + 1. All of them together are more events than make a run pause. */
static void check_matcher(u32 flags, u32 rule_count, u32 count)
{
	const char **rules = numbered_rules("tcp dst portrange %d-9999", rule_count);
	struct kelp_matcher *matcher = kelp_matcher_open(
		rules, rule_count, DLT_EN10MB, &(struct kelp_options){ .flags = flags }, NULL);
	struct kelp_matches *matches = calloc(count, sizeof(*matches));
	struct kelp_packet *packets = calloc(count, sizeof(*packets));
	u8(*frames)[FRAME_BYTES] = calloc(count, FRAME_BYTES);

	assert_true(matcher && matches && packets && frames);
	for (u32 i = 0; i < count; i++)
		packets[i] = tcp_to((u16)(i % 50 == 7 ? 10000 : count - i), frames[i]);
	packets[1].len = KELP_MAX_PACKET + 1;
	for (u32 n = count; n >= 10; n /= 20) {
		assert_int_equal(kelp_matcher_run(matcher, packets, n, matches, NULL), 0);
		for (u32 i = 0; i < n; i++) {
			assert_int_equal(matches[i].count, i == 1 || i % 50 == 7 ?
								   0 :
								   MIN(count - i + 1, rule_count));
			for (u32 m = 0; m < matches[i].count; m++)
				assert_true(matches[i].rules[m] == m + 1);
		}
	}
	kelp_matcher_close(matcher);
	free(frames);
	free(packets);
	free(matches);
	free((void *)rules);
}

static void a_matcher_gives_every_match(void **state UNUSED)
{
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		check_matcher(engines[i], 3, 200);
		check_matcher(engines[i], 150, 200);
	}
	check_matcher(0, 1200, 1500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_match_is_the_verdict),
		cmocka_unit_test(no_rules_match_nothing_and_an_empty_one_everything),
		cmocka_unit_test(errors_name_their_rule),
		cmocka_unit_test(files_are_read_only_by_leave_and_only_when_compiling),
		cmocka_unit_test(a_matcher_gives_every_match),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
