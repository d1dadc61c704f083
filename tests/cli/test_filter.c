/* `kelp filter` as people use it: options, pipes, compression, and everything that can go wrong. */
#include <pcap/pcap.h>

#include "tests/support/traffic.h"
#include "tests/support/capture_file.h"
#include "tests/support/shell_checks.h"

#define EXPRESSION "tcp port 443"

static const u8 dns_query[] = {
	2,    0, 0, 0,	0, 1, 2, 0, 0,	0,  0, 2, 0x81, 0, 0, 7, 8,  0,	      /* Ethernet, VLAN */
	0x45, 0, 0, 28, 0, 0, 0, 0, 64, 17, 0, 0, 10,	0, 0, 1, 10, 0, 0, 2, /* IPv4 */
	4,    0, 0, 53, 0, 8, 0, 0,					      /* UDP */
};

static void filter_with_libpcap(const char *input, const char *output, int limit)
{
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_open_offline(scratch_path(input), message);
	pcap_dumper_t *dumper = pcap_dump_open(pcap, scratch_path(output));
	struct bpf_program program;

	assert_int_equal(pcap_compile(pcap, &program, EXPRESSION, 1, 0), 0);
	assert_int_equal(pcap_setfilter(pcap, &program), 0);
	pcap_loop(pcap, limit, pcap_dump, (u8 *)dumper);
	pcap_freecode(&program);
	pcap_dump_close(dumper);
	pcap_close(pcap);
}

/* Makes "big", of several chunks, what libpcap selects from it as "wanted", and "two". */
static int make_captures(UNUSED void **state)
{
	FILE *big = fopen(scratch_path("big"), "we");
	struct capture_file two = { 0 };

	assert_non_null(big);
	traffic_write_pcap(big, TRAFFIC_MIXED, 10000000);
	assert_int_equal(fclose(big), 0);
	filter_with_libpcap("big", "wanted", -1);
	file_pcap_header(&two, PCAP_MICRO, 4, 65535, DLT_EN10MB);
	file_pcap_record(&two, 86400, dns_query, sizeof(dns_query));
	file_pcap_record(&two, 86401, dns_query, 3);
	file_save(&two, "two");
	return 0;
}

static void every_engine_writes_what_libpcap_does(UNUSED void **state)
{
	static const char *const ways[] = { "", "--no-lanes", "--engine interp", "--no-sandbox" };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++)
		assert_prints("", "kelp filter %s -r big -w out " EXPRESSION " && cmp out wanted",
			      ways[i]);
}

static void a_hint_comes_only_when_deep_would_select_more(UNUSED void **state)
{
	const struct outcome hidden = run_shell("kelp filter -r two --count udp port 53");

	assert_string_equal(hidden.out, "0 packets\n");
	assert_contains(hidden.err, HINT);
	assert_contains(hidden.err, "number 1\n");
	assert_string_equal(after_hint(hidden.err), "");
	assert_prints("1 packet\n", "kelp filter -r two --count --deep udp port 53 2>&1");
	assert_prints("1 packet\n", "kelp filter -r two --count vlan and udp 2>&1");
	assert_prints("0 packets\n", "kelp filter -r two --count udp port 54 2>&1");
	assert_prints("0 packets\n", "echo 53 | kelp filter -r two --count port @/dev/stdin 2>&1");
}

static void pipes_work_at_both_ends(UNUSED void **state)
{
	assert_prints("", "cat big | kelp filter -r - -w - " EXPRESSION " | cmp - wanted");
	assert_prints("", "kelp filter -r - -w - " EXPRESSION " <big | cmp - wanted");
	assert_prints("2 packets\n", "for i in $(seq 0 104); do dd if=two bs=1 skip=$i count=1 "
				     "status=none; done | kelp filter -r - --count");
}

static void the_limit_counts_matches(UNUSED void **state)
{
	filter_with_libpcap("big", "first", 1500);
	assert_prints("", "kelp filter -r big -c 1500 -w out " EXPRESSION " && cmp out first");
	assert_prints("1 packet\n", "kelp filter -r big -c1 --count");
	assert_prints("2 packets\n", "kelp filter -r two -c 3 --count");
	assert_prints("1 packet\n", "head -c -1 two >cut; kelp filter -r cut -c 1 --count");
	assert_fails("whole number", "kelp filter -r two -c 0");
}

static void the_count_stays_out_of_a_capture_on_standard_output(UNUSED void **state)
{
	assert_prints("2 packets\n", "kelp filter -r two -w - --count 2>&1 >out && cmp out two");
}

static void lines_describe_packets(UNUSED void **state)
{
	assert_prints(
		"1 1970-01-02 00:00:00.123456 vlan 7 UDP 10.0.0.1:1024 > 10.0.0.2:53, length 46\n"
		"2 1970-01-02 00:00:01.123456 EN10MB, length 3\n",
		"TZ=UTC kelp filter -r two");
	assert_prints("2 1970-01-02 00:00:01.123456000 EN10MB, length 3\n",
		      "TZ=UTC kelp filter -r two --nano less 3");
	assert_prints("1\n", "kelp filter -r big -c 1 src 2001:db8::5 and udp dst port 53 | "
			     "grep -c ' UDP .2001:db8::5.:[0-9]* > .*]:53, length'");
}

static void nano_widens_microseconds(UNUSED void **state)
{
	struct found before, after;

	assert_prints(" a1b23c4d\n", "kelp filter -r two --nano -w out && od -An -tx4 -N4 out");
	before = read_with_libpcap(scratch_path("two"));
	after = read_with_libpcap(scratch_path("out"));
	assert_same_packets(&before, &after, 2);
	found_release(&before);
	found_release(&after);
}

static void expression_files_may_be_saved_in_any_usual_way(UNUSED void **state)
{
	static const char text[] = "\xef\xbb\xbf# web\r\ntcp # only\r\n\r\n  port 443\r\n# end";

	scratch_file("rule", text, strlen(text));
	assert_prints("", "kelp filter -r big -F rule -w out && cmp out wanted");
	assert_fails("is also an input", "kelp filter -r big -F rule -w rule");
	scratch_file("rule", "\xff\xfei\0p\0", 6);
	assert_fails("not ASCII or UTF-8", "kelp filter -r big -F rule");
}

/* No packet comes from 240.0.0.0/16. */
static void a_file_may_hold_a_long_list(UNUSED void **state)
{
	FILE *file = fopen(scratch_path("list"), "w");

	assert_non_null(file);
	fputs("tcp port 443 and not src host ( # one a line\r\n240.0.255.255\r\n", file);
	for (u32 i = 0; i < 10000; i++)
		fprintf(file, "\tor 240.0.%u.%u # and why\r\n", i / 256, i % 256);
	fputs(")", file);
	assert_int_equal(fclose(file), 0);
	assert_prints("", "kelp filter -r big -F list -w out && cmp out wanted");
}

static void a_cut_off_file_gives_its_whole_packets(UNUSED void **state)
{
	assert_fails("cut off 18 bytes into the record at offset 86, after 1 whole packet\n",
		     "head -c -1 two >cut; kelp filter -r cut -w out");
	assert_prints("", "head -c 86 two | cmp - out");
	assert_fails("cut off 10 bytes into the header", "head -c 10 two | kelp filter -r -");
	assert_fails("is cut off", "(cat big; echo) >cut; kelp filter -r cut -w out " EXPRESSION);
	assert_prints("", "cmp out wanted");
	assert_fails("damaged record (a captured length of 2021161080 bytes) at offset 105,",
		     "(cat two; echo xxxxxxxxxxxxxxxx) | kelp filter -r -");
}

static void other_files_are_named_for_what_they_are(UNUSED void **state)
{
	assert_fails("is empty", "kelp filter -r /dev/null");
	assert_fails("not a pcap or pcapng", "echo some text | kelp filter -r -");
	assert_fails("a\\x1b[2Jb: No such file", "kelp filter -r $'a\\e[2Jb'");
}

static void output_failures_are_errors_but_a_closed_pipe_is_not(UNUSED void **state)
{
	assert_fails("No space left", "kelp filter -r big -w /dev/full");
	assert_fails("No space left", "kelp filter -r big >/dev/full");
	assert_fails("No space left", "kelp filter -r big --count >/dev/full");
	assert_prints("", "kelp filter -r big -w - | head -c 1 >/dev/null");
	assert_prints("", "kelp filter -r big | head -c 1 >/dev/null");
}

static void existing_files_survive_mistakes(UNUSED void **state)
{
	assert_prints("", "cp two keep && ln -f keep alias");
	assert_fails("is also an input", "kelp filter -r keep -w alias");
	assert_fails("is also an input", "kelp filter -r - -w keep <keep");
	assert_fails("is also an input", "kelp filter -r keep -w - >>keep");
	assert_fails("syntax", "kelp filter -r two -w keep tcp and");
	assert_fails("No such file", "kelp filter -r absent -w keep");
	assert_fails("not a pcap", "echo some text | kelp filter -r - -w keep");
	assert_prints("", "cmp keep two");
}

/* Many packets of raw IP come before the Ethernet interface is described. */
static void save_two_links(void)
{
	struct capture_file file = { 0 };

	file_section(&file);
	file_end_block(&file);
	for (int interface = 0; interface < 2; interface++) {
		file_interface(&file, interface ? DLT_EN10MB : 101, 0);
		file_end_block(&file);
		for (int i = 0; i < (interface ? 3 : 20000); i++) {
			file_packet(&file, interface, i, dns_query, sizeof(dns_query));
			file_end_block(&file);
		}
	}
	file_save(&file, "links");
}

static void an_expression_need_only_fit_one_link(UNUSED void **state)
{
	struct outcome outcome;

	save_two_links();
	outcome = run_shell("kelp filter -r links -w out ether src 2:0:0:0:0:2");
	assert_int_equal(outcome.status, 0);
	assert_contains(outcome.err, "no meaning for link type RAW, so its 20000 packets");
	assert_prints("3 packets\n", "kelp filter -r out --count");
	assert_fails("802.11", "cp two keep; kelp filter -r links -w keep type mgt");
	assert_prints("", "cmp keep two");
}

/* libpcap's code for protochain goes round for ever on an authentication header like this. */
static void an_endless_expression_runs_out_of_fuel(UNUSED void **state)
{
	static const u8 packet[40] = { 0x45, [9] = 51, [20] = 51, 3 };
	struct capture_file file = { 0 };
	struct outcome outcome;

	if (!strstr(pcap_lib_version(), "version 1.10.3"))
		skip_because("only libpcap 1.10.3 is known to loop");
	file_pcap_header(&file, PCAP_MICRO, 4, 0, DLT_IPV4);
	file_pcap_record(&file, 0, packet, sizeof(packet));
	outcome = run_kelp("filter", "-r", file_save(&file, "loop"), "ip protochain 6");
	assert_contains(outcome.err, "ran out of fuel on 1 packet");
	assert_int_equal(outcome.status, 4);
}

static void a_lost_worker_is_reported(UNUSED void **state)
{
	struct outcome outcome;

	require_real_kernel("the sandbox");
	outcome = run_shell("mkfifo in lines; kelp filter -r in >lines & exec 4<lines 3>in; "
			    "cat two >&3; read -u 4; read -u 4; "
			    "kill -9 $(grep -ls \"^PPid:.$!$\" /proc/[0-9]*/status | cut -d/ -f3); "
			    "tail -c +25 two >&3; exec 3>&-; wait $!");

	assert_contains(outcome.err, "packets from number 3 on were not filtered");
	assert_int_equal(outcome.status, 4);
}

static void bad_usage_is_explained(UNUSED void **state)
{
	assert_fails("needs a capture", "kelp filter tcp");
	assert_fails("-r needs a value", "kelp filter -r");
	assert_fails("has no option --json", "kelp filter --json");
	assert_fails("--limit is given twice", "kelp filter -r two -c 1 -c 2");
	assert_fails("--engine cannot be 'fast'", "kelp filter -r two --engine fast");
	assert_fails("no command 'filtre'", "kelp filtre");
	assert_contains(run_kelp("filter", "--help").out, "--nano");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_engine_writes_what_libpcap_does),
		cmocka_unit_test(a_hint_comes_only_when_deep_would_select_more),
		cmocka_unit_test(pipes_work_at_both_ends),
		cmocka_unit_test(the_limit_counts_matches),
		cmocka_unit_test(the_count_stays_out_of_a_capture_on_standard_output),
		cmocka_unit_test(lines_describe_packets),
		cmocka_unit_test(nano_widens_microseconds),
		cmocka_unit_test(expression_files_may_be_saved_in_any_usual_way),
		cmocka_unit_test(a_file_may_hold_a_long_list),
		cmocka_unit_test(a_cut_off_file_gives_its_whole_packets),
		cmocka_unit_test(other_files_are_named_for_what_they_are),
		cmocka_unit_test(output_failures_are_errors_but_a_closed_pipe_is_not),
		cmocka_unit_test(existing_files_survive_mistakes),
		cmocka_unit_test(an_expression_need_only_fit_one_link),
		cmocka_unit_test(an_endless_expression_runs_out_of_fuel),
		cmocka_unit_test(a_lost_worker_is_reported),
		cmocka_unit_test(bad_usage_is_explained),
	};

	return cmocka_run_group_tests(tests, make_captures, NULL);
}
