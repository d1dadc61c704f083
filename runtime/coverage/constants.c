#include "runtime/coverage/constants.h"

#include "base/bitset.h"

static u8 operand_content(const struct contents *contents, struct insn insn, bool is_register)
{
	return is_register ? contents->of[insn.src] : content_of_constant(insn.imm);
}

static void step(const struct marked *function, struct contents *contents, struct insn insn)
{
	const bool may_spill = insn_mode(insn) == MODE_MEM && insn.off < function->variables;

	if (insn_is_move(insn))
		contents->of[insn.dst] = operand_content(contents, insn, insn_uses_src(insn));
	else if (insn.code == CODE_WIDE && insn.src == WIDE_NUMBER)
		contents->of[insn.dst] = content_of_constant(insn.imm);
	else if (may_spill && insn_class(insn) == CLASS_LDX && insn.src == REG_FP)
		contents->of[insn.dst] = contents->of[home_of_slot(insn.off)];
	else if (may_spill && insn_is_store(insn) && insn.dst == REG_FP)
		contents->of[home_of_slot(insn.off)] =
			operand_content(contents, insn, insn_class(insn) == CLASS_STX);
	else
		for_each_bit(reg, registers_written(insn))
			contents->of[reg] = VARIES;
}

/* Says whether that has changed what is @known. */
static bool merge(struct arena *scratch, struct contents **known, const struct contents *more)
{
	bool has_changed = false;

	if (!*known) {
		*known = arena_copy(scratch, more, sizeof(*more));
		return true;
	}
	for (u32 home = 0; home < HOMES; home++) {
		const u8 old = (*known)->of[home];

		if (old != more->of[home])
			(*known)->of[home] = MIN(MIN(old, more->of[home]), SOME_CONSTANT);
		has_changed |= (*known)->of[home] != old;
	}
	return has_changed;
}

/* @known is kept at blocks and conditional jumps. Says whether a jump backward has changed it. */
static bool pass_forward(const struct marked *function, struct arena *scratch,
			 struct contents **known)
{
	struct contents now = { 0 };
	bool is_reached = true, has_changed = false;

	for (u32 at = 0; at < function->count; at += insn_slots(function->insns[at])) {
		const struct insn insn = function->insns[at];
		const u64 target = insn_target(insn, at);

		if (is_reached && (function->marks[at] & MARK_BLOCK || insn_is_conditional(insn)))
			merge(scratch, &known[at], &now);
		if (known[at])
			now = *known[at];
		else if (!is_reached)
			continue;
		step(function, &now, insn);
		if (insn_branches(insn) && target < function->count)
			has_changed |= merge(scratch, &known[target], &now) && target <= at;
		is_reached = insn_branches(insn) ? insn_is_conditional(insn) : !insn_is_exit(insn);
	}
	return has_changed;
}

struct contents **find_constants(const struct marked *function, struct arena *scratch)
{
	struct contents **known = arena_new(scratch, struct contents *, function->count);

	for (u32 pass = 0; pass < MOST_PASSES && pass_forward(function, scratch, known); pass++)
		continue;
	return known;
}
