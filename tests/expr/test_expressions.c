/* What expressions mean beyond libpcap's verdicts: options, names, errors and limits. */
#include <netdb.h>
#include <pcap/pcap.h>
#include <pthread.h>

#include "expr/expr.h"
#include "tests/support/test.h"

static struct kelp_error error;
static struct kelp_options options;
static u32 queries;

/* IPv4 from 192.0.2.1 to 10.0.0.255, with a TCP header from port 1 to port 2 and FIN set. */
static const u8 segment[40] = { 0x45, [9] = 6, [12] = 192, 0, 2, 1, 10,	     0,
				0,    255,     0,	   1, 0, 2, [33] = 1 };

static u32 resolve(const char *name, struct host_address *addresses, u32 room UNUSED)
{
	queries++;
	addresses[0] = (struct host_address){ true, { 0x20, 0x01, 0x0d, 0xb8, [15] = 1 } };
	addresses[1] = (struct host_address){ false, { 192, 0, 2, 1 } };
	return strstr(name, "nowhere") ? 0 : 2;
}

static int compile_as(__typeof__(expr_compile) *compile, const char *expr, int dlt,
		      struct expr_code *code)
{
	return compile(&(struct expr_request){ dlt, &options, resolve },
		       &(struct expr_text){ "f", expr, .size = strlen(expr) }, code, &error);
}

static int outcome_of(const char *expr, int dlt)
{
	struct expr_code code;
	const int err = compile_as(expr_compile, expr, dlt, &code);

	free(code.bytes);
	return err;
}

static bool matches(const char *expr, int dlt, const void *bytes, u32 size)
{
	struct kelp_packet packet = { .data = (u8 *)bytes, .len = size };
	struct expr_code code;
	struct kelp *kelp;
	u32 verdict;

	if (compile_as(expr_compile, expr, dlt, &code))
		fail_msg("%s", error.message);
	kelp = kelp_open(&(struct kelp_source){ .bytes = code.bytes,
						.size = code.size,
						.format = KELP_FORMAT_COMPILED },
			 &(struct kelp_options){ .flags = KELP_IN_PROCESS }, &error);
	assert_non_null(kelp);
	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	kelp_close(kelp);
	free(code.bytes);
	return verdict;
}

static bool matches_segment(const char *expr, u32 size)
{
	return matches(expr, DLT_RAW, segment, size);
}

static int reset(void **state UNUSED)
{
	options = (struct kelp_options){ 0 };
	queries = 0;
	return 0;
}

static void loopback_follows_the_captures_byte_order(void **state UNUSED)
{
	const u32 ipv4 = 2, other_order = __builtin_bswap32(ipv4), darwin_ipv6 = 30;

	assert_true(matches("ip", DLT_NULL, &ipv4, 4));
	assert_true(matches("ip6", DLT_NULL, &darwin_ipv6, 4));
	options.flags = KELP_EXPR_SWAPPED;
	assert_false(matches("ip", DLT_NULL, &ipv4, 4));
	assert_true(matches("ip", DLT_NULL, &other_order, 4));
}

static void broadcast_uses_the_netmask(void **state UNUSED)
{
	assert_false(matches_segment("ip broadcast", 20));
	options.netmask = 0xffffff00;
	assert_true(matches_segment("ip broadcast", 20));
}

static void a_short_packet_is_not_lost_to_a_test_that_it_does_not_need(void **state UNUSED)
{
	assert_true(matches_segment("tcp[20] = 0xff or tcp[tcpflags] & tcp-fin != 0", 40));
	assert_true(matches_segment("not (tcp[20] = 0xff and udp)", 40));
	assert_true(matches_segment("ip[9] / ip[8] = 1 or tcp", 40));
	assert_true(matches_segment("host 192.0.2.1", 16));
	assert_true(matches_segment("", 0));
	assert_false(matches_segment("tcp[20] = 0xff or not tcp[20] = 0xff", 40));
	assert_false(matches_segment("not ip[9] % ip[8] = 1", 40));
	assert_false(matches_segment("not host 192.0.2.2", 16));
}

static void arithmetic_before_a_frame_test_does_no_harm(void **state UNUSED)
{
	u8 frame[80] = { [2] = 8, [8] = 0x08, [32] = 0xaa, 0xaa, 3, [38] = 8 };

	memcpy(frame + 40, segment, sizeof(segment));
	assert_true(matches("radio[2] = 8 and tcp port 2", DLT_IEEE802_11_RADIO, frame, 80));
	assert_true(matches("len > 9 and src 192.0.2.1", DLT_IEEE802_11_RADIO, frame, 80));
}

static void names_stand_for_all_their_addresses(void **state UNUSED)
{
	assert_true(matches_segment("src www.example", 20));
	assert_true(matches_segment("not dst one and not two", 20));
	assert_false(matches_segment("ip6 host www.example", 20));
	options.flags = KELP_EXPR_DEEP;
	queries = 0;
	assert_false(matches_segment("src and dst host 0.pool.example.", 20));
	assert_int_equal(queries, 1);
	assert_int_equal(outcome_of("host nowhere", DLT_RAW), -EINVAL);
	assert_string_equal(error.message, "f:1:6: unknown host 'nowhere'");
}

static void only_a_plain_name_goes_to_the_resolver(void **state UNUSED)
{
	static const char *const texts[] = {
		"host 10.0.0.1.5",   "host 10.0.O.1",	"host 10.0.0.x",       "host 10.0.0.1-9",
		"host 10.0.0.1.",    "host 10..0.1",	"host aa-bb-cc-dd-ee", "host 0x7f.1",
		"host \\a/b",	     "host a..b",	"host 1.2.3.4 or 80a", "tcp or udpp",
		"host a or prot 80", "host a and port", "tcp host a",	       "port 80 or htp",
		"decnet host a",     "addr1 a",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (outcome_of(texts[i], DLT_EN10MB) != -EINVAL || queries)
			fail_msg("%s", texts[i]);
}

static bool has_no_protocols;

__typeof__(getprotobyname_r) __real_getprotobyname_r, __wrap_getprotobyname_r;

int __wrap_getprotobyname_r(const char *name, struct protoent *entry, char *buffer, size_t size,
			    struct protoent **found)
{
	return __real_getprotobyname_r(has_no_protocols ? "?" : name, entry, buffer, size, found);
}

static void names_of_protocols_need_their_file(void **state UNUSED)
{
	has_no_protocols = true;
	assert_int_equal(outcome_of("ip proto \\udp", DLT_EN10MB), -ENOENT);
	assert_int_equal(outcome_of("ip6 protochain gre", DLT_EN10MB), -ENOENT);
	assert_int_equal(outcome_of("proto 6 or \\udp", DLT_EN10MB), -ENOENT);
	assert_int_equal(outcome_of("ether proto \\arp or ip proto 17 or tcp", DLT_EN10MB), 0);
	has_no_protocols = false;
}

static void errors_give_the_place_and_the_word(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "host 10.0.0.1\nor 10.0.0.2,\n", "f:2:12: syntax error: ',' cannot be part" },
		{ "tcp port\n\n",
		  "f:1:9: syntax error: expected an address, a number or a name after 'port'" },
		{ "tcp udp", "f:1:5: syntax error: expected 'and' or 'or', not 'udp'" },
		{ "tcp or\r\n (udp or (ip)", "f:2:2: syntax error: this '(' is never closed" },
		{ "ip[1:3] = 0", "f:1:6: syntax error: expected a size of 1, 2 or 4, not '3'" },
		{ "ip[0] & 1", "f:1:10: syntax error: expected a comparison" },
		{ "port 080", "f:1:6: syntax error: '080' starts with 0" },
		{ "port 1 \xe2\x80\x93", "f:1:8: syntax error: '\xe2\x80\x93' cannot" },
		{ "port \x1b[2J", "f:1:6: syntax error: '?' is the control character 0x1b" },
		{ "ether host 1:2:3:4:5", "f:1:12: syntax error: '1:2:3:4:5' is neither" },
		{ "port 1 or 70000", "f:1:11: illegal port number '70000'" },
		{ "net 10.0.0.1/8", "f:1:5: non-network bits set in '10.0.0.1/8'" },
		{ "host 10.0.0.0/8", "f:1:6: '10.0.0.0/8' has a mask, so it needs 'net'" },
		{ "host 10.0.0.256", "f:1:6: invalid IPv4 address '10.0.0.256'" },
		{ "ip6 host 10.0.0.1", "f:1:10: 'ip6 host' cannot be applied to '10.0.0.1'" },
		{ "vlan 4096", "f:1:6: VLAN tag '4096' is greater than the maximum, 4095" },
		{ "len / 0 = 1", "f:1:5: division by zero" },
		{ "ip or llc xx", "f:1:7: unknown LLC type name \"xx\"" },
		{ "host @list", "f:1:6: '@list' names a file, which takes KELP_EXPR_FILES" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(outcome_of(cases[i][0], DLT_EN10MB), -EINVAL);
		assert_contains(error.message, cases[i][1]);
	}
}

static void a_wrong_expression_differs_from_a_wrong_link_type(void **state UNUSED)
{
	assert_int_equal(outcome_of("port 70000", DLT_RAW), -EINVAL);
	assert_int_equal(outcome_of("tcp and and", DLT_USB_LINUX), -EINVAL);
	assert_contains(error.message, "syntax error");
	assert_int_equal(outcome_of("tcp", -1), -EINVAL);

	assert_int_equal(outcome_of("vlan", DLT_RAW), -EPROTONOSUPPORT);
	assert_contains(error.message, "VLAN");
	assert_int_equal(outcome_of("tcp", DLT_USB_LINUX), -EPROTONOSUPPORT);
	assert_int_equal(outcome_of("ether host 0:1:2:3:4:5", DLT_NULL), -EPROTONOSUPPORT);
	assert_int_equal(outcome_of("type mgt", DLT_EN10MB), -EPROTONOSUPPORT);
	assert_int_equal(outcome_of("inbound", DLT_EN10MB), -EPROTONOSUPPORT);
}

/* @open, @times over, then @middle, then @close as often. */
static char *nested(const char *open, u32 times, const char *middle, const char *close)
{
	char *expr = malloc(times * (strlen(open) + strlen(close)) + strlen(middle) + 1),
	     *end = expr;

	assert_non_null(expr);
	for (u32 i = 0; i < times; i++)
		end = stpcpy(end, open);
	for (end = stpcpy(end, middle); times--;)
		end = stpcpy(end, close);
	return expr;
}

static int outcome_of_nested(const char *open, u32 times, const char *middle, const char *close)
{
	char *expr = nested(open, times, middle, close);
	const int err = outcome_of(expr, DLT_EN10MB);

	free(expr);
	return err;
}

static void past_a_limit_it_is_refused(void **state UNUSED)
{
	assert_int_equal(outcome_of_nested("", 16 << 20, "ip", " "), -E2BIG);
	assert_int_equal(outcome_of_nested("len + (", 100, "len", ")=0"), -EINVAL);
	assert_int_equal(outcome_of_nested("len % ", 100, "len = 0", ""), -E2BIG);
	assert_int_equal(outcome_of_nested("vxlan and ", 5, "ip", ""), 0);
	assert_int_equal(outcome_of_nested("vxlan and ", 6, "ip", ""), -E2BIG);
	assert_int_equal(outcome_of_nested("vlan or ", 257, "stp", ""), -E2BIG);
}

static void *compile_deep_trees(void *failures)
{
	static const char *const shapes[][3] = {
		{ "(", "ip", ")" },
		{ "not ", "ip", "" },
		{ "(ip or not (arp and ", "tcp", "))" },
		{ "", "ip", " or len = 1 and greater 2" },
		{ "", "0 = len", " + len" },
		{ "- ", "len = 1", "" },
		{ "vlan or ", "ip", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
		*(u32 *)failures +=
			!!outcome_of_nested(shapes[i][0], 10000, shapes[i][1], shapes[i][2]);
	*(u32 *)failures += !!outcome_of_nested("vlan or ", 256, "stp", "");
	return NULL;
}

static void a_small_stack_is_enough_at_any_depth(void **state UNUSED)
{
	pthread_attr_t attributes;
	pthread_t thread;
	u32 failures = 0;

	pthread_attr_init(&attributes);
	assert_int_equal(pthread_attr_setstacksize(&attributes, 192 << 10), 0);
	assert_int_equal(pthread_create(&thread, &attributes, compile_deep_trees, &failures), 0);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
	assert_int_equal(failures, 0);
}

static void jumps_reach_across_long_code(void **state UNUSED)
{
	char *expr = nested("(ip[8] > ip[9] or ip[0] > ip[1] and ", 1500, "tcp", ")");

	assert_true(matches_segment(expr, 20));
	assert_false(matches_segment(expr, 9));
	free(expr);
}

static int classic_outcome(const char *expr)
{
	struct expr_code code;
	const int err = compile_as(expr_compile_classic, expr, DLT_RAW, &code);

	if (!err) {
		assert_true(bpf_validate(code.bytes, (int)(code.size / sizeof(struct bpf_insn))));
		assert_true(bpf_filter(code.bytes, segment, sizeof(segment), sizeof(segment)));
	}
	free(code.bytes);
	return err;
}

static void classic_code_is_valid_or_refused(void **state UNUSED)
{
	char *most = nested("dst port 9 or ", 999, "tcp", ""),
	     *more = nested("ip or ", 1000, "ip", "");

	assert_int_equal(classic_outcome("ip src one and not ip6 host (two or three)"), 0);
	assert_int_equal(queries, 3);
	assert_int_equal(classic_outcome(most), 0);
	assert_int_equal(classic_outcome(more), -E2BIG);
	assert_int_equal(classic_outcome("vxlan"), -EOPNOTSUPP);
	options.flags = KELP_EXPR_DEEP;
	assert_int_equal(classic_outcome("tcp"), -EOPNOTSUPP);
	free(most);
	free(more);
}

static void live_the_outer_tag_is_as_if_removed(void **state UNUSED)
{
	static const char *const true_of_it[] = {
		"tcp port 2",	       "vlan 5 and tcp",	   "len = 54",
		"ether[12:2] = 0x800", "ether[10:4] = 0x01020800", "ether[len - 7] = 1",
		"ifindex 7",	       "ip protochain 6",
	};
	u8 frame[58] = { [10] = 1, 2, 0x81, 0, 0, 5, 8, 0 };

	memcpy(frame + 18, segment, sizeof(segment));
	assert_false(matches("tcp port 2", DLT_EN10MB, frame, sizeof(frame)));
	options.interface = 7;
	for (size_t i = 0; i < ARRAY_SIZE(true_of_it); i++)
		if (!matches(true_of_it[i], DLT_EN10MB, frame, sizeof(frame)))
			fail_msg("%s", true_of_it[i]);
	assert_false(matches("vlan and vlan", DLT_EN10MB, frame, sizeof(frame)));
	assert_int_equal(outcome_of("inbound", DLT_EN10MB), -EOPNOTSUPP);
}

#define TEST(name) cmocka_unit_test_setup(name, reset)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(loopback_follows_the_captures_byte_order),
		TEST(broadcast_uses_the_netmask),
		TEST(a_short_packet_is_not_lost_to_a_test_that_it_does_not_need),
		TEST(arithmetic_before_a_frame_test_does_no_harm),
		TEST(names_stand_for_all_their_addresses),
		TEST(only_a_plain_name_goes_to_the_resolver),
		TEST(names_of_protocols_need_their_file),
		TEST(errors_give_the_place_and_the_word),
		TEST(a_wrong_expression_differs_from_a_wrong_link_type),
		TEST(past_a_limit_it_is_refused),
		TEST(a_small_stack_is_enough_at_any_depth),
		TEST(jumps_reach_across_long_code),
		TEST(classic_code_is_valid_or_refused),
		TEST(live_the_outer_tag_is_as_if_removed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
