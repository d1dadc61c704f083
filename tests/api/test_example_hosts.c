/* The hosts in examples/ give the command's results. */
#include "tests/support/capture_file.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

enum { CONNECTIONS = 700, SYN = 0x02, ACK = 0x10 };

static void add_segment(struct capture_file *file, u16 client, u8 flags, u32 seconds)
{
	const bool is_reply = flags == (SYN | ACK);
	u8 frame[54] = { [12] = 8, [14] = 0x45, [17] = 40, [23] = 6, [46] = 0x50, [47] = flags };

	store16(frame + (is_reply ? 32 : 28), client + 1, false);
	frame[41] = flags == ACK; /* both sides number from 0 */
	frame[45] = !!(flags & ACK);
	frame[is_reply ? 35 : 37] = 80 + client % 2;
	file_pcap_record(file, seconds, frame, sizeof(frame));
}

/* All the handshakes overlap. */
static void save_handshakes(void)
{
	static const u8 steps[] = { SYN, SYN | ACK, ACK };
	struct capture_file file = { 0 };

	require_real_kernel("the sandbox");
	file_pcap_header(&file, PCAP_MICRO, 4, 65535, 1);
	for (u32 step = 0; step < ARRAY_SIZE(steps); step++)
		for (int client = 0; client < CONNECTIONS; client++)
			add_segment(&file, client, steps[step], 1 + step * step);
	file_save(&file, "in.pcap");
}

static void the_loop_counts_matches(UNUSED void **state)
{
	save_handshakes();
	assert_string_equal(
		run_shell("'%s/examples/pcap_loop' in.pcap 'tcp port 81'", BUILD_DIR).out,
		"1050 packets\n");
}

static void shards_keep_flows_whole(UNUSED void **state)
{
	save_handshakes();
	assert_string_equal(
		run_shell("'%s/examples/sharded' '%s' in.pcap | sort | uniq -c | tr -s ' '",
			  BUILD_DIR, EXAMPLE_PROG("handshake_time"))
			.out,
		" 1 2100 packets, 0 dropped\n 700 server 1000000 us, client 3000000 us\n");
}

static void a_packets_text_is_escaped(UNUSED void **state)
{
	static const char frame[60] = "\033[2J\r\n\a\\ \x7f\xc2\x9b~";
	struct capture_file file = { 0 };

	require_real_kernel("the sandbox");
	file_pcap_header(&file, PCAP_MICRO, 4, 65535, 1);
	file_pcap_record(&file, 1, frame, sizeof(frame));
	file_save(&file, "in.pcap");
	assert_string_equal(
		run_shell("'%s/examples/sharded' '%s' in.pcap", BUILD_DIR,
			  TEST_PROG("calls/echo_text"))
			.out,
		"\\x1b[2J\\x0d\\x0a\\x07\\x5c \\x7f\\xc2\\x9b~\n1 packets, 0 dropped\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_loop_counts_matches),
		cmocka_unit_test(shards_keep_flows_whole),
		cmocka_unit_test(a_packets_text_is_escaped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
