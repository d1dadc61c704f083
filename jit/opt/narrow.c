/*
 * Narrowing to 32 bits. Compilers for the older instruction sets do 32-bit
 * arithmetic in 64-bit registers, and mask it wherever the high half would
 * show. An operation whose high half nobody reads becomes a 32-bit one, after
 * which those masks fold away.
 */
#include "base/bitset.h"
#include "jit/opt/opt.h"

/* The low half of the result depends only on the low halves of the operands. */
static bool can_narrow(const struct node *node)
{
	if (node->op == OP_SHL)
		return node->args[1]->may_bits < 32;
	return node_is(node, IR_NARROWS);
}

/* Whether @node reads the high half of operand @arg, given whether its own is read. */
static bool reads_high_half(const struct node *node, u32 arg, bool high_is_read)
{
	if (node_is(node, IR_COMPARES) && arg < 2)
		return node->bytes == 8;
	if (node->op == OP_BSWAP || node->op == OP_SEXT || (node_is(node, IR_ADDRESS) && arg == 2))
		return node->bytes == 8;
	if (node->type == TYPE_I32)
		return false;
	if (node->op == OP_AND && is_const(node->args[1]) && fits_u32(node->args[1]))
		return false;
	if (node->op == OP_SHL && is_const(node->args[1]) && node->args[1]->imm >= 32)
		return false;
	if (node->op == OP_PHI || node->op == OP_SELECT || can_narrow(node))
		return high_is_read;
	return true;
}

static u64 *find_high_halves_read(struct ir *ir, bool whole_result)
{
	u64 *read = arena_new(ir->arena, u64, BITSET_WORDS(ir->node_count));
	VEC(const struct node *) work = { 0 };

	for_each_block(block, ir)
		for_each_node(node, block)
			if (node->op != OP_RETURN || whole_result)
				vec_push(ir->arena, &work, node);
	while (work.count) {
		const struct node *node = vec_pop(&work);

		for (u32 i = 0; i < node->arg_count; i++) {
			const struct node *arg = node->args[i];

			if (bitset_has(read, arg->id) ||
			    !reads_high_half(node, i, bitset_has(read, node->id)))
				continue;
			bitset_add(read, arg->id);
			vec_push(ir->arena, &work, arg);
		}
	}
	return read;
}

bool narrow_values(struct ir *ir, bool whole_result)
{
	const u64 *read = find_high_halves_read(ir, whole_result);
	bool changed = false;

	for_each_block(block, ir) {
		for_each_node(node, block) {
			if (node->type != TYPE_I64 || bitset_has(read, node->id) ||
			    !can_narrow(node))
				continue;
			node->type = TYPE_I32;
			node->may_bits &= UINT32_MAX;
			changed = true;
		}
	}
	return changed;
}
