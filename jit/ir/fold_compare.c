/* Simplification of the comparison in a branch or a select. */
#include "bytecode/semantics.h"
#include "jit/ir/ir.h"

enum { MAX_POINTER_TERMS = 6 };

/* The data pointer that @pointer is a short sum over, or NULL. */
static const struct node *packet_start(const struct node *pointer, int depth)
{
	const struct node *start;

	if (pointer->flags & NODE_PACKET_START)
		return pointer;
	if (!depth || pointer->op != OP_ADD || pointer->type != TYPE_I64)
		return NULL;
	start = packet_start(pointer->args[0], depth - 1);
	return start ? start : packet_start(pointer->args[1], depth - 1);
}

/* That sum without its data pointer. */
static struct node *packet_offset(struct ir *ir, const struct node *pointer, int depth)
{
	int side;

	if (pointer->flags & NODE_PACKET_START)
		return ir_const(ir, 0);
	side = !packet_start(pointer->args[0], depth - 1);
	return ir_binary(ir, OP_ADD, TYPE_I64, packet_offset(ir, pointer->args[side], depth - 1),
			 pointer->args[!side]);
}

struct node *offset_in_packet(struct ir *ir, const struct node *pointer)
{
	if (!packet_start(pointer, MAX_POINTER_TERMS))
		return NULL;
	return packet_offset(ir, pointer, MAX_POINTER_TERMS);
}

/* "data + 14 > data_end" becomes "14 > len". */
static void compare_offsets(struct ir *ir, struct node *node)
{
	const struct node *start = packet_start(node->args[0], MAX_POINTER_TERMS);

	if (!start || start != packet_start(node->args[1], MAX_POINTER_TERMS))
		return;
	for (int i = 0; i < 2; i++)
		node->args[i] = packet_offset(ir, node->args[i], MAX_POINTER_TERMS);
	if (node->flags & NODE_NARROW)
		node->bytes = 4;
	node->flags = 0;
}

/* Tests of bits and of equality can take a mask or a byte swap into their constant. */
static void absorb_into_constant(struct ir *ir, struct node *node)
{
	struct node *a = node->args[0];
	u64 constant = (u64)node->args[1]->imm;

	if (!constant && a->op == OP_AND && (node->cond == COND_EQ || node->cond == COND_NE)) {
		node->cond = node->cond == COND_EQ ? COND_CLEAR : COND_TEST;
		node->bytes = (u8)MIN(node->bytes, type_bits(a->type) / 8);
		node->args[0] = a->args[0];
		node->args[1] = a->args[1];
		fold_comparison(ir, node);
	} else if (a->op == OP_BSWAP && a->bytes <= node->bytes &&
		   constant <= low_mask(a->bytes * 8U)) {
		node->args[0] = ir_low_bytes(ir, a->args[0], a->bytes);
		node->args[1] = ir_const(ir, swap_bytes(constant, a->bytes * 8U));
	}
}

void fold_comparison(struct ir *ir, struct node *node)
{
	if (node->flags & NODE_POINTERS)
		compare_offsets(ir, node);
	if (node->bytes == 8 && fits_u32(node->args[0]) && fits_u32(node->args[1])) {
		node->bytes = 4;
		node->cond = cond_with_sign(node->cond, false);
	}
	for (int i = 0; node->bytes == 4 && i < 2; i++) {
		struct node *arg = fold_demanded(node->args[i], UINT32_MAX);

		node->args[i] = is_const(arg) ? ir_const(ir, (u32)arg->imm) : arg;
	}
	if (is_const(node->args[0])) {
		SWAP(node->args[0], node->args[1]);
		node->cond = ir_conds[node->cond].swapped;
	}
	if (is_const(node->args[1]) && !cond_orders(node->cond))
		absorb_into_constant(ir, node);
}

bool cond_holds(enum cond cond, u32 bytes, u64 a, u64 b)
{
	return jump_taken(ir_conds[cond].jump, bytes * 8, a, b) != cond_is(cond, COND_NEGATES);
}

bool comparison_is_decided(const struct node *node, bool *outcome)
{
	const unsigned bits = node->bytes * 8U;
	const struct node *a = node->args[0], *b = node->args[1];
	const u64 most = a->may_bits & low_mask(bits), constant = (u64)b->imm & low_mask(bits);

	if (!is_const(b))
		return false;
	*outcome = cond_holds(node->cond, node->bytes, most, constant);
	if (is_const(a))
		return true;
	if (node->cond == COND_EQ || node->cond == COND_NE)
		return constant & ~most;
	if (cond_is_signed(node->cond) && most & BIT(bits - 1))
		return false;
	/* What is left is monotonic from 0 to the largest value. */
	return *outcome == cond_holds(node->cond, node->bytes, 0, constant);
}
