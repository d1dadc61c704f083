/*
 * Guessing which blocks seldom run, so that the others follow each other without a jump.
 *
 * A table of rules has optional fields: "if the rule has a port, and it differs,
 * try the next rule". Each rule sets few of them, and jumping over all the others
 * costs more than the rest of the rule.
 */
#include "jit/opt/opt.h"

enum { MAX_CHECK_NODES = 64 };

/* The successor for a flag or a word of a map that is not zero, or -1 for another branch. */
static int side_if_set(const struct node *branch)
{
	if (branch->op != OP_BRANCH || branch->args[0]->op != OP_LOAD ||
	    branch->args[0]->flags & NODE_IN_PACKET || !is_const(branch->args[1]) ||
	    cond_orders(branch->cond) ||
	    (cond_is(branch->cond, COND_EQUATES) && !is_zero(branch->args[1])))
		return -1;
	return branch->cond == COND_EQ || branch->cond == COND_CLEAR;
}

/* The blocks that only one side of a branch reaches. */
struct check {
	struct block *blocks[MAX_CHECK_NODES];
	u32 count, nodes;
	bool rejoins, rejects;
};

/* False if that makes the check too large, or gives it an effect. */
static bool add_block(struct check *check, struct block *block)
{
	for (u32 i = 0; i < check->count; i++)
		if (check->blocks[i] == block)
			return true;
	for_each_node(node, block)
		if (has_effect(node) || ++check->nodes > MAX_CHECK_NODES)
			return false;
	check->blocks[check->count++] = block;
	return true;
}

static bool find_check(struct check *check, struct block *first, const struct block *skipped_to)
{
	if (first->preds.count != 1 || !add_block(check, first))
		return false;
	for (u32 i = 0; i < check->count; i++) {
		for (u32 side = 0; side < check->blocks[i]->succ_count; side++) {
			struct block *next = check->blocks[i]->succs[side].block;

			if (!dominates(first, next))
				*(next == skipped_to ? &check->rejoins : &check->rejects) = true;
			else if (is_loop_header(next) || !add_block(check, next))
				return false;
		}
	}
	return check->rejoins && check->rejects;
}

static bool follows_only_cold_blocks(const struct block *block)
{
	vec_for_each(pred, &block->preds)
		if (!pred->block->cold)
			return false;
	return block->preds.count;
}

void weigh_blocks(struct ir *ir)
{
	for_each_block(block, ir) {
		u64 arriving = block->preds.count ? 0 : FULL_SHARE;

		vec_for_each(pred, &block->preds)
			if (pred->block->index < block->index)
				arriving += pred->block->share;
			else if (ir->is_irreducible)
				arriving = UINT32_MAX;
		/* A loop has any number of rounds, but no more packets go round it than came. */
		block->share = block->cold ? 0 : (u32)MIN(MIN(arriving, FULL_SHARE), block->share);
	}
}

void mark_cold_blocks(struct ir *ir)
{
	for_each_block(block, ir) {
		const int side = side_if_set(block->last);
		struct check check;

		block->cold |= !block->share || follows_only_cold_blocks(block);

		if (side < 0)
			continue;
		check = (struct check){ 0 };
		if (find_check(&check, block->succs[side].block, block->succs[!side].block))
			while (check.count)
				check.blocks[--check.count]->cold = true;
	}
}
