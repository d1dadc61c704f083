/* What the rest of a function may need of each place. */
#pragma once

#include "verifier/proof.h"

static inline bool is_in_frame(s64 offset)
{
	return offset >= -FRAME_SIZE && offset < 0;
}

/* The slots that a load or store through @base touches, if that is r10. */
static inline place_set slots_of(struct insn insn, u32 base)
{
	const s32 last = insn.off + (s32)insn_bytes(insn) - 1;

	if (base != REG_FP || !is_in_frame(insn.off) || !is_in_frame(last))
		return 0;
	return PLACE(PLACE_SLOTS + slot_at(insn.off)) | PLACE(PLACE_SLOTS + slot_at(last));
}

struct routine *routine_of(struct proof *proof, const struct function *function);
/* Fills in routine->demanded[@demand]. */
void solve_demand(struct proof *proof, struct routine *routine, enum demand demand);
