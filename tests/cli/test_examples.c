/* Each example does its job with the JSON that comes with it. */
#include <arpa/inet.h>
#include <net/ethernet.h>
#include <pcap/dlt.h>

#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"

#define RUN(name) \
	"kelp run " EXAMPLE_PROG(name) " -r in.pcap --maps " SOURCE_DIR "/examples/" name ".json "

enum { IPV4_SIZE = 20, IPV6_SIZE = 40 };

static void put_be16(u8 *at, u16 value)
{
	memcpy(at, &(u16){ htons(value) }, sizeof(value));
}

static struct frame tcp_frame(const char *source, u16 source_port, const char *destination,
			      u16 port)
{
	struct frame frame = { 0 };
	u8 *ip = frame.bytes + ETH_HLEN, *tcp = ip + IPV4_SIZE;

	if (inet_pton(AF_INET, source, ip + 12)) {
		inet_pton(AF_INET, destination, ip + 16);
		put_be16(ip - 2, ETHERTYPE_IP);
		put_be16(ip + 2, FRAME_SIZE - ETH_HLEN);
		ip[0] = 0x45;
		ip[9] = IPPROTO_TCP;
	} else {
		inet_pton(AF_INET6, source, ip + 8);
		inet_pton(AF_INET6, destination, ip + 24);
		put_be16(ip - 2, ETHERTYPE_IPV6);
		ip[0] = 0x60;
		ip[6] = IPPROTO_TCP;
		tcp = ip + IPV6_SIZE;
	}
	put_be16(tcp, source_port);
	put_be16(tcp + 2, port);
	return frame;
}

static void the_firewall_follows_the_longest_prefix(UNUSED void **state)
{
	const struct frame frames[] = {
		tcp_frame("192.0.2.1", 1, "198.51.100.1", 80),
		tcp_frame("192.0.2.2", 1, "198.51.100.1", 80),
		tcp_frame("192.0.3.2", 1, "198.51.100.1", 80),
		tcp_frame("2001:db8:bad::1", 1, "::1", 80),
		tcp_frame("2001:db8::1", 1, "::1", 80),
	};

	write_frames("in.pcap", DLT_EN10MB, frames, ARRAY_SIZE(frames));
	assert_string_equal(run_shell(RUN("firewall") "--verdicts -").out, "2\n1\n2\n1\n2\n");
}

static void the_firewall_limits_by_packet_time(UNUSED void **state)
{
	struct frame frames[8];

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		frames[i] = tcp_frame(i == 6 ? "10.0.0.2" : "10.0.0.1", 1, "198.51.100.1", 80);
	frames[7].seconds = 1;
	write_frames("in.pcap", DLT_EN10MB, frames, ARRAY_SIZE(frames));
	assert_string_equal(run_shell(RUN("firewall") "--verdicts -").out,
			    "2\n2\n2\n2\n2\n1\n2\n2\n");
	assert_contains(run_shell(RUN("firewall") "--print rules4 --csv").out,
			"\n10.0.0.0/8,LIMIT,5,8\n");
}

static void the_counter_counts_flows(UNUSED void **state)
{
	const struct frame frames[] = {
		tcp_frame("2001:db8::1", 7, "2001:db8::2", 22),
		tcp_frame("10.0.0.1", 1000, "10.0.0.2", 80),
		tcp_frame("10.0.0.1", 1000, "10.0.0.2", 80),
	};

	write_frames("in.pcap", DLT_EN10MB, frames, ARRAY_SIZE(frames));
	assert_contains(
		run_shell(RUN("flow_counter") "--print flows --csv").out,
		"value.packets,value.bytes\n10.0.0.1,10.0.0.2,1000,80,4,6,2,128\n2001:db8::1,2001:db8::2,7,22,6,6,1,64\n");
}

static u16 ones_complement_sum(const u8 *bytes, size_t size)
{
	u32 sum = 0;

	for (size_t i = 0; i < size; i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	return sum % 0xffff;
}

static void the_balancer_wraps_packets_for_every_backend(UNUSED void **state)
{
	enum { CLIENTS = 30 };
	struct frame sent[2 * CLIENTS], forwarded[2 * CLIENTS];
	u32 backends = 0;

	for (u32 i = 0; i < ARRAY_SIZE(sent); i++)
		sent[i] = tcp_frame("10.0.0.1", 1000 + i % CLIENTS, "10.0.0.5", 443);
	write_frames("in.pcap", DLT_EN10MB, sent, ARRAY_SIZE(sent));
	assert_contains(run_shell(RUN("load_balancer") "-w out.pcap").err, "60 packets: 60 XDP_TX");
	assert_int_equal(read_frames("out.pcap", forwarded, ARRAY_SIZE(forwarded)),
			 ARRAY_SIZE(sent));
	for (u32 i = 0; i < ARRAY_SIZE(sent); i++) {
		const u8 *outer = forwarded[i].bytes + ETH_HLEN;

		assert_int_equal(forwarded[i].len, FRAME_SIZE + IPV4_SIZE);
		assert_int_equal(outer[9], IPPROTO_IPIP);
		assert_int_equal(ones_complement_sum(outer, IPV4_SIZE), 0);
		assert_memory_equal(outer + 12, ((u8[]){ 203, 0, 113, 1, 203, 0, 113 }), 7);
		assert_memory_equal(outer + IPV4_SIZE, sent[i].bytes + ETH_HLEN,
				    FRAME_SIZE - ETH_HLEN);
		assert_memory_equal(forwarded[i].bytes, forwarded[i % CLIENTS].bytes,
				    forwarded[i].len);
		backends |= BIT(outer[19] % 32);
	}
	assert_int_equal(backends, BIT(10) | BIT(11) | BIT(12));
}

static void a_bare_name_that_is_no_file_is_an_example(void **state UNUSED)
{
	struct outcome outcome = run_shell("mkdir firewall && kelp verify firewall && "
					   "kelp inspect firewall && kelp disasm server_name");

	assert_status(outcome, 0);
	assert_contains(outcome.out, "rules4");
	outcome = run_shell("kelp run firewall --maps firewall --dump -");
	assert_contains(outcome.out, "192.0.2.0/24");
	assert_null(strstr(outcome.err, "note"));
	outcome = run_shell("kelp run firewall --maps firewall.json --dump -");
	assert_contains(outcome.out, "192.0.2.0/24");
	assert_contains(outcome.err, "this uses the example's");

	/* What may be a file of the user's is never taken for an example. */
	assert_status(run_shell("kelp verify ./server_name"), 2);
	assert_status(run_shell("kelp verify server_name.bpf.o"), 2);
	assert_status(
		run_shell("kelp run " EXAMPLE_PROG("firewall") " --maps firewall.json --dump -"),
		2);
	outcome =
		run_shell("cp " EXAMPLE_PROG("firewall") " server_name; kelp inspect server_name");
	assert_contains(outcome.out, "rules4");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bare_name_that_is_no_file_is_an_example),
		cmocka_unit_test(the_firewall_follows_the_longest_prefix),
		cmocka_unit_test(the_firewall_limits_by_packet_time),
		cmocka_unit_test(the_counter_counts_flows),
		cmocka_unit_test(the_balancer_wraps_packets_for_every_backend),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
