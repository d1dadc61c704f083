/* kelp filter --rules, and lists in files. Each rule's file must be what its expression alone
 * gives. */
#include "tests/support/command.h"
#include "tests/support/test.h"
#include "tests/support/traffic.h"

#define RULES "kelp filter --rules rules "

static void write_traffic(const char *name, enum traffic_format format, u64 size)
{
	FILE *file = fopen(scratch_path(name), "w");

	assert_non_null(file);
	traffic_write(file, format, TRAFFIC_MIXED, size, UINT64_MAX);
	assert_int_equal(fclose(file), 0);
}

static int write_captures(void **state UNUSED)
{
	write_traffic("in.pcap", TRAFFIC_PCAP, 1 << 20);
	/* Long enough to be shared between threads. */
	write_traffic("in.pcapng", TRAFFIC_PCAPNG, 9 << 20);
	return 0;
}

static void set_rules(const char *text)
{
	scratch_file("rules", text, strlen(text));
}

static void assert_passes(const char *line)
{
	const struct outcome outcome = run_shell("set -e; %s", line);

	if (outcome.status)
		fail_msg("%s: status %d: %s%s", line, outcome.status, outcome.out, outcome.err);
}

static void assert_refused(const char *line, const char *message)
{
	const struct outcome outcome = run_shell("%s", line);

	assert_int_equal(outcome.status, 2);
	assert_contains(outcome.err, message);
	assert_string_equal(outcome.out, "");
}

static void each_rule_has_its_count_and_its_file(void **state UNUSED)
{
	scratch_file("web.csv", "name;port\r\nhttp;80\r\n", 20);
	set_rules(
		"\ufeff# first wins\r\n\r\n web 80 : tcp port @web.csv # why\r\nnone:tcp port 80\rtcp: tcp");
	assert_passes(
		"for in in in.pcap in.pcapng; do\n" RULES "-r $in -w '{rule}.out' >counts\n"
		"a=$(kelp filter -r $in --count -w a 'tcp port 80')\n"
		"b=$(kelp filter -r $in --count -w b 'tcp and not tcp port 80')\n"
		"kelp filter -r $in -w c 'less 1'\n"
		"cmp a 'web 80.out'; cmp b tcp.out; cmp c none.out\n"
		"printf 'web 80: %s\\nnone: 0 packets\\ntcp: %s\\n' \"$a\" \"$b\" | cmp - counts\n"
		"cat $in | " RULES "-r - -w '{rule}.out' | cmp - counts; cmp b tcp.out\n" RULES
		"-r $in -w - >all; kelp filter -r $in -w - tcp | cmp - all; done");
}

static void there_may_be_more_files_than_can_be_open(void **state UNUSED)
{
	assert_passes(
		"mkdir many; for i in $(seq 0 255); do echo \"$i: ip[15] = $i\"; done >rules\n"
		"(ulimit -n 24; " RULES "-r in.pcap -w 'many/{rule}' >/dev/null)\n"
		"test $(ls many | wc -l) = 256\n"
		"for i in 0 99 255; do kelp filter -r in.pcap -w - \"ip[15] = $i\" | cmp - many/$i; done");
}

static void the_limit_counts_all_rules_together(void **state UNUSED)
{
	set_rules("none: less 1\nrest:\n");
	assert_string_equal(
		run_shell(RULES "-r in.pcap -c 1 -w '{rule}.one'; kelp filter -r rest.one --count")
			.out,
		"none: 0 packets\nrest: 1 packet\n1 packet\n");
}

static void a_signal_leaves_whole_files(void **state UNUSED)
{
	set_rules("tcp: tcp\n");
	assert_passes(
		"mkfifo pipe; kelp filter -r in.pcap -w whole tcp\n" RULES
		"-r pipe -w '{rule}.live' >counts & exec 3>pipe; cat in.pcap >&3\n"
		"for i in $(seq 200); do cmp -s whole tcp.live && break; sleep 0.05; done\n"
		"kill $!; wait $! || test $? = 143; cmp whole tcp.live; grep -q 'tcp: [1-9]' counts");
}

static void bad_rules_are_named(void **state UNUSED)
{
	static const char *const samples[][2] = {
		{ "a: tcp\n\ntcp port 80\n", "rules:3: a rule is written NAME: EXPRESSION" },
		{ "a: tcp\nb: udp\na: icmp\n", "rules:3: the name 'a' is taken by line 1" },
		{ "# 1\na: tcp\nbad:  udp and )\n", "rules:3:15: rule bad: " },
		{ "a: port @absent\n", "absent: No such file" },
		{ "a\x1b: tcp\n", "rules:1: the name 'a\\x1b' is not printable" },
		{ "# nothing\n", "rules has no rules" },
		{ "../up: tcp\n", "rules:1: '../up' cannot name a file" },
		{ "..: tcp\n", "'..' cannot name a file" },
		{ "-: tcp\n", "'-' cannot name a file" },
		{ "in.pcap: tcp\n", "in.pcap is also an input" },
		{ "rules: tcp\n", "rules is also an input" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		set_rules(samples[i][0]);
		assert_refused(RULES "-r in.pcap -w '{rule}'", samples[i][1]);
	}
	assert_refused(RULES "-r in.pcap tcp", "--rules");
	assert_refused("kelp filter -r in.pcap -w '{rule}.pcap' tcp", "--rules");
}

static void a_failure_leaves_old_files_alone(void **state UNUSED)
{
	set_rules("old: tcp\nlink: udp\n");
	assert_passes("echo kept >old.x; ln -s old.x link.x; mkdir old link.y; cp old.x old.y");
	assert_refused(RULES "-r in.pcap -w '{rule}.y'", "link.y: Is a directory");
	assert_refused(RULES "-r in.pcap -w '{rule}/z'", "link/z: No such file");
	assert_refused(RULES "-r rules -w '{rule}.x'", "rules: ");
	assert_contains(run_shell(RULES "-r in.pcap -w '{rule}.x'").err, "are the same file");
	assert_string_equal(run_shell("cat old.x old.y; ls old").out, "kept\nkept\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_rule_has_its_count_and_its_file),
		cmocka_unit_test(there_may_be_more_files_than_can_be_open),
		cmocka_unit_test(the_limit_counts_all_rules_together),
		cmocka_unit_test(a_signal_leaves_whole_files),
		cmocka_unit_test(bad_rules_are_named),
		cmocka_unit_test(a_failure_leaves_old_files_alone),
	};

	return cmocka_run_group_tests(tests, write_captures, NULL);
}
