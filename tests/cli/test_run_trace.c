/* `kelp run --trace`: its lists, and what it shows of maps and tail calls. */
#include <pcap/dlt.h>

#include "tests/support/replay.h"
#include "tests/support/shell_checks.h"

#define COVERED "kelp run " TEST_PROG("covered") " --program first -r in.pcap "
#define NUMBERS " 2>err | sed -n 's/^packet \\([0-9]*\\),.*/\\1/p' | xargs"

/* UDP, each from an address of its own. The program sees the first two bytes. */
static void write_packets(u32 count, u8 first, u8 second)
{
	struct frame *frames = calloc(count, sizeof(*frames));

	assert_non_null(frames);
	for (u32 i = 0; i < count; i++)
		frames[i] =
			(struct frame){ .bytes = { first + i % 2, second, [12] = 8, [14] = 0x45,
						   [17] = 50, [23] = 17, [26] = 10, [29] = i } };
	write_frames("in.pcap", DLT_EN10MB, frames, count);
	free(frames);
}

static void lists_and_ranges_choose_packets(UNUSED void **state)
{
	write_packets(12, 0, 0);
	assert_prints("1 3 4 5 6 11 12\n", COVERED "--trace 11-,4-6,3-4 --trace 1" NUMBERS);
	assert_prints("4 6\n", COVERED "--trace 3-7 'ether[0] = 1'" NUMBERS);
	assert_ends(2, "", "no packet from 13 to 20", COVERED "--trace 2,13-20 >out");
	assert_ends(2, "", "no packet from 13 on", COVERED "--trace 13- >out");
}

static void bad_lists_are_refused(UNUSED void **state)
{
	static const char *const lists[] = { "",   "0",	  "3-2",   "1,",
					     "-4", "1 2", "1-2-3", "18446744073709551616" };

	write_packets(1, 0, 0);
	for (u32 i = 0; i < ARRAY_SIZE(lists); i++)
		assert_fails("--trace needs numbers", COVERED "--trace='%s'", lists[i]);
}

/* There are more than a batch may hold. */
static void many_traces_keep_the_order_and_change_no_result(UNUSED void **state)
{
	static const char *const ways[] = { "", "-j 2", "ip" };

	write_packets(200, 0, 0);
	assert_status(run_shell(COVERED "--verdicts plain; seq 200 | xargs >all"), 0);
	for (u32 i = 0; i < ARRAY_SIZE(ways); i++)
		assert_prints("",
			      COVERED "--trace 1- --verdicts traced %s" NUMBERS
				      " | cmp - all && cmp plain traced",
			      ways[i]);
}

static void keys_and_values_are_shown_as_in_a_dump(UNUSED void **state)
{
	struct outcome outcome;

	write_packets(2, 0, 0);
	outcome = run_shell("echo '{\"rules4\": [{\"key\": \"10.0.0.0/8\", "
			    "\"value\": {\"action\": \"LIMIT\", \"limit\": 5}}]}' | "
			    "kelp run " EXAMPLE_PROG("firewall") " -r in.pcap --maps - --trace 2");
	assert_status(outcome, 0);
	assert_contains(outcome.out, "(rules4, key \"10.0.0.1/32\"): hit, value "
				     "{\"action\": \"LIMIT\", \"limit\": 5, \"hits\": 1}\n");
	assert_contains(outcome.out, ", value {\"window\": 0, \"packets\": 1}) = 0\n");
}

static void a_failed_tail_call_has_its_index_and_cause(UNUSED void **state)
{
	struct outcome outcome;

	write_packets(2, 0, 0xff);
	outcome = run_shell(COVERED "--trace 1");
	assert_contains(outcome.out, "bpf_tail_call(stages, index 0): empty slot\n");
	write_packets(2, 3, 0xff);
	outcome = run_shell(COVERED "--trace 1,2");
	assert_contains(outcome.out, "program later\n");
	assert_contains(outcome.out, "bpf_tail_call(stages, index 4): past the last slot\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_and_ranges_choose_packets),
		cmocka_unit_test(bad_lists_are_refused),
		cmocka_unit_test(many_traces_keep_the_order_and_change_no_result),
		cmocka_unit_test(keys_and_values_are_shown_as_in_a_dump),
		cmocka_unit_test(a_failed_tail_call_has_its_index_and_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
