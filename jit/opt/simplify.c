/* Tidying the control flow: decided branches, blocks that only jump, and repeated edges. */
#include <stdlib.h>

#include "jit/opt/opt.h"

static bool bring_same_values(const struct block *block, u32 a, u32 b)
{
	for_each_phi(phi, block)
		if (!same_value(phi->args[a], phi->args[b]))
			return false;
	return true;
}

static bool drop_needless_branch(struct block *block)
{
	const struct edge *succs = block->succs;
	bool taken = true;

	if (block->last->op != OP_BRANCH)
		return false;
	if (!(succs[0].block == succs[1].block &&
	      bring_same_values(succs[0].block, succs[0].index, succs[1].index)) &&
	    !comparison_is_decided(block->last, &taken))
		return false;
	ir_keep_edge(block, !taken);
	return true;
}

/* Sends the edge @from to where @model leads, with the same phi arguments. */
static void redirect(struct ir *ir, struct edge from, const struct edge *model)
{
	ir_unlink(from.block, from.index);
	ir_link(ir, from.block, from.index, model->block);
	for_each_phi(phi, model->block)
		ir_phi_push(ir, phi, phi->args[model->index]);
}

/* A block with several predecessors stays if it spares each of them the moves for a phi. */
static bool bypass_if_empty(struct ir *ir, struct block *block)
{
	const struct edge *onward = &block->succs[0];

	if (block->first->op != OP_JUMP || !block->preds.count || onward->block == block ||
	    (block->preds.count > 1 &&
	     (has_phis(onward->block) || onward->block->index < block->index)))
		return false;
	while (block->preds.count)
		redirect(ir, vec_last(&block->preds), onward);
	return true;
}

static bool absorb_successor(struct block *block)
{
	struct block *next = block->succs[0].block;

	if (block->succ_count != 1 || next->preds.count != 1 || has_phis(next) || next == block)
		return false;
	ir_remove(block->last);
	ir_move_tail(next->first, block);
	return true;
}

/* Only a removed edge counts as a change, since only that gives folding more to do. */
bool simplify_control_flow(struct ir *ir)
{
	bool dropped = false, bypassed = false, absorbed = false;

	/* Backwards, so that an edge crosses a chain of empty blocks in one step. */
	for (u32 i = ir->blocks.count; i--;) {
		dropped |= drop_needless_branch(ir->blocks.at[i]);
		bypassed |= bypass_if_empty(ir, ir->blocks.at[i]);
	}
	for_each_block(block, ir)
		dropped |= drop_needless_branch(block);
	if (dropped || bypassed)
		cfg_drop_unreachable(ir);
	for_each_block(block, ir)
		while (absorb_successor(block))
			absorbed = true;
	if (dropped || bypassed || absorbed)
		cfg_analyse(ir);
	return dropped;
}

struct arrival {
	u64 hash; /* of the values that it brings */
	struct edge from;
};

static u32 place_of(struct edge from)
{
	return from.block->succs[from.index].index;
}

static int compare_arrivals(const void *left, const void *right)
{
	const struct arrival *a = left, *b = right;

	if (a->hash != b->hash)
		return a->hash < b->hash ? -1 : 1;
	return place_of(a->from) < place_of(b->from) ? -1 : 1;
}

static struct arrival *sorted_arrivals(struct ir *ir, const struct block *block)
{
	struct arrival *arrivals = arena_new(ir->arena, struct arrival, block->preds.count);

	for (u32 i = 0; i < block->preds.count; i++) {
		arrivals[i].from = block->preds.at[i];
		for_each_phi(phi, block) {
			const struct node *value = phi->args[i];

			arrivals[i].hash =
				arrivals[i].hash * 0x100000001b3 +
				(node_is(value, IR_FLOATS) ? (u64)value->imm : ~(u64)value->id);
		}
	}
	qsort(arrivals, block->preds.count, sizeof(*arrivals), compare_arrivals);
	return arrivals;
}

/* A block that leads only to where @from leads and does nothing else. */
static struct block *funnel_for(struct ir *ir, struct edge from)
{
	if (from.block->first->op == OP_JUMP && from.block->preds.count)
		return from.block;
	return ir_split_edge(ir, from.block, from.index);
}

static bool merge_arrivals(struct ir *ir, struct block *block)
{
	const u32 count = block->preds.count;
	const struct arrival *arrivals = sorted_arrivals(ir, block);
	struct edge model = arrivals[0].from;
	bool merged = false;

	for (u32 i = 1; i < count; i++) {
		const struct edge from = arrivals[i].from;

		if (!bring_same_values(block, place_of(model), place_of(from))) {
			model = from;
			continue;
		}
		model = (struct edge){ funnel_for(ir, model), 0 };
		model.block->cold &= from.block->cold;
		redirect(ir, from, &model);
		merged = true;
	}
	return merged;
}

static bool is_reached_backwards(const struct block *block)
{
	vec_for_each(pred, &block->preds)
		if (pred->block->index >= block->index)
			return true;
	return false;
}

void merge_equal_edges(struct ir *ir)
{
	bool merged = false;

	for (u32 i = 0, count = ir->blocks.count; i < count; i++) {
		struct block *block = ir->blocks.at[i];

		if (has_phis(block) && block->preds.count > 2 && !is_reached_backwards(block))
			merged |= merge_arrivals(ir, block);
	}
	if (merged)
		cfg_analyse(ir);
}
