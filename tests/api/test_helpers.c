/* Helpers of the host's own, in each engine and across the sandbox. */
#include <errno.h>

#include "tests/support/handles.h"
#include "tests/support/test.h"

#define NUMBER KELP_ARG_NUMBER
#define SIZE KELP_ARG_SIZE

enum { PACKETS = 3000 }; /* more than all the slots hold */

static const u32 engines[] = { 0, KELP_INTERPRET, KELP_IN_PROCESS,
			       KELP_IN_PROCESS | KELP_INTERPRET };
static const struct kelp_source object = { .name = TEST_PROG("calls/host_helpers") };

static struct record {
	u64 calls, last;
} record;

static u64 weigh(void *context, const union kelp_arg *args)
{
	struct record *seen = context;
	u64 sum = 0;

	for (int i = 0; i < KELP_HELPER_ARGS; i++)
		sum = sum * 10 + args[i].number;
	seen->calls++;
	seen->last = args[0].number;
	return sum;
}

static u64 reverse(UNUSED void *context, const union kelp_arg *args)
{
	const size_t size = MIN(args[1].number, args[3].number);

	for (size_t i = 0; i < size; i++)
		((u8 *)args[2].out)[i] = ((const u8 *)args[0].in)[size - 1 - i];
	return size;
}

static const struct kelp_helper helpers[] = {
	{ "weigh", weigh, &record, { NUMBER, NUMBER, NUMBER, NUMBER, NUMBER } },
	{ "reverse", reverse, NULL, { KELP_ARG_IN, SIZE, KELP_ARG_OUT, SIZE } },
};

static struct kelp_options options_for(const char *program, u32 flags)
{
	record = (struct record){ 0 };
	return (struct kelp_options){ .flags = flags,
				      .program = program,
				      .fuel = 100000,
				      .helpers = helpers,
				      .helper_count = ARRAY_SIZE(helpers) };
}

static struct kelp *open_program(const char *program, u32 flags)
{
	const struct kelp_options options = options_for(program, flags);

	return must_open(object, &options);
}

static void each_packet_calls_once_and_in_order(UNUSED void **state)
{
	static struct kelp_packet packets[PACKETS];
	static u32 verdicts[PACKETS];

	for (size_t e = 0; e < ARRAY_SIZE(engines); e++) {
		struct kelp *kelp = open_program("numbers", engines[e]);

		for (u32 i = 0; i < PACKETS; i++)
			packets[i] = (struct kelp_packet){ .ingress = i };
		assert_int_equal(kelp_run(kelp, packets, PACKETS, verdicts), 0);
		for (u32 i = 0; i < PACKETS; i++)
			assert_int_equal(verdicts[i], i * 10000 + 2345);
		assert_int_equal(record.calls, PACKETS);
		assert_int_equal(record.last, PACKETS - 1);
		kelp_close(kelp);
	}
}

static void buffers_are_copies_and_start_zeroed(UNUSED void **state)
{
	for (size_t e = 0; e < ARRAY_SIZE(engines); e++) {
		struct kelp *kelp = open_program("buffers", engines[e]);
		u8 bytes[] = "abcde";
		struct kelp_packet packet = { .data = bytes, .len = 5 };
		struct kelp_buffer trace;
		u64 result;

		assert_int_equal(kelp_run_one(kelp, &packet, &result, NULL), 0);
		assert_int_equal(result, 3);
		assert_memory_equal(bytes, "cba\0e", 5);
		assert_int_equal(kelp_run_one(kelp, &packet, &result, &trace), 0);
		assert_contains(trace.data, ": reverse(");
		free(trace.data);
		kelp_close(kelp);
	}
}

static void calls_spend_fuel(UNUSED void **state)
{
	for (size_t e = 0; e < ARRAY_SIZE(engines); e++) {
		struct kelp *kelp = open_program("endless", engines[e]);

		assert_int_equal(must_run(kelp), kelp_get_info(kelp)->drop_verdict);
		assert_in_range(record.calls, 90, 100000 / 1024);
		kelp_close(kelp);
	}
}

static void a_flush_may_call(UNUSED void **state)
{
	u8 udp[42] = { [12] = 8, [14] = 0x45, [17] = 28, [23] = 17 };

	for (size_t e = 0; e < ARRAY_SIZE(engines); e++) {
		struct kelp *kelp = open_program("at_the_end", engines[e]);
		struct kelp_packet packets[] = { { .data = udp, .len = 42 },
						 { .data = udp, .len = 42 } };
		u32 verdicts[2];

		assert_int_equal(kelp_run(kelp, packets, 2, verdicts), 0);
		assert_int_equal(record.calls, 0);
		assert_int_equal(kelp_flush(kelp), 0);
		assert_int_equal(record.last, 2);
		kelp_close(kelp);
	}
}

/* Real addresses differ between the two processes, and between handles. */
static void an_address_reaches_a_helper_only_made_up(UNUSED void **state)
{
	u64 seen[ARRAY_SIZE(engines)];

	for (size_t e = 0; e < ARRAY_SIZE(engines); e++) {
		struct kelp *kelp = open_program("leaks", engines[e]);

		must_run(kelp);
		seen[e] = record.last;
		assert_int_not_equal(seen[e], 0);
		assert_int_equal(seen[e], seen[0]);
		kelp_close(kelp);
	}
}

static void assert_refused(const struct kelp_options *options, int code, const char *message)
{
	struct kelp_error error;

	assert_null(kelp_open(&object, options, &error));
	assert_contains(error.message, message);
	assert_int_equal(error.code, code);
}

static void the_verifier_holds_calls_to_the_signature(UNUSED void **state)
{
	struct kelp_options options = options_for("overruns", 0);

	assert_refused(&options, -EACCES, "reverse()");
	options.program = "too_much";
	assert_refused(&options, -EACCES, "may have over 262144 bytes");
	options.helper_count = 1;
	assert_refused(&options, -EOPNOTSUPP, "external function reverse");
}

static void bad_signatures_are_refused(UNUSED void **state)
{
	static const struct {
		struct kelp_helper helper;
		const char *message;
	} cases[] = {
		{ { "weigh", weigh, NULL, { NUMBER } }, "with 5 arguments, and the host with 1" },
		{ { "reverse", weigh, NULL, { NUMBER, NUMBER, NUMBER, NUMBER } },
		  "argument 1 of reverse() as a pointer" },
		{ { "f", weigh, NULL, { KELP_ARG_IN } }, "followed by a size" },
		{ { "f", weigh, NULL, { SIZE } }, "followed by a size" },
		{ { "f", weigh, NULL, { KELP_ARG_NONE, NUMBER } }, "followed by a size" },
		{ { "f", weigh, NULL, { NUMBER, NUMBER, NUMBER, NUMBER, KELP_ARG_OUT } },
		  "followed by a size" },
		{ { "f", NULL, NULL, { 0 } }, "needs a name and a function" },
		{ { "kelp_add", weigh, NULL, { 0 } }, "kelp's own" },
	};
	struct kelp_options options = options_for("numbers", 0);

	options.helpers = (struct kelp_helper[]){ helpers[0], helpers[0] };
	assert_refused(&options, -EINVAL, "two helpers called weigh");
	options.helper_count = KELP_MAX_HELPERS + 1;
	assert_refused(&options, -E2BIG, "up to 32");
	options.helper_count = 1;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		options.helpers = &cases[i].helper;
		assert_refused(&options, -EINVAL, cases[i].message);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_packet_calls_once_and_in_order),
		cmocka_unit_test(buffers_are_copies_and_start_zeroed),
		cmocka_unit_test(calls_spend_fuel),
		cmocka_unit_test(a_flush_may_call),
		cmocka_unit_test(an_address_reaches_a_helper_only_made_up),
		cmocka_unit_test(the_verifier_holds_calls_to_the_signature),
		cmocka_unit_test(bad_signatures_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
