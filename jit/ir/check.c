/* The invariants that every pass must leave; self-check builds test them between passes. */
#include <string.h>

#include "base/bitset.h"
#include "jit/ir/ir.h"

static const char *check_edges(const struct ir *ir, const struct block *block)
{
	const enum op end = block->last->op;

	if (block->succ_count != (u32)(end == OP_JUMP) + 2 * (end == OP_BRANCH))
		return "a block's successors do not match its last node";
	if ((block->index == 0) != (block->preds.count == 0))
		return "only the entry may lack predecessors, and it must";
	for (u32 i = 0; i < block->succ_count; i++) {
		const struct edge to = block->succs[i];

		if (to.block->index >= ir->blocks.count ||
		    ir->blocks.at[to.block->index] != to.block)
			return "an edge leads to a removed block";
		if (to.index >= to.block->preds.count ||
		    to.block->preds.at[to.index].block != block ||
		    to.block->preds.at[to.index].index != i)
			return "the two ends of an edge disagree";
	}
	return NULL;
}

static bool fits_letter(const struct node *node, enum type_letter letter, enum type type)
{
	if (letter == LETTER_NONE || type == TYPE_VOID)
		return letter == LETTER_NONE && type == TYPE_VOID;
	switch (letter) {
	case LETTER_SCALAR:
		return type != TYPE_VECTOR;
	case LETTER_VECTOR:
		return type == TYPE_VECTOR;
	case LETTER_EITHER:
		return (type == TYPE_VECTOR) == (node->type == TYPE_VECTOR);
	case LETTER_BY_BYTES:
		return (type == TYPE_VECTOR) == (node->bytes > sizeof(u64));
	default:
		return letter == LETTER_ANY;
	}
}

/* Operands past those in the node's row are like the last. */
static const char *check_types(const struct ir *ir, const struct node *node)
{
	const struct op_info *info = &ir_ops[node->op];
	const u32 listed = (u32)(strchrnul(info->operands, LETTER_REPEAT) - info->operands);
	const bool count_is_free = info->operands[listed] || (ir->is_selected && listed);

	if (!fits_letter(node, info->result, node->type))
		return "a result has the wrong type";
	if (!count_is_free && node->arg_count != listed)
		return "a node has the wrong number of operands";
	if (node_is(node, IR_COMPARES) && node->cond == COND_NONE)
		return "a comparison has no condition";
	for (u32 i = 0; i < node->arg_count; i++)
		if (!fits_letter(node, info->operands[MIN(i, listed - 1)], node->args[i]->type))
			return "an operand has the wrong type";
	return NULL;
}

static const char *check_operand(const struct ir *ir, const struct node *node, u32 i,
				 const u64 *seen)
{
	const struct node *arg = node->args[i];
	const struct block *user =
		node->op == OP_PHI ? node->block->preds.at[i].block : node->block;

	if (node_is(arg, IR_FLOATS))
		return NULL;
	if (arg->replacement || !arg->block)
		return "an operand was removed";
	if (node->op != OP_PHI && !bitset_has(seen, arg->id))
		return "a value is used before it is defined";
	if (!ir->is_irreducible && !dominates(arg->block, user))
		return "a definition does not dominate its use";
	return NULL;
}

static const char *check_node(const struct ir *ir, const struct block *block,
			      const struct node *node, const u64 *seen)
{
	const char *fault = check_types(ir, node);

	if (node->block != block || (node->next ? node->next->prev : block->last) != node)
		return "a block's list of nodes is broken";
	if (node_is(node, IR_FLOATS) || node_is(node, IR_ENDS) != (node == block->last))
		return "a node is out of place";
	if (node->op == OP_PHI && node->prev && node->prev->op != OP_PHI)
		return "a phi follows another kind of node";
	if (node->op == OP_PHI && node->arg_count != block->preds.count)
		return "a phi does not match its block's predecessors";
	for (u32 i = 0; !fault && i < node->arg_count; i++)
		fault = check_operand(ir, node, i, seen);
	return fault;
}

const char *ir_check(const struct ir *ir)
{
	u64 *seen = arena_new(ir->arena, u64, BITSET_WORDS(ir->node_count));

	for_each_block(block, ir) {
		const char *fault = block->last ? check_edges(ir, block) : "a block is empty";

		for (const struct node *node = block->first; node && !fault; node = node->next) {
			fault = check_node(ir, block, node, seen);
			bitset_add(seen, node->id);
		}
		if (fault)
			return fault;
	}
	return NULL;
}
