/* What the interpreter adds to the meaning of instructions: fuel, statuses and traces. */
#include <linux/bpf.h>

#include "kelp.h"
#include "tests/support/test.h"

static struct kelp *open_text(const char *text, struct kelp_options options)
{
	const struct kelp_source source = { .name = "test.s", .bytes = text, .size = strlen(text) };
	struct kelp_error error;
	struct kelp *kelp;

	options.flags |= KELP_IN_PROCESS | KELP_INTERPRET;
	kelp = kelp_open(&source, &options, &error);
	if (!kelp)
		fail_msg("%s", error.message);
	return kelp;
}

/* Runs a frame whose source address ends in @selector. The caller frees the trace. */
static char *trace(struct kelp *kelp, u8 selector, u64 expected)
{
	u8 frame[14] = { [11] = selector };
	struct kelp_packet packet = { .data = frame, .len = sizeof(frame) };
	struct kelp_buffer text;
	u64 result;

	assert_int_equal(kelp_run_one(kelp, &packet, &result, &text), 0);
	assert_int_equal(result, expected);
	return text.data;
}

static void a_run_out_of_fuel_drops_its_packet_and_keeps_its_effects(void **state UNUSED)
{
	struct kelp *kelp = open_text("r2 = *(u32 *)(r1 + 0)\n"
				      "r3 = *(u32 *)(r1 + 4)\n"
				      "r0 = 2\n"
				      "r2 += 1\n"
				      "if r2 > r3 goto out\n"
				      "spin: r4 = *(u8 *)(r2 - 1)\n"
				      "*(u8 *)(r2 - 1) = 7\n"
				      "if r4 != 0 goto spin\n"
				      "out: exit\n",
				      (struct kelp_options){ .type = KELP_TYPE_XDP, .fuel = 1000 });
	u8 bytes[] = { 1, 0 };
	struct kelp_packet packets[] = { { .data = bytes, .len = 1 },
					 { .data = bytes + 1, .len = 1 } };
	u32 verdicts[2];

	assert_int_equal(kelp_run(kelp, packets, 2, verdicts), 0);
	assert_int_equal(packets[0].status, KELP_STATUS_OUT_OF_FUEL);
	assert_int_equal(verdicts[0], XDP_DROP);
	assert_int_equal(bytes[0], 7);
	assert_int_equal(packets[1].status, KELP_STATUS_OK);
	assert_int_equal(verdicts[1], XDP_PASS);
	kelp_close(kelp);
}

static void may_goto_leaves_a_loop_with_fuel_to_spare(void **state UNUSED)
{
	struct kelp *kelp = open_text("r0 = 5\n"
				      "spin: may_goto out\n"
				      "goto spin\n"
				      "out: exit\n",
				      (struct kelp_options){ .fuel = 100000 });
	char *text = trace(kelp, 0, 5);

	assert_contains(text, "more steps\nverdict 5\n");
	free(text);
	kelp_close(kelp);
}

static struct kelp *open_control(const char *program)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS, .program = program };
	struct kelp *kelp = kelp_open_file(TEST_PROG("control"), &options, NULL);

	assert_non_null(kelp);
	return kelp;
}

static void a_trace_shows_lines_branches_and_map_hits(void **state UNUSED)
{
	struct kelp *kelp = open_control("shared_state");
	char *text = trace(kelp, 7, XDP_PASS);

	assert_contains(text, "program shared_state\n");
	assert_contains(text, "control.bpf.c:");
	assert_contains(text, ": if (locked) {\n");
	assert_contains(text, ": not taken");
	assert_contains(text, "bpf_map_lookup_elem(outer, key 02000000): hit, map second\n");
	assert_contains(text, "(second, key 01000000): hit, value 0000000000000000\n");
	assert_contains(text, "bpf_map_lookup_elem(locks, key 02000000): miss\n");
	assert_contains(text, "bpf_map_update_elem(locks, key 02000000, value ");
	assert_contains(text, "bpf_ringbuf_reserve(ring): reserved\n");
	free(text);
	kelp_close(kelp);
}

static void a_trace_leaves_out_lines_that_were_only_hoisted(void **state UNUSED)
{
	u8 frame[34] = { [12] = 0x08, [14] = 0x45 }; /* IPv4, with no tag and no rule */
	struct kelp_packet packet = { .data = frame, .len = sizeof(frame) };
	struct kelp *kelp = kelp_open_file(EXAMPLE_PROG("firewall"), NULL, NULL);
	struct kelp_buffer text;
	u64 result;

	assert_non_null(kelp);
	assert_int_equal(kelp_run_one(kelp, &packet, &result, &text), 0);
	assert_contains(text.data, ": if (!rule)\n");
	assert_null(strstr(text.data, "tag->type"));
	assert_null(strstr(text.data, "rule->"));
	free(text.data);
	kelp_close(kelp);
}

static void tail_calls_are_traced_and_end_after_33(void **state UNUSED)
{
	struct kelp *kelp = open_control("tail_calls");
	const u32 slot = 1, program = kelp_program_index(kelp, "again");
	struct kelp_counters counters;
	char *text;
	u64 total;

	assert_int_equal(kelp_map_update(kelp, "jumps", &slot, 4, &program, 4), 0);
	text = trace(kelp, 1, XDP_DROP);
	assert_contains(text, "program again\n");
	assert_contains(text, "bpf_tail_call(jumps, index 1): too many tail calls\n");
	assert_int_equal(kelp_global_get(kelp, "total", &total, sizeof(total)), 0);
	assert_int_equal(total, 33);
	assert_int_equal(kelp_get_counters(kelp, &counters), 0);
	assert_int_equal(counters.missed_tail_calls, 1);
	free(text);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_run_out_of_fuel_drops_its_packet_and_keeps_its_effects),
		cmocka_unit_test(may_goto_leaves_a_loop_with_fuel_to_spare),
		cmocka_unit_test(a_trace_shows_lines_branches_and_map_hits),
		cmocka_unit_test(a_trace_leaves_out_lines_that_were_only_hoisted),
		cmocka_unit_test(tail_calls_are_traced_and_end_after_33),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
