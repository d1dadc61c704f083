/* The invariants that every pass must leave; self-check builds test them between passes. */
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

static bool wants_vector(const struct node *node, u32 arg)
{
	if (node_is(node, IR_ADDRESS))
		return arg == 2 && (node->type == TYPE_VECTOR || node->bytes > 8);
	if (node->op == OP_ANY)
		return true;
	return node->type == TYPE_VECTOR && node->op != OP_BROADCAST;
}

static const char *check_operand(const struct ir *ir, const struct node *node, u32 i,
				 const u64 *seen)
{
	const struct node *arg = node->args[i];
	const struct block *user =
		node->op == OP_PHI ? node->block->preds.at[i].block : node->block;

	if (arg->type == TYPE_VOID || (arg->type == TYPE_VECTOR) != wants_vector(node, i))
		return "an operand has the wrong type";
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
	const char *fault = NULL;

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
