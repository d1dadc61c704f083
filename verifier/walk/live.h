/* What the rest of a function may need of each place. */
#pragma once

#include "verifier/proof.h"

/* The slots that a load or store through @base touches, if that is r10. */
static inline place_set slots_of(const struct frame_layout *layout, struct insn insn, u32 base)
{
	const s32 last = insn.off + (s32)insn_bytes(insn) - 1;

	if (base != REG_FP || !is_in_frame(layout, insn.off) || !is_in_frame(layout, last))
		return 0;
	return PLACE(PLACE_SLOTS + slot_in(layout, insn.off)) |
	       PLACE(PLACE_SLOTS + slot_in(layout, last));
}

/* Gives each routine its layout, which lives among the facts, and so is made for each attempt. */
void lay_out_frames(struct proof *proof);
struct routine *routine_of(struct proof *proof, const struct function *function);
/* Fills in routine->demanded[@demand]. */
void solve_demand(struct proof *proof, struct routine *routine, enum demand demand);
