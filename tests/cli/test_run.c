/* `kelp run` on captures: verdicts, outputs, events, the summary and exit statuses. */
#include <pcap/dlt.h>

#include "tests/support/traffic.h"
#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define RUN(program) "kelp run " TEST_PROG("replay") " --program " program " "
#define FIREWALL                                                            \
	"kelp run " BUILD_DIR "/examples/firewall.bpf.o --maps " SOURCE_DIR \
	"/examples/firewall.json "

/* The frames of @name were at these seconds, and so had these numbers. */
static void assert_frames(const char *name, const char *numbers)
{
	struct frame frames[9];
	char found[ARRAY_SIZE(frames) + 1] = "";

	for (size_t i = 0, count = read_frames(name, frames, ARRAY_SIZE(frames)); i < count; i++)
		found[i] = (char)('0' + frames[i].seconds);
	assert_string_equal(found, numbers);
}

static void xdp_verdicts_choose_the_file(UNUSED void **state)
{
	static const char *const modes[] = { "", "--no-sandbox", "--engine interp" };

	write_first_bytes("in.pcap", "2103492");
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		struct outcome outcome = run_shell(
			RUN("obey") "-r - -w a.pcap --dropped b.pcap --verdicts - %s <in.pcap",
			modes[i]);

		assert_status(outcome, 0);
		assert_string_equal(outcome.out, "2\n1\n0\n3\n4\n9\n2\n");
		assert_string_equal(
			outcome.err,
			"kelp: 7 packets: 1 XDP_ABORTED, 1 XDP_DROP, 2 XDP_PASS, 1 XDP_TX, 1 XDP_REDIRECT, 1 invalid\n"
			"kelp: redirected to 0: 1\n"
			"kelp: XDP_ABORTED: 1, from packet 3 (see --trace)\n"
			"kelp: invalid: 1, from packet 6 (see --trace)\n");
		assert_frames("a.pcap", "1457");
		assert_frames("b.pcap", "236");
	}
}

static void tc_and_socket_verdicts_mean_what_they_do_in_linux(UNUSED void **state)
{
	struct frame frames[4];

	write_first_bytes("in.pcap", "/024"); /* '/' is the digit -1 */
	assert_contains(run_shell(RUN("obey_tc") "-r in.pcap -w a.pcap").err,
			"1 TC_ACT_UNSPEC, 1 TC_ACT_OK, 1 TC_ACT_SHOT, 1 TC_ACT_STOLEN");
	assert_frames("a.pcap", "12");
	assert_contains(run_shell(RUN("keep_twenty") "-r in.pcap -w a.pcap").err,
			"filter returned: 4");
	assert_int_equal(read_frames("a.pcap", frames, 4), 4);
	assert_int_equal(frames[3].len, 20);
	assert_int_equal(frames[3].wire_len, FRAME_SIZE);
	assert_int_equal(frames[3].bytes[0], 4);
}

/* Linux's test runs give these, for a frame in one page. */
static void xdp_has_the_rooms_of_linux(UNUSED void **state)
{
	static const char measure[] = "kelp run " TEST_PROG("pausing") " --program measure_rooms";

	write_frames("in.pcap", DLT_EN10MB, (struct frame[]){ { .len = 64 }, { .len = 200 } }, 2);
	assert_string_equal(run_shell("%s -r in.pcap --verdicts -", measure).out,
			    "2163456\n2163320\n");
	assert_string_equal(
		run_shell("%s -r in.pcap --verdicts - --headroom 256 --tailroom 4096", measure).out,
		"2564096\n2564096\n");
	assert_string_equal(run_shell("printf %%d $(%s --mem %0128d)", measure, 0).out, "2163456");
}

static void events_do_not_depend_on_the_batch(UNUSED void **state)
{
	static const struct frame frames[300];
	struct outcome outcome;

	write_frames("in.pcap", DLT_EN10MB, frames, ARRAY_SIZE(frames));
	outcome = run_shell("kelp run " TEST_PROG("pausing") " --program flood -r in.pcap "
							     "--verdicts - | uniq -c");
	assert_string_equal(outcome.out, "    300 2\n");
	assert_string_equal(outcome.err, "kelp: 300 packets: 300 XDP_PASS\n"
					 "kelp: events: 300, not written (see --events)\n");
}

static void packets_grow_within_their_room(UNUSED void **state)
{
	struct frame frames[2];

	write_first_bytes("in.pcap", "78");
	assert_status(run_shell(RUN("grow") "-r in.pcap -w a.pcap"), 0);
	assert_int_equal(read_frames("a.pcap", frames, 2), 2);
	assert_int_equal(frames[1].len, FRAME_SIZE + 108);
	assert_int_equal(frames[1].wire_len, FRAME_SIZE + 108);
	assert_int_equal(frames[1].bytes[8], 8);
	assert_contains(run_shell(RUN("grow") "-r in.pcap --headroom 7").err, "found no room: 2");
	assert_contains(run_shell(RUN("grow") "-r in.pcap --tailroom 99").err, "found no room: 2");
}

static void options_reach_the_program(UNUSED void **state)
{
	write_first_bytes("in.pcap", "0");
	assert_string_equal(run_shell(RUN("ingress") "-r in.pcap --verdicts -").out, "1\n");
	assert_string_equal(run_shell(RUN("ingress") "-r in.pcap --verdicts - --ingress 77").out,
			    "77\n");
	assert_string_equal(
		run_shell("for n in 5 5 6; do " RUN(
				  "dice") "-r in.pcap --verdicts - --seed $n; done | uniq | wc -l")
			.out,
		"2\n");
}

static void running_out_of_fuel_is_status_four(UNUSED void **state)
{
	struct outcome outcome;

	write_first_bytes("in.pcap", "090");
	assert_status(run_shell(RUN("spin") "-r in.pcap"), 0);
	outcome = run_shell(RUN("spin") "-r in.pcap --fuel 1000 --verdicts - --dropped b.pcap");
	assert_status(outcome, 4);
	assert_string_equal(outcome.out, "2\n1\n2\n");
	assert_contains(outcome.err, "3 packets: 2 XDP_PASS\nkelp: out of fuel: 1, from packet 2");
	assert_frames("b.pcap", "2");
}

static void the_summary_names_every_loss(UNUSED void **state)
{
	const struct frame frames[] = { { .bytes = { 1 } },
					{ .bytes = { 2 }, .wire_len = 1500 },
					{ .bytes = { 3 } } };
	struct outcome outcome;

	write_frames("in.pcap", DLT_EN10MB, frames, ARRAY_SIZE(frames));
	outcome = run_shell(RUN("remember") "-r in.pcap");
	assert_status(outcome, 0);
	assert_contains(outcome.err, "snap length: 1, from packet 2\n");
	assert_contains(outcome.err, "failed updates of seen, which was full: 1 ");
	assert_contains(outcome.err, "evictions from recent: 2 ");
	assert_null(
		strstr(run_shell(RUN("remember") "-r in.pcap --map-size seen=3").err, "failed"));
}

static void redirects_are_counted_by_target(UNUSED void **state)
{
	write_first_bytes("in.pcap", "757");
	assert_contains(run_shell(RUN("steer") "-r in.pcap").err,
			"to 7: 2\nkelp: redirected to 5: 1\n");
}

static void routes_come_from_the_file(UNUSED void **state)
{
	static const char routes[] =
		"{\"kelp.routes4\": [{\"key\": \"10.0.0.0/8\", \"value\": {\"ifindex\": 9,"
		"\"gateway\": \"192.0.2.1\", \"dmac\": \"02:00:00:00:00:42\"}}]}";

	write_first_bytes("in.pcap", "0");
	scratch_file("routes.json", routes, strlen(routes));
	assert_contains(run_shell(RUN("route") "-r in.pcap").err,
			"1 XDP_DROP\nkelp: lookups in the empty kelp.routes4");
	assert_string_equal(run_shell(RUN("route") "-r in.pcap --maps routes.json").err,
			    "kelp: 1 packet: 1 XDP_TX\n");
}

static void events_are_json_lines(UNUSED void **state)
{
	write_first_bytes("in.pcap", "012");
	assert_string_equal(
		run_shell(RUN("announce") "-r in.pcap").out,
		"{\"packet\": 2, \"time_ns\": \"2000000000\", \"print\": \"\\\"one\\\"\\tof 2\\u001B\"}\n"
		"{\"packet\": 3, \"time_ns\": \"3000000000\", \"map\": \"alerts\", \"hex\": \"0a00000102000000\"}\n");
	assert_contains(
		run_shell(
			RUN("announce") "-r in.pcap --events e --event-type alerts=alert && cat e")
			.out,
		"\"map\": \"alerts\", \"value\": {\"source\": \"10.0.0.1\", \"first\": 2}}\n");
	assert_contains(run_shell(RUN("announce") "-r in.pcap --verdicts -").err,
			"events: 2, not written");
	assert_contains(run_shell(RUN("announce") "-r in.pcap --event-type alerts=x").err,
			"the choices are ");
}

static void packets_keep_their_numbers_across_batches(UNUSED void **state)
{
	static char digits[10001];
	struct outcome outcome;

	memset(digits, '2', sizeof(digits) - 1);
	write_first_bytes("in.pcap", digits);
	outcome = run_shell(RUN(
		"announce") "-r in.pcap --events - --trace 5000 | awk -F'[ ,]' '$2 == NR { n++ } END { print n }'");
	assert_string_equal(outcome.out, "10000\n");
	assert_contains(outcome.err, "packet 5000, 64 bytes: XDP_PASS\n");
}

/* A long file is read ahead, or shared between threads, and a pipe is neither. */
static void every_way_of_reading_gives_the_same(UNUSED void **state)
{
	static const char *const ways[] = { "-r in.pcap", "-r in.pcap --no-sandbox" };
	FILE *file = fopen(scratch_path("in.pcap"), "we");
	char *summary;

	assert_non_null(file);
	traffic_write_pcap(file, TRAFFIC_MIXED, 9 << 20);
	assert_int_equal(fclose(file), 0);
	summary = strdup(run_shell("cat in.pcap | " FIREWALL "-r - -w w0 --dump d0").err);
	assert_contains(summary, "XDP_DROP");
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		assert_string_equal(run_shell(FIREWALL "%s -w w --dump d", ways[i]).err, summary);
		assert_status(run_shell("cmp w w0 && cmp d d0"), 0);
	}
	free(summary);
}

static void a_trace_shows_one_packet(UNUSED void **state)
{
	struct outcome outcome;

	write_first_bytes("in.pcap", "123");
	outcome = run_shell(RUN("remember") "-r in.pcap --trace 2");
	assert_status(outcome, 0);
	assert_contains(outcome.out, "bpf_map_update_elem(&recent, &first, &first, BPF_ANY);");
	assert_contains(outcome.out, "packet 2, 64 bytes: XDP_PASS\n");
	assert_contains(outcome.err, "3 packets: 3 XDP_PASS");
	outcome = run_shell(RUN("remember") "-r in.pcap --trace 4");
	assert_status(outcome, 2);
	assert_contains(outcome.err, "no packet 4");
}

/* Runs @command with every output aimed at an existing file, and wants them all left alone. */
static void assert_fails_cleanly(const char *command, int status, const char *message)
{
	struct outcome outcome = run_shell(
		"for f in w d v e j; do echo $f >$f; done; %s -w w --dropped d --verdicts v --events e --dump j",
		command);

	assert_status(outcome, status);
	assert_contains(outcome.err, message);
	assert_string_equal(run_shell("cat w d v e j").out, "w\nd\nv\ne\nj\n");
}

static void a_failure_leaves_files_alone(UNUSED void **state)
{
	write_first_bytes("in.pcap", "2");
	write_frames("raw.pcap", DLT_NETLINK, &(struct frame){ 0 }, 1);
	scratch_file("bad.json", "{", 1);
	assert_fails_cleanly(RUN("unsafe") "-r in.pcap", 1, "replay.bpf.c");
	assert_fails_cleanly(RUN("obey") "-r raw.pcap", 2, "none of link type NETLINK");
	assert_fails_cleanly(RUN("obey") "-r in.pcap --maps bad.json", 2, "bad.json:1:2");
	assert_fails_cleanly(RUN("obey") "-r bad.json", 2, "bad.json");
	assert_fails_cleanly(RUN("obey") "-r missing", 2, "missing: No such file");
	assert_fails_cleanly(RUN("obey") "-r in.pcap --fuel 0", 2, "--fuel needs");
}

static void no_output_clobbers_another_file(UNUSED void **state)
{
	static const char *const clashes[] = {
		"--verdicts ./in.pcap",
		"--dump link",
		"--maps m.json --dump m.json",
		"-w new --dropped ./new",
		"--events new --verdicts dangling",
		"--dump - --print seen",
		"--verdicts - --dump m.json >>m.json",
		"--dump .",
		"-w new --dump missing/state",
	};

	write_first_bytes("in.pcap", "2");
	assert_status(run_shell("ln -s in.pcap link && ln -s new dangling && echo {} >m.json"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(clashes); i++)
		assert_status(run_shell(RUN("obey") "-r in.pcap %s", clashes[i]), 2);
	assert_frames("in.pcap", "1");
	assert_string_equal(run_shell("test ! -e new && cat m.json").out, "{}\n");
	assert_status(run_shell(RUN("obey") "-r in.pcap -w /dev/null --dump /dev/null"), 0);
}

static void write_errors_are_reported(UNUSED void **state)
{
	static const char *const outputs[] = { "--verdicts", "--events", "--dump", "-w" };

	write_first_bytes("in.pcap", "2");
	for (size_t i = 0; i < ARRAY_SIZE(outputs); i++) {
		struct outcome outcome =
			run_shell(RUN("announce") "-r in.pcap %s /dev/full", outputs[i]);

		assert_status(outcome, 2);
		assert_contains(outcome.err, "/dev/full: No space left");
	}
	assert_string_equal(
		run_shell("echo old >j; " RUN("obey") "-r in.pcap -w /dev/full --dump j; cat j")
			.out,
		"old\n");
	assert_string_equal(
		run_shell("(ulimit -f 0; " RUN("obey") "-r in.pcap --dump j); cat j*").out,
		"old\n");
}

static void a_cut_capture_gives_its_whole_packets(UNUSED void **state)
{
	struct outcome outcome;

	write_first_bytes("in.pcap", "123");
	outcome = run_shell(
		"head -c -1 in.pcap | " RUN("remember") "-r - --verdicts v --print seen --csv");
	assert_status(outcome, 2);
	assert_string_equal(outcome.out, "key,value\n1,1\n2,2\n");
	assert_string_equal(run_shell("cat v").out, "2\n2\n");
	write_first_bytes("in.pcap", "");
	assert_string_equal(run_shell(RUN("obey") "-r in.pcap --verdicts v && cat v").out, "");
}

static void other_link_types_in_a_mixed_capture_are_counted(UNUSED void **state)
{
	/* clang-format off */
	static const u32 pcapng[] = {
		0x0a0d0d0a, 28, 0x1a2b3c4d, 1, -1, -1, 28,
		1, 20, DLT_NETLINK, 0, 20,
		6, 48, 0, 0, 0, 16, 16, 2, 0, 0, 0, 48,
		1, 20, DLT_EN10MB, 0, 20,
		6, 48, 1, 0, 0, 16, 16, 2, 0, 0, 0, 48,
	};
	/* clang-format on */
	struct outcome outcome;

	scratch_file("mixed.pcapng", pcapng, sizeof(pcapng));
	outcome = run_shell(RUN("announce") "-r mixed.pcapng --verdicts - --events e");
	assert_status(outcome, 4);
	assert_string_equal(outcome.out, "1\n2\n");
	assert_contains(outcome.err, "NETLINK");
	assert_contains(run_shell("cat e").out, "{\"packet\": 2,");
	scratch_file("other.pcapng", pcapng, 28 + 20 + 48);
	assert_fails_cleanly(RUN("obey") "-r other.pcapng", 2, "NETLINK");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(xdp_verdicts_choose_the_file),
		cmocka_unit_test(tc_and_socket_verdicts_mean_what_they_do_in_linux),
		cmocka_unit_test(xdp_has_the_rooms_of_linux),
		cmocka_unit_test(events_do_not_depend_on_the_batch),
		cmocka_unit_test(packets_grow_within_their_room),
		cmocka_unit_test(options_reach_the_program),
		cmocka_unit_test(running_out_of_fuel_is_status_four),
		cmocka_unit_test(the_summary_names_every_loss),
		cmocka_unit_test(redirects_are_counted_by_target),
		cmocka_unit_test(routes_come_from_the_file),
		cmocka_unit_test(events_are_json_lines),
		cmocka_unit_test(packets_keep_their_numbers_across_batches),
		cmocka_unit_test(every_way_of_reading_gives_the_same),
		cmocka_unit_test(a_trace_shows_one_packet),
		cmocka_unit_test(a_failure_leaves_files_alone),
		cmocka_unit_test(no_output_clobbers_another_file),
		cmocka_unit_test(write_errors_are_reported),
		cmocka_unit_test(a_cut_capture_gives_its_whole_packets),
		cmocka_unit_test(other_link_types_in_a_mixed_capture_are_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
