/*
 * Local simplification of vector nodes: mostly the zero high halves and the
 * trivial masks that the lanes pass makes without looking. Every rule returns
 * an operand, a constant, or one node over operands nearer the leaves.
 */
#include <string.h>

#include "jit/ir/ir.h"

enum { ZERO_BYTE = 0x80, BITS_DEPTH = 3 };

bool is_splat(const struct node *node, u32 *lane)
{
	if (!is_const(node) || memcmp(node->pattern, node->pattern + 4, HALF_BYTES - 4) != 0)
		return false;
	*lane = (u32)node->imm;
	return true;
}

static bool is_ones(const struct node *node)
{
	u32 lane;

	return is_splat(node, &lane) && lane == UINT32_MAX;
}

static struct node *fold_splats(struct ir *ir, enum op op, u32 a, u32 b)
{
	switch (op) {
	case OP_ANDN:
		return ir_splat(ir, ~a & b);
	case OP_EQ:
		return ir_splat(ir, -(u32)(a == b));
	case OP_GT:
		return ir_splat(ir, -(u32)((s32)a > (s32)b));
	default:
		if (!op_is(op, IR_INTEGER))
			return NULL;
		return ir_splat(ir, (u32)ir_with_const(ir, op, TYPE_I32, ir_const(ir, a), b)->imm);
	}
}

/* The bytes of the constant @source that @control picks, with @zero for none. */
static struct node *pick_bytes(struct ir *ir, const struct node *source, const struct node *control,
			       u8 zero)
{
	u8 bytes[HALF_BYTES];

	for (int i = 0; i < HALF_BYTES; i++)
		bytes[i] = control->pattern[i] & ZERO_BYTE ?
				   zero :
				   source->pattern[control->pattern[i] % HALF_BYTES];
	return ir_pattern(ir, bytes);
}

static struct node *fold_shuffle(struct ir *ir, struct node *source, struct node *control)
{
	static const u8 in_place[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };

	if (!is_const(control))
		return NULL;
	if (!memcmp(control->pattern, in_place, HALF_BYTES))
		return source;
	if (is_const(source))
		return pick_bytes(ir, source, control, 0);
	if (source->op == OP_SHUFFLE && is_const(source->args[1]))
		return ir_binary(ir, OP_SHUFFLE, TYPE_VECTOR, source->args[0],
				 pick_bytes(ir, source->args[1], control, ZERO_BYTE));
	return NULL;
}

/* Where the two sides of a branch meet again, the mask is the one before it. */
static struct node *rejoined_mask(const struct node *taken, const struct node *other)
{
	if (taken->op == OP_AND && other->op == OP_ANDN && taken->args[0] == other->args[0] &&
	    taken->args[1] == other->args[1])
		return taken->args[1];
	return NULL;
}

static struct node *fold_or(struct node *a, struct node *b)
{
	struct node *mask = rejoined_mask(a, b);

	if (is_zero(b))
		return a;
	if (is_ones(b))
		return b;
	return mask ? mask : rejoined_mask(b, a);
}

static struct node *fold_blend(struct ir *ir, struct node *mask, struct node *yes, struct node *no)
{
	if (is_ones(mask) || same_value(yes, no))
		return yes;
	if (is_zero(mask))
		return no;
	if (is_zero(no))
		return ir_binary(ir, OP_AND, TYPE_VECTOR, mask, yes);
	if (is_zero(yes))
		return ir_binary(ir, OP_ANDN, TYPE_VECTOR, mask, no);
	return NULL;
}

/* The bits that any lane of @node may have, from the few nodes that make it. */
static u32 lane_bits(const struct node *node, u32 depth)
{
	u32 operand;

	if (!depth || node->arg_count != 2 || !is_splat(node->args[1], &operand))
		return UINT32_MAX;
	if (node->op == OP_AND)
		return lane_bits(node->args[0], depth - 1) & operand;
	if (node->op == OP_SHL && operand < 32)
		return lane_bits(node->args[0], depth - 1) << operand;
	return node->op == OP_SHR && operand < 32 ? lane_bits(node->args[0], depth - 1) >> operand :
						    UINT32_MAX;
}

static bool keeps_all_bits(const struct node *value, const struct node *mask)
{
	u32 bits;

	return is_splat(mask, &bits) && !(lane_bits(value, BITS_DEPTH) & ~bits);
}

static struct node *fold_pair(struct ir *ir, enum op op, struct node *a, struct node *b)
{
	switch (op) {
	case OP_OR:
		return fold_or(a, b);
	case OP_AND:
		if (keeps_all_bits(a, b))
			return a;
		return is_zero(b) ? b : NULL;
	case OP_ANDN:
		if (is_ones(a))
			return ir_splat(ir, 0);
		return is_zero(a) || is_zero(b) ? b : NULL;
	case OP_MUL:
	case OP_MULHI:
		return is_zero(b) ? b : NULL;
	case OP_ADD:
	case OP_SUB:
	case OP_XOR:
		return is_zero(b) ? a : NULL;
	case OP_SHL:
	case OP_SHR:
	case OP_SAR:
		return is_zero(a) || is_zero(b) ? a : NULL;
	case OP_SHUFFLE:
		return fold_shuffle(ir, a, b);
	default:
		return NULL;
	}
}

struct node *fold_vector(struct ir *ir, struct node *node)
{
	u32 a, b;

	if (node->op == OP_BLEND)
		return fold_blend(ir, node->args[0], node->args[1], node->args[2]);
	if (node->arg_count != 2)
		return NULL;
	if (node_is(node, IR_COMMUTES) && is_const(node->args[0]))
		SWAP(node->args[0], node->args[1]);
	if (node->op != OP_SHUFFLE && is_splat(node->args[0], &a) && is_splat(node->args[1], &b))
		return fold_splats(ir, node->op, a, b);
	return fold_pair(ir, node->op, node->args[0], node->args[1]);
}
