/* The heap through `kelp run`: the summary, the dump, and the reassembly example. */
#include <pcap/dlt.h>

#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define RUN "kelp run " TEST_PROG("heap") " --type raw -r in.pcap --program "
#define REASSEMBLE \
	"kelp run " EXAMPLE_PROG("reassemble") " --events - --event-type datagrams=report "

static PRINTF_LIKE(2, 3) void assert_has(const char *text, const char *format, ...)
{
	char part[128];
	va_list args;

	va_start(args, format);
	vsnprintf(part, sizeof(part), format, args);
	va_end(args);
	assert_contains(text, part);
}

static void the_dump_follows_references(void **state UNUSED)
{
	const char *dump;
	int root, other;

	write_first_bytes("in.pcap", "1");
	dump = run_shell(RUN "ring --dump dump.json && cat dump.json").out;
	/* Which of the two nodes comes first depends on when collections ran. */
	root = strstr(dump, "\"root\": \"@1\"") ? 1 : 6;
	other = 1 + 6 - root;
	assert_has(dump, "\"root\": \"@%d\"", root);
	assert_has(dump, "{\"hits\": 5, \"node\": \"@%d\", \"any\": null}", root);
	assert_has(dump,
		   "\"@%d\": {\"class\": \"node\", \"value\": {\"left\": null, "
		   "\"right\": \"@%d\", \"any\": -7, \"n\": 2}}",
		   root, other);
	assert_has(dump, "\"right\": \"@%d\", \"any\": \"@11\"", root);
	assert_contains(dump, "[\"@16\", \"@18\", \"@20\", null]");
	assert_contains(dump, "\"kelp_bytes\", \"value\": \"6869\"");
	assert_contains(dump, "\"kelp_double\", \"value\": 1.5");
	assert_contains(dump, "\"kelp_big\", \"value\": \"-1208925819614629174706176\"");
	assert_contains(run_shell(RUN "ring --maps dump.json").err, "a file cannot fill the heap");
}

static void a_dump_without_objects_loads_back(void **state UNUSED)
{
	write_first_bytes("in.pcap", "1");
	assert_status(run_shell(RUN "spills --dump a.json && " RUN
				    "spills --maps a.json --dump b.json && cmp a.json b.json"),
		      0);
}

static void the_summary_tells_of_the_limit(void **state UNUSED)
{
	const char *summary;

	write_first_bytes("in.pcap", "1");
	summary = run_shell(RUN "fill --heap-limit 1").err;
	assert_contains(summary, "allocations of node: 26215, 1048600 bytes");
	assert_contains(summary, "major collections: ");
	assert_contains(summary, "for lack of room: 1 (see --heap-limit)");
	assert_status(run_shell(RUN "fill --heap-limit 2049"), 2);
	summary = run_shell(RUN "fill --memory-limit 8").err;
	assert_contains(summary, " of 8 MiB (maps 0.0, heap ");
	assert_contains(summary, "for lack of room: 1");
	assert_contains(run_shell(RUN "fill --memory-limit 1").err, "the limit on memory is 1 MiB");
}

/* Bytes @begin..@end of the ICMP datagram @id, whose 32 bytes sum to 0xffff only when in order. */
static struct frame fragment(u8 id, u8 begin, u8 end, u32 seconds)
{
	static const u8 payload[32] = { 0x10, [9] = 0x01, [16] = 0xef, [31] = 0xfe };
	struct frame frame = { .bytes = { [12] = 0x08,
					  [14] = 0x45,
					  [17] = 20 + end - begin,
					  [19] = id,
					  [20] = end < 32 ? 0x20 : 0,
					  [21] = begin / 8,
					  [23] = 1 },
			       .len = 80,
			       .seconds = seconds };

	memcpy(frame.bytes + 34, payload + begin, end - begin);
	return frame;
}

static void fragments_may_come_in_any_order(void **state UNUSED)
{
	const struct frame frames[] = {
		fragment(1, 24, 32, 1), fragment(2, 0, 16, 1),	 fragment(1, 0, 8, 1),
		fragment(1, 0, 8, 1),	fragment(2, 8, 32, 1),	 fragment(3, 0, 16, 1),
		fragment(1, 8, 24, 2),	fragment(3, 16, 32, 40),
	};
	const char *out;

	write_frames("in.pcap", DLT_EN10MB, frames, ARRAY_SIZE(frames));
	out = run_shell(REASSEMBLE "-r in.pcap --dump dump.json && cat dump.json").out;
	assert_contains(out, "{\"packet\": 7,");
	assert_contains(out, "\"id\": 1, \"protocol\": 1}, \"length\": 32, \"fragments\": 3,");
	assert_contains(out, "\"checksum_holds\": true}}\n{\n  \"abandoned\": 2,");
}

/* The senders' own checksums show that the bytes are right. */
static void real_datagrams_are_reassembled(void **state UNUSED)
{
	static const char *const cases[][2] = { { "pcpp-IPv4Frag", "1\n" },
						{ "pcpp-ip6_fragments", "4\n" },
						{ "tcpdump-afs", "51\n" } };

	require_path(SHARED_PATH("captures"));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(
			run_shell(REASSEMBLE "-r " SHARED_PATH(
					  "captures") "/%s.pcap"
						      " | grep -c 'checksum_holds\": true'",
				  cases[i][0])
				.out,
			cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_dump_follows_references),
		cmocka_unit_test(a_dump_without_objects_loads_back),
		cmocka_unit_test(the_summary_tells_of_the_limit),
		cmocka_unit_test(fragments_may_come_in_any_order),
		cmocka_unit_test(real_datagrams_are_reassembled),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
