/* A packet's context, from a host and from the command. */
#include <errno.h>
#include <linux/bpf.h>

#include "tests/support/command.h"
#include "tests/support/handles.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define RUN(program) "kelp run " TEST_PROG("calls/contexts") " -r in.pcap --program " program " "

/* More packets than cross to a worker at once. */
enum { COUNT = 700, ROOM = 16, SPACE = ROOM + FRAME_SIZE };

static struct kelp *open_program(const char *name, u32 flags)
{
	return must_open((struct kelp_source){ .name = TEST_PROG("calls/contexts") },
			 &(struct kelp_options){ .program = name, .flags = flags });
}

/* Every third packet has no context, and so loses its metadata between the two programs. */
static void chain_programs(u32 flags, bool shares_memory)
{
	struct kelp *xdp = open_program("label", flags), *tc = open_program("read_label", flags);
	static struct kelp_context contexts[COUNT];
	static struct kelp_packet packets[COUNT];
	static u8 own[COUNT * SPACE];
	u8 *memory = shares_memory ? kelp_alloc(tc, sizeof(own)) : own;
	u32 verdicts[COUNT];

	for (u32 i = 0; i < COUNT; i++) {
		contexts[i] =
			(struct kelp_context){ .mark = 5, .cb = { 9 }, .hash = 7, .queue = i };
		packets[i] = (struct kelp_packet){ .data = memory + (size_t)i * SPACE + ROOM,
						   .len = FRAME_SIZE,
						   .headroom = ROOM,
						   .context = i % 3 ? &contexts[i] : NULL };
	}
	assert_int_equal(kelp_run(xdp, packets, COUNT, verdicts), 0);
	assert_int_equal(kelp_run(tc, packets, COUNT, verdicts), 0);
	for (u32 i = 0; i < COUNT; i++) {
		const struct kelp_context wanted = { .mark = 5 + i,
						     .priority = 7,
						     .cb = { 9, 0, 0, 0, 9 + i },
						     .hash = 7,
						     .queue = i,
						     .meta_len = 4 };

		assert_int_equal(verdicts[i], i % 3 ? 0 : 2);
		if (i % 3)
			assert_memory_equal(&contexts[i], &wanted, sizeof(wanted));
	}
	kelp_close(xdp);
	kelp_close(tc);
}

static void a_context_carries_metadata_from_xdp_to_tc(UNUSED void **state)
{
	chain_programs(KELP_CONTEXTS, false);
	chain_programs(KELP_CONTEXTS, true);
	chain_programs(KELP_CONTEXTS | KELP_IN_PROCESS, false);
	chain_programs(KELP_CONTEXTS | KELP_INTERPRET, false);
}

static void a_bad_context_is_refused(UNUSED void **state)
{
	struct kelp_context bad[] = { { .meta_len = ROOM + 4 },
				      { .meta_len = 2 },
				      { .reserved[4] = 1 } };
	struct kelp *kelp = open_program("label", KELP_CONTEXTS);
	u8 bytes[SPACE];
	u32 verdict;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct kelp_packet packet = { .data = bytes + ROOM,
					      .headroom = ROOM,
					      .context = &bad[i] };

		assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), -EINVAL);
	}
	kelp_close(kelp);
	assert_null(
		kelp_open_expr("tcp", 1, &(struct kelp_options){ .flags = KELP_CONTEXTS }, NULL));
}

static void the_command_sets_and_writes_contexts(UNUSED void **state)
{
	struct frame frame;

	write_first_bytes("in.pcap", "1");
	assert_string_equal(
		run_shell(
			RUN("read_label") "--context MARK=0x10 --context meta=02000000 --contexts -")
			.out,
		"{\"packet\": 1, \"mark\": 18, \"meta\": \"02000000\"}\n");
	assert_string_equal(
		run_shell(RUN("retag") "--context vlan_tci=7 --contexts - -w out.pcap").out,
		"{\"packet\": 1, \"vlan_proto\": 34984, \"vlan_tci\": 8}\n");
	assert_int_equal(read_frames("out.pcap", &frame, 1), 1);
	assert_int_equal(frame.wire_len, FRAME_SIZE + 4);
	assert_memory_equal(frame.bytes, "\1\0\0\0\0\0\0\0\0\0\0\0\x88\xa8\0\x08", 16);
	assert_contains(run_shell(RUN("retag") "--context colour=1").err, "no field 'colour'");
	assert_contains(run_shell(RUN("retag") "--context vlan_tci=65536").err, "16 bits");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_context_carries_metadata_from_xdp_to_tc),
		cmocka_unit_test(a_bad_context_is_refused),
		cmocka_unit_test(the_command_sets_and_writes_contexts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
