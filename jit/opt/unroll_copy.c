/* A group of rounds as that many copies of the loop's blocks. */
#include "jit/opt/unroll.h"

static struct node *copy_of(const struct unroller *u, struct node *node)
{
	return is_inside(u, node->block) ? u->copies[node->id] : node;
}

static void copy_node(struct unroller *u, const struct node *node)
{
	struct node *copy = ir_clone(u->ir, node);

	for (u32 i = 0; i < node->arg_count; i++)
		copy->args[i] = copy_of(u, node->args[i]);
	/* What the verifier knew of a total does not hold for a part of it. */
	if (node->op == OP_ADD || node->op == OP_OR || node->op == OP_XOR)
		copy->may_bits = low_mask(type_bits(node->type));
	u->copies[node->id] = ir_add_node(u->ir, copy);
}

/* Makes successor @index of the block under the cursor the copy of where @edge leads. */
static void copy_edge(struct unroller *u, u32 index, struct edge edge)
{
	struct ir *ir = u->ir;

	if (!is_inside(u, edge.block)) {
		ir_link(ir, ir->cursor, index, u->bail_out);
		return;
	}
	ir_link(ir, ir->cursor, index, u->block_copies[edge.block->index]);
	if (edge.block != u->loop->header)
		for_each_phi(phi, edge.block)
			ir_phi_push(ir, u->copies[phi->id], copy_of(u, phi->args[edge.index]));
}

static bool is_counted(const struct unroller *u, const struct block *block)
{
	for (u32 i = 0; i < u->counted_count; i++)
		if (u->counted[i].block == block)
			return true;
	return false;
}

static void copy_block(struct unroller *u, const struct block *block)
{
	for (const struct node *node = block->first; node != block->last; node = node->next)
		if (node->op != OP_PHI)
			copy_node(u, node);
	if (is_counted(u, block)) {
		ir_add_node(u->ir, ir_node(u->ir, OP_JUMP, TYPE_VOID, 0, NULL));
		copy_edge(u, 0, block->succs[is_inside(u, block->succs[1].block)]);
		return;
	}
	copy_node(u, block->last);
	for (u32 i = 0; i < block->succ_count; i++)
		copy_edge(u, i, block->succs[i]);
}

/* A search seldom finds its constant. Out of line, the match lets the other rounds fall through. */
static bool follows_a_match(const struct unroller *u, const struct block *block)
{
	const struct edge pred = block->preds.at[0];
	const struct node *branch = pred.block->last;

	if (block->preds.count != 1 || dominates(block, u->loop->header->preds.at[u->latch].block))
		return false;
	if (pred.block != u->loop->header && u->block_copies[pred.block->index]->cold)
		return true;
	return branch->op == OP_BRANCH && is_const(branch->args[1]) &&
	       branch->cond == (pred.index ? COND_NE : COND_EQ);
}

/* Copies one round at the cursor, and leaves the header's phis mapped to the next one's values. */
static void copy_round(struct unroller *u)
{
	const struct block *header = u->loop->header;
	const u32 first = header->index, last = u->loop->last->index;
	struct node *next[MAX_LOOP_NODES];
	struct ir *ir = u->ir;
	u32 count = 0;

	for (u32 i = first; i <= last; i++) {
		u->block_copies[i] = ir_block(ir);
		u->block_copies[i]->cold = follows_a_match(u, ir->blocks.at[i]);
		if (i != first)
			for_each_phi(phi, ir->blocks.at[i])
				u->copies[phi->id] = ir_phi(ir, u->block_copies[i], phi->type);
	}
	for (u32 i = first; i <= last; i++) {
		if (i != first)
			ir->cursor = u->block_copies[i];
		copy_block(u, ir->blocks.at[i]);
	}
	ir->cursor = u->block_copies[first];
	for_each_phi(phi, header)
		next[count++] = copy_of(u, phi->args[u->latch]);
	count = 0;
	for_each_phi(phi, header)
		u->copies[phi->id] = next[count++];
}

/* A total is gathered for each group apart, which takes it off the loop's longest chain. */
void copy_rounds(struct unroller *u)
{
	struct node *starts[MAX_LOOP_NODES] = { 0 }, *ends[MAX_LOOP_NODES] = { 0 };
	struct ir *ir = u->ir;
	u32 i = 0;

	u->factor = u->size <= SMALL_LOOP_NODES ? 8 : 4;
	u->bail_out = ir_block(ir);
	begin_groups(u, UINT32_MAX);
	for_each_phi(phi, u->loop->header) {
		starts[i] = group_phi(u, phi->args[u->entry]);
		u->copies[phi->id] = is_total(u, phi) ? ir_const(ir, 0) : starts[i];
		i++;
	}
	for (u32 round = 0; round < u->factor; round++)
		copy_round(u);
	i = 0;
	for_each_phi(phi, u->loop->header) {
		const struct node *next = phi->args[u->latch];

		ends[i] = u->copies[phi->id];
		if (is_total(u, phi))
			ends[i] = ir_binary(ir, next->op, next->type, starts[i], ends[i]);
		ir_phi_push(ir, starts[i], ends[i]);
		i++;
	}
	end_groups(u);
	resume_loop(u, ends);
	ir->cursor = u->bail_out;
	resume_loop(u, starts);
}
