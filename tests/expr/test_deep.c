/* Deep expressions and `vxlan`, on one segment in every wrapping of the table. */
#include <errno.h>
#include <pcap/dlt.h>

#include "base/encapsulations.h"
#include "kelp.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

/* In hexadecimal, with each type or protocol as an argument. */
#define ETHER(type) "020000000001020000000002" type
#define INNER_ETHER(type) "0200000000aa0200000000bb" type
#define IP(protocol) "450000000000000040" protocol "0000c6336401c6336402"
#define IP6(protocol)                      \
	"600000000000" protocol "40"       \
	"20010db8000000000000000000000001" \
	"20010db8000000000000000000000002"
#define UDP(port) "c000" port "00000000"
#define SYN "9c4001bb00000000000000005002000000000000"
#define SEGMENT "450000280000000040060000c0000201c0000202" SYN
#define FRAME INNER_ETHER("0800") SEGMENT
#define OVER_IP(protocol) ETHER("0800") IP(protocol)
#define VXLAN OVER_IP("11") UDP("12b5") "0800000000000700"
#define OPTIONS(protocol) protocol "00010400000000"
#define OPTIONS_4 OPTIONS("3c") OPTIONS("3c") OPTIONS("3c") OPTIONS("3c")

enum { MAX_FRAME = 512, LANE_PACKETS = 32 };

struct wrapping {
	int dlt;
	const char *hex;
	const char *also; /* what else is true of it */
};

/* clang-format off */
static const struct wrapping wrappings[] = {
	{ DLT_EN10MB, ETHER("0800") SEGMENT, "not vlan and not ip6" },
	{ DLT_EN10MB, ETHER("8100") "e0070800" SEGMENT, "vlan 7 and vlan and not vlan 8" },
	{ DLT_EN10MB, ETHER("88a8") "00089100" "00078100" "00060800" SEGMENT, "vlan 6 and vlan 8" },
	{ DLT_EN10MB, ETHER("8847") "00010040" "00011140" SEGMENT, "mpls 17 and mpls 16" },
	{ DLT_EN10MB, ETHER("8848") "00011140" "00000000" FRAME, "mpls 17" },
	{ DLT_EN10MB, ETHER("8864") "1100003b0000" "0021" SEGMENT, "pppoes 0x3b" },
	{ DLT_EN10MB, OVER_IP("04") SEGMENT, "ip proto 4 and host 198.51.100.1" },
	{ DLT_EN10MB, OVER_IP("29") IP6("04") SEGMENT, "host 2001:db8::2" },
	{ DLT_EN10MB, OVER_IP("33") "040100000000000000000000" SEGMENT, "ah" },
	{ DLT_EN10MB, OVER_IP("2f") "00000800" SEGMENT, "ip proto 47" },
	{ DLT_EN10MB, OVER_IP("2f") "b0006558" "000000000000000900000001" FRAME, "ether dst 2:0:0:0:0:aa" },
	{ DLT_EN10MB, OVER_IP("2f") "3081880b" "000000010000000100000001" "ff030021" SEGMENT, "ip" },
	{ DLT_EN10MB, OVER_IP("2f") "000088be" FRAME, "ether src 2:0:0:0:0:2" },
	{ DLT_EN10MB, OVER_IP("2f") "100088be00000001" "1000000100000000" FRAME, "ip" },
	{ DLT_EN10MB, OVER_IP("2f") "000022eb" "200000010000000000000001" "0000000000000000" FRAME, "ip" },
	{ DLT_EN10MB, VXLAN FRAME, "vxlan 7 and udp port 4789 and not vxlan 8 and not geneve" },
	{ DLT_EN10MB, VXLAN INNER_ETHER("8100") "00050800" SEGMENT, "vlan 5 and ether[5] = 0xaa" },
	{ DLT_EN10MB, OVER_IP("11") UDP("17c1") "0100655800000900" "00000000" FRAME, "geneve 9" },
	{ DLT_EN10MB, ETHER("86dd") IP6("11") UDP("17c1") "0000080000000900" SEGMENT, "geneve 9" },
	{ DLT_EN10MB, OVER_IP("11") UDP("0868") "30ff000000000001" SEGMENT, "udp" },
	{ DLT_EN10MB, OVER_IP("11") "0868c00000000000" "32ff000000000001" "00010000" SEGMENT, "udp" },
	{ DLT_EN10MB, OVER_IP("11") UDP("0868") "34ff000000000001" "00000085" "01000900" SEGMENT, "udp" },
	{ DLT_EN10MB, ETHER("86dd") IP6("00") OPTIONS("2c") "0400000100000001" SEGMENT, "ip6 protochain 44" },
	{ DLT_RAW, IP6("3c") OPTIONS_4 OPTIONS_4 OPTIONS_4 OPTIONS_4 OPTIONS_4 OPTIONS("04") SEGMENT, "ip6" },
	{ DLT_LINUX_SLL, "0000000100060200000000020000" "8100" "00070800" SEGMENT, "vlan 7 and inbound" },
	{ DLT_LINUX_SLL2, "0800000000000002000104060200000000020000" IP("2f") "00006558" FRAME,
	  "ether dst 2:0:0:0:0:aa and outbound" },
	{ DLT_NULL, "1e000000" IP6("04") SEGMENT, "ip6" },
	{ DLT_LOOP, "00000002" IP("04") SEGMENT, "not ip6" },
	{ DLT_PPP, "ff030281" "00011140" SEGMENT, "mpls 17" },
	{ DLT_IEEE802_11, "08000000" "020000000001020000000002020000000003" "0000" "aaaa030000000800"
	  IP("04") SEGMENT, "wlan src 2:0:0:0:0:2 and type data" },
};
/* clang-format on */

static u32 from_hex(const char *hex, u8 bytes[MAX_FRAME])
{
	u32 size = 0;

	for (; *hex; hex += 2)
		bytes[size++] = (u8)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	return size;
}

static struct kelp *open_expression(const char *text, int dlt, u32 flags)
{
	struct kelp_error error;
	struct kelp *kelp =
		kelp_open_expr(text, dlt, &(struct kelp_options){ .flags = flags }, &error);

	if (!kelp)
		fail_msg("%s", error.message);
	return kelp;
}

/* Enough copies for lanes. */
static bool selects(struct kelp *kelp, const u8 *bytes, u32 size)
{
	struct kelp_packet packets[LANE_PACKETS];
	u32 verdicts[LANE_PACKETS];

	for (u32 i = 0; i < LANE_PACKETS; i++)
		packets[i] = (struct kelp_packet){ .data = (u8 *)bytes, .len = size };
	assert_int_equal(kelp_run(kelp, packets, LANE_PACKETS, verdicts), 0);
	assert_int_equal(verdicts[0], verdicts[LANE_PACKETS - 1]);
	return verdicts[0];
}

static bool matches_on(int dlt, u32 flags, const char *text, const char *hex, u32 cut)
{
	struct kelp *kelp = open_expression(text, dlt, flags);
	u8 bytes[MAX_FRAME];
	const bool is_selected = selects(kelp, bytes, from_hex(hex, bytes) - cut);

	kelp_close(kelp);
	return is_selected;
}

static bool deep_matches(const char *text, const char *hex, u32 cut)
{
	return matches_on(DLT_EN10MB, KELP_EXPR_DEEP | KELP_IN_PROCESS, text, hex, cut);
}

static void the_segment_is_found_in_every_wrapping(void **state UNUSED)
{
	static const u32 engines[] = { 0, KELP_IN_PROCESS | KELP_NO_LANES,
				       KELP_IN_PROCESS | KELP_INTERPRET };

	for (size_t i = 0; i < ARRAY_SIZE(wrappings); i++) {
		const struct wrapping *w = &wrappings[i];
		char text[256];

		snprintf(text, sizeof(text),
			 "src 192.0.2.1 and tcp dst port 443 and tcp[tcpflags] = tcp-syn and "
			 "not (src port 443 or dst 192.0.2.1 or icmp) and %s",
			 w->also);
		if (!matches_on(w->dlt, KELP_EXPR_DEEP | engines[i % ARRAY_SIZE(engines)], text,
				w->hex, 0))
			fail_msg("wrapping %zu: %s", i, text);
	}
}

static void transport_tests_cover_ipv6_but_no_later_fragment(void **state UNUSED)
{
	assert_true(deep_matches("tcp[13] = 2", ETHER("86dd") IP6("06") SYN, 0));
	assert_true(deep_matches("tcp[13] = 2 and port 443",
				 ETHER("86dd") IP6("00") OPTIONS("06") SYN, 0));
	assert_true(deep_matches("tcp and not port 443 and not tcp[13] = 2",
				 ETHER("86dd") IP6("2c") "0600000800000001" SYN, 0));
	assert_false(deep_matches("ip[0] + udp[0] > 0", ETHER("0800") SEGMENT, 0));
}

static void what_is_cut_off_is_unknown_outside_and_absent_inside(void **state UNUSED)
{
	assert_false(
		deep_matches("port 443 or not port 443", ETHER("8100") "00070800" SEGMENT, 20));
	assert_false(deep_matches("tcp or not tcp", ETHER("0800") SEGMENT, 35));
	assert_false(deep_matches("ip or not ip", ETHER("8100") "0007", 0));
	assert_true(deep_matches("host 192.0.2.2 and not port 443", VXLAN FRAME, 20));
	assert_true(deep_matches("vxlan 7 and not tcp and not arp", VXLAN FRAME, 45));
}

static void what_libpcap_compiles_is_found_behind_tags(void **state UNUSED)
{
	assert_true(deep_matches("stp and llc",
				 ETHER("8100") "00070026"
					       "4242030000",
				 0));
	assert_true(deep_matches("stp", VXLAN INNER_ETHER("0026") "4242030000", 0));
	assert_false(deep_matches("llc", ETHER("8847") "00010140" SEGMENT, 0));
}

static void a_link_without_ip_is_refused_as_ever(void **state UNUSED)
{
	const struct kelp_options options = { .flags = KELP_EXPR_DEEP | KELP_IN_PROCESS };
	struct kelp_error error;

	assert_null(kelp_open_expr("tcp", DLT_NFLOG, &options, &error));
	assert_int_equal(error.code, -EPROTONOSUPPORT);
	assert_true(matches_on(DLT_NFLOG, options.flags, "link[0] = 2", "02", 0));
}

static void vxlan_shifts_offsets_unless_it_is_deep(void **state UNUSED)
{
	static const char over_ipv6[] =
		ETHER("86dd") IP6("11") UDP("12b5") "0800000000000700" INNER_ETHER("0026") "424203";
	const u32 flags = KELP_IN_PROCESS;

	assert_true(matches_on(DLT_EN10MB, flags,
			       "udp and vxlan 7 and tcp port 443 and not udp and "
			       "ether dst 2:0:0:0:0:aa and ip[19] = 2",
			       VXLAN FRAME, 0));
	assert_true(matches_on(DLT_EN10MB, flags, "vxlan and vxlan and vlan 5 and host 192.0.2.1",
			       VXLAN VXLAN INNER_ETHER("8100") "00050800" SEGMENT, 0));
	assert_true(matches_on(DLT_EN10MB, flags, "vxlan 7 and stp", over_ipv6, 0));
	assert_false(matches_on(DLT_EN10MB, flags, "vxlan 8", VXLAN FRAME, 0));
}

static bool walk_finds_port(int dlt, const u8 *bytes, u32 size)
{
	struct packet_walk walk = { .key = key_of_link(dlt) };

	do {
		if (walk.key == KEY_PROTOCOL + 6 && walk.offset + 4 <= size &&
		    (bytes[walk.offset + 2] << 8 | bytes[walk.offset + 3]) == 443)
			return true;
	} while (encapsulation_step(&walk, bytes, size));
	return false;
}

static void the_walks_in_c_and_in_ebpf_agree_on_damaged_packets(void **state UNUSED)
{
	struct random random = { 1 };
	u32 found = 0, tried = 0;

	for (const struct wrapping *w = wrappings; w < wrappings + ARRAY_SIZE(wrappings); w++) {
		struct kelp *kelp;

		if (key_of_link(w->dlt) == KEY_NOTHING)
			continue;
		kelp = open_expression("tcp dst port 443", w->dlt,
				       KELP_EXPR_DEEP | KELP_IN_PROCESS);
		for (u32 i = 0; i < 400; i++, tried++) {
			u8 bytes[MAX_FRAME];
			u32 size = from_hex(w->hex, bytes);

			assert_true(size > 0);
			for (u32 flips = 1 + i % 4; flips--;)
				bytes[random_below(&random, size)] ^= 1 << random_below(&random, 8);
			size -= random_percent(&random, 30) ? random_below(&random, size) : 0;
			found += walk_finds_port(w->dlt, bytes, size);
			if (selects(kelp, bytes, size) != walk_finds_port(w->dlt, bytes, size))
				fail_msg("wrapping %td, round %u", w - wrappings, i);
		}
		kelp_close(kelp);
	}
	assert_in_range(found, tried / 4, tried * 3 / 4);
}

/* Where an ordinary expression has them. */
static void plain_packets_run_in_lanes(void **state UNUSED)
{
	struct kelp *ordinary = open_expression("tcp port 80", DLT_EN10MB, KELP_IN_PROCESS);
	struct kelp *deep =
		open_expression("tcp port 80", DLT_EN10MB, KELP_IN_PROCESS | KELP_EXPR_DEEP);

	assert_int_equal(kelp_get_info(deep)->flags & KELP_INFO_LANES,
			 kelp_get_info(ordinary)->flags & KELP_INFO_LANES);
	kelp_close(ordinary);
	kelp_close(deep);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_segment_is_found_in_every_wrapping),
		cmocka_unit_test(transport_tests_cover_ipv6_but_no_later_fragment),
		cmocka_unit_test(what_is_cut_off_is_unknown_outside_and_absent_inside),
		cmocka_unit_test(what_libpcap_compiles_is_found_behind_tags),
		cmocka_unit_test(a_link_without_ip_is_refused_as_ever),
		cmocka_unit_test(vxlan_shifts_offsets_unless_it_is_deep),
		cmocka_unit_test(the_walks_in_c_and_in_ebpf_agree_on_damaged_packets),
		cmocka_unit_test(plain_packets_run_in_lanes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
