/* The line that `kelp filter` prints for a packet, and tcpdump's flags for it. */
#include <pcap/dlt.h>

#include "shapes/literal.h"
#include "tests/support/command.h"
#include "tests/support/replay.h"
#include "tests/support/test.h"
#include "tests/support/traffic.h"

#define MACS "020000000002 020000000001 "
#define IPV4(protocol) "45000000 00000000 40" protocol "0000 0a000001 0a000002 "
#define IPV6(next) \
	"60000000 0000" next "40 20010db8000000000000000000000001 20010db8000000000000000000000002 "
#define TCP(flags) "04000050 00000000 00000000 50" flags " "
#define VXLAN MACS "0800 " IPV4("11") "000912b5 00000000 08000000 00002a00 " MACS "86dd " IPV6("06")
#define ARP(operation) \
	MACS "0806 00010800 060400" operation " 020000000001 0a000001 000000000000 0a000002"

/* What follows the number and comes before the length. */
static const char *line_of(int dlt, const char *hex, const char *options)
{
	struct frame frame = { 0 };

	frame.len = literal_hex(hex, frame.bytes, sizeof(frame.bytes));
	write_frames("in.pcap", dlt, &frame, 1);
	return run_shell("kelp filter -r in.pcap -t %s | sed -z 's/^1 //; s/, length %u\\n//'",
			 options, frame.len)
		.out;
}

static void a_line_shows_each_layer(UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ MACS "0800" IPV4("06") TCP("12"), "",
		  "TCP 10.0.0.1:1024 > 10.0.0.2:80, Flags [S.]" },
		{ MACS "0800" IPV4("06") TCP("00"), "-vv",
		  "TCP 10.0.0.1:1024 > 10.0.0.2:80, Flags [none]" },
		{ MACS "0800" IPV4("06") TCP("ff"), "-q", "TCP 10.0.0.1:1024 > 10.0.0.2:80" },
		{ MACS "0800" IPV4("06") "04000050", "-e",
		  "02:00:00:00:00:01 > 02:00:00:00:00:02 TCP 10.0.0.1:1024 > 10.0.0.2:80" },
		{ MACS "0800" IPV4("06") "04", "", "TCP 10.0.0.1 > 10.0.0.2" },
		{ MACS "0800 45000000", "", "ethertype 0x0800" },
		{ MACS "86dd" IPV6("2c") "11000100 00000000", "",
		  "UDP 2001:db8::1 > 2001:db8::2 fragment" },
		{ MACS "88a8 0005 8100 e007 8847 00063140" IPV4("fd"), "",
		  "vlan 5 vlan 7 mpls 99 proto 253 10.0.0.1 > 10.0.0.2" },
		{ VXLAN TCP("19"), "",
		  "UDP 10.0.0.1:9 > 10.0.0.2:4789 vxlan 42 TCP [2001:db8::1]:1024 > [2001:db8::2]:80, "
		  "Flags [FP.]" },
		{ VXLAN TCP("19"), "-q", "UDP 10.0.0.1:9 > 10.0.0.2:4789" },
		{ ARP("01"), "", "ARP who-has 10.0.0.2 tell 10.0.0.1" },
		{ ARP("02"), "", "ARP 10.0.0.1 is-at 02:00:00:00:00:01" },
		{ MACS "0003 424203", "", "802.3" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(line_of(DLT_EN10MB, cases[i][0], cases[i][1]), cases[i][2]);
}

static void other_links_are_read_too(UNUSED void **state)
{
	assert_string_equal(line_of(DLT_LINUX_SLL2,
				    "08000000 00000001 00010406 0200000000010000" IPV4("01"), "-e"),
			    "ifindex 1 Out 02:00:00:00:00:01 ICMP 10.0.0.1 > 10.0.0.2");
	assert_string_equal(line_of(DLT_PPP, "ff030021" IPV4("01"), ""),
			    "ICMP 10.0.0.1 > 10.0.0.2");
	assert_string_equal(line_of(DLT_PPP, "ff03c021", ""), "PPP");
	assert_string_equal(line_of(DLT_NETLINK, "00", ""), "NETLINK");
}

static void bytes_cannot_steer_the_terminal(UNUSED void **state)
{
	static const char frame[] = MACS "8100 0001 1234 1b5b324a 9b07 0d41 0d0a 09207f";

	assert_string_equal(line_of(DLT_EN10MB, frame, "-A"),
			    "vlan 1 ethertype 0x1234.[2J...A\n\t .\n");
	assert_string_equal(line_of(DLT_EN10MB, frame, "-X -s 21"),
			    "vlan 1 ethertype 0x1234"
			    "\t0x0000:  1b5b 32                                  .[2\n");
	assert_string_equal(line_of(DLT_EN10MB, frame, "-xx -s 17"),
			    "vlan 1 ethertype 0x1234"
			    "\t0x0000:  0200 0000 0002 0200 0000 0001 8100 0001\n\t0x0010:  12\n");
}

static void times_have_five_styles(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "-tt", "10.000000 7.000000 90010.000000\n" },
		{ "-ttt", "00:00:00.000000 -00:00:03.000000 25:00:03.000000\n" },
		{ "-tttt", "1970-01-01 1970-01-01 1970-01-02\n" },
		{ "-ttttt --nano", "00:00:00.000000000 -00:00:03.000000000 25:00:00.000000000\n" },
	};

	write_frames("in.pcap", DLT_EN10MB,
		     (struct frame[]){ { .seconds = 10 }, { .seconds = 7 }, { .seconds = 90010 } },
		     3);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(
			run_shell("TZ=UTC kelp filter -r in.pcap %s | cut -d ' ' -f 2 | xargs",
				  cases[i][0])
				.out,
			cases[i][1]);
	assert_status(run_shell("kelp filter -r in.pcap -tttttt"), 2);
}

static void dumps_are_tcpdump_s(UNUSED void **state)
{
	FILE *file = fopen(scratch_path("mixed"), "we");

	require_package("tcpdump", !run_shell("command -v tcpdump").status);
	assert_non_null(file);
	traffic_write_pcap(file, TRAFFIC_MIXED, 100000);
	assert_int_equal(fclose(file), 0);
	assert_status(run_shell("for f in -x -xx -X -XX; do "
				"tcpdump -nqr - $f <mixed | grep '^\t0x' >a && "
				"kelp filter -r mixed $f | grep '^\t0x' | cmp - a || exit; done"),
		      0);
}

static void code_is_tcpdump_s_without_its_optimiser(UNUSED void **state)
{
	static const char *const options[] = { "-d", "-dd -y RAW", "-ddd -s 96",
					       "-d -r - <in.pcap" };

	require_package("tcpdump", !run_shell("command -v tcpdump").status);
	write_frames("in.pcap", DLT_LINUX_SLL, &(struct frame){ .len = 1 }, 1);
	/* On a file, tcpdump returns that file's snap length. */
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		assert_status(
			run_shell("kelp filter %s tcp port 80 >a && tcpdump -O %s tcp port 80 | "
				  "sed 's/ret *#[0-9]\\{3,\\}/ret      #262144/' | cmp - a",
				  options[i], options[i]),
			0);
	assert_string_equal(run_shell("echo old >w; kelp filter -ddd -r in.pcap -w w; cat w").out,
			    "1\n6 0 0 262144\nold\n");
	assert_contains(run_shell("kelp filter -d -r in.pcap tcp port").err, "syntax error");
	assert_status(run_shell("kelp filter -d --deep tcp"), 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_shows_each_layer),
		cmocka_unit_test(other_links_are_read_too),
		cmocka_unit_test(bytes_cannot_steer_the_terminal),
		cmocka_unit_test(times_have_five_styles),
		cmocka_unit_test(dumps_are_tcpdump_s),
		cmocka_unit_test(code_is_tcpdump_s_without_its_optimiser),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
