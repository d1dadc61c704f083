/*
 * Where a run spends fuel, in units of about one instruction.
 *
 * Code outside loops is short, since each of its instructions has been visited
 * by the proof, and is free. Every cycle passes the head of a loop, which pays
 * for one round: the loop's instructions and all that they call.
 */
#include <linux/bpf.h>

#include "verifier/proof.h"

enum {
	TAIL_CALL_FUEL = 256,
	HOST_CALL_FUEL = 1024, /* a round trip to the host, which the deadline must allow for */
	BYTES_PER_FUEL = 8,
	SHORT_BYTES = FRAME_SIZE,
};

void charge_helper(struct proof *proof, const struct helper *helper, u64 bytes)
{
	struct insn_facts *facts = current_facts(proof);
	u32 fuel = bytes > SHORT_BYTES ? MIN(bytes, UINT32_MAX) / BYTES_PER_FUEL : 0;

	if (helper->id == BPF_FUNC_tail_call)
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

/* Returns the instructions of the blocks @first..@end that were reached, with their callees'. */
static u32 charge_blocks(struct proof *proof, struct activation *activation, u32 first, u32 end)
{
	u32 total = 0;

	for (u32 index = first; index < end; index++) {
		const struct block *block = &activation->routine->blocks[index];
		const struct node *node = &activation->nodes[index];
		u32 weight = 0;

		if (facts_at(activation->facts, block->start)->flags & FACT_REACHED)
			weight = 1 + block->last - block->start;
		for (struct activation *callee = node->callees; callee; callee = callee->sibling) {
			const u32 size =
				charge_blocks(proof, callee, 0, callee->routine->block_count);

			if (callee->is_callback)
				charge(proof, callee->facts, callee->facts->function->start, size);
			weight += size;
		}
		if (block->latch != NO_BLOCK) {
			weight += charge_blocks(proof, activation, index + 1, block->latch);
			if (node->head && node->head->repeats)
				charge(proof, activation->facts, block->start, weight);
			index = block->latch;
		}
		total += weight;
	}
	return total;
}

void charge_loops(struct proof *proof, struct activation *entry)
{
	charge_blocks(proof, entry, 0, entry->routine->block_count);
}
