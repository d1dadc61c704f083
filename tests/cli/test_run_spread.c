/* `kelp run` on several CPUs, in shards, and with a chain of programs. */
#include <pcap/dlt.h>
#include <signal.h>

#include "tests/support/background.h"
#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/frames.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define RUN(program) "kelp run " TEST_PROG("spread") " --program " program " "
#define NUMBER RUN("number")
#define MARK RUN("mark")
#define THEN_COUNT "--then " TEST_PROG("pausing") ":count "
#define THEN_SHAPE "--then " TEST_PROG("spread_tc") " "
#define OUTPUTS(name)                                                                        \
	"-w " name ".pcap --dropped " name ".dropped --verdicts " name ".txt --events " name \
	".json 2>" name ".err "

enum { FLOWS = 60 };

/* Both families, both directions and some tunnels. Every fifth datagram is in two pieces. */
static void write_flows(const char *name, u32 first, u32 end)
{
	struct capture_file file = { 0 };
	u8 bytes[MAX_FRAME_HEADERS + 64];

	file_pcap_header(&file, PCAP_MICRO, 4, 65535, DLT_EN10MB);
	for (u32 i = first; i < end; i++) {
		const u32 flow = i < FLOWS ? i : (i * 2654435761U >> 16) % FLOWS;
		struct segment segment = {
			flow,		.is_reply = i % 7 == 3,	 .is_ipv6 = flow % 3 == 1,
			.is_udp = true, .tunnel = flow % 4 == 1, .size = 32 + i % 32
		};

		for (u32 piece = 0; piece <= (i % 5 == 4); piece++) {
			if (i % 5 == 4) {
				segment.datagram = i;
				segment.from = 16 * piece;
				segment.to = 16 * !piece;
			}
			file_pcap_record(&file, 1, bytes, frame_make(bytes, &segment).len);
		}
	}
	file_save(&file, name);
}

static void assert_shell(const char *line, const char *wanted)
{
	const struct outcome outcome = run_shell("%s", line);

	assert_status(outcome, 0);
	assert_string_equal(outcome.out, wanted);
}

/* Only the heap's lines depend on the number of CPUs. */
static void assert_as_on_one_cpu(const char *cpus, const char *options)
{
	assert_status(run_shell(NUMBER "-r in.pcap %s " OUTPUTS("a"), options), 0);
	assert_status(run_shell(NUMBER "-r in.pcap %s -j %s " OUTPUTS("b"), options, cpus), 0);
	assert_shell("for kind in pcap dropped txt json; do cmp a.$kind b.$kind; done; "
		     "sed -i '/heap\\|collections/d' a.err b.err; diff a.err b.err",
		     "");
}

static void outputs_are_those_of_one_cpu(UNUSED void **state)
{
	write_flows("in.pcap", 0, 9000);
	assert_as_on_one_cpu("2", "");
	assert_shell("grep -c over b.json; grep -c '60$' b.err", "60\n2\n");
	write_flows("in.pcap", 0, 600);
	assert_as_on_one_cpu("3", "--no-sandbox");
	assert_as_on_one_cpu("5", "--engine interp --csv");
	assert_as_on_one_cpu("2", "-c 100 ip6");
	assert_as_on_one_cpu("2", "--shard 2/3");
	for (int packet = 300; packet < 304; packet++) {
		assert_status(run_shell(NUMBER "-r in.pcap --trace %d " OUTPUTS(
						"a") ">a.trace && " NUMBER
						     "-r in.pcap --trace %d -j 2 " OUTPUTS(
							     "b") ">b.trace",
					packet, packet),
			      0);
		assert_shell("cmp a.trace b.trace; cmp a.json b.json; grep -c '^packet 30' b.trace",
			     "1\n");
	}
}

static void per_cpu_values_are_shown_and_loaded(UNUSED void **state)
{
	char wanted[256], *next;
	long counts[2];

	write_flows("in.pcap", 0, 500);
	assert_status(run_shell(RUN("tell_cpu") "-r in.pcap -j 2 --verdicts v --dump state.json"),
		      0);
	counts[0] = strtol(run_shell("grep -c 0 v; grep -c 1 v").out, &next, 10);
	counts[1] = strtol(next, NULL, 10);
	assert_true(counts[0] > 100 && counts[1] > 100 && counts[0] + counts[1] == 600);
	snprintf(wanted, sizeof(wanted), "{\"all\":600,\"seen\":[{\"key\":0,\"cpus\":[%ld,%ld]}]}",
		 counts[0], counts[1]);
	assert_shell("tr -d ' \\n' <state.json", wanted);
	snprintf(wanted, sizeof(wanted), "key,cpu,value\n0,0,%ld\n0,1,%ld\n", 2 * counts[0],
		 2 * counts[1]);
	assert_shell(RUN("tell_cpu") "-r in.pcap -j 2 --maps state.json --print seen --csv",
		     wanted);
	assert_shell(RUN("tell_cpu") "-j 3 --print seen --csv", "key,cpu,value\n0,0,0\n");
	assert_contains(run_shell(RUN("tell_cpu") "-r in.pcap --maps state.json").err,
			"a list for 2 CPUs");
	/* A shard's flows do not all fall to one CPU. */
	assert_shell(RUN("tell_cpu") "-r in.pcap -j 2 --shard 1/2 --verdicts - | sort -u",
		     "0\n1\n");
}

/* Each CPU pauses several times for its events, and the other is then ahead or behind. */
static void pauses_lose_nothing(UNUSED void **state)
{
	struct outcome outcome;

	write_flows("in.pcap", 0, 200);
	outcome = run_shell(RUN(
		"flood") "-r in.pcap -j 2 -w out.pcap --verdicts - | uniq -c; cmp in.pcap out.pcap");
	assert_string_equal(outcome.out, "    240 2\n");
	assert_string_equal(
		outcome.err,
		"kelp: 240 packets: 240 XDP_PASS\nkelp: events: 240, not written (see --events)\n");
}

static void a_signal_ends_slow_cpus(UNUSED void **state)
{
	struct background command;

	write_flows("in.pcap", 0, 5000);
	background_start(
		&command,
		"run " TEST_PROG(
			"spread") " --program endless -r in.pcap -j 2 --stats 1 --fuel 100000000 --dump state.json");
	while (!strstr(command.text, "so far"))
		background_read(&command, '\n');
	assert_int_equal(background_end(&command, SIGINT), 128 + SIGINT);
	assert_contains(command.text, "stopped by SIGINT");
	assert_shell("grep -c all state.json", "1\n");
}

static void state_is_saved_for_each_cpu(UNUSED void **state)
{
	write_flows("in.pcap", 0, 600);
	write_flows("first.pcap", 0, 300);
	write_flows("second.pcap", 300, 600);
	assert_shell(NUMBER "-r in.pcap --verdicts whole >/dev/null", "");
	assert_shell(NUMBER "-r first.pcap -j 2 --save state --verdicts - >parts", "");
	assert_shell(NUMBER "-r second.pcap -j 2 --restore state --verdicts - >>parts", "");
	assert_shell("cmp whole parts", "");
	assert_status(run_shell(NUMBER "-r second.pcap -j 3 --restore state --verdicts never"), 2);
	assert_status(run_shell(NUMBER "-r second.pcap --restore state --verdicts never"), 2);
	assert_shell("test ! -e never", "");
}

/* The recipe of docs/run.md, with this machine as the only host. */
static void shards_make_up_the_whole(UNUSED void **state)
{
	require_package("parallel", !run_shell("parallel --version | grep -q GNU").status);
	write_flows("day.pcap", 0, 900);
	assert_shell(NUMBER "-r day.pcap -w whole.pcap --events whole.json", "");
	assert_shell("seq 3 | HOME=$PWD parallel --sshlogin : --halt now,fail=1 " NUMBER
		     "-r day.pcap --shard {}/3 -w part{}.pcap --events part{}.json",
		     "");
	assert_shell("kelp filter -r part1.pcap -r part2.pcap -r part3.pcap -w merged.pcap", "");
	assert_shell("sort -s -k2,2n part?.json | grep -v null >merged.json", "");
	assert_shell("grep -v null whole.json | diff - merged.json | head", "");
	assert_shell(
		"for f in whole merged; do kelp filter -r $f.pcap -e | cut -d\\  -f2- | sort >$f.txt; done",
		"");
	assert_shell("diff whole.txt merged.txt | head; find part?.json -size +9 | wc -l", "3\n");
}

static void metadata_and_maps_go_down_a_chain(UNUSED void **state)
{
	static const char *const modes[] = { "", "--no-sandbox", "-j 2 --engine interp" };
	struct frame frames[4];

	write_first_bytes("in.pcap", "3124");
	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		const struct outcome outcome = run_shell(
			MARK THEN_SHAPE
			"-r in.pcap -w a.pcap --dropped b.pcap --verdicts - --events e --contexts c %s",
			modes[i]);

		assert_status(outcome, 0);
		assert_string_equal(outcome.out, "2 0\n1\n2 2\n2 0\n");
		assert_contains(outcome.err,
				"4 packets: 1 XDP_DROP, 3 XDP_PASS\nkelp: 3 packets to ");
		assert_contains(outcome.err, ": 2 TC_ACT_OK, 1 TC_ACT_SHOT\n");
		assert_int_equal(read_frames("a.pcap", frames, 4), 2);
		assert_int_equal(frames[1].bytes[0], 4);
		assert_int_equal(read_frames("b.pcap", frames, 4), 2);
		/* The second sees the map as the first left it for that very packet. */
		assert_shell("cut -d '\"' -f 3,10 e | tr -d ':,\"\\n'",
			     " 1 mark 1 shape 1 2 mark 3 mark 3 shape 3 4 mark 4 shape 4");
		assert_shell("tail -n 1 c",
			     "{\"packet\": 4, \"mark\": 4, \"meta\": \"04000000\"}\n");
	}
	assert_shell(
		"echo '{\"unwanted\": 3, \"all\": 5, \"seen\": [{\"key\": 0, \"value\": 10}]}' | " MARK THEN_SHAPE
		"-r in.pcap --maps - --verdicts v --dump - | tr -d ' \\n'; head -n 1 v",
		"{\"all\":5,\"seen\":[{\"key\":0,\"value\":14}],\"unwanted\":3}2 2\n");
	assert_shell(MARK THEN_SHAPE "-r in.pcap --trace 3 | grep ^packet",
		     "packet 3, 64 bytes: XDP_PASS\npacket 3, 64 bytes: TC_ACT_SHOT\n");
}

/* These share nothing, so each takes whole batches. */
static void a_chain_keeps_its_order_in_batches(UNUSED void **state)
{
	write_flows("in.pcap", 0, 900);
	assert_shell(NUMBER "-r in.pcap -w a.pcap --events a.json", "");
	assert_shell(NUMBER THEN_COUNT "-r in.pcap -j 2 -w b.pcap --events b.json --verdicts v",
		     "");
	assert_shell("sort -u v && cmp a.json b.json && cmp -i 24 a.pcap b.pcap", "1\n2 2\n");
}

static void mistakes_are_named(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ MARK "-j 0", "--jobs needs a whole number from 1 to 256" },
		{ MARK "--shard 0/2", "I from 1 to N" },
		{ MARK "--shard 3/2", "I from 1 to N" },
		{ MARK "--shard 1/-1", "I from 1 to N" },
		{ MARK "--shard 1", "I from 1 to N" },
		{ MARK "--reload --maps in.pcap", "--reload needs an interface" },
		{ MARK "--then nothing.o", "nothing.o: No such file" },
		{ MARK "--then in.pcap -w ./in.pcap", "in.pcap" },
		{ "echo '{\"typo\": 1}' | " MARK THEN_SHAPE "--maps -",
		  "no map or global \"typo\"" },
		{ "kelp run " TEST_PROG("spread_tc") " --then " TEST_PROG("spread") ":mark",
		  "XDP cannot follow tc" },
	};

	write_first_bytes("in.pcap", "1");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct outcome outcome = run_shell("%s -r in.pcap", cases[i][0]);

		assert_status(outcome, 2);
		assert_contains(outcome.err, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(outputs_are_those_of_one_cpu),
		cmocka_unit_test(per_cpu_values_are_shown_and_loaded),
		cmocka_unit_test(pauses_lose_nothing),
		cmocka_unit_test(a_signal_ends_slow_cpus),
		cmocka_unit_test(state_is_saved_for_each_cpu),
		cmocka_unit_test(shards_make_up_the_whole),
		cmocka_unit_test(metadata_and_maps_go_down_a_chain),
		cmocka_unit_test(a_chain_keeps_its_order_in_batches),
		cmocka_unit_test(mistakes_are_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
