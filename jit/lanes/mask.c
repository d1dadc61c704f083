/*
 * The body's control flow as masks. Each edge adds its lanes and its values to
 * its target as soon as it is known, so a long list of rules keeps few vectors live.
 */
#include "jit/lanes/group.h"

/* A branch, or a run of branches that share one exit, and the lanes that meet it. */
struct fork {
	struct node *entering;
	struct lane_test taken;
};

/* The lanes of one edge need not be known. Spare the dearest: the one that gathers most edges. */
static void start_phis(struct lanes *l, const struct block *block)
{
	for_each_phi(phi, block) {
		u32 most = 0;

		for (u32 i = 0; i < phi->arg_count; i++) {
			const u32 merged = block->preds.at[i].block->preds.count + 1;

			if (is_const(phi->args[i]) && merged > most) {
				most = merged;
				l->defaults[phi->id] = phi->args[i];
				l->values[phi->id] = lanes_value(l, phi->args[i]);
			}
		}
	}
}

/* Every lane that comes to @join has been through its dominator, so that part of @mask is idle. */
static struct wide blend_at(struct lanes *l, const struct block *join, struct node *mask,
			    struct wide yes, struct wide no)
{
	const bool is_split = mask->op == OP_AND || mask->op == OP_ANDN;

	if (!is_split || mask->args[1] != l->block_masks[join->dominator->index])
		return lanes_blend(l, mask, yes, no);
	if (mask->op == OP_ANDN)
		SWAP(yes, no);
	return lanes_blend(l, mask->args[0], yes, no);
}

/* Lanes start with a phi's default, or with its first value, and each takes one edge at most. */
static void send(struct lanes *l, struct edge to, struct node *mask)
{
	struct node **arrived = &l->block_masks[to.block->index];

	if (!*arrived)
		start_phis(l, to.block);
	*arrived = *arrived ? lanes_op(l, OP_OR, *arrived, mask) : mask;
	for_each_phi(phi, to.block) {
		const struct node *arg = phi->args[to.index], **usual = &l->defaults[phi->id];
		struct wide *value = &l->values[phi->id];

		if (!*usual) {
			*usual = arg;
			*value = lanes_value(l, arg);
		} else if (!same_value(arg, *usual)) {
			*value = blend_at(l, to.block, mask, lanes_value(l, arg), *value);
		}
	}
}

static struct lane_test leaves_by(struct lane_test taken, u32 side)
{
	return (struct lane_test){ taken.mask, taken.negated != side };
}

static struct lane_test either(struct lanes *l, struct lane_test a, struct lane_test b)
{
	if (a.negated == b.negated)
		return (struct lane_test){ lanes_op(l, a.negated ? OP_AND : OP_OR, a.mask, b.mask),
					   a.negated };
	if (a.negated)
		SWAP(a, b);
	return (struct lane_test){ lanes_op(l, OP_ANDN, a.mask, b.mask), true };
}

/* The side of @block that leads where its only predecessor's other side does, or -1. */
static int shared_exit(const struct block *block)
{
	const struct edge *pred = block->preds.at;

	if (block->preds.count != 1 || block->succ_count != 2 || pred->block->succ_count != 2)
		return -1;
	for (int side = 0; side < 2; side++)
		if (block->succs[side].block == pred->block->succs[!pred->index].block &&
		    !has_phis(block->succs[side].block))
			return side;
	return -1;
}

/* A run of branches to one block is one test, which halves the work and shortens its chain. */
static void branch(struct lanes *l, struct fork *forks, const struct block *block)
{
	struct fork fork = { l->block_masks[block->index], lanes_compare(l, block->last) };
	const int side = shared_exit(block);

	if (side >= 0) {
		const struct edge pred = block->preds.at[0];
		const struct fork *before = &forks[pred.block->index];
		const struct lane_test leaves = either(l, leaves_by(before->taken, !pred.index),
						       leaves_by(fork.taken, (u32)side));

		fork = (struct fork){ before->entering, leaves_by(leaves, (u32)side) };
	}
	forks[block->index] = fork;
	for (u32 i = 0; i < 2; i++)
		if (shared_exit(block->succs[!i].block) < 0)
			send(l, block->succs[i],
			     lanes_op(l, fork.taken.negated == i ? OP_AND : OP_ANDN,
				      fork.taken.mask, fork.entering));
}

static void run_node(struct lanes *l, const struct node *node)
{
	struct wide *value = &l->values[node->id];

	if (node->type == TYPE_VOID) {
		lanes_put_off(l, node);
		return;
	}
	if (node->op != OP_PHI)
		*value = lanes_compute(l, node);
	if (fits_u32(node))
		value->high = ir_splat(l->ir, 0);
}

void lanes_flatten(struct lanes *l)
{
	struct fork *forks = arena_new(l->ir->arena, struct fork, l->body->blocks.count);

	l->values = arena_new(l->ir->arena, struct wide, l->body->node_count);
	l->defaults = arena_new(l->ir->arena, const struct node *, l->body->node_count);
	l->block_masks = arena_new(l->ir->arena, struct node *, l->body->blocks.count);
	l->block_masks[0] = ir_splat(l->ir, UINT32_MAX);
	l->verdicts = l->exits = ir_splat(l->ir, 0);
	for_each_block(block, l->body) {
		if (!l->block_masks[block->index])
			continue;
		for (const struct node *node = block->first; node != block->last; node = node->next)
			run_node(l, node);
		if (block->last->op == OP_BRANCH)
			branch(l, forks, block);
		else if (block->last->op == OP_JUMP)
			send(l, block->succs[0], l->block_masks[block->index]);
		else if (block->last->op == OP_RETURN)
			l->verdicts = lanes_value(l, block->last->args[0]).low;
		else if (block->last->op == OP_LEAVE)
			l->exits = lanes_op(l, OP_OR, l->exits,
					    lanes_op_const(l, OP_AND, l->block_masks[block->index],
							   (u32)block->last->imm));
	}
}
