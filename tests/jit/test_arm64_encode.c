/* The ARM64 encoders against Capstone, and distances across the limit of every short form. */

#include "jit/arm64/encode.h"
#include "tests/support/disassemble.h"
#include "tests/support/emitted.h"
#include "tests/support/test.h"

static const char *text_of(u32 instruction)
{
	return disassemble(KELP_TARGET_ARM64, &instruction, sizeof(instruction), 0);
}

#define assert_encodes(instruction, expected) assert_string_equal(text_of(instruction), expected)

#define assert_emits(emit, expected)                                                  \
	do {                                                                          \
		struct code *code = fresh_code();                                     \
		emit;                                                                 \
		assert_string_equal(emitted_text(code, KELP_TARGET_ARM64), expected); \
	} while (0)

static void every_row_decodes_to_its_text(void **state UNUSED)
{
#define CHECK_REGISTER(name, text, bits)                                             \
	assert_encodes(a64_register(A64_##name, true, 1, 2, 3), text " x1, x2, x3"); \
	assert_encodes(a64_register(A64_##name, false, 28, 17, 30), text " w28, w17, w30");
#define CHECK_FIXED(name, text, bits) assert_encodes(a64_fixed(A64_##name, 1, 2, 3), text);
#define CHECK_UNARY(name, text, bits) assert_encodes(a64_unary(A64_##name, 1, 2), text);
	A64_REGISTER_OPS(CHECK_REGISTER)
	A64_FIXED_OPS(CHECK_FIXED)
	A64_UNARY_OPS(CHECK_UNARY)
}

static void arithmetic_forms(void **state UNUSED)
{
	assert_encodes(a64_shifted(A64_EOR, false, 1, 2, 3, A64_ROR, 7), "eor w1, w2, w3, ror #7");
	assert_encodes(a64_shifted(A64_SUB, true, 1, 2, 3, A64_ASR, 63), "sub x1, x2, x3, asr #63");
	assert_encodes(a64_mov(true, 1, 2), "mov x1, x2");
	assert_encodes(a64_msub(false, 1, 2, 3, 4), "msub w1, w2, w3, w4");
	assert_encodes(a64_csel(1, 2, ZR, A64_LO), "csel x1, x2, xzr, lo");
	assert_encodes(a64_csinc(1, ZR, ZR, A64_LO), "cset x1, hs");
	assert_encodes(a64_madd(true, 1, 2, 3, 4), "madd x1, x2, x3, x4");
	assert_encodes(a64_extended(A64_ADD, true, 1, 2, 3, 4, false), "add x1, x2, w3, uxtw");
	assert_encodes(a64_extended(A64_SUB, false, 1, 2, 3, 2, true), "sub w1, w2, w3, sxth");
	assert_encodes(a64_ubfx(true, 1, 2, 19, 13), "ubfx x1, x2, #0x13, #0xd");
	assert_encodes(a64_store_pair(8, 1, ZR, SP, 504), "stp x1, xzr, [sp, #0x1f8]");
	assert_encodes(a64_store_pair(4, 1, 2, 3, -256), "stp w1, w2, [x3, #-0x100]");
	assert_false(a64_fits_pair(512, 8) || a64_fits_pair(-260, 4) || a64_fits_pair(4, 8));
	assert_encodes(a64_ccmp(false, 1, 17, true, 4, A64_NE), "ccmp w1, #0x11, #4, ne");
	assert_encodes(a64_ccmp(true, 1, 2, false, 2, A64_LE), "ccmp x1, x2, #2, le");
	assert_encodes(a64_add_imm(A64_ADD_IMM, true, SP, SP, -4095), "sub sp, sp, #0xfff");
	assert_encodes(a64_add_imm(A64_ADDS_IMM, false, ZR, 1, -4096), "cmp w1, #1, lsl #12");
	assert_encodes(a64_shift_imm(A64_LSL, false, 1, 2, 31), "lsl w1, w2, #0x1f");
	assert_encodes(a64_shift_imm(A64_LSR, true, 1, 2, 33), "lsr x1, x2, #0x21");
	assert_encodes(a64_shift_imm(A64_ASR, true, 1, 2, 3), "asr x1, x2, #3");
	assert_encodes(a64_shift_imm(A64_ROR, true, 1, 2, 40), "ror x1, x2, #0x28");
	assert_encodes(a64_extend_sign(true, 1, 2, 32), "sxtw x1, w2");
	assert_encodes(a64_extend_sign(false, 1, 2, 8), "sxtb w1, w2");
	assert_encodes(a64_vector_shift_imm(A64_LSL, 1, 2, 31), "shl v1.4s, v2.4s, #0x1f");
	assert_encodes(a64_vector_shift_imm(A64_LSR, 1, 2, 1), "ushr v1.4s, v2.4s, #1");
	assert_encodes(a64_vector_shift_imm(A64_ASR, 1, 2, 9), "sshr v1.4s, v2.4s, #9");
	assert_encodes(a64_vector_take_lane(1, 2, 3),
		       spelt("ins v1.s[3], v2.s[3]", "mov v1.s[3], v2.s[3]"));
	assert_encodes(a64_blr(X16), "blr x16");
	assert_encodes(a64_push_pair(FP, LR), "stp x29, x30, [sp, #-0x10]!");
	assert_encodes(a64_pop_pair(19, 20), "ldp x19, x20, [sp], #0x10");
	assert_encodes(A64_RET, "ret");
	assert_encodes(A64_NOP, "nop");
	assert_encodes(A64_BRK, "brk #0");
	assert_encodes(A64_BTI_C, spelt("hint #0x22", "bti c"));
}

static void offsets_that_do_not_fit_are_split(void **state UNUSED)
{
	assert_emits(a64_access_at(code, A64_LOAD, 8, 1, 2, 32760), "ldr x1, [x2, #0x7ff8]");
	assert_emits(a64_access_at(code, A64_LOAD, 2, 1, 2, 255), "ldurh w1, [x2, #0xff]");
	assert_emits(a64_access_at(code, A64_STORE, 1, ZR, 2, -256), "sturb wzr, [x2, #-0x100]");
	assert_emits(a64_access_at(code, A64_STORE, 16, 1, SP, 32), "str q1, [sp, #0x20]");
	assert_emits(a64_access_at(code, A64_PREFETCH, 8, 0, 2, 12), "prfum pldl1keep, [x2, #0xc]");
	assert_emits(a64_access_at(code, A64_LOAD, 4, 1, 2, -257),
		     "sub x16, x2, #0x101; ldr w1, [x16]");
	assert_emits(a64_access_at(code, A64_LOAD, 8, 1, 2, 32776),
		     "add x16, x2, #8, lsl #12; ldr x1, [x16, #8]");
	assert_emits(a64_access_at(code, A64_LOAD, 4, 1, 2, 0x1301),
		     spelt("movz w16, #0x1301; ldr w1, [x2, x16]",
			   "mov w16, #0x1301; ldr w1, [x2, x16]"));
	assert_encodes(a64_access_then_add(A64_LOAD, 2, 1, 2, -256),
		       "ldrh w1, [x2], #0xffffffffffffff00");
	assert_encodes(a64_access_then_add(A64_STORE, 16, 1, 2, 16), "str q1, [x2], #0x10");
	assert_encodes(a64_access_indexed(A64_LOAD, 4, 1, 2, 3, true), "ldr w1, [x2, x3, lsl #2]");
	assert_emits(a64_add_split(code, true, 1, 2, -0x123456),
		     "sub x1, x2, #0x123, lsl #12; sub x1, x1, #0x456");
}

static u64 replicate(u32 size, u32 ones, u32 rotation)
{
	const u64 run = low_mask(ones);
	u64 value = (run >> rotation | run << (size - rotation) % 64) & low_mask(size);

	for (; size < 64; size *= 2)
		value |= value << size;
	return value;
}

static int compare_words(const void *a, const void *b)
{
	return ORDER(*(const u64 *)a, *(const u64 *)b);
}

static void check_logical(u64 value, bool wide, bool encodable)
{
	const char *text;
	u32 field;

	assert_int_equal(a64_logical_field(value, wide, &field), encodable);
	if (!encodable)
		return;
	text = text_of(a64_logical_imm(A64_EOR, wide, 1, 2, field));
	assert_int_equal(strtoull(strchr(text, '#') + 1, NULL, 0), value);
}

/* Every neighbour one bit away is refused unless it is in the list too. */
static void check_all_logical(bool wide, size_t expected_count)
{
	const u32 bits = wide ? 64 : 32;
	static u64 all[6000];
	size_t count = 0;

	for (u32 size = 2; size <= bits; size *= 2)
		for (u32 ones = 1; ones < size; ones++)
			for (u32 rotation = 0; rotation < size; rotation++)
				all[count++] = replicate(size, ones, rotation) & low_mask(bits);
	assert_int_equal(count, expected_count);
	qsort(all, count, sizeof(*all), compare_words);
	for (size_t i = 0; i < count; i++) {
		check_logical(all[i], wide, true);
		for (u32 bit = 0; bit < bits; bit++) {
			const u64 near = all[i] ^ BIT(bit);

			check_logical(near, wide,
				      bsearch(&near, all, count, sizeof(*all), compare_words));
		}
	}
}

static void logical_immediates(void **state UNUSED)
{
	check_all_logical(true, 5334);
	check_all_logical(false, 1302);
}

static void constants_take_the_shortest_way(void **state UNUSED)
{
	assert_emits(a64_constant(code, 1, 0), spelt("movz w1, #0", "mov w1, #0"));
	assert_emits(a64_constant(code, 1, 0xabcd00000000),
		     spelt("movz x1, #0xabcd, lsl #32", "mov x1, #0xabcd00000000"));
	assert_emits(a64_constant(code, 1, -0x1235ULL),
		     spelt("movn x1, #0x1234", "mov x1, #-0x1235"));
	assert_emits(a64_constant(code, 1, 0xffff1234),
		     spelt("movn w1, #0xedcb", "mov w1, #-0xedcc"));
	assert_emits(a64_constant(code, 1, 0x0f0f0f0f0f0f0f0f),
		     spelt("orr x1, xzr, #0xf0f0f0f0f0f0f0f", "mov x1, #0xf0f0f0f0f0f0f0f"));
	assert_emits(a64_constant(code, 1, 0x12345678),
		     spelt("movz w1, #0x5678; movk w1, #0x1234, lsl #16",
			   "mov w1, #0x5678; movk w1, #0x1234, lsl #16"));
	assert_emits(a64_constant(code, 1, 0x1234ffffffff5678),
		     spelt("movn x1, #0xa987; movk x1, #0x1234, lsl #48",
			   "mov x1, #-0xa988; movk x1, #0x1234, lsl #48"));
	assert_emits(a64_constant(code, 1, 0x123456789abc), "ldr x1, #0x40");
}

static const char *splat_text(u32 lane)
{
	u32 instruction;

	return a64_vector_splat(1, lane, &instruction) ? text_of(instruction) : "";
}

static void simple_vectors_need_no_pool(void **state UNUSED)
{
	assert_string_equal(splat_text(0xa5a5a5a5), "movi v1.16b, #0xa5");
	assert_string_equal(splat_text(0x2a), "movi v1.4s, #0x2a");
	assert_string_equal(splat_text(0x80000000), "movi v1.4s, #0x80, lsl #24");
	assert_string_equal(splat_text(0xffff12ff), "mvni v1.4s, #0xed, lsl #8");
	assert_string_equal(splat_text(0x180), "");
}

enum branch_kind { B_COND, CBZ, TBZ };

static void emit_branch(struct code *code, enum branch_kind kind, u32 label)
{
	if (kind == B_COND)
		a64_b_cond(code, A64_HI, label);
	else if (kind == CBZ)
		a64_cbz(code, false, true, 5, label);
	else
		a64_tbz(code, true, 5, 40, label);
}

static void check_branch(enum branch_kind kind, bool backwards, u32 gap, bool is_near)
{
	static const char *const near[] = { "b.hi", "cbz x5,", "tbnz x5, #0x28," };
	static const char *const guard[] = { "b.ls", "cbnz x5,", "tbz x5, #0x28," };
	struct code *code = fresh_code();
	const u32 label = code_label(code), at = 16 + (backwards ? gap : 0), size = is_near ? 4 : 8;
	const u32 target = backwards ? 16 : at + size + gap;
	char expected[80];

	emit_filler(code, 16);
	code_bind(code, label);
	emit_filler(code, backwards ? gap : 0);
	emit_branch(code, kind, label);
	emit_filler(code, backwards ? 0 : gap);
	if (!backwards)
		code_bind(code, label);
	if (is_near)
		snprintf(expected, sizeof(expected), "%s #0x%x", near[kind], target);
	else
		snprintf(expected, sizeof(expected), "%s #0x%x; b #0x%x", guard[kind], at + 8,
			 target);
	assert_string_equal(disassemble(KELP_TARGET_ARM64, emitted_bytes(code) + at, size, at),
			    expected);
	assert_int_equal(code->text_size, 16 + gap + size);
}

static void branches_are_near_exactly_while_they_reach(void **state UNUSED)
{
	for (enum branch_kind kind = B_COND; kind <= TBZ; kind++) {
		const u32 reach = kind == TBZ ? 32 << 10 : 1 << 20;

		for (u32 gap = reach - 24; gap <= reach + 24; gap += 4) {
			check_branch(kind, true, gap, gap <= reach);
			check_branch(kind, false, gap, gap + 4 < reach);
		}
		check_branch(kind, false, 0, true);
		check_branch(kind, true, 3 << 20, false);
	}
}

static void pool_loads_reach_at_any_distance(void **state UNUSED)
{
	static const u8 constant[16] = "sixteen bytes ok";

	for (u32 gap = (1 << 20) - 160; gap <= (1 << 20) + 160; gap += 20) {
		struct code *code = fresh_code();
		const u32 at = 4092;
		char expected[80];
		const u8 *bytes;
		u32 pool;

		emit_filler(code, at);
		a64_load_pooled(code, 7, constant, sizeof(constant));
		emit_filler(code, gap);
		bytes = emitted_bytes(code);
		pool = code->pool_address;
		assert_memory_equal(bytes + pool, constant, sizeof(constant));
		if (code->text_size - gap - at == 4)
			snprintf(expected, sizeof(expected), "ldr q7, #0x%x", pool);
		else
			snprintf(expected, sizeof(expected),
				 pool % 4096 ? "adrp x16, #0x%x; ldr q7, [x16, #0x%x]" :
					       "adrp x16, #0x%x; ldr q7, [x16]",
				 pool / 4096 * 4096, pool % 4096);
		assert_string_equal(
			disassemble(KELP_TARGET_ARM64, bytes + at, code->text_size - gap - at, at),
			expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_row_decodes_to_its_text),
		cmocka_unit_test(arithmetic_forms),
		cmocka_unit_test(offsets_that_do_not_fit_are_split),
		cmocka_unit_test(logical_immediates),
		cmocka_unit_test(constants_take_the_shortest_way),
		cmocka_unit_test(simple_vectors_need_no_pool),
		cmocka_unit_test(branches_are_near_exactly_while_they_reach),
		cmocka_unit_test(pool_loads_reach_at_any_distance),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
