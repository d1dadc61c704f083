/* How captures are named and stored: folders, lists, compression, joins, damage and times. */
#include <pcap/dlt.h>

#include "cli/feed/moment.h"
#include "tests/support/capture_file.h"
#include "tests/support/shell_checks.h"
#include "tests/support/traffic.h"

#define START 1700000000
#define FIREWALL "'" EXAMPLE_PROG("firewall") "'"
/* The seconds of the packets that it selects, from START. */
#define SECONDS(arguments)                            \
	"set -o pipefail; kelp filter -tt " arguments \
	" | awk '{ printf \"%%d \", $2 - 1700000000 }'"

static const u8 frame[60] = { [12] = 0x08, [14] = 0x45 };

static void save_pcap(const char *name, u32 magic, u32 snap_length, u32 type, u32 first, u32 count)
{
	struct capture_file file = { 0 };

	file_pcap_header(&file, magic, 4, snap_length, type);
	for (u32 i = 0; i < count; i++)
		file_pcap_record(&file, START + first + i, frame, MIN(sizeof(frame), snap_length));
	file_save(&file, name);
}

static void save_pcapng(const char *name, u32 first, u32 count)
{
	struct capture_file file = { 0 };

	file_section(&file);
	file_end_block(&file);
	file_interface(&file, DLT_EN10MB, 65535);
	file_end_block(&file);
	for (u32 i = 0; i < count; i++) {
		file_packet(&file, 0, (START + first + i) * 1000000ULL, frame, sizeof(frame));
		file_end_block(&file);
	}
	file_save(&file, name);
}

/* a, b and c have two packets each, in the order c, a, b. */
static int make_captures(UNUSED void **state)
{
	FILE *big = fopen(scratch_path("big"), "we");

	assert_non_null(big);
	traffic_write_pcap(big, TRAFFIC_MIXED, 1500000);
	assert_int_equal(fclose(big), 0);
	save_pcap("a.pcap", PCAP_MICRO, 65535, DLT_EN10MB, 2, 2);
	save_pcap("b.pcap", PCAP_MICRO, 65535, DLT_EN10MB, 4, 2);
	save_pcap("c.pcap", PCAP_MICRO, 65535, DLT_EN10MB, 0, 2);
	save_pcap("nano", PCAP_NANO, 65535, DLT_EN10MB, 6, 2);
	save_pcap("short", PCAP_MICRO, 40, DLT_EN10MB, 6, 2);
	save_pcap("raw", PCAP_MICRO, 65535, DLT_IPV4, 6, 2);
	save_pcapng("ng", 8, 2);
	return run_shell("mkdir day && cp ?.pcap day").status;
}

static void every_way_of_naming_gives_one_run_in_order(UNUSED void **state)
{
	static const char *const ways[] = {
		"-r a.pcap -r b.pcap -r c.pcap",
		"-r ?.pcap",
		"-r ?.pcap ip",
		"-r '?.pcap'",
		"-r day",
		"-r day/",
		"-V <(ls ?.pcap)",
		"-V - <<<day",
		"-V <(printf '\\xef\\xbb\\xbfa.pcap\\r\\n\\r\\n# note\\r\\n b.pcap \\r\\nc.pcap')",
		"-V <(printf '# note\\ra.pcap\\rb.pcap\\rc.pcap\\r')",
		"-r b.pcap -V <(echo a.pcap) -r - <c.pcap",
		"-r <(cat a.pcap) <(gzip <b.pcap) <(cat c.pcap)",
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		assert_prints("0 1 2 3 4 5 ", SECONDS("%s"), ways[i]);
	assert_prints("2 3 ", "cp b.pcap ip; " SECONDS("-r a.pcap ip"));
	assert_ends(0, "", "6 packets", "kelp run -r ?.pcap " FIREWALL " ip");
	assert_ends(0, "", "6 packets", "kelp run " FIREWALL " -r ?.pcap");
	assert_fails("only once", "kelp filter -r - -V - </dev/null");
	assert_fails("UTF-8", "kelp filter -V a.pcap");
	assert_fails("no capture in it", "mkdir none; kelp filter -r none");
}

static void what_else_lies_in_a_folder_is_named_and_left_out(UNUSED void **state)
{
	const struct outcome folder =
		run_shell("cp -r day odd; cd odd; mkdir old; cp a.pcap old; mkfifo pipe; "
			  "touch new.pcap; echo sum >a.pcap.md5; echo x >.hidden; "
			  "ln -s b.pcap latest; " SECONDS("-r ."));

	assert_string_equal(folder.out, "0 1 2 3 4 5 ");
	assert_int_equal(folder.status, 0);
	assert_contains(folder.err, "a.pcap.md5: not a capture");
	assert_contains(folder.err, "old: a folder");
	assert_contains(folder.err, "pipe: not a regular file");
	assert_ends(0, "2 3 ", "new.pcap: empty", SECONDS("-r a.pcap -r odd/new.pcap"));
	assert_ends(2, "2 3 ", "md5: not a pcap", SECONDS("-r a.pcap -r odd/a.pcap.md5"));
	assert_ends(2, "0 1 2 3 4 5 ", "d.pcap1: not a pcap",
		    "echo damaged >odd/d.pcap1; " SECONDS("-r odd"));
}

static void an_output_may_lie_in_the_folder_but_is_never_read(UNUSED void **state)
{
	assert_prints("6 packets\n", "cp -r day in; kelp filter -r in -w in/out.pcap --count");
	assert_fails("in/out.pcap is also an input", "kelp filter -r in -w in/out.pcap");
	assert_fails("in/a.pcap is also an input",
		     "kelp run " FIREWALL " -r in --verdicts in/a.pcap");
	assert_prints("6 packets\n",
		      "cmp a.pcap in/a.pcap && kelp filter -r in -w - >in/out.pcap && "
		      "kelp filter -r in/out.pcap --count");
}

static void a_damaged_file_is_named_and_the_rest_are_read(UNUSED void **state)
{
	assert_ends(2, "0 1 2 4 5 ", "cut: the file is cut off",
		    "head -c -1 a.pcap >cut; " SECONDS("-r cut -r b.pcap -r c.pcap"));
	assert_ends(2, "2 3 4 5 ", "gone: No such file", SECONDS("-r a.pcap -r gone -r b.pcap"));
	assert_fails("cut: the file is cut off",
		     "kelp run " FIREWALL " -r cut -r b.pcap --dump state.json -w out");
	assert_prints("3 packets\n", "test -s state.json && kelp filter -r out --count");
}

static void more_files_overlap_than_can_be_open(UNUSED void **state)
{
	save_pcap("long", PCAP_MICRO, 65535, DLT_EN10MB, 0, 2000);
	assert_prints("400000 packets\n",
		      "mkdir lots; gzip <long >long.gz; "
		      "for i in {1..100}; do cp long lots/$i; cp long.gz lots/$i.gz; done; "
		      "ulimit -n 48; kelp filter -r lots -w out --count");
	assert_prints("", "kelp filter -r out -tt | cut -d ' ' -f 2 | sort -c");
}

static const char *const compressors[] = { "gzip -1", "zstd -q", "xz -0", "bzip2 -1", "lz4 -qB4" };

static void require_compressors(void)
{
	require_command("zstd", "zstd");
	require_command("xz-utils", "xz");
	require_command("bzip2", "bzip2");
	require_command("lz4", "lz4");
}

static void compressed_captures_are_read(UNUSED void **state)
{
	require_compressors();
	for (size_t i = 0; i < ARRAY_SIZE(compressors); i++) {
		const char *pack = compressors[i];

		assert_prints("", "(head -c 700001 big | %s; tail -c +700002 big | %s) >z", pack,
			      pack);
		assert_prints("", "kelp filter -r z -w - | cmp - big");
		assert_prints("", "cat z | kelp filter -r - -w - | cmp - big");
		assert_fails("z: decompression failed",
			     "truncate -s -1000 z; kelp filter -r z -w out");
		assert_prints("", "n=$(stat -c %%s out); ((n > 1250000)) && cmp -n $n out big");
		assert_fails("is empty", "%s </dev/null | kelp filter -r -", pack);
		assert_prints("2 3 8 9 4 5 ",
			      "(%s <a.pcap; %s <ng; %s <b.pcap) >z; " SECONDS("-r z"), pack, pack,
			      pack);
		assert_prints("2 3 4 5 ", "(gzip <a.pcap; %s <b.pcap) >z; " SECONDS("-r z"), pack);
		assert_fails("", "(%s <big; echo rubbish) | kelp filter -r - --count", pack);
	}
	assert_prints("2 3 4 5 ", "(gzip <a.pcap; cat b.pcap) >z; " SECONDS("-r z"));
	assert_prints("", "(gzip <big; head -c 512 /dev/zero) | kelp filter -r - -w - | cmp - big");
}

/* Most of the traffic is random, so gzip stores it, and a changed byte is one of a packet. */
static void a_changed_byte_of_gzip_is_noticed(UNUSED void **state)
{
	assert_prints("", "split -b 65536 --filter 'gzip -1' big >parts.gz; gzip -1 <big >one.gz; "
			  "kelp filter -r parts.gz -w - | cmp - big");
	for (int i = 0; i < 8; i++) {
		size_t size;
		char *bytes = read_whole_file(scratch_path(i % 2 ? "one.gz" : "parts.gz"), &size);

		bytes[size / 9 * (i + 1)] ^= 1;
		scratch_file("changed.gz", bytes, size);
		free(bytes);
		assert_fails("changed.gz: ", "kelp filter -r changed.gz --count");
	}
	assert_fails("gzip checksum",
		     "(gzip <a.pcap | head -c -8; head -c 8 big) | kelp filter -r -");
}

/* The late part lies beyond what kelp sees before it begins to write. */
static void joined_files_are_read_whole(UNUSED void **state)
{
	static const char *const parts[] = { "b.pcap", "nano", "short", "raw", "ng" };

	assert_prints("4 5 8 9 2 3 6 7 ", "cat b.pcap ng a.pcap nano >j; " SECONDS("-r j"));
	assert_prints("", "cat c.pcap a.pcap | kelp filter -r - -w j && "
			  "kelp filter -r c.pcap -r a.pcap -w - | cmp - j");
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		const char *lines = "kelp filter --nano -ttx -r";

		assert_prints("", "cat big %s a.pcap >j; %s j >wanted", parts[i], lines);
		assert_prints("", "kelp filter -r j -w out && %s out | cmp - wanted", lines);
		assert_prints("", "kelp filter -r j -s 2000 -w out.gz && %s out.gz | cmp - wanted",
			      lines);
		assert_prints(
			"",
			"kelp filter -r j --rules <(echo 'all: len > 0') -w {rule} >counts && "
			"%s all | cmp - wanted",
			lines);
	}
	assert_fails("give -w a file's name", "set -o pipefail; kelp filter -r j -w - | cat >out");
}

/* A record is a time, a type, flags, three big-endian lengths, and for Ethernet two spare bytes. */
static void save_erf(const char *name)
{
	struct capture_file file = { 0 };

	for (u32 second = START + 2; second < START + 4; second++) {
		file_put32(&file, 0);
		file_put32(&file, second);
		bytes_append(&file.bytes,
			     (u8[]){ 2, 4, 0, 18 + sizeof(frame), 0, 0, 0, sizeof(frame), 0, 0 },
			     10);
		bytes_append(&file.bytes, frame, sizeof(frame));
	}
	file_save(&file, name);
}

static void other_formats_are_named_with_their_cure(UNUSED void **state)
{
	static const char *const files[][2] = { { "snoop", "a snoop" },
						{ "e r f", "an ERF" },
						{ "netmon1", "a NetMon" },
						{ "netmon2", "a NetMon" } };

	require_command("tshark", "editcap");
	save_erf("e r f");
	assert_prints("", "for f in snoop netmon{1,2}; do editcap -F $f a.pcap $f; done");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		assert_fails(files[i][1], "kelp filter -r '%s'", files[i][0]);
		assert_prints("2 packets\n",
			      "eval $(kelp filter -r '%s' 2>&1 | sed 's/.*with: //') && "
			      "kelp filter -r converted.pcapng --count ip",
			      files[i][0]);
	}
}

static void the_window_has_its_start_and_not_its_end(UNUSED void **state)
{
	assert_prints("1 2 3 ", SECONDS("-r day --from 1700000001.123456 --to 1700000004.123456"));
	assert_prints("2 3 4 ",
		      SECONDS("-r day --from 1700000001.1234561 --to 1700000004.1234560001"));
	assert_prints(
		"3 4 5 ",
		"export TZ=EST5; t=$(kelp filter -r day | awk 'NR == 4 { print $2, $3 }'); " SECONDS(
			"-r day --from \"$t\""));
	assert_prints("", SECONDS("-r day --to 0"));
	assert_prints("0 packets\n0 packets\n",
		      "for f in day 'day -r ng'; do "
		      "kelp filter -r $f --to 2001-01-01 -w - | kelp filter -r - --count; done");
	assert_fails("before --from", "kelp filter -r day --from 2 --to 1");
	assert_fails("--to: 'noon' is not a time", "kelp filter -r day --to noon");
}

static void times_are_taken_in_every_usual_form(UNUSED void **state)
{
	static const char *const same[] = {
		"1700000000",
		"@1700000000.000",
		"2023-11-14T22:13:20Z",
		" 2023-11-14t22:13:20,0z ",
		"2023-11-14 22:13:20 UTC",
		"20231114T221320Z",
		"2023-11-14T23:13:20",
		"2023-11-14 23:13:20.000000",
		"2023-11-15T03:43:20+05:30",
		"2023-11-14 17:13:20 -0500",
		"2023-11-14T21:13:20-01",
	};
	static const char *const refused[] = {
		"",
		"-1",
		"1e9",
		"20231114",
		"1700000000000",
		"22:13:20",
		"2023-02-29",
		"2023-11-14T24:01",
		"2023-11-14T22:60",
		"2023-11-14T22:13:20+",
		"2023-11-14T22:13:20Z0",
		"2023-11-14 22:13:20 CET",
		"2023-03-26 02:30", /* skipped by summer time */
		"2023-10-29 02:30", /* repeated after it */
	};
	u64 ns;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		if (moment_parse(same[i], &ns) || ns != START * NS_PER_SECOND)
			fail_msg("'%s' is misread", same[i]);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		if (!moment_parse(refused[i], &ns))
			fail_msg("'%s' is taken", refused[i]);
	assert_null(moment_parse("2023-07-01", &ns));
	assert_int_equal(ns, 1688162400 * NS_PER_SECOND);
	assert_null(moment_parse("1969-12-31T23:00Z", &ns));
	assert_int_equal(ns, 0);
	unsetenv("TZ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_way_of_naming_gives_one_run_in_order),
		cmocka_unit_test(what_else_lies_in_a_folder_is_named_and_left_out),
		cmocka_unit_test(an_output_may_lie_in_the_folder_but_is_never_read),
		cmocka_unit_test(a_damaged_file_is_named_and_the_rest_are_read),
		cmocka_unit_test(more_files_overlap_than_can_be_open),
		cmocka_unit_test(compressed_captures_are_read),
		cmocka_unit_test(a_changed_byte_of_gzip_is_noticed),
		cmocka_unit_test(joined_files_are_read_whole),
		cmocka_unit_test(other_formats_are_named_with_their_cure),
		cmocka_unit_test(the_window_has_its_start_and_not_its_end),
		cmocka_unit_test(times_are_taken_in_every_usual_form),
	};

	return cmocka_run_group_tests(tests, make_captures, NULL);
}
