/* Comparisons and conditional branches on ARM64. */
#include "jit/arm64/arm64.h"

static const enum a64_condition codes[COND_COUNT] = {
	[COND_EQ] = A64_EQ,  [COND_NE] = A64_NE,  [COND_TEST] = A64_NE, [COND_CLEAR] = A64_EQ,
	[COND_ULT] = A64_LO, [COND_UGE] = A64_HS, [COND_UGT] = A64_HI,	[COND_ULE] = A64_LS,
	[COND_SLT] = A64_LT, [COND_SGE] = A64_GE, [COND_SGT] = A64_GT,	[COND_SLE] = A64_LE,
};

static bool tests_bits(enum cond cond)
{
	return cond == COND_TEST || cond == COND_CLEAR;
}

static s64 constant_of(const struct node *node)
{
	return sign_extend((u64)node->args[1]->imm, node->bytes * 8U);
}

/* A split constant spoils the carry, so it serves only for equality. */
bool a64_comparison_takes(const struct node *node)
{
	u32 field;

	if (tests_bits(node->cond))
		return a64_logical_field((u64)constant_of(node), node->bytes == 8, &field);
	return cond_orders(node->cond) ? a64_fits_add(constant_of(node)) :
					 a64_is_best_added(constant_of(node));
}

static void compare_with_constant(struct code *code, bool wide, u8 reg, s64 constant)
{
	if (!a64_fits_add(constant)) {
		a64(code, a64_add_imm(A64_ADD_IMM, wide, SCRATCH, reg, constant % 4096 - constant));
		reg = SCRATCH;
		constant %= 4096;
	}
	/* Adding the negation sets the same flags, except for zero, which must be subtracted. */
	a64(code, constant ? a64_add_imm(A64_ADDS_IMM, wide, ZR, reg, -constant) :
			     a64_register(A64_SUBS, wide, ZR, reg, ZR));
}

enum a64_condition a64_compare(struct emitter *e, const struct node *node, enum cond cond)
{
	const enum a64_register_op op = tests_bits(cond) ? A64_ANDS : A64_SUBS;
	const bool wide = node->bytes == 8;
	u32 field = 0;

	if (!is_const(node->args[1])) {
		a64(&e->code, a64_register(op, wide, ZR, node->in[0], node->in[1]));
	} else if (tests_bits(cond)) {
		a64_logical_field((u64)constant_of(node), wide, &field);
		a64(&e->code, a64_logical_imm(op, wide, ZR, node->in[0], field));
	} else {
		compare_with_constant(&e->code, wide, node->in[0], constant_of(node));
	}
	return codes[cond];
}

enum { WHOLE_REGISTER = 64, NEEDS_FLAGS };

/* The one bit that decides @test, or whether it is a test for zero, or neither. */
static u32 deciding_bit(struct test test)
{
	const struct node *b = test.node->args[1];
	const u64 constant = (u64)b->imm & low_mask(test.node->bytes * 8U);

	if (!is_const(b))
		return NEEDS_FLAGS;
	if (tests_bits(test.cond))
		return __builtin_popcountll(constant) == 1 ? (u32)__builtin_ctzll(constant) :
							     NEEDS_FLAGS;
	if (!constant && !cond_orders(test.cond))
		return WHOLE_REGISTER;
	if (!constant && (test.cond == COND_SLT || test.cond == COND_SGE))
		return test.node->bytes * 8U - 1;
	return NEEDS_FLAGS;
}

void a64_emit_branch(struct emitter *e, struct test test, u32 label)
{
	const bool nonzero =
		test.cond == COND_NE || test.cond == COND_TEST || test.cond == COND_SLT;
	const u32 bit = deciding_bit(test);

	if (bit == NEEDS_FLAGS)
		a64_b_cond(&e->code, a64_compare(e, test.node, test.cond), label);
	else if (bit == WHOLE_REGISTER)
		a64_cbz(&e->code, nonzero, test.node->bytes == 8, test.node->in[0], label);
	else
		a64_tbz(&e->code, nonzero, test.node->in[0], bit, label);
}

/* Flags under which @condition holds. */
static u8 flags_for(enum a64_condition condition)
{
	enum { N = 8, Z = 4, C = 2 };
	static const u8 flags[] = {
		[A64_EQ] = Z, [A64_HS] = C, [A64_HI] = C, [A64_LT] = N, [A64_LE] = Z,
	};

	return flags[condition];
}

/* ccmp saves a branch, unless either test would be a single instruction by itself. */
bool a64_emit_either(struct emitter *e, struct test first, struct test second, bool negate,
		     u32 label)
{
	const struct node *node = second.node, *b = node->args[1];
	const enum a64_condition either = codes[second.cond];
	enum a64_condition undecided;

	if (deciding_bit(first) != NEEDS_FLAGS || deciding_bit(second) != NEEDS_FLAGS ||
	    tests_bits(second.cond) || (is_const(b) && (u64)constant_of(node) > 31))
		return false;
	undecided = a64_compare(e, first.node, cond_negate(first.cond));
	a64(&e->code,
	    a64_ccmp(node->bytes == 8, node->in[0], is_const(b) ? (u8)b->imm : node->in[1],
		     is_const(b), flags_for(either), undecided));
	a64_b_cond(&e->code, either ^ negate, label);
	return true;
}
