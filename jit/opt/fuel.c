/*
 * Dropping the fuel's checks from a program that cannot run out. Most loops
 * have a counter whose range the verifier has proved, which limits their rounds.
 */
#include "jit/opt/opt.h"

/* Below this, a counter that stays in its range cannot have wrapped. */
enum { MAX_COUNTER = 1 << 30 };

/* The most rounds in which the header's @phi can move one way, or UINT64_MAX. */
static u64 rounds_of_counter(const struct node *phi)
{
	const struct block *header = phi->block;
	u64 highest = 0;
	s64 step = 0;

	for (u32 i = 0; i < phi->arg_count; i++) {
		const struct node *next = phi->args[i];

		if (header->preds.at[i].block->index < header->index)
			continue;
		if (!adds_constant(next, sizeof(u32)) || next->args[0] != phi ||
		    next->may_bits >= MAX_COUNTER || (step && step != (s32)next->args[1]->imm))
			return UINT64_MAX;
		step = (s32)next->args[1]->imm;
		if (!step)
			return UINT64_MAX;
		highest |= next->may_bits;
	}
	return step ? highest / (u64)(step < 0 ? -step : step) + 2 : UINT64_MAX;
}

u64 most_rounds(const struct block *header)
{
	u64 least = UINT64_MAX;

	for_each_phi(phi, header) {
		const u64 counted = rounds_of_counter(phi);

		least = MIN(least, counted);
	}
	return least;
}

/* How often each loop's header can run for one packet, by loop index. */
static u64 *count_rounds(struct ir *ir)
{
	u64 *rounds = arena_new(ir->arena, u64, ir->loop_count);

	for_each_block(block, ir) {
		const struct loop *loop = block->loop;

		if (!is_loop_header(block))
			continue;
		if (__builtin_mul_overflow(most_rounds(block),
					   loop->parent ? rounds[loop->parent->index] : 1,
					   &rounds[loop->index]))
			rounds[loop->index] = UINT64_MAX;
	}
	return rounds;
}

bool drop_fuel_checks(struct ir *ir, u64 affordable_rounds)
{
	const u64 *rounds = count_rounds(ir);
	bool changed = false;

	for_each_block(block, ir)
		if (block->last->flags & NODE_FUEL &&
		    (ir->is_irreducible ||
		     (block->loop ? rounds[block->loop->index] : 1) > affordable_rounds))
			return false;
	for_each_block(block, ir) {
		if (block->last->op != OP_BRANCH || !(block->last->flags & NODE_FUEL))
			continue;
		ir_keep_edge(block, 1);
		changed = true;
	}
	if (changed)
		cfg_analyse(ir);
	return changed;
}

/* A short inner loop leaves the looking to the loop around it, and so can still be unrolled. */
bool drop_pause_checks(struct ir *ir, u64 affordable_rounds)
{
	const u64 *rounds = count_rounds(ir);
	block_list needless = { 0 };

	for_each_block(block, ir) {
		const struct loop *loop = block->loop;
		u64 count = 1;

		if (ir->is_irreducible || block->last->op != OP_BRANCH ||
		    !(block->last->flags & NODE_PAUSE))
			continue;
		if (loop)
			count = loop->has_inner ? rounds[loop->index] : most_rounds(loop->header);
		if (count <= affordable_rounds)
			vec_push(ir->arena, &needless, block);
	}
	vec_for_each(block, &needless)
		ir_keep_edge(*block, 1);
	if (needless.count)
		cfg_analyse(ir);
	return needless.count;
}
