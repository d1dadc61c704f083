/* -i, on a veth pair in a network namespace that this test makes and nothing else is in. */
#include <net/if.h>
#include <pcap/pcap.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/network.h"
#include "tests/support/background.h"
#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

enum { FRAME_SIZE = 120, FRAME_KINDS = 10, UDP = 17, TCP = 6 };
enum { ALL_KINDS_FILE_SIZE = 24 + FRAME_KINDS * (16 + FRAME_SIZE) };

static pcap_t *sender; /* NULL unless the namespace has been made */

static pcap_t *open_interface(const char *name)
{
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *pcap = pcap_create(name, message);

	assert_non_null(pcap);
	pcap_set_immediate_mode(pcap, true);
	pcap_set_snaplen(pcap, 2048);
	assert_int_equal(pcap_activate(pcap), 0);
	assert_int_equal(pcap_setnonblock(pcap, true, message), 0);
	return pcap;
}

/* Five ways of tagging, each with UDP and TCP. The source address ends in @kind. */
static void send_frame(u8 kind)
{
	static const u8 tags[][8] = { { 0 },
				      { 0x81, 0, 0, 5 },
				      { 0x81, 0, 0xe0, 7 },
				      { 0x81, 0, 0, 0 },
				      { 0x88, 0xa8, 0, 5, 0x81, 0, 0, 7 } };
	const u8 *tag = tags[kind / 2];
	const u8 rest[] = {
		8, 0, 0x45, [11] = kind % 2 ? TCP : UDP, [14] = 10, [21] = 9, [25] = 53
	};
	u8 frame[FRAME_SIZE] = { 2, [6] = 2, [11] = kind };

	memcpy(mempcpy(frame + 12, tag, tag[4] ? 8 : tag[0] ? 4 : 0), rest, sizeof(rest));
	assert_int_equal(pcap_inject(sender, frame, sizeof(frame)), sizeof(frame));
}

static void send_all_kinds(void)
{
	for (int kind = 0; kind < FRAME_KINDS; kind++)
		send_frame(kind);
}

static void require_pair(void)
{
	require_package("iproute2", sender || !run_shell("PATH=$PATH:/sbin; command -v ip").status);
	if (!sender)
		skip_because("this needs user namespaces and veth");
}

/* Returns once `kelp @arguments` is listening. */
static void listen_with(struct background *listener, const char *arguments)
{
	require_pair();
	background_start(listener, arguments);
	background_read(listener, '\n');
	assert_contains(listener->text, "listening on");
}

static u32 kinds_in(pcap_t *pcap)
{
	struct pcap_pkthdr *header;
	const u8 *data;
	u32 kinds = 0;

	assert_non_null(pcap);
	while (pcap_next_ex(pcap, &header, &data) == 1) {
		assert_int_equal(header->len, FRAME_SIZE);
		assert_int_equal(header->caplen, MIN(FRAME_SIZE, pcap_snapshot(pcap)));
		kinds |= BIT(data[11]);
	}
	pcap_close(pcap);
	return kinds;
}

static pcap_t *open_written(const char *name)
{
	char message[PCAP_ERRBUF_SIZE];

	return pcap_open_offline(scratch_path(name), message);
}

/* What tcpdump does. */
static pcap_t *listen_with_libpcap(const char *expression)
{
	pcap_t *pcap = open_interface("far");
	struct bpf_program program;

	assert_int_equal(pcap_compile(pcap, &program, expression, true, 0), 0);
	assert_int_equal(pcap_setfilter(pcap, &program), 0);
	pcap_freecode(&program);
	return pcap;
}

static void await_size(const char *name, int size)
{
	assert_int_equal(
		run_shell("timeout 20 sh -c 'until [ $(wc -c <%s) = %d ]; do sleep 0.05; done'",
			  name, size)
			.status,
		0);
}

static long packets_read(const struct background *kelp)
{
	assert_contains(kelp->text, " read, 0 dropped");
	return strtol(strrchr(kelp->text, ':') + 1, NULL, 10);
}

static void vlans_match_as_in_tcpdump(UNUSED void **state)
{
	static const struct {
		const char *expression;
		u32 kinds;
	} cases[] = {
		{ "udp port 53", 0x055 },
		{ "vlan", 0x3fc },
		{ "vlan 5", 0x30c },
		{ "vlan 7 and tcp", 0x020 },
		{ "vlan 0", 0x0c0 },
		{ "ip broadcast", 0 },
		{ "not vlan", 0x003 },
		{ "vlan 5 and vlan 7 and udp", 0x100 },
		{ "len = 116 and ether[12:2] = 0x800", 0x0fc },
		{ "ether[10:4] = 0x30800", 0x008 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct background kelp;
		char arguments[128];
		pcap_t *reference;

		snprintf(arguments, sizeof(arguments), "filter -i far -n -w out.pcap '%s'",
			 cases[i].expression);
		listen_with(&kelp, arguments);
		reference = listen_with_libpcap(cases[i].expression);
		send_all_kinds();
		assert_int_equal(background_end(&kelp, SIGINT), 0);
		assert_int_equal(packets_read(&kelp), __builtin_popcount(cases[i].kinds));
		assert_int_equal(kinds_in(reference), cases[i].kinds);
		assert_int_equal(kinds_in(open_written("out.pcap")), cases[i].kinds);
	}
}

/* A priority is no other path, so kind 6 is in the flow of kind 0, and comes after it. */
static void a_whole_flow_has_packets_that_the_expression_does_not_match(UNUSED void **state)
{
	struct background kelp;

	listen_with(&kelp, "filter -i far -w out.pcap --whole-flows 'vlan 0 and udp'");
	send_all_kinds();
	assert_int_equal(background_end(&kelp, SIGINT), 0);
	assert_int_equal(kinds_in(open_written("out.pcap")), BIT(0) | BIT(6));
}

static void a_long_list_sees_tagged_packets_too(UNUSED void **state)
{
	FILE *file = fopen(scratch_path("list"), "w");
	struct background kelp;

	assert_non_null(file);
	fputs("udp port 53", file);
	for (u32 port = 50000; port < 60000; port++)
		fprintf(file, " or %u", port);
	assert_int_equal(fclose(file), 0);
	listen_with(&kelp, "filter -i far -n -w out.pcap -F list");
	send_all_kinds();
	assert_int_equal(background_end(&kelp, SIGINT), 0);
	assert_int_equal(kinds_in(open_written("out.pcap")), 0x055);
}

static void the_filter_sees_past_the_snap_length(UNUSED void **state)
{
	struct background kelp;
	pcap_t *written;

	listen_with(&kelp, "filter -i far -s 20 -c 2 -w out.pcap tcp port 53");
	send_all_kinds();
	assert_int_equal(background_end(&kelp, 0), 0);
	written = open_written("out.pcap");
	assert_int_equal(pcap_snapshot(written), 20);
	assert_int_equal(kinds_in(written), 0x00a);
}

static void only_p_leaves_the_mode_alone(UNUSED void **state)
{
	static const char show[] = "PATH=$PATH:/usr/sbin:/sbin; ip -d link show far";
	struct background kelp;

	listen_with(&kelp, "filter -i far");
	assert_contains(run_shell(show).out, "promiscuity 1");
	assert_int_equal(background_end(&kelp, SIGTERM), 0);
	listen_with(&kelp, "filter -i far -p");
	assert_contains(run_shell(show).out, "promiscuity 0");
	assert_int_equal(background_end(&kelp, SIGINT), 0);
}

static void drops_are_counted(UNUSED void **state)
{
	enum { SENT = 20000 };
	unsigned long read, dropped;
	struct background kelp;
	char *rest;

	listen_with(&kelp, "filter -i far -B 1024 -w /dev/null");
	kill(kelp.pid, SIGSTOP);
	waitpid(kelp.pid, NULL, WUNTRACED);
	for (int i = 0; i < SENT; i++)
		send_frame(0);
	kill(kelp.pid, SIGCONT);
	assert_int_equal(background_end(&kelp, SIGINT), 0);
	read = strtoul(kelp.text + strlen("kelp: far: "), &rest, 10);
	dropped = strtoul(rest + strlen(" packets read, "), NULL, 10);
	assert_true(read > 0 && dropped > 0);
	assert_int_equal(read + dropped, SENT);
}

/* Each handing over takes a block of the ring, of which this buffer has four. */
static void a_small_buffer_lasts_through_a_stall(UNUSED void **state)
{
	struct background kelp;

	listen_with(&kelp, "filter -i far -B 1024 -w out.pcap");
	kill(kelp.pid, SIGSTOP);
	waitpid(kelp.pid, NULL, WUNTRACED);
	for (int kind = 0; kind < FRAME_KINDS; kind++) {
		send_frame(kind);
		usleep(50 * 1000);
	}
	kill(kelp.pid, SIGCONT);
	assert_int_equal(background_end(&kelp, SIGINT), 0);
	assert_int_equal(kinds_in(open_written("out.pcap")), 0x3ff);
}

static void a_program_writes_as_it_goes_and_dumps_at_the_end(UNUSED void **state)
{
	static const char program[] =
		".data\nseen: .quad 0\n.section xdp\n.globl entry\nentry:\n"
		"r1 = seen ll; r0 = *(u64 *)(r1 + 0); r0 += 1; *(u64 *)(r1 + 0) = r0\n"
		"r0 &= 1; r0 += 1; exit\n";
	struct background kelp;

	scratch_file("alternate.s", program, strlen(program));
	listen_with(&kelp, "run alternate.s -i far -U --nano -s 64 -w out.pcap --dropped rest.pcap "
			   "--verdicts verdicts --dump maps.json");
	send_all_kinds();
	await_size("verdicts", 2 * FRAME_KINDS);
	assert_int_equal(background_end(&kelp, SIGINT), 0);
	assert_int_equal(kinds_in(open_written("out.pcap")), 0x155);
	assert_int_equal(kinds_in(open_written("rest.pcap")), 0x2aa);
	assert_contains(run_shell("cat maps.json").out, "seen");
}

static void maps_are_reloaded_only_if_asked(UNUSED void **state)
{
	static const char program[] = ".data\nverdict: .long 0\n.section xdp\n"
				      "r1 = verdict ll; r0 = *(u32 *)(r1 + 0); exit\n";
	static const char *const files[][3] = {
		{ "{\"verdict\": 1}", "maps reloaded", "10 XDP_DROP" },
		{ "{\"verdict\": ", "were not reloaded", "20 XDP_DROP" },
		{ "{\"verdict\": 3}", "maps reloaded", "20 XDP_DROP, 10 XDP_TX" },
	};
	struct background kelp;

	scratch_file("fixed.s", program, strlen(program));
	scratch_file("maps.json", "{}", 2);
	listen_with(&kelp, "run fixed.s -i far -U --maps maps.json --reload --stats 1");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		scratch_file("maps.json", files[i][0], strlen(files[i][0]));
		kill(kelp.pid, SIGHUP);
		background_await(&kelp, files[i][1]);
		send_all_kinds();
		background_await(&kelp, files[i][2]);
	}
	assert_int_equal(background_end(&kelp, SIGINT), 0);

	signal(SIGHUP, SIG_DFL);
	listen_with(&kelp, "run fixed.s -i far --maps maps.json");
	assert_int_equal(background_end(&kelp, SIGHUP), 0);
	assert_null(strstr(kelp.text, "reloaded"));
}

static void a_lost_worker_leaves_a_whole_file(UNUSED void **state)
{
	static const char program[] = ".section xdp\nr0 = 2; exit\n";
	struct background kelp;

	scratch_file("pass.s", program, strlen(program));
	listen_with(&kelp, "run pass.s -i far -w out.pcap");
	send_all_kinds();
	await_size("out.pcap", ALL_KINDS_FILE_SIZE);
	assert_true(background_kill_worker(&kelp));
	send_all_kinds();
	assert_int_equal(background_end(&kelp, 0), 4);
	assert_contains(kelp.text, "killed by signal 9");
	assert_int_equal(kinds_in(open_written("out.pcap")), 0x3ff);
}

static void any_has_directions(UNUSED void **state)
{
	struct background kelp;

	listen_with(&kelp, "filter -i any --count inbound >count");
	send_all_kinds();
	assert_int_equal(background_end(&kelp, SIGINT), 0);
	assert_contains(kelp.text, "18 packets read"); /* frames that hold a tag are left to kelp */
	assert_string_equal(run_shell("cat count").out, "10 packets\n");
}

static void any_names_interfaces_and_q_picks_a_direction(UNUSED void **state)
{
	struct background kelp;

	listen_with(&kelp, "filter -i any -l -t -Q in -c 1 udp >line");
	send_frame(0);
	assert_int_equal(background_end(&kelp, 0), 0);
	assert_string_equal(run_shell("cut -d ' ' -f 2-4 line").out, "far P UDP\n");
	listen_with(&kelp, "filter -i any -y linux_sll -t -Q out -c 1 tcp >line");
	send_all_kinds();
	assert_int_equal(background_end(&kelp, 0), 0);
	assert_string_equal(run_shell("cut -d ' ' -f 2-3 line").out, "Out TCP\n");
}

static void a_program_runs_on_any_with_each_packet_s_interface(UNUSED void **state)
{
	struct background kelp;

	listen_with(&kelp, "run " TEST_PROG("replay") " --program ingress -i any -c 2 --verdicts v "
						      "-w /dev/null 'not ip or tcp'");
	send_frame(0);
	send_frame(1);
	assert_int_equal(background_end(&kelp, 0), 0);
	assert_int_equal(packets_read(&kelp), 2);
	assert_int_equal(run_shell("printf '%u\\n%u\\n' | cmp - v", if_nametoindex("near"),
				   if_nametoindex("far"))
				 .status,
			 0);
}

/* The kernel has the tag beside the frame at one end, and inside it at the other. */
static void the_kernel_s_filter_loses_nothing(UNUSED void **state)
{
	static const struct {
		const char *arguments;
		u32 kinds;
	} cases[] = {
		{ "--deep udp port 53", 0x155 },       { "--deep vlan 7 and not tcp", 0x110 },
		{ "'tcp[200] = 1 or tcp'", 0x0aa },    { "'not (udp and udp[200] = 1)'", 0x3aa },
		{ "--rules rules >/dev/null", 0x0da },
	};
	static const char rules[] = "a: vlan 0\nb: tcp and not vlan 7\nc: vlan 7 and udp\n";

	scratch_file("rules", rules, strlen(rules));
	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		struct background kelp;
		char arguments[128];

		snprintf(arguments, sizeof(arguments), "filter -i %s -w out.pcap %s",
			 i % 2 ? "near" : "far", cases[i / 2].arguments);
		listen_with(&kelp, arguments);
		send_all_kinds();
		assert_int_equal(background_end(&kelp, SIGINT), 0);
		assert_in_range(packets_read(&kelp), 1, FRAME_KINDS - 1);
		assert_int_equal(kinds_in(open_written("out.pcap")), cases[i / 2].kinds);
	}
}

static void interfaces_go_by_tcpdump_s_numbers(UNUSED void **state)
{
	struct background kelp;
	char arguments[32];

	require_pair();
	assert_contains(run_shell("kelp filter -D").out, ".far [Up, Running, Connected]\n");
	snprintf(arguments, sizeof(arguments), "filter -i %s",
		 run_shell("kelp filter -D | sed -n 's/[.]far .*//p'").out);
	listen_with(&kelp, arguments);
	assert_contains(kelp.text, "listening on far");
	assert_int_equal(background_end(&kelp, SIGINT), 0);
}

static void one_period_ends_on_a_silent_interface(UNUSED void **state)
{
	struct background kelp;

	listen_with(&kelp, "filter -i far -G 1 -W 1 -w out.pcap");
	assert_int_equal(background_end(&kelp, 0), 0);
	assert_contains(kelp.text, "the last of 1 period is over");
	assert_int_equal(kinds_in(open_written("out.pcap")), 0);
}

static void u_leaves_nothing_in_a_compressor(UNUSED void **state)
{
	struct background kelp;

	listen_with(&kelp, "filter -i far -U -w out.gz");
	send_all_kinds();
	assert_int_equal(run_shell("timeout 20 sh -c 'until [ $(gzip -dc out.gz | wc -c) = %d ]; "
				   "do sleep 0.05; done'",
				   ALL_KINDS_FILE_SIZE)
				 .status,
			 0);
	assert_int_equal(background_end(&kelp, SIGINT), 0);
}

static void statistics_come_from_an_idle_interface(UNUSED void **state)
{
	struct background listener;

	listen_with(&listener, "filter -i far --count >/dev/null");
	kill(listener.pid, SIGUSR1);
	background_read(&listener, '\n');
	assert_string_equal(listener.text, "kelp: so far 0 packets, 0 matched\n");
	background_read(&listener, '\n');
	assert_contains(listener.text, "far: 0 packets read");
	assert_int_equal(background_end(&listener, SIGINT), 0);
}

static void mistakes_are_named(UNUSED void **state)
{
	static const struct {
		const char *arguments, *message;
	} cases[] = {
		{ "filter -i absent", "there is no interface 'absent'" },
		{ "filter -i ''", "needs the name" },
		{ "filter -i far -r /dev/null", "does not go with -i" },
		{ "filter -r /dev/null -Q in", "needs an interface" },
		{ "filter -i far -Q up", "in, out or inout" },
		{ "filter -i far -y RAW", "has no link type RAW, only EN10MB" },
		{ "filter -i far -y cable", "needs a link type" },
		{ "filter -i far -Z no-such-user", "there is no user" },
		{ "filter -i 99", "there is no interface '99'" },
		{ "filter -i far -s 999999", "from 0 to 262144" },
		{ "filter -i far -w never tcp port", "syntax error" },
		{ "filter -i far -w never inbound", "use -i any" },
	};

	require_pair();
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct outcome outcome = run_shell("kelp %s", cases[i].arguments);

		assert_in_range(outcome.status, 2, 3);
		assert_contains(outcome.err, cases[i].message);
	}
	assert_int_not_equal(access(scratch_path("never"), F_OK), 0);
}

static void a_vanished_interface_leaves_a_whole_file(UNUSED void **state)
{
	struct background kelp;

	listen_with(&kelp, "filter -i far -U -w out.pcap");
	send_all_kinds();
	await_size("out.pcap", ALL_KINDS_FILE_SIZE);
	run_shell("PATH=$PATH:/usr/sbin:/sbin; ip link delete far");
	assert_int_equal(background_end(&kelp, 0), 2);
	assert_contains(kelp.text, "capturing failed");
	assert_int_equal(kinds_in(open_written("out.pcap")), 0x3ff);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vlans_match_as_in_tcpdump),
		cmocka_unit_test(a_whole_flow_has_packets_that_the_expression_does_not_match),
		cmocka_unit_test(a_long_list_sees_tagged_packets_too),
		cmocka_unit_test(the_filter_sees_past_the_snap_length),
		cmocka_unit_test(only_p_leaves_the_mode_alone),
		cmocka_unit_test(drops_are_counted),
		cmocka_unit_test(a_small_buffer_lasts_through_a_stall),
		cmocka_unit_test(a_program_writes_as_it_goes_and_dumps_at_the_end),
		cmocka_unit_test(maps_are_reloaded_only_if_asked),
		cmocka_unit_test(a_lost_worker_leaves_a_whole_file),
		cmocka_unit_test(any_has_directions),
		cmocka_unit_test(any_names_interfaces_and_q_picks_a_direction),
		cmocka_unit_test(a_program_runs_on_any_with_each_packet_s_interface),
		cmocka_unit_test(the_kernel_s_filter_loses_nothing),
		cmocka_unit_test(interfaces_go_by_tcpdump_s_numbers),
		cmocka_unit_test(one_period_ends_on_a_silent_interface),
		cmocka_unit_test(u_leaves_nothing_in_a_compressor),
		cmocka_unit_test(statistics_come_from_an_idle_interface),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(a_vanished_interface_leaves_a_whole_file),
	};
	int failures;

	unsetenv("SUDO_UID"); /* the namespace has no such user */
	if (!is_emulated() && enter_private_network())
		sender = open_interface("near");
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	if (sender)
		pcap_close(sender);
	return failures;
}
