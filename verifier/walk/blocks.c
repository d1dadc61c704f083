/*
 * Confirms the blocks that were proposed for a function: they follow its instructions, every
 * edge leads forwards, and loops nest. So no state is left waiting behind the walk, and every
 * cycle passes a head, where it pays fuel.
 */
#include "verifier/walk/walk.h"

/* A latch starts where its head does. */
static bool leads_to(const struct routine *routine, u32 from, u32 edge, u32 pc)
{
	const u32 to = routine->blocks[from].next[edge];

	if (pc == NO_PC)
		return to == NO_BLOCK;
	return to > from && to < routine->block_count && routine->blocks[to].start == pc;
}

static bool ends_as(const struct routine *routine, u32 index, enum block_end end, u32 first_pc,
		    u32 second_pc)
{
	return routine->blocks[index].end == end && leads_to(routine, index, 0, first_pc) &&
	       leads_to(routine, index, 1, second_pc);
}

static bool follows_code(const struct insn *insns, const struct routine *routine, u32 index)
{
	const struct basic_block *block = &routine->blocks[index];
	const struct function *function = routine->function;
	u32 pc = block->start;

	if (pc < function->start || block->last >= function->start + function->count)
		return false;
	while (pc < block->last && !insn_ends_block(insns[pc]))
		pc += insn_slots(insns[pc]);
	if (pc != block->last)
		return false;
	if (!insn_ends_block(insns[pc]))
		return ends_as(routine, index, END_GOTO, pc + insn_slots(insns[pc]), NO_PC);
	switch (insn_op(insns[pc])) {
	case JMP_EXIT:
		return ends_as(routine, index, END_EXIT, NO_PC, NO_PC);
	case JMP_CALL:
		return ends_as(routine, index, END_CALL, pc + 1, NO_PC);
	case JMP_JA:
		return ends_as(routine, index, END_GOTO, insn_target(insns[pc], pc), NO_PC);
	default:
		return ends_as(routine, index, END_BRANCH, pc + 1, insn_target(insns[pc], pc));
	}
}

static bool is_latch_of(const struct basic_block *blocks, u32 latch, u32 head)
{
	return blocks[latch].end == END_LATCH && blocks[latch].start == blocks[head].start &&
	       blocks[latch].next[0] == head && blocks[latch].next[1] == NO_BLOCK;
}

static bool blocks_hold(struct proof *proof, struct routine *routine)
{
	const struct basic_block *blocks = routine->blocks;
	VEC(u32) heads = { 0 }; /* of the loops around the block */

	for (u32 index = 0; index < routine->block_count; index++) {
		if (heads.count && blocks[heads.at[heads.count - 1]].latch == index) {
			if (!is_latch_of(blocks, index, vec_pop(&heads)))
				return false;
		} else if (!follows_code(proof->program->insns.at, routine, index)) {
			return false;
		} else if (blocks[index].latch != NO_BLOCK) {
			vec_push(&proof->arena, &heads, index);
			routine->has_loops = true;
		}
	}
	return !heads.count && routine->block_count && blocks[0].start == routine->function->start;
}

void confirm_blocks(struct proof *proof, struct routine *routine)
{
	if (!blocks_hold(proof, routine))
		refuse_proposal(proof, "an order of blocks");
}
