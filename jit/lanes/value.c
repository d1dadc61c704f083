/* Scalar operations and comparisons as operations on pairs of 32-bit vectors. */
#include "jit/lanes/group.h"

static struct wide constant(struct lanes *l, u64 value)
{
	return (struct wide){ ir_splat(l->ir, (u32)value), ir_splat(l->ir, (u32)(value >> 32)) };
}

bool lanes_can_run(const struct subject *subject, const struct node *node)
{
	if (node->op == OP_LOAD)
		return lanes_can_load(subject, node);
	if (node_is(node, IR_PURE))
		return !node_is(node, IR_DIVIDES | IR_DOUBLES) && node->op != OP_PACKET;
	return node_is(node, IR_ENDS) || node->op == OP_PHI || node->op == OP_LOOKUP ||
	       node->op == OP_COUNT_UP || node->op == OP_FETCH || node->op == OP_REDIRECT;
}

struct wide lanes_value(struct lanes *l, const struct node *node)
{
	return is_const(node) ? constant(l, (u64)node->imm) : l->values[node->id];
}

struct node *lanes_shuffle(struct lanes *l, struct node *value, const s8 bytes[4])
{
	u8 control[HALF_BYTES];

	for (int i = 0; i < HALF_BYTES; i++)
		control[i] = (u8)(bytes[i % 4] < 0 ? 0x80 : i / 4 * 4 + bytes[i % 4]);
	return lanes_op(l, OP_SHUFFLE, value, ir_pattern(l->ir, control));
}

struct node *lanes_blend_half(struct lanes *l, struct node *mask, struct node *yes, struct node *no)
{
	return ir_add_node(l->ir, ir_node(l->ir, OP_BLEND, TYPE_VECTOR, NODE_ARGS(mask, yes, no)));
}

struct wide lanes_blend(struct lanes *l, struct node *mask, struct wide yes, struct wide no)
{
	return (struct wide){ lanes_blend_half(l, mask, yes.low, no.low),
			      lanes_blend_half(l, mask, yes.high, no.high) };
}

static struct node *above(struct lanes *l, struct node *a, struct node *b)
{
	return lanes_op(l, OP_GT, lanes_op_const(l, OP_XOR, a, SIGN_BIT),
			lanes_op_const(l, OP_XOR, b, SIGN_BIT));
}

static struct node *equal(struct lanes *l, struct wide a, struct wide b, bool narrow)
{
	struct node *low = lanes_op(l, OP_EQ, a.low, b.low);

	return narrow ? low : lanes_op(l, OP_AND, low, lanes_op(l, OP_EQ, a.high, b.high));
}

static struct node *greater(struct lanes *l, const struct node *node, struct wide a, struct wide b)
{
	const bool is_signed = cond_is_signed(node->cond);
	const bool has_sign_bit = (node->args[0]->may_bits | node->args[1]->may_bits) & SIGN_BIT;
	struct node *by_high, *by_low;

	if (node->bytes == 4 || node->flags & NODE_NARROW)
		return is_signed || !has_sign_bit ? lanes_op(l, OP_GT, a.low, b.low) :
						    above(l, a.low, b.low);
	by_high = is_signed ? lanes_op(l, OP_GT, a.high, b.high) : above(l, a.high, b.high);
	by_low = lanes_op(l, OP_AND, lanes_op(l, OP_EQ, a.high, b.high), above(l, a.low, b.low));
	return lanes_op(l, OP_OR, by_high, by_low);
}

static struct wide bitwise(struct lanes *l, enum op op, struct wide a, struct wide b)
{
	return (struct wide){ lanes_op(l, op, a.low, b.low), lanes_op(l, op, a.high, b.high) };
}

struct lane_test lanes_compare(struct lanes *l, const struct node *node)
{
	const struct wide a = lanes_value(l, node->args[0]), b = lanes_value(l, node->args[1]);
	const enum cond cond = cond_with_sign(node->cond, false);
	const bool narrow = node->bytes == 4 || node->flags & NODE_NARROW;

	switch (cond) {
	case COND_EQ:
	case COND_NE:
		return (struct lane_test){ equal(l, a, b, narrow), cond == COND_NE };
	case COND_TEST:
	case COND_CLEAR:
		return (struct lane_test){ equal(l, bitwise(l, OP_AND, a, b), constant(l, 0),
						 narrow),
					   cond == COND_TEST };
	case COND_UGT:
	case COND_ULE:
		return (struct lane_test){ greater(l, node, a, b), cond == COND_ULE };
	default:
		/* Some targets take a constant only on the right: a >= b is a > b - 1. */
		if (narrow && is_const(node->args[1]) && (u32)node->args[1]->imm % SIGN_BIT)
			return (struct lane_test){
				greater(l, node, a, constant(l, (u64)node->args[1]->imm - 1)),
				cond == COND_ULT
			};
		return (struct lane_test){ greater(l, node, b, a), cond == COND_UGE };
	}
}

/* A mask is -1 where it is set, so a carry is added by subtracting it. */
static struct wide add_or_subtract(struct lanes *l, enum op op, struct wide a, struct wide b)
{
	struct wide result = bitwise(l, op, a, b);

	result.high = op == OP_ADD ? lanes_op(l, OP_SUB, result.high, above(l, b.low, result.low)) :
				     lanes_op(l, OP_ADD, result.high, above(l, b.low, a.low));
	return result;
}

static struct wide multiply(struct lanes *l, struct wide a, struct wide b)
{
	struct node *cross = lanes_op(l, OP_ADD, lanes_op(l, OP_MUL, a.low, b.high),
				      lanes_op(l, OP_MUL, a.high, b.low));

	return (struct wide){ lanes_op(l, OP_MUL, a.low, b.low),
			      lanes_op(l, OP_ADD, lanes_op(l, OP_MULHI, a.low, b.low), cross) };
}

/* A shift moves bits out of the *source* half and into the other, the *sink*. */
static struct wide shift_by_constant(struct lanes *l, enum op op, struct wide a, u32 count)
{
	const bool left = op == OP_SHL;
	struct node *source = left ? a.low : a.high, *sink = left ? a.high : a.low;

	if (count >= 32) {
		sink = lanes_op_const(l, op, source, count - 32);
		source = op == OP_SAR ? lanes_op_const(l, OP_SAR, source, 31) : ir_splat(l->ir, 0);
	} else if (count) {
		sink = lanes_op(l, OP_OR, lanes_op_const(l, left ? OP_SHL : OP_SHR, sink, count),
				lanes_op_const(l, left ? OP_SHR : OP_SHL, source, 32 - count));
		source = lanes_op_const(l, op, source, count);
	}
	return left ? (struct wide){ source, sink } : (struct wide){ sink, source };
}

/* The bits that cross over move in two steps, since no count may reach 32. */
static struct wide shift_by_lanes(struct lanes *l, enum op op, struct wide a, struct node *count)
{
	const bool left = op == OP_SHL;
	const enum op back = left ? OP_SHR : OP_SHL;
	struct node *const source = left ? a.low : a.high, *const sink = left ? a.high : a.low;
	struct node *const within = lanes_op_const(l, OP_AND, count, 31);
	struct node *const is_far =
		lanes_op_const(l, OP_GT, lanes_op_const(l, OP_AND, count, 32), 0);
	struct node *const moved = lanes_op(l, op, source, within);
	struct node *const crossing = lanes_op(l, back, lanes_op_const(l, back, source, 1),
					       lanes_op_const(l, OP_XOR, within, 31));
	struct node *const near =
		lanes_op(l, OP_OR, lanes_op(l, left ? OP_SHL : OP_SHR, sink, within), crossing);
	struct node *const fill =
		op == OP_SAR ? lanes_op_const(l, OP_SAR, source, 31) : ir_splat(l->ir, 0);

	return lanes_blend(l, is_far,
			   left ? (struct wide){ fill, moved } : (struct wide){ moved, fill },
			   left ? (struct wide){ moved, near } : (struct wide){ near, moved });
}

static struct wide shift(struct lanes *l, const struct node *node, struct wide a, struct wide b)
{
	const struct node *count = node->args[1];
	const bool stays_in_low_half =
		count->may_bits < 32 && fits_u32(node) &&
		(node->op == OP_SHL || (node->op == OP_SHR && fits_u32(node->args[0])));

	if (node->type == TYPE_I64 && is_const(count))
		return shift_by_constant(l, node->op, a, (u32)count->imm % 64);
	if (node->type == TYPE_I64 && !stays_in_low_half)
		return shift_by_lanes(l, node->op, a, b.low);
	return (struct wide){ lanes_op(l, node->op, a.low, lanes_op_const(l, OP_AND, b.low, 31)),
			      NULL };
}

static struct wide at_width(struct lanes *l, const struct node *node, struct wide a)
{
	return node->type == TYPE_I64 ? a : (struct wide){ a.low, ir_splat(l->ir, 0) };
}

static struct wide rotate(struct lanes *l, const struct node *node, struct wide a)
{
	const u32 count = (u32)node->args[1]->imm;

	return bitwise(l, OP_OR, shift_by_constant(l, OP_SHR, a, count),
		       shift_by_constant(l, OP_SHL, a, type_bits(node->type) - count));
}

static struct wide extend_sign(struct lanes *l, struct node *low, u32 bytes)
{
	low = lanes_op_const(l, OP_SAR, lanes_op_const(l, OP_SHL, low, 32 - bytes * 8),
			     32 - bytes * 8);
	return (struct wide){ low, lanes_op_const(l, OP_SAR, low, 31) };
}

static struct wide swap(struct lanes *l, struct wide a, u32 bytes)
{
	static const s8 half[] = { 1, 0, -1, -1 }, word[] = { 3, 2, 1, 0 };

	if (bytes == 8)
		return (struct wide){ lanes_shuffle(l, a.high, word),
				      lanes_shuffle(l, a.low, word) };
	return (struct wide){ lanes_shuffle(l, a.low, bytes == 2 ? half : word),
			      ir_splat(l->ir, 0) };
}

static struct wide input(struct lanes *l, const struct node *node)
{
	struct wide value = constant(l, PACKET_ADDRESS);

	if (node->flags & NODE_PACKET_START)
		return value;
	value.low = lanes_descriptor_word(l, (u32)node->imm);
	if (node->bytes == 8)
		value.high = lanes_descriptor_word(l, (u32)node->imm + 4);
	return value;
}

static struct wide choose(struct lanes *l, const struct node *node)
{
	const struct lane_test test = lanes_compare(l, node);

	return lanes_blend(l, test.mask, lanes_value(l, node->args[2 + test.negated]),
			   lanes_value(l, node->args[3 - test.negated]));
}

static struct wide compute_binary(struct lanes *l, const struct node *node)
{
	const struct wide a = lanes_value(l, node->args[0]), b = lanes_value(l, node->args[1]);

	if (fits_u32(node) && (node_is(node, IR_NARROWS) || node->op == OP_MULHI))
		return (struct wide){ lanes_op(l, node->op, a.low, b.low), NULL };
	switch (node->op) {
	case OP_ADD:
	case OP_SUB:
		return add_or_subtract(l, node->op, a, b);
	case OP_MUL:
		return multiply(l, a, b);
	case OP_AND:
	case OP_OR:
	case OP_XOR:
		return bitwise(l, node->op, a, b);
	default:
		return shift(l, node, a, b);
	}
}

/* The caller zeroes the high half of a result that fits in 32 bits. */
struct wide lanes_compute(struct lanes *l, const struct node *node)
{
	switch (node->op) {
	case OP_INPUT:
		return input(l, node);
	case OP_LOAD:
		return lanes_load(l, node);
	case OP_LOOKUP:
		return lanes_look_up(l, node);
	case OP_SELECT:
		return choose(l, node);
	case OP_ROTATE:
		return rotate(l, node, at_width(l, node, lanes_value(l, node->args[0])));
	case OP_SEXT:
		return extend_sign(l, lanes_value(l, node->args[0]).low, node->bytes);
	case OP_BSWAP:
		return swap(l, lanes_value(l, node->args[0]), node->bytes);
	default:
		return compute_binary(l, node);
	}
}
