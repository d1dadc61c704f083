/*
 * Which instructions show that their line ran.
 *
 * A compiler moves arithmetic, loads and spills above the branch that guards their line, and they
 * keep its number there. Constants, copies and plain jumps may bear any line. What it cannot move
 * is a branch, a call, an exit or a store, and so neither what those need before the next branch.
 */
#include "runtime/coverage/marks.h"

enum { ALL_REGISTERS = 0xffff, ARGUMENTS = (1 << ARG_COUNT) * 2 - 2 };

static bool is_atomic(struct insn insn)
{
	return insn_class(insn) == CLASS_STX && insn_mode(insn) == MODE_ATOMIC;
}

u32 registers_read(struct insn insn)
{
	const u32 dst = BIT(insn.dst), src = BIT(insn.src);

	switch (insn_class(insn)) {
	case CLASS_LD:
		return insn_mode(insn) == MODE_IND ? src : 0;
	case CLASS_LDX:
		return src;
	case CLASS_ST:
		return dst;
	case CLASS_STX:
		return dst | src | (is_atomic(insn) && insn.imm == ATOMIC_CMPXCHG);
	case CLASS_JMP:
	case CLASS_JMP32:
		if (!insn_is_conditional(insn))
			return insn_is_call(insn) ? ARGUMENTS : insn_is_exit(insn);
		return dst | (insn_uses_src(insn) ? src : 0);
	default:
		return (insn_op(insn) == ALU_MOV ? 0 : dst) |
		       (insn_uses_src(insn) && insn_op(insn) != ALU_END ? src : 0);
	}
}

u32 registers_written(struct insn insn)
{
	if (insn_is_call(insn) || (insn_class(insn) == CLASS_LD && insn.code != CODE_WIDE))
		return BIT(0) | ARGUMENTS;
	if (is_atomic(insn) && insn.imm & ATOMIC_FETCH)
		return BIT(insn.imm == ATOMIC_CMPXCHG ? 0 : insn.src);
	return insn_is_store(insn) || insn_is_jump_class(insn) ? 0 : BIT(insn.dst);
}

s32 lowest_variable(const struct marked *function)
{
	u32 copies = 0; /* of r10 */
	s32 lowest = 0;

	for (u32 at = 0; at < function->count; at += insn_slots(function->insns[at])) {
		const struct insn insn = function->insns[at];

		if (insn.code == (CLASS_ALU64 | ALU_ADD) && copies & BIT(insn.dst))
			lowest = MIN(lowest, insn.imm);
		copies &= ~registers_written(insn);
		if (insn_is_move(insn) && insn_uses_src(insn) && insn.src == REG_FP)
			copies |= BIT(insn.dst);
	}
	return lowest;
}

static bool has_effect(struct insn insn, s32 variables)
{
	if (insn_is_store(insn))
		return insn.dst != REG_FP || insn.off >= variables;
	return insn_is_conditional(insn) || insn_is_call(insn) || insn_is_exit(insn);
}

void mark_proofs(const struct marked *function)
{
	bool has_one_way_on = false;
	u32 needed = 0;

	for (u32 at = function->count; at--;) {
		const struct insn insn = function->insns[at];
		bool is_needed;

		if (!(function->marks[at] & MARK_INSN))
			continue;
		if (function->marks[MIN(at + insn_slots(insn), function->count)] & MARK_BLOCK) {
			has_one_way_on = !insn_is_conditional(insn);
			needed = has_one_way_on ? ALL_REGISTERS : 0;
		}
		is_needed = has_effect(insn, function->variables) ||
			    needed & registers_written(insn) ||
			    (insn_is_store(insn) && has_one_way_on);
		needed &= ~registers_written(insn);
		if (!is_needed)
			continue;
		needed |= registers_read(insn);
		if (!insn_is_move(insn) && insn.code != CODE_WIDE)
			function->marks[at] |= MARK_PROVES;
	}
}
