/* Expressions to classic BPF: savefile rules, the kinds of failure, and the limits. */
#include <errno.h>
#include <pcap/pcap.h>
#include <pthread.h>

#include "api/classic.h"
#include "expr/expr.h"
#include "bytecode/classic/classic.h"
#include "tests/support/test.h"

static struct kelp_error error;

/* Handles share an expression as classic BPF, so it must also pass the check for that. */
static int outcome_of(const char *expr, int dlt)
{
	struct expr_code code;
	int err = expr_compile(expr, dlt, NULL, &code, &error);

	if (err)
		return err;
	err = classic_check("test", (struct span){ code.bytes, code.size }, &error);
	free(code.bytes);
	return err;
}

static bool matches(const char *expr, int dlt, struct kelp_options options, const void *packet,
		    u32 size)
{
	struct expr_code code;
	bool matched;

	assert_int_equal(expr_compile(expr, dlt, &options, &code, NULL), 0);
	matched = bpf_filter(code.bytes, packet, size, size);
	free(code.bytes);
	return matched;
}

static void loopback_follows_the_captures_byte_order(void **state UNUSED)
{
	const struct kelp_options native = { 0 }, swapped = { .flags = KELP_EXPR_SWAPPED };
	const u32 ipv4 = 2, other_order = __builtin_bswap32(ipv4), darwin_ipv6 = 30;

	assert_true(matches("ip", DLT_NULL, native, &ipv4, 4));
	assert_false(matches("ip", DLT_NULL, swapped, &ipv4, 4));
	assert_true(matches("ip", DLT_NULL, swapped, &other_order, 4));
	assert_true(matches("ip6", DLT_NULL, native, &darwin_ipv6, 4));
}

static void broadcast_uses_the_netmask(void **state UNUSED)
{
	const u8 packet[20] = { 0x45, [16] = 10, 0, 0, 255 };

	assert_true(matches("ip broadcast", DLT_RAW, (struct kelp_options){ .netmask = 0xffffff00 },
			    packet, 20));
	assert_false(matches("ip broadcast", DLT_RAW, (struct kelp_options){ 0 }, packet, 20));
	assert_true(matches("", DLT_RAW, (struct kelp_options){ 0 }, packet, 20));
}

static bool has_no_protocols;

int __real_pcap_nametoproto(const char *name);
int __wrap_pcap_nametoproto(const char *name);

int __wrap_pcap_nametoproto(const char *name)
{
	return has_no_protocols ? 0 : __real_pcap_nametoproto(name);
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

static void a_wrong_expression_differs_from_a_wrong_link_type(void **state UNUSED)
{
	assert_int_equal(outcome_of("tcp port", DLT_EN10MB), -EINVAL);
	assert_contains(error.message, "syntax error");
	assert_int_equal(outcome_of("port 70000", DLT_RAW), -EINVAL);
	assert_int_equal(outcome_of("ip proto \\nonesuch", DLT_EN10MB), -EINVAL);
	assert_int_equal(outcome_of("tcp and udp", DLT_EN10MB), -EINVAL);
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

static int outcome_of_repeating(const char *first, const char *next, u32 times)
{
	char *expr = calloc(strlen(first) + times * strlen(next) + 1, 1), *end;
	int err;

	assert_non_null(expr);
	for (end = stpcpy(expr, first); times--;)
		end = stpcpy(end, next);
	err = outcome_of(expr, DLT_EN10MB);
	free(expr);
	return err;
}

static void long_expressions_are_refused(void **state UNUSED)
{
	assert_int_equal(outcome_of_repeating("len = 1", " or len = 2", 999), 0);
	assert_int_equal(outcome_of_repeating("len = 1", " or len = 2", 1000), -E2BIG);
	assert_contains(error.message, "1000 terms");
	assert_int_equal(outcome_of_repeating("port 1", "&&2", 500), -E2BIG);
	assert_int_equal(outcome_of_repeating("host ::", "and::", 1000), -E2BIG);
	assert_int_equal(outcome_of_repeating("port 1", "||2", MAX_SET_MEMBERS - 1), 0);
	assert_int_equal(outcome_of_repeating("port 1", "||2", MAX_SET_MEMBERS), -E2BIG);
	assert_int_equal(outcome_of_repeating("0 = len", "+len", 2049), -E2BIG);
	assert_int_equal(outcome_of_repeating("ip", " ", 16 << 20), -E2BIG);
}

static void nothing_is_taken_for_a_sockets_metadata(void **state UNUSED)
{
	assert_int_equal(outcome_of("tcp or ether[0xfffff000] = 0", DLT_EN10MB), 0);
	assert_int_equal(outcome_of_repeating("host ::1", " or 2001:20:ffff:f000::", 99), 0);
}

static void deep_expressions_are_refused(void **state UNUSED)
{
	assert_int_equal(outcome_of_repeating("", "(", 30000), -EINVAL);
	assert_int_equal(outcome_of_repeating("", "not ", 30000), -EINVAL);
	assert_int_equal(outcome_of_repeating("", "(ip or ", 30000), -E2BIG);
	assert_contains(error.message, "nested");
}

static void *compile_many_tests(void *outcome)
{
	*(int *)outcome = outcome_of_repeating("host ::1", " and ::1", 400);
	return NULL;
}

static void a_small_stack_is_enough(void **state UNUSED)
{
	pthread_attr_t attributes;
	pthread_t thread;
	int outcome = -1;

	pthread_attr_init(&attributes);
	assert_int_equal(pthread_attr_setstacksize(&attributes, 192 << 10), 0);
	assert_int_equal(pthread_create(&thread, &attributes, compile_many_tests, &outcome), 0);
	pthread_join(thread, NULL);
	pthread_attr_destroy(&attributes);
	assert_int_equal(outcome, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(loopback_follows_the_captures_byte_order),
		cmocka_unit_test(broadcast_uses_the_netmask),
		cmocka_unit_test(names_of_protocols_need_their_file),
		cmocka_unit_test(a_wrong_expression_differs_from_a_wrong_link_type),
		cmocka_unit_test(long_expressions_are_refused),
		cmocka_unit_test(nothing_is_taken_for_a_sockets_metadata),
		cmocka_unit_test(deep_expressions_are_refused),
		cmocka_unit_test(a_small_stack_is_enough),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
