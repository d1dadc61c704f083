/*
 * `kelp fuzz`. With --time 0 it runs only its seeds, and does the same every time.
 * bench/fuzz.c times the search.
 */
#include <pcap/dlt.h>
#include <signal.h>

#include "cli/mutator/layers.h"
#include "tests/support/background.h"
#include "tests/support/capture_file.h"
#include "tests/support/shell_checks.h"

#define PLANTED(name) " '" BUILD_DIR "/tests/planted/" name ".bpf.o' "
#define MAPS_OF(name) " --maps '" SOURCE_DIR "/examples/" name ".json' "
#define FUZZED " '" TEST_PROG("fuzzed") "' "
#define FIREWALL " '" EXAMPLE_PROG("firewall") "' "
#define DENIED "--drops 'ip src net 192.0.2.0/24 and not ip src host 192.0.2.1' "

enum { FOUND = 5, FILE_HEADER = 24, RECORD_HEADER = 16, UDP_PAYLOAD = 42 };

/* From 10.1.2.3 to the load balancer's service on 10.0.0.30:53. */
static struct frame datagram(u32 len)
{
	struct frame frame = { 0 };

	APPEND(&frame, "\2\0\0\0\0\1\2\0\0\0\0\2\x08\0"
		       "\x45\0\0\0\0\1\0\0\x40\x11\0\0\x0a\1\2\3\x0a\0\0\x1e"
		       "\xc0\0\0\x35\0\0\xff\xff");
	memset(frame.bytes + UDP_PAYLOAD, 'x', MAX_FRAME - UDP_PAYLOAD);
	frame.len = len;
	return frame;
}

static void write_spaced_seeds(struct frame *frames, u32 count, u32 seconds_apart)
{
	struct capture_file file = { 0 };

	file_pcap_header(&file, PCAP_MICRO, 4, 65535, DLT_EN10MB);
	for (u32 i = 0; i < count; i++) {
		mend(&frames[i]);
		file_pcap_record(&file, 1 + i * seconds_apart, frames[i].bytes, frames[i].len);
	}
	file_save(&file, "seeds.pcap");
}

static void write_seeds(struct frame *frames, u32 count)
{
	write_spaced_seeds(frames, count, 0);
}

/* In a new folder. What it prints is in the file `said`. */
static void assert_finds(const char *words, const char *arguments)
{
	const struct outcome outcome = run_shell(
		"rm -rf job; kelp fuzz -o job %s >said; status=$?; cat said; exit $status",
		arguments);

	assert_contains(outcome.out, words);
	assert_int_equal(outcome.status, FOUND);
}

static void assert_one_finding(u32 packets, u32 bytes)
{
	char size[16];

	snprintf(size, sizeof(size), "%u\n", FILE_HEADER + packets * RECORD_HEADER + bytes);
	assert_prints(size, "cat job/findings/*.pcap | wc -c");
	assert_prints("", "cmp said job/findings/*.txt");
}

/* Runs the command on that line of what was said. Its first word may need an emulator. */
static struct outcome replay(u32 line)
{
	return run_shell("sed -n '%us/^ *[^ ]* /kelp /p' said | sh", line);
}

static void an_abort_is_shrunk_and_replays(UNUSED void **state)
{
	struct frame frames[] = { datagram(90), datagram(41), datagram(40), datagram(300) };

	write_seeds(frames, ARRAY_SIZE(frames));
	assert_finds(": abort: packet 1 of 1, of 38 bytes, gets XDP_ABORTED\n",
		     PLANTED("load_balancer-abort")
			     MAPS_OF("load_balancer") "-r seeds.pcap --time 0");
	assert_one_finding(1, 38);
	assert_contains(replay(2).out, "packet 1, 38 bytes: XDP_ABORTED");
}

static void shrinking_keeps_the_time_that_matters(UNUSED void **state)
{
	struct frame frames[] = { datagram(70), datagram(70), datagram(70), datagram(70) };

	frame_write(&frames[0], UDP_PAYLOAD, "knoc", 4);
	frame_write(&frames[3], UDP_PAYLOAD, "open", 4);
	write_spaced_seeds(frames, ARRAY_SIZE(frames), 25);
	assert_finds("abort: packet 2 of 2, of 46 bytes",
		     FUZZED "--program knocking -r seeds.pcap --time 0 --first");
	assert_prints("00:00:00.000000\n00:01:00.000000\n",
		      "kelp filter -ttt -r job/findings/*.pcap | grep -o '..:..:..\\.[0-9]*'");
}

static void a_lost_carry_is_a_bad_checksum(UNUSED void **state)
{
	struct frame frame = datagram(ETHERNET_SIZE + 0x2f0 - IPV4_SIZE);

	require_command("tcpdump", "tcpdump");
	frame.bytes[ETHERNET_SIZE + IPV4_SERVICE] = 0xfc;
	write_seeds(&frame, 1);
	assert_finds("leaves with a bad one for IPv4\n",
		     PLANTED("load_balancer-checksum")
			     MAPS_OF("load_balancer") "-r seeds.pcap --time 0");
	assert_int_equal(replay(2).status, 0);
	assert_prints("0\n1\n", "for file in job/findings/*.pcap job/left.pcap; do "
				"tcpdump -nvvr - <$file 2>&1 | grep -c bad; done");
}

static void an_endless_loop_needs_its_three_fragments(UNUSED void **state)
{
	struct frame frames[5];

	for (u32 i = 0; i < ARRAY_SIZE(frames); i++) {
		frames[i] = datagram(ETHERNET_SIZE + IPV4_SIZE + 16);
		frame_put(&frames[i], ETHERNET_SIZE + IPV4_FRAGMENT, 2,
			  IPV4_MORE_FRAGMENTS + 2 * i);
	}
	write_seeds(frames, ARRAY_SIZE(frames));
	assert_finds(": fuel: packet 3 of 3, of 35 bytes, runs out of fuel\n",
		     PLANTED("reassemble-fuel") "-r seeds.pcap --fuel 50000 --time 0 --first");
	assert_one_finding(3, 3 * 35);
	assert_contains(replay(2).err, "out of fuel: 1, from packet 3");
}

static void a_guard_is_named(UNUSED void **state)
{
	struct frame frame = datagram(37);

	write_seeds(&frame, 1);
	assert_finds("of 36 bytes, fails a guard on the bounds of the packet\n",
		     PLANTED("flow_counter-guard") "-r seeds.pcap --guard --time 0 --first");
	assert_one_finding(1, 36);
	assert_contains(replay(2).err, "stopped by a guard: 1, from packet 1");
}

static void a_flow_may_fail_as_it_ends(UNUSED void **state)
{
	assert_finds("waking: ", FUZZED "--program lingering --fuel 500 --time 0 --first");
	assert_contains(replay(2).err, "flows");
}

static void write_burst(void)
{
	struct frame frames[9];

	for (u32 i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = datagram(60 + i);
	write_seeds(frames, ARRAY_SIZE(frames));
}

static void two_versions_differ_after_a_history(UNUSED void **state)
{
	write_burst();
	assert_finds("packet 5 of 5, of 34 bytes, gets XDP_DROP, but XDP_PASS from the other",
		     PLANTED("firewall-limit")
			     MAPS_OF("firewall") "--against" FIREWALL
						 "-r seeds.pcap --time 0 --first");
	assert_one_finding(5, 5 * 34);
	assert_contains(replay(2).err, "1 XDP_DROP, 4 XDP_PASS");
	assert_contains(replay(3).err, "5 packets: 5 XDP_PASS");
}

static void two_versions_differ_in_bytes_or_events(UNUSED void **state)
{
	assert_prints("", "for byte in 1 2; do printf 'r0 = 1\\nif r2 < 20 goto end\\n"
			  "*(u8 *)(r1 + 19) = %%s\\nend: exit\\n' $byte >$byte.s; done");
	assert_finds("other-bytes: packet 1 of 1, of 20 bytes",
		     "1.s --against 2.s --time 0 --first");
	assert_int_equal(replay(2).status, 0);
	assert_int_equal(replay(3).status, 0);
	assert_prints("60 1 2\n", "echo $(cmp -l job/left.pcap job/left-other.pcap)");
	assert_finds("other-events: ",
		     "server_name --against '" EXAMPLE_PROG("flow_counter") "' --time 0 --first");
	assert_contains(replay(2).out, "\"print\"");
	assert_string_equal(replay(3).out, "");
}

/* One with loops runs a long input in pieces, which the other does not. */
static void a_version_agrees_with_itself(UNUSED void **state)
{
	assert_ends(0, "", " 0 findings",
		    "kelp fuzz reassemble --against '" EXAMPLE_PROG("reassemble") "' --time 0");
}

static void an_expression_says_what_to_drop(UNUSED void **state)
{
	struct frame frame = datagram(60);

	frame_put(&frame, ETHERNET_SIZE + IPV4_SOURCE, 4, 0xc0000209);
	frame.bytes[ETHERNET_SIZE] = 0x44;
	write_seeds(&frame, 1);
	assert_finds("not-dropped: packet 1 of 1, of 34 bytes, matches the expression, but gets",
		     PLANTED("firewall-leak") MAPS_OF("firewall") DENIED
		     "--ignore dropped -r seeds.pcap --time 0 --first");
	assert_contains(replay(2).err, "1 XDP_PASS");
	assert_string_not_equal(replay(3).out, "");
	assert_finds("does not match the expression, but gets XDP_DROP",
		     FIREWALL MAPS_OF("firewall") DENIED "--time 0 --first");
	assert_contains(replay(2).err, "1 XDP_DROP");
	assert_string_equal(replay(3).out, "");
}

static void made_up_packets_reach_a_line_behind_a_key(UNUSED void **state)
{
	assert_finds("reached: ", "load_balancer --maps load_balancer --time 0 --first --reach "
				  "$(grep -n 'fetch_and_add' '" SOURCE_DIR
				  "/examples/load_balancer.bpf.c' | cut -d: -f1)");
	assert_one_finding(1, 38);
	assert_contains(replay(2).out, "fetch_and_add");
}

static void the_corpus_covers_what_is_said_of_it(UNUSED void **state)
{
	static const char *const names[] = { "firewall", "load_balancer" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *name = names[i];

		assert_ends(0, "", " 0 findings", "kelp fuzz %s --maps %s --time 0", name, name);
		assert_ends(0, "", "packets",
			    "kelp run %s --maps %s -r %s.fuzz/corpus.pcap --coverage run.info && "
			    "cmp run.info %s.fuzz/corpus.info",
			    name, name, name, name);
		assert_prints("1\n", "awk -F: '/^LH/ { hit += $2 } /^LF/ { all += $2 } "
				     "END { print (all > 20 && hit >= 0.9 * all) }' run.info");
	}
}

static void a_job_goes_on_and_notices_a_repair(UNUSED void **state)
{
	struct frame frame = datagram(ETHERNET_SIZE + 0x2f0 - IPV4_SIZE);

	frame.bytes[ETHERNET_SIZE + IPV4_SERVICE] = 0xfc;
	write_seeds(&frame, 1);
	assert_prints("", "cp" PLANTED("load_balancer-checksum") "\"it's here.o\"");
	assert_finds("checksum",
		     "\"it's here.o\"" MAPS_OF("load_balancer") "-r seeds.pcap --time 0 --first");
	assert_contains(replay(2).err, "1 XDP_TX");
	assert_ends(FOUND, "", "going on from the",
		    "kelp fuzz \"it's here.o\" -o job/ --time 0 --first >/dev/null" MAPS_OF(
			    "load_balancer"));
	assert_prints("2 0\n", "echo $(ls job/findings | wc -l) $(ls job/past | wc -l)");
	assert_ends(0, "", "0 findings",
		    "kelp fuzz load_balancer --maps load_balancer -o job --time 0");
	assert_prints("0 2\n", "echo $(ls job/findings | wc -l) $(ls job/past | wc -l)");
	assert_fails("job is the folder of a job for the program load_balancer, not firewall",
		     "kelp fuzz firewall -o job --time 0");
	assert_fails("another kelp fuzz is using job",
		     "flock job/job kelp fuzz load_balancer -o job --time 0");
}

static void mistakes_are_named(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "firewall --reach 2", "no code of its own; the nearest that has is " },
		{ "firewall --reach wall.bpf.c:64", "no code from a file wall.bpf.c" },
		{ "firewall --reach x", "needs LINE or FILE:LINE" },
		{ "firewall --ignore all", "the kinds are: abort fuel" },
		{ "firewall --drops 'tcp and'", "expression" },
		{ "firewall --deep", "needs --drops" },
		{ "firewall --against raw.s", "needs a program of the same type" },
		{ "firewall --maps -", "must be a file and not a pipe" },
	};

	assert_prints("", "echo 'r0 = 0; exit' >raw.s; mkdir -p mine/afl");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_fails(cases[i][1], "kelp fuzz %s -o unmade --time 0", cases[i][0]);
	assert_fails("mine holds afl, and is not the folder of a fuzzing job",
		     "kelp fuzz firewall -o mine --time 0");
	assert_prints("afl\n", "test ! -e unmade && ls mine");
}

static void require_afl(void)
{
	require_real_kernel("a way for afl-fuzz to start kelp");
	require_command("afl++", "afl-fuzz");
}

static void afl_that_is_missing_or_fails_is_named(UNUSED void **state)
{
	require_afl();
	assert_fails("there is no afl-fuzz on the PATH",
		     "PATH=/nowhere '" BUILD_DIR "/kelp' fuzz firewall -o unmade");
	assert_prints("",
		      "printf '#!/bin/sh\\necho \"[-] \\033[1mABORT: \\033[0mno luck\"' >afl-fuzz; "
		      "chmod +x afl-fuzz; echo 'r0 = 0; exit' >raw.s");
	assert_fails("afl-fuzz has ended; see raw.fuzz/afl/log: ABORT: no luck\n",
		     "PATH=.:$PATH kelp fuzz raw.s; status=$?; rm afl-fuzz; exit $status");
}

/* The limit on time only keeps a failure from hanging. */
static void the_search_finds_what_no_seed_does(UNUSED void **state)
{
	static const char program[] = ".section xdp\n"
				      "r0 = 2\n"
				      "r2 = *(u32 *)(r1 + 4)\n"
				      "r1 = *(u32 *)(r1 + 0)\n"
				      "r3 = r1\n"
				      "r3 += 12\n"
				      "if r3 > r2 goto end\n"
				      "r3 = *(u32 *)(r1 + 0)\n"
				      "if r3 != 0x706c656b goto end\n"
				      "r3 = *(u32 *)(r1 + 4)\n"
				      "if r3 != 0x73616820 goto end\n"
				      "r3 = *(u32 *)(r1 + 8)\n"
				      "if r3 != 0x21746920 goto end\n"
				      "r0 = 0\n"
				      "end: exit\n";

	require_afl();
	scratch_file("words.s", program, strlen(program));
	assert_ends(0, "", " 0 findings", "kelp fuzz words.s --time 0");
	assert_finds("packet 1 of 1, of 14 bytes, gets XDP_ABORTED", "words.s --first --time 200");
	assert_prints("kelp has it!", "tail -c 14 job/findings/*.pcap | head -c 12");
}

static void a_signal_is_a_normal_end(UNUSED void **state)
{
	struct background command;

	require_afl();
	background_start(&command, "fuzz firewall -o stopped");
	kill(command.pid, SIGUSR1);
	background_await(&command, "packets a second");
	assert_int_equal(background_end(&command, SIGINT), 0);
	assert_contains(command.text, "stopped/corpus.pcap cover");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_abort_is_shrunk_and_replays),
		cmocka_unit_test(shrinking_keeps_the_time_that_matters),
		cmocka_unit_test(a_lost_carry_is_a_bad_checksum),
		cmocka_unit_test(an_endless_loop_needs_its_three_fragments),
		cmocka_unit_test(a_guard_is_named),
		cmocka_unit_test(a_flow_may_fail_as_it_ends),
		cmocka_unit_test(two_versions_differ_after_a_history),
		cmocka_unit_test(two_versions_differ_in_bytes_or_events),
		cmocka_unit_test(a_version_agrees_with_itself),
		cmocka_unit_test(an_expression_says_what_to_drop),
		cmocka_unit_test(made_up_packets_reach_a_line_behind_a_key),
		cmocka_unit_test(the_corpus_covers_what_is_said_of_it),
		cmocka_unit_test(a_job_goes_on_and_notices_a_repair),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(afl_that_is_missing_or_fails_is_named),
		cmocka_unit_test(the_search_finds_what_no_seed_does),
		cmocka_unit_test(a_signal_is_a_normal_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
