/* Guards stop exactly the packets at fault, in every engine, and count them. */
#include <errno.h>
#include <linux/bpf.h>

#include "tests/support/command.h"
#include "tests/support/handles.h"
#include "tests/support/segments.h"
#include "tests/support/test.h"

enum { HEADROOM = 216, LENGTH = 64, FILLING = 7, MOST_PROBES = 8, STOPPED = XDP_DROP };

static const u32 modes[] = { 0, KELP_IN_PROCESS, KELP_INTERPRET };

static const struct subject {
	const char *program;
	u32 guards; /* its own */
	struct probe {
		s32 numbers[2];
		u32 verdict;
	} probes[MOST_PROBES];
} subjects[] = {
	{ "proved", 0, { { { 5 }, 11 } } },
	{ "packet", 1, { { { 64 }, STOPPED }, { { 63 }, FILLING }, { { -1 }, STOPPED } } },
	{ "twice", 1, { { { 0 }, 2 * FILLING } } },
	{ "metadata",
	  1,
	  { { { -1 }, STOPPED }, { { 0 }, 5 }, { { 67 }, 5 }, { { 68 }, STOPPED } } },
	{ "global", 1, { { { -1 }, STOPPED }, { { 0 }, 10 }, { { 3 }, 13 }, { { 4 }, STOPPED } } },
	{ "stack",
	  1,
	  { { { 15 }, 10 }, { { 16 }, STOPPED }, { { -600 }, STOPPED }, { { 0 }, 10 } } },
	{ "element", 1, { { { -1 }, STOPPED }, { { 0 }, 3 }, { { 15 }, 3 }, { { 16 }, STOPPED } } },
	{ "untested", 1, { { { 4 }, STOPPED }, { { 3 }, 20 } } },
	{ "untested_index",
	  1,
	  { { { 4, 8 }, STOPPED }, { { 0, 15 }, 20 }, { { 0, 16 }, STOPPED } } },
	{ "half_tested", 1, { { { 4, 8 }, STOPPED }, { { 0, 15 }, 20 }, { { 0, 16 }, STOPPED } } },
	{ "passed", 2, { { { 15, 15 }, 30 }, { { 16, 0 }, STOPPED }, { { 0, -1 }, STOPPED } } },
	{ "callback", 1, { { { 4, 12 }, 52 }, { { 4, 13 }, STOPPED }, { { 99, 0 }, 40 } } },
	{ "lock", 1, { { { -1 }, STOPPED }, { { 0 }, 50 }, { { 12 }, STOPPED }, { { 11 }, 50 } } },
	{ "reservation",
	  1,
	  { { { 3000 }, STOPPED }, { { 2999 }, 60 }, { { -1 }, STOPPED }, { { 0 }, 60 } } },
	{ "buffer",
	  1,
	  { { { 4, 12 }, 70 },
	    { { 4, 13 }, STOPPED },
	    { { 0, 17 }, STOPPED },
	    { { 0, 0 }, 70 },
	    { { 4, -1 }, STOPPED },
	    { { -1, 1 }, STOPPED } } },
	{ "key", 1, { { { 4, 3 }, 80 }, { { 60 }, 81 }, { { 61 }, STOPPED } } },
	{ "printed", 1, { { { 0, 15 }, 85 }, { { 0, 16 }, STOPPED }, { { 4, 0 }, STOPPED } } },
	{ "object", 1, { { { 15 }, 90 }, { { 16 }, STOPPED }, { { -1 }, STOPPED } } },
	{ "made_up",
	  2,
	  { { { 63, 3 }, FILLING + 13 }, { { 64, 0 }, STOPPED }, { { 8, 4 }, STOPPED } } },
	{ "tail",
	  1,
	  { { { 3, 1 }, 13 },
	    { { 4, 1 }, STOPPED },
	    { { 64, 0 }, STOPPED },
	    { { 8, 0 }, FILLING } } },
};

static const struct kelp_source source = { .name = TEST_PROG("guards") };

static struct kelp *open_guarded(const char *program, u32 mode)
{
	return must_open(source,
			 &(struct kelp_options){ .flags = mode | KELP_GUARD, .program = program });
}

static u64 count_stops(struct kelp *kelp)
{
	struct kelp_guard guard;
	u64 stops = 0;
	int err;

	for (u32 number = 0; !(err = kelp_get_guard(kelp, number, &guard)); number++)
		stops += guard.stopped;
	assert_int_equal(err, -ENOENT);
	return stops;
}

static void run_probes(const struct subject *subject, u32 mode)
{
	struct kelp *kelp = open_guarded(subject->program, mode);
	u8 buffers[MOST_PROBES][HEADROOM + LENGTH];
	struct kelp_packet packets[MOST_PROBES];
	u32 verdicts[MOST_PROBES], count = 0, stops = 0;

	memset(buffers, FILLING, sizeof(buffers));
	for (; subject->probes[count].verdict; count++) {
		packets[count] = (struct kelp_packet){ .data = buffers[count] + HEADROOM,
						       .len = LENGTH,
						       .headroom = HEADROOM };
		memcpy(packets[count].data, subject->probes[count].numbers, sizeof(s32[2]));
	}
	assert_int_equal(kelp_run(kelp, packets, count, verdicts), 0);
	for (u32 i = 0; i < count; i++) {
		const u32 wanted = subject->probes[i].verdict;

		if (verdicts[i] != wanted)
			fail_msg("%s gives %u for packet %u, with flags %u", subject->program,
				 verdicts[i], i, mode);
		assert_int_equal(packets[i].status, wanted == STOPPED ? KELP_STATUS_GUARD : 0);
		stops += wanted == STOPPED;
	}
	assert_int_equal(count_stops(kelp), stops);
	kelp_close(kelp);
}

static void only_the_packets_at_fault_stop(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(subjects); i++)
		for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++)
			run_probes(&subjects[i], modes[mode]);
}

static void programs_get_the_guards_that_they_need(UNUSED void **state)
{
	for (const struct subject *at = subjects; at < subjects + ARRAY_SIZE(subjects); at++) {
		struct kelp_options options = { .flags = KELP_IN_PROCESS, .program = at->program };
		struct kelp_buffer text;
		struct kelp_error error;
		u32 guards = 0;

		assert_int_equal(kelp_report(&source, &options, KELP_REPORT_VERIFY, &text, &error),
				 at->guards ? -EACCES : 0);
		free(text.data);
		if (at->guards)
			assert_contains(error.message, "with --guard");
		options.flags |= KELP_GUARD;
		assert_int_equal(kelp_report(&source, &options, KELP_REPORT_VERIFY, &text, NULL),
				 0);
		for (const char *rest = text.data; (rest = strstr(rest, ": guard: ")); rest++)
			guards++;
		if (guards != at->guards)
			fail_msg("%s", text.data);
		free(text.data);
	}
}

static void a_proved_program_keeps_its_code(UNUSED void **state)
{
	struct kelp_source filter = expression_source("tcp port 80 or ip[ip[0] & 15] = 1");
	struct kelp_buffer listings[2];

	for (u32 i = 0; i < 2; i++)
		assert_int_equal(kelp_report(&filter,
					     &(struct kelp_options){ .flags = i * KELP_GUARD },
					     KELP_REPORT_IR, &listings[i], NULL),
				 0);
	assert_string_equal(listings[0].data, listings[1].data);
	free(listings[0].data);
	free(listings[1].data);
}

static void a_guard_has_its_place(UNUSED void **state)
{
	struct kelp *kelp = open_guarded("untested_index", 0);
	struct kelp_guard guard;

	assert_int_equal(kelp_get_guard(kelp, 0, &guard), 0);
	assert_string_equal(guard.program, "untested_index");
	assert_contains(guard.file, "guards.bpf.c");
	assert_contains(guard.test, "a null test and the bounds of");
	assert_true(guard.line && guard.instruction);
	assert_int_equal(kelp_get_guard(kelp, 1, &guard), -ENOENT);
	kelp_close(kelp);
}

static const struct flow_packet {
	u32 flow;
	u8 index;
	u32 verdict;
} flow_packets[] = {
	{ 0, 15, 101 },	    { 1, 0, 101 },     { 0, 15, 102 },
	{ 1, 16, STOPPED }, { 1, 0, STOPPED }, { 0, 0, 101 },
};

static struct packet_list make_flows(void)
{
	struct packet_list list = { 0 };
	u8 payload[LENGTH] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(flow_packets); i++) {
		payload[LENGTH - 1] = flow_packets[i].index;
		packets_add(&list, (struct segment){ .flow = flow_packets[i].flow,
						     .is_udp = true,
						     .payload = payload,
						     .size = LENGTH });
	}
	return list;
}

static void a_guard_ends_only_its_flow(UNUSED void **state)
{
	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		struct kelp *kelp = open_guarded("flow", modes[mode]);
		struct packet_list list = make_flows();
		u32 verdicts[ARRAY_SIZE(flow_packets)];

		assert_int_equal(kelp_run(kelp, list.packets, list.count, verdicts), 0);
		for (size_t i = 0; i < list.count; i++)
			assert_int_equal(verdicts[i], flow_packets[i].verdict);
		assert_int_equal(count_stops(kelp), 2);
		packets_release(&list);
		kelp_close(kelp);
	}
}

/* So many copies of a filler make put() shared. The word that it writes is slot 3 of large(). */
static char *shared_store_text(void)
{
	enum { FILLER_CALLS = 20, FILLER_INSNS = 2000 };
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_non_null(out);
	fputs(".map m, array, key=4, value=32, entries=9\nr6 = *(u8 *)(r1 + 0)\n", out);
	for (u32 i = 0; i < FILLER_CALLS; i++)
		fputs("call filler\n", out);
	fputs("r1 = m ll; r2 = r10; r2 += -4; call map_lookup_elem; r7 = r0\n"
	      "r1 = r7; call large; r1 = r7; r2 = r6; call small; exit\n"
	      "large: *(u64 *)(r10 - 4000) = 0; r2 = r1; r1 = r10; r1 += -64; call put\n"
	      "r0 = *(u64 *)(r10 - 64); r0 = *(u8 *)(r0 + 0); exit\n"
	      "small: r2 += r1; *(u64 *)(r10 - 32) = r2; r2 = r1; r1 = r10; r1 += -64; call put\n"
	      "r1 = *(u64 *)(r10 - 32); r0 = *(u8 *)(r1 + 0); exit\n"
	      "put: *(u64 *)(r1 + 0) = r2; r0 = 0; exit\nfiller:\n",
	      out);
	for (u32 i = 0; i < FILLER_INSNS; i++)
		fputs("r0 = 0\n", out);
	fputs("exit\n", out);
	assert_int_equal(fclose(out), 0);
	return text;
}

static void a_shared_store_keeps_the_offsets_of_other_slots(UNUSED void **state)
{
	char *text = shared_store_text();

	for (size_t mode = 0; mode < ARRAY_SIZE(modes); mode++) {
		struct kelp *kelp =
			must_open(assembly_source(text),
				  &(struct kelp_options){ .flags = modes[mode] | KELP_GUARD });
		u8 indexes[] = { 31, 32 };
		struct kelp_packet packets[] = { { .data = &indexes[0], .len = 1 },
						 { .data = &indexes[1], .len = 1 } };
		u32 verdicts[ARRAY_SIZE(packets)];

		assert_int_equal(kelp_run(kelp, packets, ARRAY_SIZE(packets), verdicts), 0);
		assert_int_equal(packets[0].status, KELP_STATUS_OK);
		assert_int_equal(packets[1].status, KELP_STATUS_GUARD);
		kelp_close(kelp);
	}
	free(text);
}

static void the_summary_counts_by_guard(UNUSED void **state)
{
	struct packet_list list = make_flows();
	struct outcome outcome;

	packets_save(&list, "in.pcap");
	outcome = run_shell("kelp run " TEST_PROG("guards") " --program flow --guard -r in.pcap");
	assert_int_equal(outcome.status, 4);
	assert_contains(outcome.err, "stopped by a guard: 2, from packet 4");
	assert_contains(outcome.err, "guards.bpf.c:");
	assert_contains(outcome.err, " of flow), by the bounds of an object of class node: 2\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_packets_at_fault_stop),
		cmocka_unit_test(programs_get_the_guards_that_they_need),
		cmocka_unit_test(a_proved_program_keeps_its_code),
		cmocka_unit_test(a_guard_has_its_place),
		cmocka_unit_test(a_guard_ends_only_its_flow),
		cmocka_unit_test(a_shared_store_keeps_the_offsets_of_other_slots),
		cmocka_unit_test(the_summary_counts_by_guard),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
