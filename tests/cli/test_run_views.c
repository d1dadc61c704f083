/* `kelp run`: the packets that an expression picks, sorted tables, and events by type and as CSV.
 */
#include <pcap/dlt.h>

#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"
#include "tests/support/traffic.h"

#define OBEY "kelp run " TEST_PROG("replay") " --program obey -r in.pcap "
#define VIEWS "kelp run " TEST_PROG("views") " "

static void only_picked_packets_run(UNUSED void **state)
{
	struct frame frames[4];
	struct outcome outcome;

	write_first_bytes("in.pcap", "1232321");
	outcome = run_shell(OBEY "--verdicts - -w a --dropped b 'ether[0] < 3' and 'ether[1] = 0'");
	assert_string_equal(outcome.out, "1\n2\n2\n2\n1\n");
	assert_string_equal(outcome.err, "kelp: 5 packets: 2 XDP_DROP, 3 XDP_PASS\n"
					 "kelp: left out by the expression: 2\n");
	assert_int_equal(read_frames("a", frames, 4), 3);
	assert_int_equal(read_frames("b", frames, 4), 2);
	assert_string_equal(run_shell(OBEY "--verdicts - -c 3").out, "1\n2\n3\n");
	assert_string_equal(run_shell("echo 'ether[0] = 3' | " OBEY "--verdicts - -c 1 -F -").out,
			    "3\n");
	assert_contains(run_shell(VIEWS "-r in.pcap 'ether[0] = 1' | tail -n 1").out,
			"{\"packet\": 7,");
	assert_contains(
		run_shell("kelp run firewall --maps firewall -r in.pcap 'ether[0] = 3'").err,
		"2 packets");
	assert_contains(run_shell(OBEY "--trace 5 'ether[0] = 3'").out,
			"packet 5, 64 bytes: XDP_TX");
}

static void picking_equals_a_pipe_from_filter(UNUSED void **state)
{
	static const char *const programs[] = { EXAMPLE_PROG("flow_counter"),
						TEST_PROG("replay") " --program grow" };
	FILE *file = fopen(scratch_path("big"), "we");

	assert_non_null(file);
	traffic_write_pcap(file, TRAFFIC_SMALL, 3000000);
	assert_int_equal(fclose(file), 0);
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		assert_status(
			run_shell("go() { n=$1; shift; kelp run %s -w $n.w --verdicts $n.v "
				  "--dump $n.d \"$@\"; }; go a -r big --deep -c 9000 udp && "
				  "kelp filter -r big -w - --deep -c 9000 udp | go b -r - && "
				  "test $(wc -l <a.v) = 9000 && cmp a.v b.v && cmp a.d b.d && "
				  "cmp a.w b.w",
				  programs[i]),
			0);
}

/* A file is skimmed for the few packets that match, and a pipe is not. */
static void a_narrow_expression_gives_the_same_from_a_file_and_a_pipe(UNUSED void **state)
{
	static const char *const arguments[] = {
		TEST_PROG("replay") " --program grow --contexts $n.x",
		TEST_PROG("replay") " --program keep_twenty -c 1500 --events $n.x",
		TEST_PROG("pausing") " --program flood -c 700 --events /dev/null --dump $n.x",
		TEST_PROG("reframe") " --program describe --events $n.x --trace $traced",
	};
	FILE *file = fopen(scratch_path("long"), "we");

	assert_non_null(file);
	traffic_write_pcap(file, TRAFFIC_SMALL, 12000000);
	assert_int_equal(fclose(file), 0);
	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		assert_status(
			run_shell(
				"e='udp dst port 53 and not vlan'; "
				"traced=$(kelp filter -r long $e | tail -n 1 | cut -d ' ' -f 1); "
				"go() { n=$1; kelp run %s -w $n.w --verdicts $n.v -r $2 $e >$n.o 2>&1; }; "
				"go a long && go b - < <(cat long) && test $(wc -l <a.v) -ge 700 && "
				"for x in v w x o; do cmp a.$x b.$x >&2 || exit; done",
				arguments[i]),
			0);
}

static void the_expression_sees_the_link_as_it_is(UNUSED void **state)
{
	struct outcome outcome;

	write_frames("in.pcap", DLT_LINUX_SLL, (struct frame[]){ { .bytes[1] = 4 }, { .len = 0 } },
		     2);
	assert_string_equal(run_shell(OBEY "--verdicts - outbound and len = 64").out, "0\n");
	outcome = run_shell("echo old >v; " OBEY "--verdicts v ether broadcast; cat v");
	assert_string_equal(outcome.out, "old\n");
	assert_contains(outcome.err, "expression:1:");
	assert_contains(run_shell(OBEY "--deep").err, "needs an expression");
	assert_contains(run_shell(VIEWS "--dump - tcp").err, "needs packets");
}

static void tables_sort_by_any_column(UNUSED void **state)
{
	static const char scores[] =
		"{\"scores\": ["
		"{\"key\": 1, \"value\": {\"name\": \"c\", \"balance\": -5, \"port\": 256, \"share\": -2}},"
		"{\"key\": 2, \"value\": {\"name\": \"b\", \"balance\": 256, \"port\": 9, \"share\": -1}},"
		"{\"key\": 3, \"value\": {\"name\": \"ab\", \"balance\": 7, \"port\": 1, \"share\": 0.5}},"
		"{\"key\": 256, \"value\": {\"name\": \"b\", \"balance\": 7, \"port\": 2}}]}";
	static const char *const cases[][2] = {
		{ "--top 2", "2 3\n" },
		{ "--sort balance", "2 3 256 1\n" },
		{ "--sort value.balance:asc --top 9", "1 3 256 2\n" },
		{ "--sort name", "3 2 256 1\n" },
		{ "--sort port", "3 256 2 1\n" },
		{ "--sort share", "3 256 2 1\n" },
		{ "--sort key:DESC --top 3", "256 3 2\n" },
	};

	scratch_file("scores.json", scores, strlen(scores));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(run_shell(VIEWS "--maps scores.json --print scores %s | "
						    "sed '1d; s/ .*//' | xargs",
					      cases[i][0])
					    .out,
				    cases[i][1]);
	assert_contains(run_shell(VIEWS "--print scores --sort rank").err, "value.balance");
	assert_contains(run_shell(VIEWS "--print scores --sort key:up").err, "COLUMN:asc");
	assert_contains(run_shell(VIEWS "--dump - --top 1").err, "needs --print");
}

static void a_ring_s_own_type_decodes_its_events(UNUSED void **state)
{
	write_first_bytes("in.pcap", "23");
	assert_string_equal(
		run_shell(VIEWS "-r in.pcap | cut -d , -f 3-").out,
		" \"map\": \"sightings\", \"value\": {\"source\": \"10.0.0.1\", \"level\": -3, "
		"\"note\": \"=a,\\\"b\"}}\n"
		" \"map\": \"samples\", \"hex\": \"0a000001\", \"frame\": \"0300\"}\n");
	assert_contains(run_shell(VIEWS "-r in.pcap --as sightings.value.source=hex").out,
			"\"source\": \"0xa000001\"");
	assert_contains(run_shell(VIEWS "-r in.pcap --event-type sightings=brief").out,
			"\"value\": {\"level\": 16777226}, \"hex\"");
}

static void events_may_be_csv(UNUSED void **state)
{
	static const char header[] =
		"packet,time_ns,map,value.source,value.level,value.note,print,hex,frame,clone_to\n";
	static const char rows[] = "1,1000000000,,,,,\"one, 64\",,,\n"
				   "2,2000000000,sightings,10.0.0.1,-3,\"'=a,\\\"\"b\",,,,\n"
				   "4,4000000000,samples,,,,,0a000001,0300,\n";
	struct outcome outcome;

	write_first_bytes("in.pcap", "1203");
	outcome = run_shell(VIEWS "-r in.pcap --events e.CSV && " VIEWS
				  "-r in.pcap --csv | cmp - e.CSV && sed 1d e.CSV");
	assert_string_equal(outcome.out, rows);
	assert_string_equal(run_shell(VIEWS "-r in.pcap --csv 'ether[0] = 0'").out, header);
	assert_contains(run_shell(VIEWS "-r in.pcap --csv --event-type samples=brief").out,
			"\n4,4000000000,samples,,16777226,,,,0300,\n");
	assert_contains(run_shell(VIEWS "-r in.pcap --print scores --csv --events e; cat e").out,
			"{\"packet\": 1,");
	assert_contains(run_shell(VIEWS "-r in.pcap --csv --verdicts -").err, "--csv needs");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_picked_packets_run),
		cmocka_unit_test(picking_equals_a_pipe_from_filter),
		cmocka_unit_test(a_narrow_expression_gives_the_same_from_a_file_and_a_pipe),
		cmocka_unit_test(the_expression_sees_the_link_as_it_is),
		cmocka_unit_test(tables_sort_by_any_column),
		cmocka_unit_test(a_ring_s_own_type_decodes_its_events),
		cmocka_unit_test(events_may_be_csv),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
