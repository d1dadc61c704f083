/* Lists of hosts, nets and ports: against libpcap while it can follow, and then against a model. */
#include <arpa/inet.h>
#include <pcap/pcap.h>

#include "fuzz/targets/list_maker.h"
#include "fuzz/targets/targets.h"
#include "kelp.h"
#include "tests/support/test.h"

enum { SNAP_LENGTH = 262144, LONG_LIST = 10000 };

static struct kelp_error error;
static char *text;
static size_t text_size;

static FILE *begin_text(void)
{
	FILE *out;

	free(text);
	out = open_memstream(&text, &text_size);
	assert_non_null(out);
	return out;
}

static struct kelp *open_text(int dlt, u32 flags)
{
	struct kelp *kelp =
		kelp_open_expr(text, dlt, &(struct kelp_options){ .flags = flags }, &error);

	if (!kelp)
		fail_msg("%s: %.200s", error.message, text);
	return kelp;
}

static void compile_with_libpcap(const char *expr, int dlt, struct bpf_program *program)
{
	pcap_t *pcap = pcap_open_dead(dlt, SNAP_LENGTH);

	if (pcap_compile(pcap, program, expr, true, 0))
		fail_msg("%s: %s", pcap_geterr(pcap), expr);
	pcap_close(pcap);
}

static void compare_at_every_length(struct list_maker *maker, const struct link *link)
{
	struct kelp *kelp = open_text(link->dlt, KELP_IN_PROCESS);
	struct bpf_program program;

	compile_with_libpcap(text, link->dlt, &program);
	for (u32 round = 0; round < 200; round++) {
		struct kelp_packet packets[LIST_MAX_FRAME];
		u32 verdicts[LIST_MAX_FRAME];
		u8 frame[LIST_MAX_FRAME];
		const u32 size = list_make_frame(maker, link, frame);

		for (u32 len = 0; len < size; len++)
			packets[len] =
				(struct kelp_packet){ .data = frame, .len = len, .wire_len = size };
		assert_int_equal(kelp_run(kelp, packets, size, verdicts), 0);
		for (u32 len = 0; len < size; len++)
			if (verdicts[len] != bpf_filter(program.bf_insns, frame, size, len))
				fail_msg("%u on %u of %u bytes, link type %d: %.500s",
					 verdicts[len], len, size, link->dlt, text);
	}
	pcap_freecode(&program);
	kelp_close(kelp);
}

/* The members take turns at the two @kinds. */
static void compare_list(const struct list_kind kinds[2], const struct link *link, bool is_negated,
			 u64 seed)
{
	struct choices choices = { .filler = { seed } };
	struct list_maker maker = { .choices = &choices, .out = begin_text() };

	fprintf(maker.out, "%s(", link->prefix);
	for (u32 i = 0; i < (kinds->field == FIELD_PORT ? 33 : 65); i++) {
		fprintf(maker.out, "%s%s",
			!i	   ? "" :
			is_negated ? " and " :
				     " or ",
			is_negated ? "not " : "");
		list_write_qualifiers(&maker, &kinds[i % 2]);
		list_write_value(&maker, &kinds[i % 2]);
	}
	fputc(')', maker.out);
	fclose(maker.out);
	compare_at_every_length(&maker, link);
}

static void short_packets_fare_as_in_tcpdump(void **state UNUSED)
{
	static const struct list_kind kinds[] = {
		{ FIELD_IPV4, false, "", "" },
		{ FIELD_IPV4, true, "ip ", "" },
		{ FIELD_IPV4, true, "", "src and dst " },
		{ FIELD_IPV6, false, "", "" },
		{ FIELD_IPV6, false, "", "dst " },
		{ FIELD_IPV6, false, "", "src and dst " },
		{ FIELD_PORT, false, "", "" },
		{ FIELD_PORT, true, "udp ", "" },
		{ FIELD_PORT, true, "tcp ", "src and dst " },
		{ FIELD_ETHER, false, "ether ", "" },
	};
	static const struct list_kind by_turns[][2] = {
		{ { FIELD_IPV4, false, "", "src " }, { FIELD_IPV4, false, "", "dst " } },
		{ { FIELD_PORT, false, "tcp ", "src " }, { FIELD_PORT, false, "tcp ", "dst " } },
		{ { FIELD_IPV4, false, "", "" }, { FIELD_IPV6, false, "", "" } },
		{ { FIELD_IPV6, false, "", "dst " }, { FIELD_IPV4, true, "ip ", "src " } },
		{ { FIELD_IPV6, false, "", "src and dst " },
		  { FIELD_IPV4, true, "", "src and dst " } },
	};
	const struct link *radiotap = &list_links[list_link_count - 1];

	for (u32 i = 0; i < ARRAY_SIZE(kinds); i++) {
		const struct list_kind pair[] = { kinds[i], kinds[i] };

		compare_list(pair, list_links, false, i);
		compare_list(pair, list_links, true, i);
		compare_list(pair, &list_links[1 + i % 3 * (kinds[i].field != FIELD_ETHER)], i % 2,
			     i);
		compare_list(pair, radiotap, i % 2, i);
	}
	for (u32 i = 0; i < 2 * ARRAY_SIZE(by_turns); i++)
		compare_list(by_turns[i / 2], list_links, i % 2, i);
}

/* Nets of many lengths that share their first words, but of which none holds another. */
static void ipv6_nets_decide_on_part_of_an_address(void **state UNUSED)
{
	static const char *const starts[] = { "net ", "not dst net ", "src and dst net " };

	for (u32 round = 0; round < 2 * ARRAY_SIZE(starts); round++) {
		struct choices choices = { .filler = { round } };
		struct list_maker maker = { .choices = &choices,
					    .out = begin_text(),
					    .written[FIELD_IPV6] = 65 };

		for (u32 i = 0; i < maker.written[FIELD_IPV6]; i++) {
			const u32 last = 1 + choose_below(&choices, 15);
			u8 *bytes = maker.pools[FIELD_IPV6][i];
			char address[INET6_ADDRSTRLEN];

			bytes[0] = 0x20 + i % 2;
			bytes[last] = 1 + i;
			fprintf(maker.out, "%s%s/%u",
				!i	       ? starts[round / 2] :
				round / 2 == 1 ? " and not " :
						 " or ",
				inet_ntop(AF_INET6, bytes, address, sizeof(address)), last * 8 + 8);
		}
		fclose(maker.out);
		compare_at_every_length(&maker, &list_links[round % 2 ? list_link_count - 1 : 0]);
	}
}

static void random_expressions_agree_with_libpcap(void **state UNUSED)
{
	for (u8 seed = 0; seed < 48; seed++)
		target_run(target_named("expression"), &seed, 1);
}

/* The model: a list matches a whole packet if libpcap says that one of its members does. */
static void compare_with_members(const struct list_kind *even, const struct list_kind *odd,
				 u32 flags)
{
	enum { PACKETS = 250 };
	static struct bpf_program programs[LONG_LIST];
	static u8 frames[PACKETS][LIST_MAX_FRAME];
	struct choices choices = { .filler = { even->field } };
	struct list_maker maker = { .choices = &choices, .out = begin_text() };
	struct kelp_packet packets[PACKETS];
	u32 verdicts[PACKETS], matches = 0;
	struct kelp *kelp;

	for (u32 i = 0; i < LONG_LIST; i++) {
		long start;

		fputs(i ? "\nor " : "", maker.out);
		start = ftell(maker.out);
		list_write_qualifiers(&maker, i % 2 ? odd : even);
		list_write_value(&maker, i % 2 ? odd : even);
		fflush(maker.out);
		compile_with_libpcap(text + start, DLT_EN10MB, &programs[i]);
		if (i % (LONG_LIST / PACKETS) == 0) {
			const u32 n = i / (LONG_LIST / PACKETS);

			packets[n] = (struct kelp_packet){ .data = frames[n],
							   .len = list_make_frame(
								   &maker, list_links, frames[n]) };
		}
	}
	fclose(maker.out);
	kelp = open_text(DLT_EN10MB, flags);
	assert_int_equal(kelp_run(kelp, packets, PACKETS, verdicts), 0);
	for (u32 i = 0; i < PACKETS; i++) {
		u32 expected = 0;

		for (u32 member = 0; member < LONG_LIST && !expected; member++)
			expected = bpf_filter(programs[member].bf_insns, frames[i], packets[i].len,
					      packets[i].len);
		assert_int_equal(verdicts[i], expected);
		matches += !!expected;
	}
	assert_in_range(matches, 1, PACKETS - 1);
	for (u32 i = 0; i < LONG_LIST; i++)
		pcap_freecode(&programs[i]);
	kelp_close(kelp);
}

static void long_lists_match_what_their_members_do(void **state UNUSED)
{
	static const struct list_kind kinds[] = {
		{ FIELD_IPV4, false, "", "" },	      { FIELD_IPV4, true, "ip ", "src and dst " },
		{ FIELD_IPV6, false, "", "" },	      { FIELD_IPV6, true, "", "dst " },
		{ FIELD_PORT, false, "tcp ", "" },    { FIELD_PORT, true, "udp ", "src " },
		{ FIELD_ETHER, false, "ether ", "" },
	};

	for (u32 i = 0; i < ARRAY_SIZE(kinds); i++)
		compare_with_members(&kinds[i], &kinds[i], i ? KELP_IN_PROCESS : 0);
	compare_with_members(&kinds[0], &kinds[2], KELP_IN_PROCESS);
	compare_with_members(&(struct list_kind){ FIELD_IPV4, true, "", "dst " }, &kinds[3],
			     KELP_IN_PROCESS);
}

/* The families share one table, in which IPv4 addresses look like these IPv6 ones. */
static void one_family_is_never_taken_for_the_other(void **state UNUSED)
{
	static const char *const extras[] = { "::1", "1ffe:0::/15", "1fff:fffe:a00:102::" };
	u8 ipv4[60] = { [12] = 0x08, [26] = 10, 0, 1, 2 };
	u8 ipv6[60] = { [12] = 0x86, 0xdd, [22] = 0x1f, 0xff, 0xff, 0xfe, 10, 0, 0, 1 };

	assert_int_equal(IPV4_SPACE, 0x1ffffffe);
	for (u32 round = 0; round < ARRAY_SIZE(extras); round++) {
		struct kelp_packet packets[16];
		u32 verdicts[ARRAY_SIZE(packets)];
		FILE *out = begin_text();
		struct kelp *kelp;

		for (u32 i = 1; i < 64; i++)
			fprintf(out, "src net 10.0.0.%u or 2001:db8::%u or ", i, i);
		fputs(extras[round], out);
		fclose(out);
		kelp = open_text(DLT_EN10MB, KELP_IN_PROCESS);
		for (u32 i = 0; i < ARRAY_SIZE(packets); i++)
			packets[i] = (struct kelp_packet){ .data = i % 2 ? ipv6 : ipv4, .len = 60 };
		assert_int_equal(kelp_run(kelp, packets, ARRAY_SIZE(packets), verdicts), 0);
		for (u32 i = 0; i < ARRAY_SIZE(packets); i++)
			assert_int_equal(!!verdicts[i], i % 2 && round == 1);
		kelp_close(kelp);
	}
}

/* Writes @head, 100 hosts and @tail. */
static void write_around_list(const char *head, const char *tail)
{
	FILE *out = begin_text();

	fputs(head, out);
	for (u32 i = 0; i < 100; i++)
		fprintf(out, "%s10.0.0.%u", i ? " or " : "", i);
	fputs(tail, out);
	fclose(out);
}

static void mistakes_in_a_list_get_libpcaps_message(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "host ", " or 10.0.0.256" },
		{ "net ", " or 10.0.0.1/8" },
		{ "host ", " or 10.0.0.0/8" },
		{ "net ", " or 10.0.0.0/33" },
		{ "host ", " or" },
		{ "host (", "" },
		{ "host ", ")" },
		{ "host ", " 10.1.1.1" },
		{ "", "" },
		{ "host 1.1.1.1 or tcp or ", "" },
		{ "(host 1.1.1.1) or ", "" },
		{ "src (", " or port 1)" },
		{ "tcp host ", "" },
		{ "src or src host ", "" },
		{ "port ", "" },
		{ "src not host ", "" },
		{ "(host (", ")) and (host 1.1.1.1) and 2.2.2.2" },
		{ "host ", " or port 65536" },
		{ "host 1.1.1.1 or (", " or tcp)" },
		{ "host ", " or 1:2:3:4:5:6" },
	};
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, SNAP_LENGTH);
	struct bpf_program program;

	for (u32 i = 0; i < ARRAY_SIZE(cases); i++) {
		write_around_list(cases[i][0], cases[i][1]);
		assert_int_equal(pcap_compile(pcap, &program, text, false, 0), PCAP_ERROR);
		assert_null(kelp_open_expr(text, DLT_EN10MB, NULL, &error));
		assert_contains(error.message, strstr(pcap_geterr(pcap), "syntax error") ?
						       "syntax error" :
						       pcap_geterr(pcap));
	}
	pcap_close(pcap);
}

static void every_spelling_means_what_libpcap_says(void **state UNUSED)
{
	static const char *const members[][2] = {
		{ "net ", "0.0" },
		{ "host ", "000.0.0" },
		{ "net ", "0.0 mask 255.0" },
		{ "net ", "0.0.0.0 mask 255.0.255.0" },
		{ "net ", "0.0 / 010" },
		{ "net ", "0.0.0.0/0 or 1.1" },
		{ "src ", "::0.0.0.1" },
		{ "host ", "::/128" },
		{ "dst port ", "010" },
		{ "src portrange ", "010-0" },
		{ "ether src ", "0-0-0-0-0-1" },
		{ "ether dst ", "0000.0000.0100" },
		{ "ether src ", "000000000010" },
		{ "ether src ", "0.0.0.0.0.2" },
	};
	struct choices choices = { 0 };

	for (u32 i = 0; i < ARRAY_SIZE(members); i++) {
		struct list_maker maker = { .choices = &choices, .out = begin_text() };

		fputs(members[i][0], maker.out);
		for (u32 times = 0; times < 65; times++)
			fprintf(maker.out, "%s%s", times ? " or " : "", members[i][1]);
		fclose(maker.out);
		compare_at_every_length(&maker, list_links);
	}
}

static int release_text(void **state UNUSED)
{
	free(text);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_packets_fare_as_in_tcpdump),
		cmocka_unit_test(ipv6_nets_decide_on_part_of_an_address),
		cmocka_unit_test(random_expressions_agree_with_libpcap),
		cmocka_unit_test(long_lists_match_what_their_members_do),
		cmocka_unit_test(one_family_is_never_taken_for_the_other),
		cmocka_unit_test(mistakes_in_a_list_get_libpcaps_message),
		cmocka_unit_test(every_spelling_means_what_libpcap_says),
	};

	return cmocka_run_group_tests(tests, NULL, release_text);
}
