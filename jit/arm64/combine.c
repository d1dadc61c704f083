/*
 * Joining nodes that ARM64 does in one instruction. arm64.h lists the forms.
 *
 * An operand is absorbed only by its one user, and only within a block: so it
 * goes away, and no work moves into a loop.
 */
#include <string.h>

#include "jit/arm64/arm64.h"

struct combiner {
	struct ir *ir;
	const u8 *uses; /* by node id */
};

/* Whether operand @arg of @node is a plain @op that may be absorbed. */
static bool absorbs(const struct combiner *c, const struct node *node, u32 arg, enum op op)
{
	const struct node *inner = node->args[arg];

	return inner->op == op && inner->block == node->block && c->uses[inner->id] == 1 &&
	       !inner->shift && !inner->scale && !node_is(inner->args[0], IR_FLOATS);
}

static void set_args(struct ir *ir, struct node *node, u32 count, struct node *const *args)
{
	node->args = arena_new(ir->arena, struct node *, count);
	node->arg_count = node->arg_capacity = count;
	memcpy((void *)node->args, (const void *)args, count * sizeof(void *));
}

/* The bytes that @node extends to the width of @user, or 0. */
static u8 extended_bytes(const struct node *node, const struct node *user)
{
	if (node->op == OP_SEXT)
		return node->type == user->type ? node->bytes : 0;
	for (u8 bytes = 1; is_const(node->args[1]) && bytes <= 4; bytes *= 2)
		if ((u64)node->args[1]->imm == low_mask(bytes * 8U))
			return bytes;
	return 0;
}

static bool absorb_term(const struct combiner *c, struct node *sum, u32 arg)
{
	const struct node *term = sum->args[arg];
	struct node *other = sum->args[!arg];

	if (absorbs(c, sum, arg, OP_MUL) && term->type >= sum->type &&
	    !(is_const(other) && a64_fits_add(other->imm))) {
		set_args(c->ir, sum, NODE_ARGS(other, term->args[0], term->args[1]));
	} else if ((absorbs(c, sum, arg, OP_AND) || absorbs(c, sum, arg, OP_SEXT)) &&
		   extended_bytes(term, sum) && !node_is(other, IR_FLOATS)) {
		sum->bytes = extended_bytes(term, sum);
		sum->args[0] = other;
		sum->args[1] = term->args[0];
	} else {
		return false;
	}
	sum->shift = term->op;
	return true;
}

/* "x * 5" is "x + (x << 2)". */
static void multiply_by_adding(struct node *node)
{
	const u64 rest = ((u64)node->args[1]->imm - 1) & low_mask(type_bits(node->type));

	if (!is_const(node->args[1]) || node_is(node->args[0], IR_FLOATS) ||
	    __builtin_popcountll(rest) != 1)
		return;
	node->op = OP_ADD;
	node->args[1] = node->args[0];
	node->shift = OP_SHL;
	node->scale = (u8)__builtin_ctzll(rest);
}

/* The count of a shift by a constant, or -1. */
static int constant_count(const struct node *shift)
{
	return is_const(shift->args[1]) ? (int)((u64)shift->args[1]->imm % type_bits(shift->type)) :
					  -1;
}

static void become_field(const struct combiner *c, struct node *node, const struct node *inner,
			 u32 first, u32 width)
{
	node->op = OP_SHR;
	node->type = inner->type;
	node->args[0] = inner->args[0];
	node->args[1] = ir_const(c->ir, first);
	node->scale = (u8)MIN(width, type_bits(inner->type) - first);
}

static void combine_mask(const struct combiner *c, struct node *node)
{
	const struct node *inner = node->args[0];
	const u64 mask = (u64)node->args[1]->imm & low_mask(type_bits(node->type));

	if (is_const(node->args[1]) && mask && !(mask & (mask + 1)) &&
	    absorbs(c, node, 0, OP_SHR) && constant_count(inner) >= 0)
		become_field(c, node, inner, (u32)constant_count(inner),
			     (u32)__builtin_popcountll(mask));
}

static void combine_right_shift(const struct combiner *c, struct node *node)
{
	const struct node *inner = node->args[0];
	const int count = constant_count(node);

	if (count < 0)
		return;
	if (absorbs(c, node, 0, OP_MULHI) && count < 32) {
		node->op = OP_MULHI;
		node->args[0] = inner->args[0];
		node->args[1] = inner->args[1];
		node->scale = (u8)count;
	} else if (absorbs(c, node, 0, OP_SHL) && inner->type == node->type &&
		   constant_count(inner) >= 0 && constant_count(inner) <= count) {
		become_field(c, node, inner, (u32)(count - constant_count(inner)),
			     type_bits(node->type) - (u32)count);
	}
}

/*
 * Another constant may make the same test and fit the instruction: a mask can take in
 * bits that are never set, and "> 0xfffff" is ">= 0x100000".
 */
static void fit_comparison(const struct combiner *c, struct node *node)
{
	static const enum cond with_next[COND_COUNT] = {
		[COND_UGT] = COND_UGE,
		[COND_ULE] = COND_ULT,
		[COND_SGT] = COND_SGE,
		[COND_SLE] = COND_SLT,
	};
	struct node *const given = node->args[1];
	const enum cond cond = node->cond;

	if (!is_const(given) || a64_comparison_takes(node))
		return;
	if (cond == COND_TEST || cond == COND_CLEAR) {
		node->args[1] = ir_const(c->ir, (u64)given->imm | ~node->args[0]->may_bits);
	} else if (with_next[cond] && (u64)given->imm < INT32_MAX) {
		node->args[1] = ir_const(c->ir, (u64)given->imm + 1);
		node->cond = with_next[cond];
	}
	if (!a64_comparison_takes(node)) {
		node->args[1] = given;
		node->cond = cond;
	}
}

static s64 store_offset(const struct node *store)
{
	return store->imm + (store->args[0]->op == OP_FRAME ? store->args[0]->imm : 0);
}

static bool may_pair(const struct node *node)
{
	return node && node->op == OP_STORE && node->arg_count == 3 && is_zero(node->args[1]) &&
	       (node->bytes == 4 || node->bytes == 8);
}

/* Takes in the store just before, if the two fill neighbouring words. */
static void pair_stores(const struct combiner *c, struct node *store)
{
	struct node *before = store->prev, *low = store, *high = before;

	if (!may_pair(store) || !may_pair(before) || store->bytes != before->bytes ||
	    (!same_value(store->args[0], before->args[0]) &&
	     (store->args[0]->op != OP_FRAME || before->args[0]->op != OP_FRAME)))
		return;
	if (store_offset(low) > store_offset(high))
		SWAP(low, high);
	if (store_offset(low) + store->bytes != store_offset(high))
		return;
	store->imm = low->imm;
	set_args(c->ir, store, NODE_ARGS(low->args[0], low->args[1], low->args[2], high->args[2]));
	ir_remove(before);
}

static void combine_scalar(const struct combiner *c, struct node *node)
{
	if (node_is(node, IR_COMPARES))
		fit_comparison(c, node);
	else if (node->op == OP_MUL)
		multiply_by_adding(node);
	else if (node->op == OP_AND)
		combine_mask(c, node);
	else if (node->op == OP_SHR)
		combine_right_shift(c, node);
	else if (node->op == OP_STORE)
		pair_stores(c, node);
	else if ((node->op == OP_ADD || node->op == OP_SUB) && !absorb_term(c, node, 1) &&
		 node->op == OP_ADD)
		absorb_term(c, node, 0);
}

/* @value with its sign bits flipped, if that takes no instruction, or NULL. */
static struct node *unbiased(const struct combiner *c, const struct node *value)
{
	u32 lane;

	if (is_splat(value, &lane))
		return ir_splat(c->ir, lane ^ SIGN_BIT);
	if (value->op == OP_XOR && is_splat(value->args[1], &lane) && lane == SIGN_BIT)
		return value->args[0];
	return NULL;
}

/* Lanes compare unsigned numbers as signed ones with flipped sign bits. NEON need not. */
static void compare_unsigned(const struct combiner *c, struct node *node)
{
	struct node *a = unbiased(c, node->args[0]), *b = unbiased(c, node->args[1]);

	if (!a || !b)
		return;
	node->args[0] = a;
	node->args[1] = b;
	node->cond = COND_UGT;
}

/* Whether @control makes each lane from its own bytes @first, @first + @step, and so on. */
static bool picks_run(const struct node *control, int first, int step)
{
	for (int i = 0; i < HALF_BYTES; i++) {
		const int from = first + i % 4 * step;

		if (from < 4 ? control->pattern[i] != i / 4 * 4 + from : control->pattern[i] < 0x80)
			return false;
	}
	return true;
}

/* Byte swaps and shifts need no control vector. */
static void simplify_shuffle(const struct combiner *c, struct node *node)
{
	const struct node *control = node->args[1];
	const int first = control->pattern[0];

	if (!is_const(control) || first < 1 || first > 3)
		return;
	if (picks_run(control, first, 1)) {
		node->op = OP_SHR;
		node->args[1] = ir_splat(c->ir, (u32)first * 8);
	} else if (picks_run(control, 3, -1)) {
		node->op = OP_BSWAP;
		node->arg_count = 1;
	}
}

static bool has_splat(const struct node *node, enum op op, u32 wanted)
{
	u32 lane;

	return node->op == op && node->arg_count == 2 && is_splat(node->args[1], &lane) &&
	       lane == wanted;
}

/* Checksums add the two halves of each lane. */
static void add_halves(struct node *node)
{
	const struct node *low = node->args[0], *high = node->args[1];

	if (!has_splat(low, OP_AND, UINT16_MAX) || !has_splat(high, OP_SHR, 16) ||
	    low->args[0] != high->args[0])
		return;
	node->args[0] = low->args[0];
	node->arg_count = 1;
}

static void combine_vector(const struct combiner *c, struct node *node)
{
	if (node->op == OP_GT)
		compare_unsigned(c, node);
	else if (node->op == OP_SHUFFLE)
		simplify_shuffle(c, node);
	else if (node->op == OP_ADD)
		add_halves(node);
}

void a64_combine(struct ir *ir, const u8 *uses)
{
	const struct combiner c = { ir, uses };

	for_each_block(block, ir) {
		for_each_node(node, block) {
			if (node->type == TYPE_VECTOR)
				combine_vector(&c, node);
			else if (!node->shift)
				combine_scalar(&c, node);
		}
	}
}
