/* The examples of flow programs under `kelp run`, on streams that are cut up and shuffled. */
#include "tests/support/command.h"
#include "tests/support/random.h"
#include "tests/support/replay.h"
#include "tests/support/segments.h"
#include "tests/support/test.h"

#define SERVER_NAME "kelp run " EXAMPLE_PROG("server_name")
#define ONLY_PRINTS " | sed 's/.*\"print\": \"\\(.*\\)\"}/\\1/' | sort"
#define TSHARK                                                                                   \
	"tshark -n -o tcp.reassemble_out_of_order:TRUE -Y tls.handshake.extensions_server_name " \
	"-T fields -e tls.handshake.extensions_server_name"

enum { FLOWS = 150, MAX_STREAM = 8192, MAX_PIECES = 128 };

static const char *const engines[] = { "--engine jit", "--engine interp" };

enum disorder { REPEATS = 1, SHUFFLES = 2, OVERLAPS = 4 };

struct piece {
	u32 start, end;
};

static u32 cut(struct random *random, u32 size, enum disorder disorder, struct piece *pieces)
{
	u32 count = 0;

	for (u32 start = 0, end; start < size; start = end) {
		end = start + 1 +
		      random_below(random, count < 8 && random_percent(random, 30) ? 9 : 1400);
		end = MIN(end + (count > MAX_PIECES / 2 ? 1400 : 0), size);
		pieces[count++] = (struct piece){ start, end };
		if (disorder & REPEATS && random_percent(random, 30)) {
			pieces[count] = pieces[random_below(random, count)];
			count++;
		}
		if (disorder & OVERLAPS && random_percent(random, 50))
			pieces[count++] =
				(struct piece){ start - MIN(start, 7), MIN(end + 30, size) };
	}
	for (u32 i = 1; disorder & SHUFFLES && i < count; i++) {
		const u32 other = random_below(random, i + 1);

		SWAP(pieces[i], pieces[other]);
	}
	return count;
}

/* A handshake, and then @bytes from the side that @segment names. Sequence numbers may wrap. */
static void add_connection(struct packet_list *list, struct random *random, struct segment segment,
			   const u8 *bytes, u32 size, enum disorder disorder)
{
	const u32 first = random_percent(random, 20) ? -100U : (u32)random_u64(random);
	struct piece pieces[MAX_PIECES];
	const u32 count = cut(random, size, disorder, pieces);
	const bool is_reply = segment.is_reply;

	for (u32 i = 0; i < 3 + count; i++) {
		segment.time_ms = list->count;
		segment.is_reply = i < 3 ? i == 1 : is_reply;
		segment.flags = (i < 2 ? TH_SYN : 0) | (i ? TH_ACK : 0);
		segment.sequence = first - (i < 2);
		segment.acknowledged = i ? first : 0;
		if (i >= 3) {
			segment.sequence += pieces[i - 3].start;
			segment.payload = bytes + pieces[i - 3].start;
			segment.size = pieces[i - 3].end - pieces[i - 3].start;
		}
		packets_add(list, segment);
	}
}

static u8 *put16(u8 *at, size_t number)
{
	at[0] = number >> 8;
	at[1] = number;
	return at + 2;
}

/* The name comes after padding, which stands for a large key share. */
static u32 make_hello(u8 *hello, const char *name, u32 padding)
{
	static const u8 choices[] = { 0, 0, 2, 0x13, 0x01, 1, 0 };
	enum { PADDING = 21, RANDOM_BYTES = 32 };
	const size_t length = strlen(name);
	u8 *at = mempcpy(put16(hello + 4, 0x0303) + RANDOM_BYTES, choices, sizeof(choices));

	at = put16(at, 4 + padding + 9 + length);
	at = put16(put16(at, PADDING), padding) + padding;
	at = put16(put16(put16(at, 0), 5 + length), 3 + length);
	at = mempcpy(put16(at + 1, length), name, length);
	put16(put16(hello, 0x0100), at - hello - 4);
	return at - hello;
}

static u32 make_records(u8 *stream, const u8 *hello, u32 size, u32 most)
{
	u8 *at = stream;

	for (u32 done = 0; done < size; done += most) {
		const u32 some = MIN(size - done, most);

		at = mempcpy(put16(mempcpy(at, "\x16\x03\x01", 3), some), hello + done, some);
	}
	return at - stream;
}

/* Writes tls.pcap, and returns its names in sorted order. */
static const char *write_hellos(enum disorder disorder)
{
	static char names[FLOWS * 32];
	struct random random = { disorder };
	struct packet_list list = { 0 };
	char *name = names;

	for (u32 flow = 0; flow < FLOWS; flow++) {
		const struct segment segment = { .flow = flow,
						 .is_ipv6 = flow % 3 == 1,
						 .has_options = flow % 4 == 1,
						 .vlans = { flow % 5 == 1 } };
		u8 hello[MAX_STREAM] = { 0 }, stream[MAX_STREAM];
		u32 size;

		snprintf(name, 32, "host%03u.example", flow);
		size = make_hello(hello, name, random_below(&random, 4000));
		size = make_records(stream, hello, size, flow % 7 ? size : 700);
		add_connection(&list, &random, segment, stream, size, disorder);
		name = stpcpy(name + strlen(name), "\n");
	}
	packets_save(&list, "tls.pcap");
	return names;
}

static void assert_names(const char *capture, const char *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		assert_string_equal(
			run_shell(SERVER_NAME " %s -r %s" ONLY_PRINTS, engines[i], capture).out,
			names);
}

static void names_are_found_in_any_disorder(UNUSED void **state)
{
	for (u32 disorder = 0; disorder <= (REPEATS | SHUFFLES | OVERLAPS); disorder++)
		assert_names("tls.pcap", write_hellos(disorder));
}

static void assert_agrees_with_tshark(const char *capture, size_t least_bytes)
{
	char *names;

	require_package("tshark", !run_shell("command -v tshark").status);
	names = strdup(run_shell(TSHARK " -r %s | sort", capture).out);
	assert_true(names && strlen(names) >= least_bytes);
	assert_names(capture, names);
	free(names);
}

/* With REPEATS, tshark 4.4 loses a hello whose first few bytes come twice. */
static void tshark_agrees_on_generated_captures(UNUSED void **state)
{
	assert_agrees_with_tshark("tls.pcap", strlen(write_hellos(0)));
	assert_agrees_with_tshark("tls.pcap", strlen(write_hellos(SHUFFLES)));
}

static void tshark_agrees_on_real_captures(UNUSED void **state)
{
	require_path(SHARED_PATH("captures/pcpp-tls2.pcap"));
	assert_agrees_with_tshark(SHARED_PATH("captures/pcpp-tls2.pcap"), 1000);
	assert_agrees_with_tshark(SHARED_PATH("captures/pcpp-many-protocols.pcap"), 100);
	assert_agrees_with_tshark(SHARED_PATH("captures/pcpp-many_interfaces-1.pcapng"), 10);
}

/* The first of the packets from @first on by which bytes @start..@end of the stream have all come.
 */
static size_t completing_packet(const struct packet_list *list, size_t first, u32 start, u32 end)
{
	enum { SEQUENCE = 38, IP_LENGTH = 16, HEADERS = 40 };
	bool has_come[MAX_STREAM] = { 0 };
	u32 origin = 0;

	for (size_t i = first;; i++) {
		const u8 *data = list->packets[i].data;
		u32 sequence;

		memcpy(&sequence, data + SEQUENCE, sizeof(sequence));
		if (i == first)
			origin = ntohl(sequence) + 1;
		else if (i >= first + 3)
			memset(has_come + (u32)(ntohl(sequence) - origin), true,
			       (data[IP_LENGTH] << 8 | data[IP_LENGTH + 1]) - HEADERS);
		if (!memchr(has_come + start, false, end - start))
			return i;
	}
}

static void a_string_drops_its_flow_from_the_packet_that_completes_it(UNUSED void **state)
{
	static const char string[] = "top secret", decoy[] = "top top secre ";
	static char expected[FLOWS * MAX_PIECES * 2];
	struct packet_list list = { 0 };
	struct random random = { 1 };

	for (u32 flow = 0; flow < FLOWS; flow++) {
		const u32 size = 20 + random_below(&random, flow % 2 ? 30 : 3000);
		const u32 end = strlen(string) + random_below(&random, size - strlen(string) + 1);
		size_t first = list.count, first_dropped = SIZE_MAX;
		u8 stream[MAX_STREAM];

		for (u32 i = 0; i < size; i++)
			stream[i] = decoy[i % strlen(decoy)];
		if (flow % 3)
			memcpy(stream + end - strlen(string), string, sizeof(string) - 1);
		add_connection(&list, &random,
			       (struct segment){ .flow = flow, .is_reply = flow % 5 < 2 }, stream,
			       size, flow % 8);
		if (flow % 3)
			first_dropped = completing_packet(&list, first, end - strlen(string), end);
		for (; first < list.count; first++)
			stpcpy(expected + 2 * first, first < first_dropped ? "2\n" : "1\n");
	}
	packets_save(&list, "in.pcap");
	for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
		assert_string_equal(
			run_shell("kelp run " EXAMPLE_PROG(
					  "drop_string") " -r in.pcap %s "
							 "--maps " SOURCE_DIR
							 "/examples/drop_string.json --verdicts -",
				  engines[i])
				.out,
			expected);
}

static void write_handshakes(void)
{
	static const struct segment segments[] = {
		{ .flags = TH_SYN, .time_ms = 1000 },
		{ .flags = TH_SYN, .time_ms = 1001, .flow = 1 },
		{ .flags = TH_SYN | TH_ACK, .acknowledged = 1, .time_ms = 1030, .is_reply = true },
		{ .flags = TH_SYN | TH_ACK, .acknowledged = 1, .time_ms = 1031, .is_reply = true },
		{ .flags = TH_ACK, .time_ms = 1032 },
		{ .flags = TH_ACK, .time_ms = 9000, .flow = 2 },
	};
	struct packet_list list = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(segments); i++)
		packets_add(&list, segments[i]);
	packets_save(&list, "in.pcap");
}

static void handshakes_are_timed(UNUSED void **state)
{
	struct outcome run;

	write_handshakes();
	run = run_shell("kelp run " EXAMPLE_PROG("handshake_time") " -r in.pcap --dump out.json");
	assert_string_equal(run.out, "{\"packet\": 5, \"time_ns\": \"1032000000\", "
				     "\"print\": \"server 30000 us, client 2000 us\"}\n");
	assert_contains(run_shell("cat out.json").out, "\"unfinished\": 1");
}

#define COUNTS "kelp run " TEST_PROG("flows") " -r in.pcap --program counts "

static void the_command_flushes_and_reports(UNUSED void **state)
{
	struct outcome run;

	write_handshakes();
	run = run_shell(COUNTS "--flow-timeout 2");
	assert_contains(run.out,
			"{\"packet\": 6, \"time_ns\": \"9000000000\", \"print\": \"4:3\"}\n"
			"{\"packet\": null, \"time_ns\": \"9000000000\", \"print\": \"1:5\"}\n");
	assert_contains(run.err, "flows: 3\nkelp: flows that timed out: 2 (see --flow-timeout)");
	assert_contains(run_shell(COUNTS "--flow-limit 2").err,
			"flows evicted: 1 (see --flow-limit)");
	run = run_shell("head -c -1 in.pcap >cut.pcap && mv cut.pcap in.pcap && " COUNTS);
	assert_int_equal(run.status, 2);
	assert_contains(run.out, "\"print\": \"4:5\"");
	assert_status(run_shell(COUNTS "--flow-limit 0"), 2);
	assert_contains(run_shell("kelp run " TEST_PROG(
					  "flows") " -r in.pcap --program plain --flow-limit 1")
				.err,
			"--flow-limit needs a program in");
}

static void a_listing_is_a_flow_program_again(UNUSED void **state)
{
	write_handshakes();
	assert_contains(
		run_shell("kelp disasm " EXAMPLE_PROG(
				  "handshake_time") " >again.s && kelp run again.s -r in.pcap")
			.out,
		"server 30000 us");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_found_in_any_disorder),
		cmocka_unit_test(tshark_agrees_on_generated_captures),
		cmocka_unit_test(tshark_agrees_on_real_captures),
		cmocka_unit_test(a_string_drops_its_flow_from_the_packet_that_completes_it),
		cmocka_unit_test(handshakes_are_timed),
		cmocka_unit_test(the_command_flushes_and_reports),
		cmocka_unit_test(a_listing_is_a_flow_program_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
