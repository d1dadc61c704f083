/*
 * Merging checks of the packet's length.
 *
 * Most checks fail to one block. If every way on from a check reaches that
 * block, with no effect, unless the packet has n bytes, the check may as well
 * ask for n bytes, and the later checks for n or fewer can go.
 */
#include "jit/opt/opt.h"

#define ALWAYS_FAILS UINT32_MAX

/* A branch that takes successor @fail exactly when the packet has under @length bytes. */
struct guard {
	u32 length, fail;
};

static bool as_guard(const struct block *block, struct guard *guard)
{
	const struct node *branch = block->last;
	enum cond cond;

	if (branch->op != OP_BRANCH || !cond_orders(branch->cond) ||
	    branch->args[0]->op != OP_INPUT ||
	    branch->args[0]->imm != offsetof(struct kelp_packet, len) ||
	    !is_const(branch->args[1]) || (u64)branch->args[1]->imm > KELP_MAX_PACKET)
		return false;
	cond = cond_with_sign(branch->cond, false);
	guard->length = (u32)branch->args[1]->imm + (cond == COND_ULE || cond == COND_UGT);
	guard->fail = cond == COND_UGE || cond == COND_UGT;
	return true;
}

/* Without phis, the way in makes no difference to what the block does. */
static struct block *commonest_failure(struct ir *ir)
{
	u32 *votes = arena_new(ir->arena, u32, ir->blocks.count);
	struct block *best = NULL;

	for_each_block(block, ir) {
		struct guard guard;
		struct block *failure;

		if (!as_guard(block, &guard))
			continue;
		failure = block->succs[guard.fail].block;
		if (!has_phis(failure) && ++votes[failure->index] > (best ? votes[best->index] : 1))
			best = failure;
	}
	return best;
}

static bool has_effects(const struct block *block)
{
	for_each_node(node, block)
		if (has_effect(node))
			return true;
	return false;
}

/* The length below which entering each block leads straight to @failure; 0 through a cycle. */
static u32 *needed_lengths(struct ir *ir, const struct block *failure)
{
	u32 *needed = arena_new(ir->arena, u32, ir->blocks.count);

	needed[failure->index] = ALWAYS_FAILS;
	for (u32 i = failure->index; i--;) {
		const struct block *block = ir->blocks.at[i];
		u32 onward[2] = { ALWAYS_FAILS, ALWAYS_FAILS };
		struct guard guard;

		if (!block->succ_count || has_effects(block))
			continue;
		for (u32 s = 0; s < block->succ_count; s++)
			onward[s] = needed[block->succs[s].block->index];
		if (as_guard(block, &guard))
			onward[!guard.fail] = MAX(onward[!guard.fail], guard.length);
		needed[i] = MIN(onward[0], onward[1]);
	}
	return needed;
}

/* The length that is certain on leaving a block, for each of its successors. */
struct proved {
	u32 on_edge[2];
};

static u32 proved_on_entry(const struct block *block, const struct proved *proved)
{
	u32 length = block->preds.count ? UINT32_MAX : 0;

	vec_for_each(pred, &block->preds)
		if (!dominates(block, pred->block))
			length = MIN(length, proved[pred->block->index].on_edge[pred->index]);
	return length;
}

static void set_guard(struct ir *ir, struct block *block, struct guard guard)
{
	block->last->cond = guard.fail ? COND_UGE : COND_ULT;
	block->last->args[1] = ir_const(ir, guard.length);
}

bool merge_bounds_checks(struct ir *ir)
{
	const struct block *failure = commonest_failure(ir);
	struct proved *proved;
	const u32 *needed;
	bool changed = false;

	if (!failure || ir->is_irreducible)
		return false;
	needed = needed_lengths(ir, failure);
	proved = arena_new(ir->arena, struct proved, ir->blocks.count);
	for_each_block(block, ir) {
		const u32 known = proved_on_entry(block, proved);
		struct guard guard;
		u32 onward;

		proved[block->index] = (struct proved){ { known, known } };
		if (!as_guard(block, &guard))
			continue;
		onward = needed[block->succs[!guard.fail].block->index];
		/* A guard for no bytes is decided, and the next clean-up removes it. */
		if (guard.length <= known)
			guard.length = 0;
		else if (block->succs[guard.fail].block == failure && onward != ALWAYS_FAILS)
			guard.length = MAX(guard.length, onward);
		set_guard(ir, block, guard);
		changed |= !guard.length;
		proved[block->index].on_edge[!guard.fail] = MAX(known, guard.length);
		if (!guard.length)
			proved[block->index].on_edge[guard.fail] = UINT32_MAX;
	}
	return changed;
}
