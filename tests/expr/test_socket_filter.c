/* Filters for a socket hold back what they can. The fuzz targets check that they lose nothing. */
#include <pcap/dlt.h>

#include "fuzz/oracles/socket_filter.h"
#include "tests/support/test.h"
#include "tests/support/traffic.h"

enum { PACKETS = 1000, TYPE_AT = 12, ETHERNET_SIZE = 14, COOKED2_SIZE = 20 };

static u32 make_frame(struct random *random, int dlt, u8 frame[COOKED2_SIZE + TRAFFIC_MAX_FRAME])
{
	u8 ethernet[TRAFFIC_MAX_FRAME];
	u32 len = traffic_frame(random, TRAFFIC_MIXED, dlt == DLT_EN10MB ? frame : ethernet);

	if (dlt == DLT_EN10MB)
		return len;
	/* Linux has taken any tag off. */
	while (ethernet[TYPE_AT] == 0x81)
		len = traffic_frame(random, TRAFFIC_MIXED, ethernet);
	memset(frame, 0, COOKED2_SIZE);
	memcpy(frame, ethernet + TYPE_AT, 2);
	frame[7] = random_below(random, 3);
	frame[10] = random_below(random, 5);
	memcpy(frame + COOKED2_SIZE, ethernet + ETHERNET_SIZE, len - ETHERNET_SIZE);
	return len - ETHERNET_SIZE + COOKED2_SIZE;
}

static u32 count_needless(const char *text, int dlt, struct kelp_buffer code)
{
	struct socket_trial trial = socket_trial_open(text, dlt, code.data, code.size);
	u8 frame[COOKED2_SIZE + TRAFFIC_MAX_FRAME];
	struct random random = { 1 };
	u32 needless = 0;

	for (int i = 0; i < PACKETS; i++)
		needless += socket_trial_run(&trial, frame, make_frame(&random, dlt, frame));
	socket_trial_close(&trial);
	free(code.data);
	return needless;
}

static u32 needless_for(const char *text, int dlt, u32 flags)
{
	const struct kelp_source source = {
		.bytes = text, .size = strlen(text), .format = KELP_FORMAT_EXPRESSION, .dlt = dlt
	};
	const struct kelp_options options = socket_trial_options(dlt, flags | KELP_EXPR_FILES);
	struct kelp_buffer code;

	assert_int_equal(kelp_report(&source, &options, KELP_REPORT_COMPILED, &code, NULL), 0);
	return count_needless(text, dlt, code);
}

static void assert_exact(const char *text, int dlt, u32 flags)
{
	const u32 needless = needless_for(text, dlt, flags);

	if (needless)
		fail_msg("%u packets pass needlessly, on link type %d: %.99s", needless, dlt, text);
}

static void everyday_expressions_are_tested_whole(UNUSED void **state)
{
	static const char *const texts[] = {
		"udp port 53",
		"not port 443 and not arp",
		"host 10.0.0.7 or net 2001:db8::/124",
		"tcp[tcpflags] & tcp-syn != 0 and greater 100",
		"tcp port 80 and ip[2:2] - ((ip[0] & 15) << 2) - ((tcp[12] & 0xf0) >> 2) != 0",
		"tcp[900] = 1 or icmp or icmp6",
		"port 1 or 22 or 25 or 53 or 99 or 123 or 500 or 993 or 8080",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		assert_exact(texts[i], DLT_EN10MB, 0);
		assert_exact(texts[i], DLT_LINUX_SLL2, 0);
		assert_exact(texts[i], DLT_EN10MB, KELP_EXPR_DEEP);
	}
	assert_exact("vlan and tcp", DLT_EN10MB, 0);
	assert_exact("vlan 7 or ether broadcast or stp", DLT_EN10MB, 0);
	assert_exact("inbound and ifindex 2", DLT_LINUX_SLL2, 0);
}

/* Returns an expression that has @rest after a list of @count hosts. */
static const char *with_hosts(u32 count, const char *rest)
{
	static char text[512];
	FILE *file = fopen(scratch_path("hosts"), "w");

	assert_non_null(file);
	for (u32 i = 0; i < count; i++)
		fprintf(file, "10.%u.%u.%u\n", i >> 12, i >> 4 & 255, i % 16 * 2);
	assert_int_equal(fclose(file), 0);
	snprintf(text, sizeof(text), "host @%s %s", scratch_path("hosts"), rest);
	return text;
}

static void a_list_that_is_too_long_leaves_the_rest_narrow(UNUSED void **state)
{
	assert_exact(with_hosts(200, ""), DLT_EN10MB, 0);
	assert_exact(with_hosts(1000, ""), DLT_LINUX_SLL2, 0);
	assert_in_range(needless_for(with_hosts(20000, "and icmp"), DLT_EN10MB, 0), 1,
			PACKETS / 20);
	assert_in_range(needless_for("protochain 1 and udp port 53", DLT_EN10MB, 0), 1,
			PACKETS / 5);
}

static void rules_pass_what_any_matches(UNUSED void **state)
{
	static const char *const rules[] = { "udp port 53", "vlan and icmp",
					     "src net 10.0.0.0/28" };
	const struct kelp_options options = socket_trial_options(DLT_EN10MB, 0);
	struct kelp_buffer code;

	assert_int_equal(
		kelp_compile_rules(rules, ARRAY_SIZE(rules), DLT_EN10MB, &options, &code, NULL), 0);
	assert_int_equal(count_needless("rules", DLT_EN10MB, code), 0);
}

static void only_compiled_code_has_a_filter(UNUSED void **state)
{
	struct kelp_source source = { .bytes = "tcp", .size = 3, .format = KELP_FORMAT_EXPRESSION };
	struct kelp_buffer filter;

	assert_true(kelp_report(&source, NULL, KELP_REPORT_SOCKET_FILTER, &filter, NULL) < 0);
	source.format = KELP_FORMAT_COMPILED;
	assert_true(kelp_report(&source, NULL, KELP_REPORT_SOCKET_FILTER, &filter, NULL) < 0);
	assert_true(kelp_report(NULL, NULL, KELP_REPORT_SOCKET_FILTER, &filter, NULL) < 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(everyday_expressions_are_tested_whole),
		cmocka_unit_test(a_list_that_is_too_long_leaves_the_rest_narrow),
		cmocka_unit_test(rules_pass_what_any_matches),
		cmocka_unit_test(only_compiled_code_has_a_filter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
