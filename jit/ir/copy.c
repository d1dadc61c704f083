/* Copying blocks, and mending the uses of a value that has come to have several definitions. */
#include "jit/ir/ir.h"

static struct node *copy_or_itself(const struct copies *copies, struct node *node)
{
	return copies->nodes[node->id] ?: node;
}

static void copy_nodes(struct ir *ir, struct copies *copies, const struct block *block)
{
	struct block *copy = copies->blocks[block->index];

	copy->cold = block->cold;
	copy->share = block->share;
	for_each_node(node, block) {
		struct node *clone = copies->nodes[node->id] = ir_clone(ir, node);

		if (node->op == OP_PHI)
			clone->arg_count = 0;
		ir_insert(copy, NULL, clone);
	}
}

static void copy_edges(struct ir *ir, const struct copies *copies, const struct block *block,
		       const struct block *header)
{
	for_each_node(node, copies->blocks[block->index])
		for (u32 i = 0; node->op != OP_PHI && i < node->arg_count; i++)
			node->args[i] = copy_or_itself(copies, node->args[i]);
	for (u32 i = 0; i < block->succ_count; i++) {
		const struct edge edge = block->succs[i];
		struct block *copy =
			edge.block == header ? NULL : copies->blocks[edge.block->index];

		ir_link(ir, copies->blocks[block->index], i, copy ?: edge.block);
		for_each_phi(phi, edge.block)
			ir_phi_push(ir, copy ? copies->nodes[phi->id] : phi,
				    copy_or_itself(copies, phi->args[edge.index]));
	}
}

/* The copies of the blocks from @first to @last go in @to. An entry's copy is that of @to. */
static struct copies copy_blocks(struct ir *to, const struct ir *from, u32 first, u32 last)
{
	struct copies copies = { arena_new(to->arena, struct node *, from->node_count),
				 arena_new(to->arena, struct block *, from->blocks.count) };

	for (u32 i = first; i <= last; i++) {
		copies.blocks[i] = i ? ir_block(to) : to->blocks.at[0];
		copy_nodes(to, &copies, from->blocks.at[i]);
	}
	for (u32 i = first; i <= last; i++)
		copy_edges(to, &copies, from->blocks.at[i], from->blocks.at[first]);
	return copies;
}

struct copies ir_copy(struct ir *to, const struct ir *from)
{
	struct copies copies;

	ir_init(to, from->arena, from->vector_bytes, from->folds);
	to->frame_low = from->frame_low;
	to->frame_high = from->frame_high;
	copies = copy_blocks(to, from, 0, from->blocks.count - 1);
	cfg_analyse(to);
	return copies;
}

struct copies ir_copy_round(struct ir *ir, const struct loop *loop)
{
	return copy_blocks(ir, ir, loop->header->index, loop->last->index);
}

struct mender mender_start(struct ir *ir)
{
	cfg_drop_unreachable(ir);
	return (struct mender){ .ir = ir,
				.node_count = ir->node_count,
				.at_end = arena_new(ir->arena, struct node **, ir->node_count) };
}

static bool is_reached(const struct ir *ir, const struct block *block)
{
	return block->index < ir->blocks.count && ir->blocks.at[block->index] == block;
}

void mender_define(struct mender *mender, struct node *value, const struct block *block,
		   struct node *substitute)
{
	struct node ***at_end = &mender->at_end[value->id];

	if (!*at_end) {
		*at_end = arena_new(mender->ir->arena, struct node *, mender->ir->blocks.count);
		if (is_reached(mender->ir, value->block))
			(*at_end)[value->block->index] = value;
	}
	if (is_reached(mender->ir, block))
		(*at_end)[block->index] = substitute;
}

/* Puts a phi at each join on the way back. Most turn out needless, and optimise() removes those. */
static struct node *value_at_end(struct mender *mender, struct node **at_end, struct block *block)
{
	struct block *source = block;

	while (!at_end[source->index] && source->preds.count == 1)
		source = source->preds.at[0].block;
	if (!at_end[source->index]) {
		at_end[source->index] = ir_phi(mender->ir, source, TYPE_I64);
		vec_push(mender->ir->arena, &mender->empty_phis, at_end[source->index]);
	}
	for (; block != source; block = block->preds.at[0].block)
		at_end[block->index] = at_end[source->index];
	return at_end[source->index];
}

static void mend_operand(struct mender *mender, struct node *user, u32 i)
{
	const struct node *value = user->args[i];
	struct node **at_end = value->id < mender->node_count ? mender->at_end[value->id] : NULL;

	if (!at_end || (user->op != OP_PHI && value->block == user->block))
		return;
	user->args[i] = value_at_end(
		mender, at_end, user->op == OP_PHI ? user->block->preds.at[i].block : user->block);
	while (mender->empty_phis.count) {
		struct node *phi = vec_pop(&mender->empty_phis);

		phi->may_bits = value->may_bits;
		phi->flags = value->flags & NODE_PACKET_START;
		vec_for_each(pred, &phi->block->preds)
			ir_phi_push(mender->ir, phi, value_at_end(mender, at_end, pred->block));
	}
}

void mender_finish(struct mender *mender)
{
	for_each_block(block, mender->ir)
		for_each_node(node, block)
			for (u32 i = 0; node->id < mender->node_count && i < node->arg_count; i++)
				mend_operand(mender, node, i);
	cfg_analyse(mender->ir);
}
