/* What each pass makes of a small program, as the IR's text. Other tests check that it is right. */
#include "jit/ir/ir.h"
#include "jit/jit.h"
#include "tests/support/test.h"
#include "verifier/verifier.h"

/* For ARM64, where lanes do not depend on the processor. Returns whether the code has them. */
static bool compile(const char *source, enum kelp_type type, u32 flags, FILE *ir)
{
	const struct verify_options verify_options = { 0 };
	const struct instance_options instance_options = { .type = type };
	const struct jit_options options = { flags, KELP_TARGET_ARM64, .ir = ir };
	const struct program *program;
	struct object object = { 0 };
	struct facts facts = { 0 };
	struct kelp_error error;
	struct jit_code code = { 0 };
	struct instance *instance = NULL;
	bool has_lanes;

	if (object_load(&object, FORMAT_ASSEMBLY, "test.s", source, strlen(source), &error) ||
	    object_link(&object, 0, type, &program, &error) ||
	    verify(program, &verify_options, &facts, &error) ||
	    instance_create(&object, &instance_options, &instance, &error) ||
	    jit_compile(&facts, instance, &options, &code, &error))
		fail_msg("%s", error.message);
	has_lanes = code.has_lanes;
	jit_release(&code);
	instance_destroy(instance);
	facts_release(&facts);
	object_release(&object);
	return has_lanes;
}

static char *ir_of(const char *source, enum kelp_type type)
{
	static char *text; /* gcc 12 takes a local one for the stream's buffer itself */
	size_t size;
	FILE *ir = open_memstream(&text, &size);

	compile(source, type, 0, ir);
	fclose(ir);
	return text;
}

/* Compares the optimised body, less its tabs. */
static void assert_body(const char *source, enum kelp_type type, const char *expected)
{
	char *text = ir_of(source, type), *out = text;

	for (const char *in = text + strlen("body:\n"); strncmp(in, "scalar:", 7) != 0; in++)
		if (*in != '\t')
			*out++ = *in;
	*out = '\0';
	assert_string_equal(text, expected);
	free(text);
}

static size_t occurrences(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

/* How often @part occurs in the function @title, or -1 if there is no such function. */
static int count_for(const char *source, enum kelp_type type, const char *title, const char *part)
{
	char *text = ir_of(source, type), *function = strstr(text, title);
	int count = -1;

	if (function) {
		strstr(function, "\treturn")[1] = '\0';
		count = (int)occurrences(function, part);
	}
	free(text);
	return count;
}

static int count_in(const char *source, const char *title, const char *part)
{
	return count_for(source, KELP_TYPE_CLASSIC, title, part);
}

static void stack_slots_become_values(void **state UNUSED)
{
	assert_body("*(u32 *)(r10 - 8) = r2\n"
		    "*(u32 *)(r10 - 4) = 7\n"
		    "r0 = *(u32 *)(r10 - 8)\n"
		    "r1 = *(u32 *)(r10 - 4)\n"
		    "r0 *= r1\n"
		    "r1 = *(u64 *)(r10 - 16)\n"
		    "r0 += r1\n"
		    "exit\n",
		    KELP_TYPE_RAW,
		    "b0:\n"
		    "v0 = input.32 8\n"
		    "v1 = mul v0, 7\n"
		    "return v1\n");
}

static void a_division_that_is_undone_is_a_remainder(void **state UNUSED)
{
	static const char source[] = "r0 = 1000; r3 = r0; w3 /= w2; w3 *= w2; w0 -= w3; exit\n";

	assert_int_equal(count_for(source, KELP_TYPE_RAW, "body:", "urem"), 1);
	assert_int_equal(count_for(source, KELP_TYPE_RAW, "body:", "udiv"), 0);
}

static void context_fields_and_byte_swaps_fold_away(void **state UNUSED)
{
	assert_body("r2 = *(u32 *)(r1 + 0)\n"
		    "r3 = *(u32 *)(r1 + 4)\n"
		    "r4 = r2\n"
		    "r4 += 14\n"
		    "r0 = 1\n"
		    "if r4 > r3 goto out\n"
		    "r4 = *(u8 *)(r2 + 12)\n"
		    "r5 = *(u8 *)(r2 + 13)\n"
		    "r4 <<= 8\n"
		    "r4 |= r5\n"
		    "if r4 != 0x86dd goto out\n"
		    "r0 = 2\n"
		    "out: exit\n",
		    KELP_TYPE_XDP,
		    "b0:\n"
		    "v0 = input.64 0\n"
		    "v1 = input.32 8\n"
		    "branch.slt.32 v1, 14 to b2 else b1\n"
		    "b1:\n"
		    "v2 = load.16 [v0 + 12]\n"
		    "v3 = select.ne.32 v2, 0xdd86, 1, 2\n"
		    "jump to b2\n"
		    "b2:\n"
		    "v4 = phi b0: 1, b1: v3\n"
		    "return v4\n");
}

static void wide_code_narrows_to_a_rotation(void **state UNUSED)
{
	assert_body("r3 *= 77\n"
		    "r0 = r3\n"
		    "r0 <<= 5\n"
		    "r3 <<= 32\n"
		    "r3 >>= 32\n"
		    "r3 >>= 27\n"
		    "r0 |= r3\n"
		    "exit\n",
		    KELP_TYPE_CLASSIC,
		    "b0:\n"
		    "v0 = input.32 8\n"
		    "v1 = input.32 12\n"
		    "v2 = select.ne.32 v1, 0, v1, v0\n"
		    "v3 = mul32 v2, 77\n"
		    "v4 = rotate32 v3, 27\n"
		    "return v4\n");
}

/* Checks for 14 and then 34 bytes, with a way out between that gives @verdict. */
#define TWO_CHECKS(verdict)       \
	"r0 = 0\n"                \
	"if r2 < 14 goto out\n"   \
	"r4 = *(u8 *)(r1 + 13)\n" \
	"r0 = " verdict "\n"      \
	"if r4 == 5 goto out\n"   \
	"r0 = 0\n"                \
	"if r2 < 34 goto out\n"   \
	"r0 = *(u8 *)(r1 + 33)\n" \
	"out: exit\n"

static void bounds_checks_merge_only_when_nothing_else_can_happen(void **state UNUSED)
{
	assert_int_equal(count_in(TWO_CHECKS("0"), "body:", ", 14 to"), 0);
	assert_int_equal(count_in(TWO_CHECKS("0"), "body:", ", 34 to"), 1);
	assert_int_equal(count_in(TWO_CHECKS("1"), "body:", ", 14 to"), 1);
	assert_int_equal(count_in(TWO_CHECKS("1"), "body:", ", 34 to"), 1);
}

static void an_edge_goes_past_the_tests_that_it_decides(void **state UNUSED)
{
	assert_body("r4 = 0\n"
		    "if r2 < 14 goto join\n"
		    "r4 = *(u16 *)(r1 + 12)\n"
		    "join: r0 = 5\n"
		    "if r4 != 8 goto out\n"
		    "r0 = r2\n"
		    "out: exit\n",
		    KELP_TYPE_RAW,
		    "b0:\n"
		    "v0 = input.64 0\n"
		    "v1 = input.32 8\n"
		    "branch.slt.32 v1, 14 to b2 else b1\n"
		    "b1:\n"
		    "v2 = load.16 [v0 + 12]\n"
		    "v3 = select.ne.32 v2, 8, 5, v1\n"
		    "jump to b2\n"
		    "b2:\n"
		    "v4 = phi b0: 5, b1: v3\n"
		    "return v4\n");
}

/* Looks up the packet's length, and goes on with @rest if it is there. */
#define LOOKUP(entries, rest)                                     \
	".map table, hash, key=4, value=8, entries=" entries "\n" \
	"*(u32 *)(r10 - 4) = r2\n"                                \
	"r6 = r2\n"                                               \
	"r1 = table ll\n"                                         \
	"r2 = r10\n"                                              \
	"r2 += -4\n"                                              \
	"call map_lookup_elem\n"                                  \
	"if r0 == 0 goto out\n" rest "out: exit\n"

static void a_lookup_needs_no_call_and_no_key_in_memory(void **state UNUSED)
{
	const char *source = LOOKUP("64", "r0 = *(u64 *)(r0 + 0)\n");

	assert_int_equal(count_for(source, KELP_TYPE_RAW, "body:", "call"), 0);
	assert_int_equal(count_for(source, KELP_TYPE_RAW, "body:", "store"), 0);
	assert_int_equal(count_for(source, KELP_TYPE_RAW, "body:", "branch"), 3);
}

#define OPTIONAL_CHECK(effect)                                                \
	LOOKUP("64", "r7 = r0\n"                                              \
		     "r0 = 0\n"                                               \
		     "r1 = *(u8 *)(r7 + 0)\n"                                 \
		     "if r1 == 0 goto next\n"                                 \
		     "r1 = *(u8 *)(r7 + 1)\n" effect "if r1 != r6 goto out\n" \
		     "next: *(u8 *)(r7 + 2) = 1\n")

static void a_rules_optional_check_goes_out_of_line(void **state UNUSED)
{
	assert_int_equal(count_for(OPTIONAL_CHECK(""), KELP_TYPE_RAW, "body:", "cold"),
			 1 + count_for(OPTIONAL_CHECK("*(u8 *)(r7 + 3) = 1\n"), KELP_TYPE_RAW,
				       "body:", "cold"));
}

#define COUNTING_TO(limit) \
	"r0 = 1\n r4 = 0\n again: r0 *= r2\n r4 += 1\n if r4 < " limit " goto again\n exit\n"

/* Running out is the only thing that stores. */
static void fuel_is_not_counted_where_it_cannot_run_out(void **state UNUSED)
{
	assert_int_equal(count_in(COUNTING_TO("5000"), "body:", "store"), 0);
	assert_int_equal(count_in(COUNTING_TO("50000000"), "body:", "store"), 1);
	assert_int_equal(count_in(COUNTING_TO("r3"), "body:", "store"), 1);
}

#define BYTES_THEN_WORD(between)                                            \
	"r0 = 0\n if r2 < 300 goto out\n r4 = *(u8 *)(r1 + 0)\n r4 += r1\n" \
	"*(u8 *)(r1 + 14) = 0x45\n *(u8 *)(r1 + 15) = r2\n" between         \
	"r0 = *(u16 *)(r1 + 14)\n out: exit\n"

static void a_load_takes_what_was_just_stored(void **state UNUSED)
{
	assert_int_equal(count_for(BYTES_THEN_WORD(""), KELP_TYPE_RAW, "body:", "load.16"), 0);
	assert_int_equal(count_for(BYTES_THEN_WORD("*(u8 *)(r4 + 0) = 1\n"), KELP_TYPE_RAW,
				   "body:", "load.16"),
			 1);
}

static char *chain_of(int length)
{
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	fputs("r0 = 0\n if r2 < 30 goto out\n w4 = *(u32 *)(r1 + 26)\n r0 = 1\n", out);
	for (int i = 0; i < length; i++)
		fprintf(out, "if w4 == %d goto out\n", 1000 + i * i * 3);
	fputs("r0 = 0\n out: exit\n", out);
	fclose(out);
	return text;
}

static void chains_become_one_or_two_probes(void **state UNUSED)
{
	static const struct {
		int length, probes;
	} cases[] = { { 11, 0 }, { 12, 1 }, { 64, 1 }, { 65, 2 }, { 5000, 2 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *source = chain_of(cases[i].length);

		assert_int_equal(count_in(source, "body:", "load"), 1 + cases[i].probes);
		assert_int_equal(count_in(source, "lanes:", "eq.v"),
				 cases[i].probes ? 1 : cases[i].length);
		free(source);
	}
}

static void the_first_tier_has_lanes_only_for_a_plain_body(void **state UNUSED)
{
	assert_int_equal(count_in("r0 = r2\n r0 %= 10\n exit\n", "lanes:", "mulhi.v"), 1);
	assert_false(
		compile("r0 = r3\n r0 %= r2\n exit\n", KELP_TYPE_CLASSIC, JIT_FIRST_TIER, NULL));
	assert_false(compile("r0 = 0\n again: r0 += 3\n if r0 < r2 goto again\n exit\n",
			     KELP_TYPE_CLASSIC, JIT_FIRST_TIER, NULL));
}

#define BEHIND_HEADER(mask)                                                                  \
	"r0 = 0\n if r2 < 80 goto out\n r3 = *(u8 *)(r1 + 14)\n r3 &= " mask "\n r3 <<= 2\n" \
	"r1 += r3\n r0 = *(u16 *)(r1 + 14)\n out: exit\n"

static void lanes_first_try_the_usual_length_of_an_ipv4_header(void **state UNUSED)
{
	assert_int_equal(count_in(BEHIND_HEADER("15"), "lanes:", "any"),
			 count_in(BEHIND_HEADER("7"), "lanes:", "any") + 1);
}

/* Each rule's lanes must be merged as it goes, or they would all wait on the stack. */
static void a_long_list_of_distinct_verdicts_keeps_its_lanes(void **state UNUSED)
{
	size_t size;
	char *source;
	FILE *out = open_memstream(&source, &size);

	for (int i = 0; i < 5000; i++)
		fprintf(out, "r0 = %d\n if r2 == %d goto out\n", i + 1, 3 * i + 1);
	fputs("r0 = 0\n out: exit\n", out);
	fclose(out);
	assert_true(compile(source, KELP_TYPE_CLASSIC, JIT_FORCE_LANES, NULL));
	free(source);
}

/* A loop that does @step with each byte of the packet, in r5. */
#define OVER_BYTES(step)                                  \
	"r0 = 0\n r3 = 0\n again: if r3 >= r2 goto out\n" \
	"r4 = r1\n r4 += r3\n r5 = *(u8 *)(r4 + 0)\n" step "r3 += 1\n goto again\n out: exit\n"

static int count_in_raw_body(const char *source, const char *part)
{
	return count_for(source, KELP_TYPE_RAW, "body:", part);
}

static void a_small_loop_is_unrolled_unless_it_divides(void **state UNUSED)
{
	assert_int_equal(count_in_raw_body(OVER_BYTES("r0 *= 31\n r0 += r5\n"), "load.8"), 8 + 1);
	assert_int_equal(count_in_raw_body(OVER_BYTES("r0 += 31\n r0 /= r5\n"), "load.8"), 1);
}

static void a_total_is_taken_in_vectors_of_the_targets_width(void **state UNUSED)
{
	static const char *const totals[] = { OVER_BYTES("w0 += w5\n"), OVER_BYTES("w0 ^= w5\n"),
					      OVER_BYTES("w0 |= w5\n") };

	for (size_t i = 0; i < ARRAY_SIZE(totals); i++) {
		assert_int_equal(count_in_raw_body(totals[i], "row.v"), 1);
		assert_int_equal(count_in_raw_body(totals[i], "store.128"), 1);
		assert_int_equal(count_in_raw_body(totals[i], "load.8"), 1);
	}
}

static void a_short_branch_becomes_a_select_unless_it_is_slow(void **state UNUSED)
{
	static const char cheap[] =
		"r0 = r2\n if r2 > 100 goto out\n r0 *= 3\n r0 += 7\n out: exit\n";
	static const char slow[] = "r0 = 900\n if r2 > 100 goto out\n r0 /= r2\n out: exit\n";

	assert_int_equal(count_in_raw_body(cheap, "select"), 1);
	assert_int_equal(count_in_raw_body(cheap, "branch"), 0);
	assert_int_equal(count_in_raw_body(slow, "branch"), 1);
}

static void the_relations_between_conditions_hold(void **state UNUSED)
{
	static const u64 values[] = { 0, 1, 2, 3, INT64_MAX, INT64_MIN, UINT64_MAX };

	for (u32 cond = COND_NONE + 1; cond < COND_COUNT; cond++) {
		const struct cond_info *info = &ir_conds[cond];
		const u64 flip = cond_orders(cond) ? INT64_MIN : 0;

		assert_int_equal(cond_is_signed(cond_with_sign(cond, true)), cond_orders(cond));
		assert_false(cond_is_signed(cond_with_sign(cond, false)));
		for (size_t i = 0; i < ARRAY_SIZE(values) * ARRAY_SIZE(values); i++) {
			const u64 a = values[i / ARRAY_SIZE(values)],
				  b = values[i % ARRAY_SIZE(values)];
			const bool holds = cond_holds(cond, 8, a, b);

			assert_int_equal(cond_holds(info->negated, 8, a, b), !holds);
			assert_int_equal(cond_holds(info->swapped, 8, b, a), holds);
			assert_int_equal(cond_holds(info->other_sign, 8, a ^ flip, b ^ flip),
					 holds);
		}
	}
}

static void the_checker_holds_a_node_to_its_row(void **state UNUSED)
{
	static const char operand[] = "an operand has the wrong type",
			  result[] = "a result has the wrong type",
			  count[] = "a node has the wrong number of operands";
	static const struct {
		enum op op;
		enum type type;
		const char *operands, *fault;
	} cases[] = {
		{ OP_ADD, TYPE_I64, "ss", "" },
		{ OP_ADD, TYPE_VECTOR, "vv", "" },
		{ OP_ADD, TYPE_VECTOR, "vs", operand },
		{ OP_ADD, TYPE_I32, "vs", operand },
		{ OP_ADD, TYPE_VOID, "ss", result },
		{ OP_ADD, TYPE_I64, "s", count },
		{ OP_ADD, TYPE_I64, "sss", count },
		{ OP_UDIV, TYPE_VECTOR, "vv", result },
		{ OP_MIN, TYPE_I32, "ss", result },
		{ OP_BROADCAST, TYPE_VECTOR, "s", "" },
		{ OP_BROADCAST, TYPE_VECTOR, "v", operand },
		{ OP_STORE, TYPE_VOID, "ssv", operand },
		{ OP_STORE, TYPE_I64, "sss", result },
		{ OP_CALL, TYPE_I64, "", "" },
		{ OP_CALL, TYPE_I64, "ssv", operand },
		{ OP_SELECT, TYPE_I64, "ssss", "a comparison has no condition" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct node *args[MAX_REGISTER_ARGS];
		struct arena arena = { 0 };
		struct ir ir;
		u32 used = 0;

		ir_init(&ir, &arena, HALF_BYTES, false);
		for (const char *letter = cases[i].operands; *letter; letter++)
			args[used++] =
				*letter == LETTER_VECTOR ? ir_splat(&ir, 1) : ir_const(&ir, 1);
		ir_add_node(&ir, ir_node(&ir, cases[i].op, cases[i].type, used, args));
		ir_return(&ir, NULL);
		cfg_analyse(&ir);
		assert_string_equal(ir_check(&ir) ?: "", cases[i].fault);
		arena_release(&arena);
	}
}

static void the_checker_finds_a_use_before_its_definition(void **state UNUSED)
{
	struct arena arena = { 0 };
	struct node *sum, *product;
	struct ir ir;

	ir_init(&ir, &arena, HALF_BYTES, false);
	sum = ir_with_const(&ir, OP_ADD, TYPE_I64, ir_param(&ir, 0), 1);
	product = ir_with_const(&ir, OP_MUL, TYPE_I64, sum, 3);
	ir_return(&ir, product);
	cfg_analyse(&ir);
	assert_null(ir_check(&ir));
	ir_remove(sum);
	assert_string_equal(ir_check(&ir), "an operand was removed");
	ir_insert(product->block, product->next, sum);
	assert_string_equal(ir_check(&ir), "a value is used before it is defined");
	arena_release(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stack_slots_become_values),
		cmocka_unit_test(a_division_that_is_undone_is_a_remainder),
		cmocka_unit_test(context_fields_and_byte_swaps_fold_away),
		cmocka_unit_test(wide_code_narrows_to_a_rotation),
		cmocka_unit_test(bounds_checks_merge_only_when_nothing_else_can_happen),
		cmocka_unit_test(an_edge_goes_past_the_tests_that_it_decides),
		cmocka_unit_test(a_lookup_needs_no_call_and_no_key_in_memory),
		cmocka_unit_test(a_rules_optional_check_goes_out_of_line),
		cmocka_unit_test(fuel_is_not_counted_where_it_cannot_run_out),

		cmocka_unit_test(a_load_takes_what_was_just_stored),
		cmocka_unit_test(chains_become_one_or_two_probes),
		cmocka_unit_test(the_first_tier_has_lanes_only_for_a_plain_body),
		cmocka_unit_test(lanes_first_try_the_usual_length_of_an_ipv4_header),
		cmocka_unit_test(a_long_list_of_distinct_verdicts_keeps_its_lanes),
		cmocka_unit_test(a_small_loop_is_unrolled_unless_it_divides),
		cmocka_unit_test(a_total_is_taken_in_vectors_of_the_targets_width),
		cmocka_unit_test(a_short_branch_becomes_a_select_unless_it_is_slow),
		cmocka_unit_test(the_relations_between_conditions_hold),
		cmocka_unit_test(the_checker_holds_a_node_to_its_row),
		cmocka_unit_test(the_checker_finds_a_use_before_its_definition),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
