/* Whole programs: ordinary C however it is built, the facts that come out, reports, and cost. */
#include "tests/support/test.h"

#include <glob.h>
#include <linux/filter.h>

#include "tests/support/load.h"
#include "tests/support/random.h"
#include "tests/support/verdict.h"
#include "verifier/explain/refusal.h"

static void ordinary_c_verifies(UNUSED void **state)
{
	glob_t builds;

	assert_int_equal(glob(BUILD_DIR "/tests/ordinary/*.o", 0, NULL, &builds), 0);
	assert_true(builds.gl_pathc > 1);
	for (size_t i = 0; i < builds.gl_pathc; i++) {
		struct object object;

		load_path(&object, FORMAT_ELF, builds.gl_pathv[i]);
		vec_for_each(entry, &object.entries) {
			struct kelp_error error;
			struct facts facts;

			for (int shares = 0; shares < 2; shares++) {
				if (verify(link_named(&object, entry->name),
					   &(struct verify_options){ .must_share = shares }, &facts,
					   &error))
					fail_msg("%s: %s", builds.gl_pathv[i], error.message);
				facts_release(&facts);
			}
		}
		object_release(&object);
	}
	globfree(&builds);
}

/* Any instruction but the last of @count, at @index. Unconditional jumps may lead backwards. */
static struct sock_filter random_classic(struct random *random, u32 index, u32 count)
{
	static const u16 codes[] = {
		BPF_LD | BPF_B | BPF_ABS,
		BPF_LD | BPF_H | BPF_IND,
		BPF_LD | BPF_W | BPF_IND,
		BPF_LD | BPF_B | BPF_IND,
		BPF_LD | BPF_LEN,
		BPF_LD | BPF_MEM,
		BPF_LDX | BPF_B | BPF_MSH,
		BPF_LDX | BPF_MEM,
		BPF_LDX | BPF_IMM,
		BPF_ST,
		BPF_STX,
		BPF_ALU | BPF_ADD | BPF_X,
		BPF_ALU | BPF_SUB,
		BPF_ALU | BPF_MUL,
		BPF_ALU | BPF_DIV | BPF_X,
		BPF_ALU | BPF_LSH | BPF_X,
		BPF_ALU | BPF_AND,
		BPF_MISC | BPF_TAX,
		BPF_MISC | BPF_TXA,
		BPF_JMP | BPF_JEQ,
		BPF_JMP | BPF_JEQ,
		BPF_JMP | BPF_JGT | BPF_X,
		BPF_JMP | BPF_JSET,
		BPF_JMP | BPF_JGE,
		BPF_JMP | BPF_JA,
	};
	const u32 reach = MIN(count - 1 - index, 8);
	struct sock_filter insn = { .code = random_pick(random, codes),
				    .k = random_below(random, BPF_MEMWORDS) };

	if (insn.code == (BPF_JMP | BPF_JA)) {
		insn.k = (u32)random_below(random, index + 1 + reach) - index - 1;
	} else if (BPF_CLASS(insn.code) == BPF_JMP) {
		insn.jt = random_below(random, reach);
		insn.jf = random_below(random, reach);
	}
	return insn;
}

static void every_classic_program_verifies(UNUSED void **state)
{
	enum { MOST = 300 };
	struct random random = { 1 };

	for (u32 round = 0; round < 1000; round++) {
		const u32 count = 2 + random_below(&random, MOST - 1);
		struct sock_filter code[MOST];
		struct verified v;

		for (u32 i = 0; i < count - 1; i++)
			code[i] = random_classic(&random, i, count);
		code[count - 1] = (struct sock_filter){ .code = BPF_RET | BPF_A };
		load_bytes(&v.object, FORMAT_CLASSIC, code, count * sizeof(*code));
		if (verify(link_named(&v.object, NULL), NULL, &v.facts, &v.error))
			fail_msg("round %u: %s", round, v.error.message);
		verified_release(&v);
	}
}

static void facts_hold_on_all_paths(UNUSED void **state)
{
	struct verified v;
	const struct insn_facts *at;

	verify_text(
		&v, KELP_TYPE_RAW,
		"r0 = 4; if r2 < 20 goto +1; r0 = 6; r0 |= 1; if r0 > 7 goto +3; r0 += r10; "
		"*(u16 *)(r0 - 16) = 1; goto +1; r0 = 9; top: r2 += -1; if r2 s> 0 goto top; r0 = 0; exit",
		NULL);
	assert_int_equal(v.result, 0);
	at = v.facts.entry->insns;
	assert_int_equal(at[1].flags,
			 FACT_REACHED | FACT_JUMPS | FACT_FALLS | FACT_FITS_U32 | FACT_FITS_S32);
	assert_true(at[3].may_bits == 7 && at[3].must_bits == 5);
	assert_int_equal(at[4].flags & (FACT_JUMPS | FACT_FALLS), FACT_FALLS);
	assert_true(at[6].access.regions == REGION_STACK && at[6].access.begin == -11 &&
		    at[6].access.end == -7);
	assert_int_equal(at[8].flags, 0);
	assert_true(at[9].fuel == 2 && !at[0].fuel && v.facts.spends_fuel);
	assert_int_equal(at[9].live, BIT(2));
	assert_int_equal(at[10].flags & (FACT_FITS_U32 | FACT_FITS_S32), FACT_FITS_S32);
	assert_true(!v.facts.packet_reach && !v.facts.writes_packet && !v.facts.needs_run);
	verified_release(&v);
}

static u32 fuel_at(const char *text, u32 pc)
{
	struct verified v;
	u32 fuel;

	verify_text(&v, KELP_TYPE_RAW, text, NULL);
	assert_int_equal(v.result, 0);
	fuel = v.facts.entry->insns[pc].fuel;
	verified_release(&v);
	return fuel;
}

#define UPDATE(size)                                                                           \
	".map big, array, key=4, value=" size ", entries=1\nr1 = big ll; r2 = r10; r2 += -4; " \
	"r6 = r1; r7 = r2; call map_lookup_elem; r1 = r6; r2 = r7; r3 = r0; r4 = 0; "          \
	"call map_update_elem; exit"
#define WALK(kind)                                                                             \
	".map big, " kind ", key=4, value=4, entries=800000\nr1 = big ll; r2 = f ll; r3 = 0; " \
	"r4 = 0; call for_each_map_elem; exit; f: r0 = 0; exit"

static void helpers_pay_for_all_that_they_may_touch(UNUSED void **state)
{
	assert_int_equal(fuel_at(UPDATE("508"), 11), 0);
	assert_int_equal(fuel_at(UPDATE("7999996"), 11), 1000000);
	assert_int_equal(fuel_at(WALK("array"), 6), 0);
	assert_int_equal(fuel_at(WALK("hash"), 6), 100000);
}

static void refusal_reads_like_a_compilers(UNUSED void **state)
{
	char *json, *states;
	size_t json_size, states_size;
	const struct verify_options options = { .json = open_memstream(&json, &json_size),
						.states = open_memstream(&states, &states_size) };
	struct verified v;

	verify_text(&v, KELP_TYPE_RAW,
		    "r0 = 0\nif r2 < 34 goto +1\nr0 = *(u32 *)(r1 + 34) # \x1b[2J\xc2\x9b\nexit\n",
		    &options);
	fclose(options.json);
	fclose(options.states);
	assert_contains(
		v.error.message,
		":3: error: reads bytes 34..37 of the packet; only 34 are proved\n     3 | r0 = *(u32 *)(r1 + 34)");
	assert_contains(v.error.message, ":2: note: the check that falls short is here");
	assert_contains(v.error.message, "1: if r2 < 0x22 goto +0x1 (not taken)\nhint: ");
	assert_null(strpbrk(v.error.message, "\x1b\x9b"));
	assert_contains(json, "\"verified\":false");
	assert_contains(json, "\"taken\":false");
	assert_contains(states, "len>=34 r1=packet[0]");
	free(json);
	free(states);
	verified_release(&v);
}

static void hostile_text_is_made_printable(UNUSED void **state)
{
	char out[16];

	assert_string_equal(printable("\t a\tb \r\n", out, sizeof(out)), "a b");
	assert_string_equal(printable("\x1b[2J\n\x7fx", out, sizeof(out)), "?[2J??x");
	assert_string_equal(printable("\xc3\xa9\xc2\x9b\xff\xe2\x82", out, sizeof(out)), "\xc3\xa9"
											 "?????");
	assert_string_equal(printable("0123456789abcdefgh", out, sizeof(out)), "0123456789a...");
}

/* Calls @depth functions deep, each of which calls the next @width times. */
static void assert_call_tree(u32 depth, u32 width, const char *why)
{
	struct verified v;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (u32 i = 1; i < depth; i++) {
		for (u32 j = 0; j < width; j++)
			fprintf(out, "call f%u\n", i);
		fprintf(out, "exit\nf%u:\n", i);
	}
	fputs("r0 = 0\nexit\n", out);
	for (u32 i = 0; i < 4096; i++)
		fputs("exit\n", out);
	fclose(out);
	verify_text(&v, KELP_TYPE_RAW, text, NULL);
	assert_int_equal(!v.result, !why);
	if (why)
		assert_contains(v.error.message, why);
	free(text);
	verified_release(&v);
}

static void calls_have_limits(UNUSED void **state)
{
	assert_call_tree(MAX_FRAMES, 1, NULL);
	assert_call_tree(MAX_FRAMES + 1, 1, "nested more than 16 deep");
	assert_call_tree(5, 2, NULL);
	assert_call_tree(MAX_FRAMES, 8, "with every call expanded");
}

/* Each piece doubles the number of paths. Returns the work. */
static u64 verify_repeated(u32 pieces, u64 budget, struct verified *v)
{
	const struct verify_options options = { .budget = budget };
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fputs("r0 = 0\n", out);
	for (u32 i = 0; i < pieces; i++)
		fprintf(out,
			"if r2 <= %u goto +3; r3 = *(u8 *)(r1 + %u); if r3 == 7 goto +1; r0 += r3\n",
			i, i);
	fputs("exit\n", out);
	fclose(out);
	verify_text(v, KELP_TYPE_RAW, text, &options);
	free(text);
	return v->facts.work;
}

static void work_is_linear_and_bounded(UNUSED void **state)
{
	struct verified small, large, starved;

	assert_true(verify_repeated(10000, 0, &large) < 110 * verify_repeated(100, 0, &small));
	assert_true(!small.result && !large.result);
	verify_repeated(100, 500, &starved);
	assert_contains(starved.error.message, "budget of 500 steps");
	verified_release(&small);
	verified_release(&large);
	verified_release(&starved);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_c_verifies),
		cmocka_unit_test(every_classic_program_verifies),
		cmocka_unit_test(facts_hold_on_all_paths),
		cmocka_unit_test(helpers_pay_for_all_that_they_may_touch),
		cmocka_unit_test(refusal_reads_like_a_compilers),
		cmocka_unit_test(hostile_text_is_made_printable),
		cmocka_unit_test(calls_have_limits),
		cmocka_unit_test(work_is_linear_and_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
