/* Lookups agree with plain code, their structures with plain searches, and they do get made. */
#include <pcap/dlt.h>

#include "bytecode/compiled.h"
#include "fuzz/targets/targets.h"
#include "fuzz/text.h"
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { SEEDS = 40, FRAME_BYTES = 60 };

static void lookups_agree_with_their_rules_run_one_at_a_time(void **state UNUSED)
{
	for (u64 seed = 0; seed < SEEDS; seed++)
		target_run(target_named("rules"), &seed, sizeof(seed));
}

static struct kelp *open_list(const struct text *list)
{
	struct kelp *kelp;
	char *expression;

	fflush(list->stream);
	assert_true(asprintf(&expression, "src net @%s",
			     scratch_file("list", list->bytes, list->size)) > 0);
	kelp = must_open(expression_source(expression),
			 &(struct kelp_options){ .flags = KELP_EXPR_FILES });
	free(expression);
	return kelp;
}

/* @address is the last four bytes of the source. */
static bool is_listed(struct kelp *kelp, bool is_ipv6, u32 address)
{
	u8 frame[FRAME_BYTES] = { [12] = is_ipv6 ? 0x86 : 0x08, is_ipv6 ? 0xdd : 0 };
	struct kelp_packet packet = { frame, .len = sizeof(frame) };
	u32 verdict;

	address = __builtin_bswap32(address);
	memcpy(frame + (is_ipv6 ? 34 : 26), &address, sizeof(address));
	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	return verdict;
}

static void write_address(FILE *out, bool is_ipv6, u32 address, char end)
{
	fprintf(out, "%s%u.%u.%u.%u%c", is_ipv6 ? "::" : "", address >> 24, address >> 16 & 0xff,
		address >> 8 & 0xff, address & 0xff, end);
}

/* Ranges from 0 on, with gaps of up to @spread, and now and then a much longer one. */
static void check_ranges(bool is_ipv6, u32 count, u32 spread, u32 length)
{
	u32(*ranges)[2] = calloc(count, sizeof(*ranges));
	struct random random = { spread };
	struct text list;
	struct kelp *kelp;

	assert_non_null(ranges);
	text_open(&list);
	for (u32 i = 0, next = 0; i < count; i++) {
		ranges[i][0] = next;
		ranges[i][1] =
			i + 1 < count ? next + (u32)random_below(&random, length) : UINT32_MAX;
		next = ranges[i][1] + 2 +
		       (u32)random_below(&random, i % (count / 8) ? spread : BIT(27));
		write_address(list.stream, is_ipv6, ranges[i][0], '-');
		write_address(list.stream, is_ipv6, ranges[i][1], '\n');
	}
	kelp = open_list(&list);
	for (u32 i = 0; i < count; i += 1 + count / 997) {
		assert_true(is_listed(kelp, is_ipv6, ranges[i][0]) &&
			    is_listed(kelp, is_ipv6, ranges[i][1]));
		assert_int_equal(is_listed(kelp, is_ipv6, ranges[i][0] - 1), !i);
		assert_int_equal(is_listed(kelp, is_ipv6, ranges[i][1] + 1), i + 1 == count);
	}
	kelp_close(kelp);
	text_free(&list);
	free(ranges);
}

static void long_lists_are_right_at_every_edge(void **state UNUSED)
{
	for (int is_ipv6 = 0; is_ipv6 < 2; is_ipv6++) {
		check_ranges(is_ipv6, 300, 1, 1);
		check_ranges(is_ipv6, 300, 1 << 22, 1 << 20);
		check_ranges(is_ipv6, 20000, 3, 3);
		check_ranges(is_ipv6, 20000, 100000, 1);
	}
	/* These come to more nets than one trie takes. */
	check_ranges(true, 50000, 1000, 50000);
}

/* Plain code would take several instructions for each clause. */
static void a_few_odd_clauses_leave_the_rest_a_lookup(void **state UNUSED)
{
	enum { CLAUSES = 5000 };
	static const char *const starts[] = { "(", "not (" };

	for (u32 kind = 0; kind < 4; kind++) {
		const struct kelp_options options = { .flags = kind / 2 ? KELP_EXPR_DEEP : 0 };
		struct kelp_source source;
		struct kelp_buffer compiled;
		struct text text;

		fprintf(text_open(&text), "%sip[1] = ip[2] or ether[40] = 1", starts[kind % 2]);
		for (u32 i = 0; i < CLAUSES; i++)
			fprintf(text.stream, " or (src net 10.%u.%u.0/24 and udp dst port %u)",
				i / 256, i % 256, i % 77);
		fputc(')', text.stream);
		fflush(text.stream);
		source = expression_source(text.bytes);
		assert_int_equal(
			kelp_report(&source, &options, KELP_REPORT_COMPILED, &compiled, NULL), 0);
		assert_in_range(((struct compiled_header *)compiled.data)->insn_count, 50,
				CLAUSES / 2);
		free(compiled.data);
		text_free(&text);
	}
}

/* One alone would get a table of all the ports. */
static void thousands_of_sets_stay_small(void **state UNUSED)
{
	enum { SETS = 1000, MEMBERS = 9, MOST_BYTES = 20 << 20 };
	struct kelp_source source;
	struct kelp_buffer compiled;
	struct text text;

	fputs("ip", text_open(&text));
	for (u32 i = 0; i < SETS * MEMBERS; i++)
		fprintf(text.stream, "%s%u%s", i % MEMBERS ? " or " : " and dst port (", i * 7,
			(i + 1) % MEMBERS ? "" : ")");
	fflush(text.stream);
	source = expression_source(text.bytes);
	assert_int_equal(kelp_report(&source, NULL, KELP_REPORT_COMPILED, &compiled, NULL), 0);
	assert_in_range(compiled.size, 1, MOST_BYTES);
	free(compiled.data);
	text_free(&text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lookups_agree_with_their_rules_run_one_at_a_time),
		cmocka_unit_test(long_lists_are_right_at_every_edge),
		cmocka_unit_test(a_few_odd_clauses_leave_the_rest_a_lookup),
		cmocka_unit_test(thousands_of_sets_stay_small),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
