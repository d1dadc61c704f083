/*
 * Where a run spends fuel, in units of about one instruction.
 *
 * Code outside loops is short, since each of its instructions has been visited
 * by the proof, and is free. Every cycle passes the head of a loop, which pays
 * for one round: the loop's instructions and all that they call. A shared frame
 * that a loop may call pays for itself, since its facts do not say which chain calls what.
 */
#include "verifier/proof.h"

enum {
	TAIL_CALL_FUEL = 256,
	HOST_CALL_FUEL = 1024, /* a round trip to the host, which the deadline must allow for */
	BYTES_PER_FUEL = 8,
	CLEARED_BYTES_PER_FUEL = 64,
	SHORT_BYTES = FRAME_SIZE,
};

void charge_helper(struct proof *proof, const struct helper *helper, u64 bytes)
{
	struct insn_facts *facts = current_facts(proof);
	u32 fuel = bytes > SHORT_BYTES ? MIN(bytes, UINT32_MAX) / BYTES_PER_FUEL : 0;

	if (helper->form == FORM_TAIL_CALL)
		fuel = TAIL_CALL_FUEL;
	if (helper->flags & HELPER_OF_HOST)
		fuel += HOST_CALL_FUEL;
	facts->fuel = MAX(facts->fuel, fuel);
	proof->facts->spends_fuel |= fuel || helper->flags & HELPER_SPENDS_FUEL;
}

static void charge(struct proof *proof, struct frame_facts *frame, u32 pc, u32 fuel)
{
	frame->insns[pc - frame->function->start].fuel += fuel;
	proof->facts->spends_fuel = true;
}

static u32 charge_frame(struct proof *proof, struct frame_facts *frame);

/* Returns the instructions of those callees of the call at @pc that do not pay for themselves. */
static u32 charge_callees(struct proof *proof, const struct frame_facts *frame, u32 pc)
{
	const struct call_facts *call = facts_call_at(proof->program, frame, pc);
	u32 total = 0;

	if (!call)
		return 0;
	for_each_callee(callee, call)
		total += callee->shared ? 0 : charge_frame(proof, callee);
	return total;
}

/* Returns the instructions of the blocks @first..@end that were reached, with their callees'. */
static u32 charge_blocks(struct proof *proof, struct variant *variant, u32 first, u32 end)
{
	struct frame_facts *frame = &variant->facts;
	u32 total = 0;

	for (u32 index = first; index < end; index++) {
		const struct basic_block *block = &variant->routine->blocks[index];
		u32 weight = 0;

		if (facts_at(frame, block->start)->flags & FACT_REACHED)
			weight = 1 + block->last - block->start;
		if (block->end == END_CALL)
			weight += charge_callees(proof, frame, block->last);
		if (block->latch != NO_BLOCK) {
			weight += charge_blocks(proof, variant, index + 1, block->latch);
			if (variant->blocks[index].repeats)
				charge(proof, frame, block->start, weight);
			index = block->latch;
		}
		total += weight;
	}
	return total;
}

static u32 charge_frame(struct proof *proof, struct frame_facts *frame)
{
	struct variant *variant = variant_of(frame);
	const u32 size = charge_blocks(proof, variant, 0, variant->routine->block_count);

	/* A large frame pays for being cleared. */
	if (frame->size > FRAME_SIZE)
		charge(proof, frame, frame->function->start, frame->size / CLEARED_BYTES_PER_FUEL);
	if (variant->is_callback || (frame->shared && variant->is_in_loop))
		charge(proof, frame, frame->function->start, size);
	return size;
}

void charge_loops(struct proof *proof)
{
	charge_frame(proof, proof->facts->entry);
	vec_for_each(frame, &proof->facts->shared)
		charge_frame(proof, *frame);
}
