/* Which places are worth keeping, and worth keeping states apart for. */
#include "verifier/search/policy.h"
#include "verifier/walk/live.h"

/* Most of what has its address taken is read by helpers alone, and they take any number. */
static bool demands_escaped(const struct proof *proof, const struct routine *routine,
			    enum demand demand)
{
	if (routine->has_calls)
		return true;
	return demand == DEMAND_LIVE &&
	       (routine->lends_slots || proof->search->policy.demand != DEMAND_NONE);
}

static place_set demanded_at(struct proof *proof, struct routine *routine, enum demand demand,
			     u32 block)
{
	const struct policy *policy = &proof->search->policy;
	place_set always = PERMANENT_PLACES;

	if (demand == DEMAND_NONE)
		return 0;
	if (unlikely(!routine->demanded[demand]))
		solve_demand(proof, routine, demand);
	if (demand == DEMAND_SOON)
		always = 0;
	else if (demand == DEMAND_FOCUS)
		always = (place_set)policy->focus.slots[proof->chain->facts->depth] << PLACE_SLOTS;
	else if (policy->tracks_all && (demand == DEMAND_LIVE || routine->has_calls))
		always |= (place_set)~0ULL << PLACE_SLOTS;
	else if (demands_escaped(proof, routine, demand))
		always |= (place_set)routine->escaped << PLACE_SLOTS;
	return routine->demanded[demand][block].set | always;
}

place_set propose_kept(struct proof *proof, u32 block)
{
	return demanded_at(proof, proof->chain->routine, DEMAND_LIVE, block);
}

void expect_block(struct proof *proof, u32 block)
{
	const struct chain *chain = proof->chain;

	proof->search->expected[chain->facts->depth] = (struct expectation){
		demanded_at(proof, chain->routine, proof->search->policy.demand, block),
		demanded_at(proof, chain->routine, DEMAND_SOON, block),
	};
}

/* The lowest offset that the copy of r10 made by @insns[0] seems to be meant for. */
static s64 escaping_offset(const struct frame_layout *layout, const struct insn *insns,
			   u32 available)
{
	enum { LOOK_AHEAD = 8 };

	for (u32 i = 1; insn_op(insns[0]) == ALU_MOV && i < MIN(available, LOOK_AHEAD); i++) {
		if (insn_is_jump_class(insns[i]))
			break;
		if (insns[i].dst != insns[0].dst)
			continue;
		if (insns[i].code == (CLASS_ALU64 | ALU_ADD) && is_in_frame(layout, insns[i].imm))
			return insns[i].imm;
		break;
	}
	return frame_bottom(layout);
}

/* The slots from r10 down to @offset. */
static u64 slots_down_to(const struct frame_layout *layout, s64 offset)
{
	u32 count = 0;

	if (!layout)
		return low_mask(word_at(offset) + 1);
	while (count < POOLED_SLOT && layout->words[count] <= word_at(offset))
		count++;
	return (BIT(count) - 1) | BIT(POOLED_SLOT);
}

void survey_stack(struct routine *routine, const struct insn *insns, u32 available)
{
	const struct frame_layout *layout = routine->layout;
	const struct insn insn = *insns;
	const enum insn_class class = insn_class(insn);
	u64 slots = 0;

	if (class == CLASS_LDX || class == CLASS_ST || class == CLASS_STX)
		slots = (u64)(slots_of(layout, insn, class == CLASS_LDX ? insn.src : insn.dst) >>
			      PLACE_SLOTS);
	if ((class == CLASS_LDX || insn_mode(insn) == MODE_ATOMIC) &&
	    (insn.off & (SLOT_SIZE - 1)) + insn_bytes(insn) > 4)
		routine->upper_read |= slots;
	if (insn.src == REG_FP && (class == CLASS_ALU64 || class == CLASS_STX)) {
		const s64 offset = class == CLASS_STX ? frame_bottom(layout) :
							escaping_offset(layout, insns, available);

		routine->escaped |= slots_down_to(layout, offset);
	}
	slots |= routine->escaped;
	if (slots)
		routine->slot_count = MAX(routine->slot_count, 64 - (u32)__builtin_clzll(slots));
}
