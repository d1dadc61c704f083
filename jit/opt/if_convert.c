/*
 * Short branches as selects. eBPF has no conditional move, so compilers branch
 * where they would otherwise use one, and on packet data those branches are
 * mispredicted.
 */
#include "jit/opt/opt.h"

enum { MAX_SPECULATED_NODES = 3, MAX_SELECTS = 2 };

/* Where one side of a branch arrives: at once, or through a block that is cheap to run anyway. */
static struct edge far_end(const struct block *block, u32 side)
{
	const struct block *arm = block->succs[side].block;
	u32 count = 0;

	if (arm->succ_count != 1 || (arm->preds.count != 1 && arm->first != arm->last))
		return block->succs[side];
	for (const struct node *node = arm->first; node != arm->last; node = node->next)
		if (!is_cheap(node) || ++count > MAX_SPECULATED_NODES)
			return block->succs[side];
	return arm->succs[0];
}

/* What the verifier knew of these values held only on their side of the branch. */
static void hoist_arm(struct block *block, u32 side, const struct block *join)
{
	struct block *arm = block->succs[side].block;

	if (arm == join)
		return;
	for_each_node(node, arm) {
		if (node == arm->last)
			break;
		ir_remove(node);
		if (node->op != OP_INPUT)
			node->may_bits = low_mask(type_bits(node->type));
		node->flags &= ~NODE_NARROW;
		ir_insert(block, block->last, node);
	}
}

static bool convert(struct ir *ir, struct block *block)
{
	const struct edge yes = far_end(block, 0), no = far_end(block, 1);
	struct block *join = yes.block;
	struct node *branch = block->last, **values;
	u32 selects = 0, count = 0;

	if (join != no.block || join->index <= block->index)
		return false;
	for_each_phi(phi, join) {
		selects += !same_value(phi->args[yes.index], phi->args[no.index]);
		count++;
	}
	if (selects > MAX_SELECTS)
		return false;
	hoist_arm(block, 0, join);
	hoist_arm(block, 1, join);
	ir->cursor = block;
	ir_remove(branch);
	values = arena_new(ir->arena, struct node *, count);
	count = 0;
	for_each_phi(phi, join)
		values[count++] = ir_select(ir, comparison_of(branch), phi->args[yes.index],
					    phi->args[no.index]);
	while (block->succ_count)
		ir_unlink(block, --block->succ_count);
	ir_jump(ir, join);

	for_each_phi(phi, join)
		ir_phi_push(ir, phi, *values++);
	return true;
}

bool convert_branches_to_selects(struct ir *ir)
{
	bool changed = false;

	for_each_block(block, ir)
		if (block->last->op == OP_BRANCH)
			changed |= convert(ir, block);
	if (changed)
		cfg_analyse(ir);
	return changed;
}
