/* kelp filter with --contains, --strings and --whole-flows. */
#include "tests/support/command.h"
#include "tests/support/random.h"
#include "tests/support/replay.h"
#include "tests/support/segments.h"
#include "tests/support/test.h"

#define NUMBERS " | cut -d ' ' -f 1 | tr '\\n' ' '"

enum { FLOWS = 60, TEXT = 3000, MAX_PACKETS = 4096 };

static const char secret[] = "top secret";

struct planned {
	struct segment segment;
	u32 start, end; /* of the text that it is the last to bring */
};

/* Interleaved connections, of which two in three hold the string. */
struct traffic {
	u8 texts[FLOWS][TEXT];
	u32 places[FLOWS];
	struct planned packets[MAX_PACKETS];
	u32 count;
};

static bool holds_string(u32 flow)
{
	return flow % 3;
}

static void plan_flow(struct traffic *traffic, struct random *random, u32 flow)
{
	struct segment segment = { .flow = flow,
				   .is_reply = flow % 2,
				   .is_ipv6 = flow % 5 == 0,
				   .tunnel = flow % 7 == 0,
				   .flags = TH_ACK };
	const u32 place = traffic->places[flow] = random_below(random, TEXT - sizeof(secret));

	for (u32 i = 0; i < TEXT; i++)
		traffic->texts[flow][i] = i + 1 == place ? ' ' : "top top secre "[i % 14];
	if (holds_string(flow))
		memcpy(traffic->texts[flow] + place, secret, strlen(secret));
	for (u32 start = 0; start < TEXT; start += segment.size) {
		const u32 near = start < place ? place + 3 - start : start < place + 8 ? 4 : 700;

		segment.size = 1 + random_below(random, near);
		segment.size = MIN(segment.size, TEXT - start);
		segment.sequence = start - 1000;
		segment.payload = traffic->texts[flow] + start;
		traffic->packets[traffic->count++] =
			(struct planned){ segment, start, start + segment.size };
	}
}

static const struct traffic *write_traffic(void)
{
	static struct traffic traffic;
	struct packet_list list = { 0 };
	struct random random = { 1 };

	traffic.count = 0;
	for (u32 flow = 0; flow < FLOWS; flow++)
		plan_flow(&traffic, &random, flow);
	for (u32 i = 1; i < traffic.count; i++) {
		const u32 other = random_below(&random, i + 1);

		SWAP(traffic.packets[i], traffic.packets[other]);
	}
	for (u32 i = 0; i < traffic.count; i++)
		packets_add(&list, traffic.packets[i].segment);
	packets_save(&list, "in.pcap");
	return &traffic;
}

/* The numbers of the packets that complete the string, or of all in those flows. */
static const char *expected(const struct traffic *traffic, bool whole_flows, bool only_ipv6)
{
	static char numbers[MAX_PACKETS * 6];
	u32 have[FLOWS] = { 0 };
	char *at = numbers;

	for (u32 i = 0; i < traffic->count; i++) {
		const struct planned *packet = &traffic->packets[i];
		const u32 flow = packet->segment.flow, place = traffic->places[flow];
		const u32 from = MAX(packet->start, place);
		const u32 to = MIN(packet->end, place + (u32)strlen(secret));

		have[flow] += to - MIN(from, to);
		if (holds_string(flow) && (!only_ipv6 || packet->segment.is_ipv6) &&
		    (whole_flows || (from < to && have[flow] == strlen(secret))))
			at += sprintf(at, "%u ", i + 1);
	}
	return numbers;
}

static void assert_selects(const char *options, const char *numbers)
{
	static const char *const ways[] = {
		"kelp filter -r in.pcap",
		"cat in.pcap | kelp filter -r -",
		"kelp filter -r in.pcap --no-sandbox --engine interp",
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		const struct outcome run = run_shell("%s %s" NUMBERS, ways[i], options);

		assert_string_equal(run.err, "");
		assert_string_equal(run.out, numbers);
	}
}

static void the_packet_that_completes_a_string_is_selected_in_any_order(UNUSED void **state)
{
	const struct traffic *traffic = write_traffic();

	assert_selects("--contains 'top secret'", expected(traffic, false, false));
	assert_selects("--contains absent --contains 'TOP Secret' --ignore-case",
		       expected(traffic, false, false));
	assert_selects("--contains 'top secret' --deep ip6", expected(traffic, false, true));
	assert_selects("--contains 'TOP Secret'", "");
}

static void whole_flows_have_their_earlier_packets_too(UNUSED void **state)
{
	const struct traffic *traffic = write_traffic();

	assert_selects("--contains 'top secret' --whole-flows", expected(traffic, true, false));
	assert_selects("--contains 'top secret' --whole-flows --deep ip6",
		       expected(traffic, true, true));
	assert_status(run_shell("s='--contains secret --whole-flows -c 100' && "
				"kelp filter -r in.pcap $s -w file.pcap && "
				"cat in.pcap | kelp filter -r - $s -w pipe.pcap && "
				"cmp file.pcap pipe.pcap"),
		      0);
	assert_string_equal(run_shell("kelp filter -r pipe.pcap --count").out, "100 packets\n");
}

static void save(const struct segment *segments, size_t count)
{
	struct packet_list list = { 0 };

	for (size_t i = 0; i < count; i++)
		packets_add(&list, segments[i]);
	packets_save(&list, "in.pcap");
}

#define DATAGRAM(id, ...) \
	{ .is_udp = true, .datagram = (id), .payload = "....top secret..", .size = 16, __VA_ARGS__ }

static void fragments_are_searched_whole_and_kept_with_their_flow(UNUSED void **state)
{
	static const struct segment segments[] = {
		DATAGRAM(1, .from = 16),
		DATAGRAM(2, .to = 16, .flow = 1),
		DATAGRAM(1, .to = 16),
		DATAGRAM(2, .from = 16, .flow = 1),
		{ .is_udp = true, .is_reply = true },
		DATAGRAM(3, .from = 16),
		{ .is_udp = true, .flow = 2, .payload = "top s", .size = 5 },
		{ .is_udp = true, .flow = 2, .payload = "ecret", .size = 5 },
	};

	save(segments, ARRAY_SIZE(segments));
	assert_selects("--contains 'top secret'", "3 4 ");
	assert_selects("--contains 'top secret' port 40001", "4 ");
	assert_selects("--contains 'top secret' --whole-flows port 40000", "1 3 5 ");
	assert_selects("--whole-flows dst port 40000", "1 3 5 ");
}

static void a_pipe_says_what_it_could_not_hold_back(UNUSED void **state)
{
	enum { OTHERS = 1000 };
	struct packet_list list = { 0 };
	struct outcome run;

	packets_add(&list, (struct segment){ .flags = TH_SYN });
	for (u32 i = 0; i < OTHERS; i++)
		packets_add(&list, (struct segment){ .flow = 1, .is_udp = true, .size = 1400 });
	packets_add(&list, (struct segment){ .sequence = 1, .payload = "key", .size = 3 });
	packets_save(&list, "in.pcap");
	assert_selects("--contains key --whole-flows --hold 2", "1 1002 ");
	run = run_shell(
		"cat in.pcap | kelp filter -r - --contains key --whole-flows --hold 1 --count");
	assert_status(run, 4);
	assert_string_equal(run.out, "1 packet\n");
	assert_contains(run.err, "could not be held back (see --hold, or read a file): 1");
}

static void what_is_held_back_is_written_when_the_format_changes(UNUSED void **state)
{
	require_package("tshark", !run_shell("command -v editcap").status);
	write_traffic();
	assert_status(
		run_shell(
			"editcap -t 1000000 in.pcap later.pcapng && cat in.pcap later.pcapng >both && "
			"s='--contains secret --whole-flows' && kelp filter -r both $s -w file.out && "
			"cat both | kelp filter -r - $s -w pipe.out && "
			"kelp filter -r file.out >file.txt && test -s file.txt && "
			"kelp filter -r pipe.out | cmp - file.txt"),
		0);
}

static void a_file_of_strings_is_read_as_people_save_it(UNUSED void **state)
{
	static const struct segment segments[] = {
		{ .is_udp = true, .payload = "a C:\\temp\\x64 b", .size = 15 },
		{ .is_udp = true, .payload = "\x16\x03\x00", .size = 3 },
		{ .is_udp = true, .payload = "# a comment", .size = 11 },
		{ .is_udp = true, .payload = "one #tag", .size = 8 },
	};

	save(segments, ARRAY_SIZE(segments));
	assert_status(run_shell("printf '\\357\\273\\277%%s \\r\\n\\r\\n# a comment\\r\\n"
				"\\thex(16 03 00)\\rtext( #tag)' 'C:\\temp\\x64' >words"),
		      0);
	assert_selects("--strings words", "1 2 4 ");
}

static void bad_strings_and_options_are_named(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "--contains ''", "--contains: a string has 1 to 255 bytes" },
		{ "--contains $(printf %0256d 0)", "a string has 1 to 255 bytes" },
		{ "--strings bad", "bad:3: hex() takes pairs" },
		{ "--strings wide", "UTF-16" },
		{ "--strings /dev/null", "has no strings" },
		{ "--strings bad -w bad", "bad" },
		{ "--ignore-case", "needs --contains" },
		{ "--contains a --hold 1", "needs --whole-flows" },
		{ "--whole-flows --rules rules", "does not go with" },
	};

	save(&(struct segment){ 0 }, 1);
	assert_status(run_shell("printf 'a\\r\\n\\r\\nhex(1)' >bad; printf 'a\\0' >wide; "
				"echo 'a: tcp' >rules"),
		      0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct outcome run = run_shell("kelp filter -r in.pcap %s", cases[i][0]);

		assert_status(run, 2);
		assert_contains(run.err, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_packet_that_completes_a_string_is_selected_in_any_order),
		cmocka_unit_test(whole_flows_have_their_earlier_packets_too),
		cmocka_unit_test(fragments_are_searched_whole_and_kept_with_their_flow),
		cmocka_unit_test(a_pipe_says_what_it_could_not_hold_back),
		cmocka_unit_test(what_is_held_back_is_written_when_the_format_changes),
		cmocka_unit_test(a_file_of_strings_is_read_as_people_save_it),
		cmocka_unit_test(bad_strings_and_options_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
