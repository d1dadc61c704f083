/* Iterators, dynptrs, strings, probes and Bloom filters: known answers, and the kernel's. */
#include <errno.h>
#include <linux/bpf.h>

#include "tests/progs/calls/opaque.h"
#include "tests/support/command.h"
#include "tests/support/compare.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"

#define QUESTION(...) ((struct question){ .ethernet = { [6] = 2, [12] = 0x88, 0xb5 }, __VA_ARGS__ })
#define EXPECT(kelp, question, ...)                                         \
	expect(kelp, QUESTION question, (const long long[]){ __VA_ARGS__ }, \
	       sizeof((const long long[]){ __VA_ARGS__ }))

/* Runs the next statement with @kelp as the @program in each engine. */
#define IN_EACH_ENGINE(kelp, program)                                         \
	for (u32 engine = 0; engine < ENGINE_COUNT; engine++)                 \
		for (struct kelp *kelp = open_program(program, engine); kelp; \
		     kelp_close(kelp), kelp = NULL)

static struct answer answer;

static struct kelp *open_program(const char *program, bool interprets)
{
	const struct kelp_options options = { .program = program,
					      .flags = interprets ? KELP_INTERPRET : 0 };
	struct kelp_error error;
	struct kelp *kelp = kelp_open_file(TEST_PROG("calls/opaque"), &options, &error);

	if (!kelp)
		fail_msg("%s", error.message);
	return kelp;
}

static void ask(struct kelp *kelp, struct question question)
{
	struct kelp_packet packet = { .data = (u8 *)&question, .len = sizeof(question) };
	u32 verdict, key = 0;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(verdict, XDP_PASS);
	assert_int_equal(kelp_map_lookup(kelp, "answers", &key, 4, &answer, sizeof(answer)), 0);
}

static void expect(struct kelp *kelp, struct question question, const long long *results,
		   size_t size)
{
	ask(kelp, question);
	for (size_t i = 0; i < size / sizeof(*results); i++)
		if (answer.results[i] != results[i])
			fail_msg("result %zu is %lld, not %lld", i, answer.results[i], results[i]);
}

static void iterators_count(void **state UNUSED)
{
	IN_EACH_ENGINE(kelp, "count")
	{
		EXPECT(kelp, (.a = -2, .b = 5), 0, 7, 7, 1);
		EXPECT(kelp, (.a = 3, .b = 3), 0, 0, 0, 1);
		EXPECT(kelp, (.a = 4, .b = 3), -EINVAL, 0, 0, 1);
		EXPECT(kelp, (.a = INT32_MIN, .b = INT32_MAX), -E2BIG, 0, 0, 1);
		EXPECT(kelp, (.a = INT32_MIN, .b = INT32_MIN + 1), 0, 1, INT32_MIN, 1);
		EXPECT(kelp, (.a = INT32_MAX - 1, .b = INT32_MAX), 0, 1, INT32_MAX - 1, 1);
	}
	IN_EACH_ENGINE(kelp, "nest")
	EXPECT(kelp, (.a = 4, .b = 9), 6, 6, 5, 3, 0, 0, 0, 0, 5);
	IN_EACH_ENGINE(kelp, "unchecked_index")
	{
		ask(kelp, QUESTION(.a = 5));
		assert_string_equal(answer.bytes, "xxxxx");
	}
}

static void an_iterator_compiles_to_a_loop_without_calls(void **state UNUSED)
{
	const struct kelp_source source = assembly_source(
		"r6 = 0; r3 = r2; r1 = r10; r1 += -8; r2 = 0; call bpf_iter_num_new;"
		"more: r1 = r10; r1 += -8; call bpf_iter_num_next; if r0 == 0 goto out;"
		"r0 = *(u32 *)(r0 + 0); r6 *= 3; r6 += r0; goto more;"
		"out: r1 = r10; r1 += -8; call bpf_iter_num_destroy; r0 = r6; exit");
	/* Lanes have calls of their own, which hand packets to the scalar code. */
	const struct kelp_options options = { .flags = KELP_NO_LANES };
	struct kelp_buffer ir;
	struct kelp_error error;

	assert_int_equal(kelp_report(&source, &options, KELP_REPORT_IR, &ir, &error), 0);
	assert_contains(ir.data, "phi");
	assert_null(strstr(ir.data, "call"));
	assert_null(strstr(ir.data, "frame"));
	free(ir.data);
}

static void strings_are_parsed_and_formatted(void **state UNUSED)
{
	IN_EACH_ENGINE(kelp, "parse")
	{
		EXPECT(kelp, (.a = 9, .text = " -0x1fz"), 6, -31, -EINVAL, 0, -1);
		EXPECT(kelp, (.a = 3, .b = 10, .text = "1234"), 3, 123, 3, 123, 0);
		EXPECT(kelp, (.a = 32, .text = "9223372036854775808"), -ERANGE, 0, 19, INT64_MIN,
		       1);
	}
	IN_EACH_ENGINE(kelp, "format")
	{
		EXPECT(kelp, (.a = 16, .b = 7, .c = 0x0100000a, .text = "hello"), 14, 17, 2, 6);
		assert_memory_equal(answer.bytes, "    7|100000a\0..", 16);
		assert_string_equal(answer.bytes + 32, "10.0.0.1 7 hello");
	}
}

static void probes_read_only_the_programs_own_memory(void **state UNUSED)
{
	IN_EACH_ENGINE(kelp, "probe")
	{
		EXPECT(kelp, (.a = 8, .b = 16, .c = 4096, .text = "A"), 0, 'A', 0, 16LL << 32 | 8,
		       0, 'A', 2, -ERANGE, 0);
		assert_memory_equal(answer.bytes, "A\0..", 4);
		EXPECT(kelp, (.b = sizeof(struct question) - 8), 0, 0, 0, 0);
		EXPECT(kelp, (.b = sizeof(struct question) - 7), 0, 0, -EFAULT, 0);
	}
}

static void dynptrs_check_their_bounds(void **state UNUSED)
{
	static const char *const programs[] = { "of_memory", "of_ring", "of_xdp", "of_skb" };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		IN_EACH_ENGINE(kelp, programs[i])
		{
			const int size = i < 2 ? 32 : sizeof(struct question);

			EXPECT(kelp, (.a = 4, .b = 12, .c = 4, .d = 4, .text = "abcd"), 0, 0, 0, 8,
			       size, 0, 0, -E2BIG, -EINVAL * 257, 0x64636261);
			EXPECT(kelp, (.a = 4, .b = 12, .c = 5, .d = 4), 0, 0, 0, 8, size, 0, -E2BIG,
			       -E2BIG, -EINVAL * 257, -1);
			EXPECT(kelp, (.b = size + 1), 0, 0, -ERANGE, size);
			EXPECT(kelp, (.text = "!"), -EINVAL, -EINVAL, -EINVAL, -EINVAL, -EINVAL, 1);
		}
	}
	IN_EACH_ENGINE(kelp, "of_xdp")
	{
		ask(kelp, QUESTION(.a = 20, .b = 32, .c = 8, .text = "?"));
		assert_int_equal(answer.results[9], -1); /* no slice past a shrunken frame */
	}
	IN_EACH_ENGINE(kelp, "through_slice")
	EXPECT(kelp, (.a = 0), 0, 9, 0);
}

static void a_submitted_dynptr_is_an_event(void **state UNUSED)
{
	IN_EACH_ENGINE(kelp, "of_ring")
	{
		struct kelp_event event;

		ask(kelp, QUESTION(.b = 32, .d = 2, .text = "no"));
		ask(kelp, QUESTION(.b = 32, .d = 3, .text = "yes"));
		assert_int_equal(kelp_next_event(kelp, &event), 1);
		assert_int_equal(event.size, 32);
		assert_string_equal(event.data, "yes");
		assert_int_equal(kelp_next_event(kelp, &event), 0);
	}
}

/* 1,000 entries with 7 hashes take 16,384 bits, which makes 0.06% of the others seem there. */
static void a_bloom_filter_forgets_nothing_and_imagines_little(void **state UNUSED)
{
	IN_EACH_ENGINE(kelp, "bloom")
	{
		u32 imagined = 0;

		for (int i = 0; i < 1000; i++)
			assert_int_equal(kelp_map_update(kelp, "seen", NULL, 0, &i, 4), 0);
		for (int i = 0; i < 1000; i++)
			EXPECT(kelp, (.a = i, .b = BPF_EXIST), 0, -EINVAL, 0, i);
		for (int i = 1000; i < 3000; i++) {
			ask(kelp, QUESTION(.a = i, .b = BPF_EXIST));
			imagined += !answer.results[0];
		}
		assert_in_range(imagined, 0, 6);
		EXPECT(kelp, (.a = -1), -ENOENT, 0, 0, -1);
	}
}

static void a_map_file_fills_a_bloom_filter(void **state UNUSED)
{
	static const char maps[] = "{\"seen\": [{\"value\": 0}]}";
	static const struct {
		u32 file[6], record[4];
		struct question question;
	} capture = { .file = { 0xa1b2c3d4, 4 << 16 | 2, 0, 0, 65535, 1 },
		      .record = { 0, 0, sizeof(struct question), sizeof(struct question) } };
	struct outcome outcome;

	scratch_file("maps.json", maps, strlen(maps));
	scratch_file("in.pcap", &capture, sizeof(capture));
	outcome = run_shell("kelp run %s --program bloom -r in.pcap --maps maps.json --dump -",
			    TEST_PROG("calls/opaque"));
	assert_int_equal(outcome.status, 0);
	assert_contains(outcome.out, "\"results\": [0, 0, 0,");
	outcome = run_shell("kelp run %s --program bloom -r in.pcap --dump -",
			    TEST_PROG("calls/opaque"));
	assert_contains(outcome.out, "\"results\": [-2, 0, 0,");
}

static void compare_questions(const char *program, const struct question *questions, size_t count)
{
	struct comparison comparison;

	compare_open(&comparison, TEST_PROG("calls/opaque"),
		     &(struct kelp_options){ .program = program });
	for (size_t i = 0; i < count; i++) {
		struct frame frame = { .bytes = (const u8 *)&questions[i],
				       .len = sizeof(*questions) };
		char name[128];

		snprintf(name, sizeof(name), "%s(%d, %d, %d, %d, \"%.32s\")", program,
			 questions[i].a, questions[i].b, questions[i].c, questions[i].d,
			 questions[i].text);
		comparison.case_name = name;
		compare_run(&comparison, &frame, 1);
		assert_int_equal(frame.verdict, XDP_PASS);
		compare_maps(&comparison);
	}
	compare_close(&comparison);
}

struct choices {
	const int *at;
	size_t count;
};

#define AMONG(...) { (const int[]){ __VA_ARGS__ }, ARRAY_SIZE(((const int[]){ __VA_ARGS__ })) }
#define TEXTS(...)                \
	(const char *const[])     \
	{                         \
		__VA_ARGS__, NULL \
	}

/* Asks every combination of a, b, c, d and the text. */
static void compare_all(const char *program, const struct choices numbers[4],
			const char *const *texts)
{
	size_t combinations = 1, count = 0;
	struct question *questions;

	for (u32 i = 0; i < 4; i++)
		combinations *= MAX(numbers[i].count, 1);
	while (texts[count])
		count++;
	count *= combinations;
	questions = calloc(count, sizeof(*questions));
	assert_non_null(questions);
	for (size_t i = 0; i < count; i++) {
		int *const members[] = { &questions[i].a, &questions[i].b, &questions[i].c,
					 &questions[i].d };
		size_t rest = i;

		questions[i] = QUESTION();
		for (u32 n = 0; n < 4 && numbers[n].count; rest /= numbers[n++].count)
			*members[n] = numbers[n].at[rest % numbers[n].count];
		snprintf(questions[i].text, QUESTION_TEXT, "%s", texts[rest]);
	}
	compare_questions(program, questions, count);
	free(questions);
}

#define COMPARE(program, texts, ...) \
	compare_all(program, (const struct choices[4]){ __VA_ARGS__ }, texts)

static void iterators_agree_with_the_kernel(void **state UNUSED)
{
	COMPARE("count", TEXTS(""), AMONG(INT32_MIN, -3, 0, 5, INT32_MAX - 2),
		AMONG(INT32_MIN, INT32_MIN + 2, -3, 0, 9, (1 << 23) + 6, INT32_MAX));
	COMPARE("nest", TEXTS(""), AMONG(-1, 0, 3, 20), AMONG(-1, 0, 2, 9));
}

static void strings_agree_with_the_kernel(void **state UNUSED)
{
	COMPARE("parse",
		TEXTS("", "-", "123", "12", "124", "\xff", " \t\xa0-17 ", "+1", "0x", "0xg", "0XfF",
		      "089", "-0", "9223372036854775807", "-9223372036854775808",
		      "-9223372036854775809", "18446744073709551615", "18446744073709551616",
		      "-99999999999999999999"),
		AMONG(1, 2, 3, 32), AMONG(0, 2, 8, 10, 16, 42));
	COMPARE("format", TEXTS("", "some text"), AMONG(0, 1, 6, 31), AMONG(-1, 123456),
		AMONG(0, 0x7f00a8c0));
}

static void probes_agree_with_the_kernel(void **state UNUSED)
{
	COMPARE("probe", TEXTS("", "some text"), AMONG(0, 1, 9, 10, 31), AMONG(0, 56),
		AMONG(0, 4096));
}

static void dynptrs_agree_with_the_kernel(void **state UNUSED)
{
	static const char *const programs[] = { "of_memory", "of_ring", "of_xdp", "of_skb" };

	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		/* Past the end of a frame that has shrunk, Linux 6.18 returns a buffer unfilled. */
		const char *const shrunk = strcmp(programs[i], "of_xdp") ? "?" : "?-";

		COMPARE(programs[i], TEXTS("some text", "!", shrunk), AMONG(0, 20, 33),
			AMONG(20, 32, 65), AMONG(0, 8, 11, 30), AMONG(0, 1, 4, 31));
	}
}

static void bloom_filters_agree_with_the_kernel(void **state UNUSED)
{
	COMPARE("bloom", TEXTS(""), AMONG(1, 2, 3), AMONG(BPF_EXIST, BPF_ANY, BPF_NOEXIST));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(iterators_count),
		cmocka_unit_test(an_iterator_compiles_to_a_loop_without_calls),
		cmocka_unit_test(strings_are_parsed_and_formatted),
		cmocka_unit_test(probes_read_only_the_programs_own_memory),
		cmocka_unit_test(dynptrs_check_their_bounds),
		cmocka_unit_test(a_submitted_dynptr_is_an_event),
		cmocka_unit_test(a_bloom_filter_forgets_nothing_and_imagines_little),
		cmocka_unit_test(a_map_file_fills_a_bloom_filter),
		cmocka_unit_test(iterators_agree_with_the_kernel),
		cmocka_unit_test(strings_agree_with_the_kernel),
		cmocka_unit_test(probes_agree_with_the_kernel),
		cmocka_unit_test(dynptrs_agree_with_the_kernel),
		cmocka_unit_test(bloom_filters_agree_with_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
