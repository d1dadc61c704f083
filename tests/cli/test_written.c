/* What becomes of the captures that are written: compression, -s, and rotation. */
#include <pcap/dlt.h>

#include "cli/capture/pcapng_block.h"
#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define RUN "kelp run " TEST_PROG("replay") " --program obey "

/* Each in a new folder, beside which the inputs lie. */
#define run_anew(format, ...) \
	run_shell("rm -rf out; mkdir out; cd out; export TZ=UTC; " format, ##__VA_ARGS__)
#define COUNT_EACH "for f in *; do echo $f $(kelp filter -r $f --count); done | sed 's/ pack.*//'"

enum { PACKETS = 25, PACKET_SIZE = 201, START = 1700000000 };

/* A packet each second. Its first byte is XDP_DROP or XDP_PASS, by turns. */
static int make_captures(UNUSED void **state)
{
	struct capture_file pcap = { 0 }, pcapng = { .swapped = true };

	file_pcap_header(&pcap, PCAP_MICRO, 4, 65535, DLT_EN10MB);
	file_section(&pcapng);
	file_end_block(&pcapng);
	for (int i = 0; i < PACKETS; i++) {
		u8 bytes[PACKET_SIZE];

		memset(bytes, i, sizeof(bytes));
		bytes[0] = 1 + i % 2;
		file_pcap_record(&pcap, START + i, bytes, sizeof(bytes));
		if (i % 8 == 0) {
			file_interface(&pcapng, DLT_EN10MB, 0);
			file_option(&pcapng, OPTION_TIME_RESOLUTION, "\3", 1);
			file_end_block(&pcapng);
		}
		file_packet(&pcapng, i / 8, (START + i) * 1000ULL, bytes, sizeof(bytes));
		file_option(&pcapng, 1, "remark", 6);
		file_option(&pcapng, OPTION_PACKET_HASH, "\2digest", 7);
		file_end_block(&pcapng);
	}
	file_save(&pcap, "in.pcap");
	file_save(&pcapng, "in.pcapng");
	return 0;
}

static void a_name_chooses_the_compression(UNUSED void **state)
{
	static const char *const tools[][3] = {
		{ "gz", "gzip", "gzip" },   { "GZ", "gzip", "gzip" },	 { "zst", "zstd", "zstd" },
		{ "xz", "xz", "xz-utils" }, { "bz2", "bzip2", "bzip2" }, { "lz4", "lz4", "lz4" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(tools); i++) {
		require_package(tools[i][2], !run_shell("command -v %s", tools[i][1]).status);
		assert_status(
			run_anew(
				"e=%s; unpack() { %s -dc <$1.$e; }; echo 'all: len > 0' >rules &&"
				"kelp filter -r ../in.pcap -w a.$e && unpack a | cmp - ../in.pcap &&"
				"kelp filter -r ../in.pcap --rules rules -w '{rule}'.$e &&"
				"unpack all | cmp - ../in.pcap && " RUN
				"-r ../in.pcap --dropped b && " RUN
				"-r ../in.pcap --dropped b.$e && unpack b | cmp - b",
				tools[i][0], tools[i][1]),
			0);
	}
}

static void a_compressed_output_that_fails_is_reported_once(UNUSED void **state)
{
	const struct outcome outcome =
		run_anew("ln -s /dev/full a.gz; kelp filter -r ../in.pcap -w a.gz");

	assert_status(outcome, 2);
	assert_string_equal(outcome.err, "kelp: a.gz: No space left on device\n");
}

static void s_cuts_what_is_written_and_not_what_is_tested(UNUSED void **state)
{
	static const char *const inputs[] = { "in.pcap", "in.pcapng" };

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
		struct frame frames[PACKETS];

		assert_status(run_anew("kelp filter -r ../%s -s 21 -w a 'ether[99] > 19' &&"
				       "echo 'b: ether[99] > 19' | "
				       "kelp filter -r ../%s -s 21 --rules - -w {rule} && cmp a b",
				       inputs[i], inputs[i]),
			      0);
		assert_int_equal(read_frames("out/a", frames, PACKETS), 5);
		assert_int_equal(frames[4].len, 21);
		assert_int_equal(frames[4].wire_len, PACKET_SIZE);
		assert_int_equal(frames[4].bytes[20], 24);
	}
	assert_status(run_shell("grep -q remark out/a && ! grep -q digest out/a"), 0);
}

/* As in tcpdump, a file ends once it has grown past the size. */
static void c_numbers_files_and_w_reuses_them(UNUSED void **state)
{
	assert_string_equal(run_anew("kelp filter -r ../in.pcap -C 2k -w a; " COUNT_EACH).out,
			    "a 10\na1 10\na2 5\n");
	assert_string_equal(run_anew("kelp filter -r ../in.pcap -C 1 -w a; " COUNT_EACH).out,
			    "a 25\n");
	assert_string_equal(run_anew("kelp filter -r ../in.pcap -C 2k -W 2 -w a; " COUNT_EACH).out,
			    "a0 5\na1 10\n");
	assert_string_equal(
		run_anew("kelp filter -r ../in.pcap -C 2k -W 11 -w a.gz; " COUNT_EACH).out,
		"a00.gz 10\na01.gz 10\na02.gz 5\n");
	assert_string_equal(run_anew(RUN "-r ../in.pcap -C 2k -w a --dropped b; " COUNT_EACH).out,
			    "a 10\na1 2\nb 10\nb1 3\n");
}

static void g_goes_by_the_packets_times(UNUSED void **state)
{
	static const char *const inputs[] = { "in.pcap", "in.pcapng" };
	static const char *const cases[][2] = {
		{ "-G 10 -w %M-%S", "13-20 10\n13-30 10\n13-40 5\n" },
		{ "-G 10 -W 2 -w %S", "20 10\n30 10\n" },
		{ "-G 10 -w same", "same 25\n" },
		{ "-G 20 -W 1 -w once", "once 20\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(inputs) * ARRAY_SIZE(cases); i++)
		assert_string_equal(run_anew("kelp filter -r ../%s %s && " COUNT_EACH,
					     inputs[i % 2], cases[i / 2][0])
					    .out,
				    cases[i / 2][1]);
	assert_string_equal(
		run_anew("kelp filter -r ../in.pcap -G 22 -C 2k -W 2 -w %%S-; " COUNT_EACH).out,
		"20-0 10\n20-1 10\n20-2 2\n42-0 3\n");
}

static void rotation_spares_the_input(UNUSED void **state)
{
	const struct outcome outcome = run_anew("cp ../in.pcap a1; kelp filter -r a1 -C 2k -w a");

	assert_status(outcome, 2);
	assert_contains(outcome.err, "a1 is also an input");
	assert_status(run_shell("cmp in.pcap out/a1"), 0);
}

static void mistakes_are_named(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "-C 1", "need -w" },
		{ "-G 1 -w -", "plain files" },
		{ "-C 1 -w /dev/null", "plain files" },
		{ "-W 3 -w a", "-W needs -C or -G" },
		{ "-C 0 -w a", "millions of bytes" },
		{ "-C 1x -w a", "millions of bytes" },
		{ "-G 1 -w %Y/a", "2023/a: No such file" },
		{ "-C 1 --rules /dev/null -w {rule}", "do not go with {rule}" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct outcome outcome =
			run_anew("kelp filter -r ../in.pcap %s", cases[i][0]);

		assert_status(outcome, 2);
		assert_contains(outcome.err, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_chooses_the_compression),
		cmocka_unit_test(a_compressed_output_that_fails_is_reported_once),
		cmocka_unit_test(s_cuts_what_is_written_and_not_what_is_tested),
		cmocka_unit_test(c_numbers_files_and_w_reuses_them),
		cmocka_unit_test(g_goes_by_the_packets_times),
		cmocka_unit_test(rotation_spares_the_input),
		cmocka_unit_test(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, make_captures, NULL);
}
