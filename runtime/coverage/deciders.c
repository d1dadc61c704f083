/*
 * Which instructions decide a function's result.
 *
 * Going back from the exits, this finds at each instruction where the result will come from. An
 * instruction decides if it computes that, or is a branch whose two ways differ in it. So the
 * last such one to run is the cause of the result, and a later test that only counts or logs is
 * not.
 */
#include "bytecode/abi/externs.h"
#include "runtime/coverage/marks.h"

/* Each follows one more jump backward. Code that needs more gets the answer so far. */
enum { MOST_PASSES = 16 };

struct origin {
	enum { UNKNOWN, CONSTANT, IN_REGISTER, IN_SLOT, UNDECIDED } kind;
	s32 which; /* the value, the register, the offset from r10, or the next decider */
};

static bool is_same(struct origin a, struct origin b)
{
	return a.kind == b.kind && a.which == b.which;
}

static struct origin operand_of(struct insn insn, bool is_register)
{
	return is_register ? (struct origin){ IN_REGISTER, insn.src } :
			     (struct origin){ CONSTANT, insn.imm };
}

static bool has_form(struct insn insn, enum helper_form form)
{
	const struct helper *helper = insn_is_call(insn) ? helper_called_by(insn) : NULL;

	return helper && helper->form == form;
}

/* Before @insn, which is no jump, given what holds @after it. */
static struct origin before_straight(struct insn insn, struct origin after, struct origin here)
{
	if (after.kind == IN_SLOT && insn_is_store(insn) && insn_mode(insn) == MODE_MEM &&
	    insn.dst == REG_FP && insn.off == after.which)
		return operand_of(insn, insn_class(insn) == CLASS_STX);
	if (after.kind != IN_REGISTER || !(registers_written(insn) & BIT(after.which)))
		return after;
	if (insn_is_move(insn))
		return operand_of(insn, insn_uses_src(insn));
	if (insn.code == CODE_WIDE && insn.src == WIDE_NUMBER)
		return (struct origin){ CONSTANT, insn.imm };
	if (insn_class(insn) == CLASS_LDX && insn.src == REG_FP)
		return (struct origin){ IN_SLOT, insn.off };
	return here;
}

static struct origin origin_before(const struct marked *function, const struct origin *origins,
				   u32 at)
{
	const struct insn insn = function->insns[at];
	const struct origin here = { UNDECIDED, (s32)at };
	const struct origin next = origins[MIN(at + insn_slots(insn), function->count)];
	struct origin target;

	if (insn_is_exit(insn))
		return (struct origin){ IN_REGISTER, 0 };
	if (has_form(insn, FORM_SLEEP))
		return (struct origin){ IN_REGISTER, 1 };
	if (has_form(insn, FORM_TAIL_CALL))
		return here;
	if (!insn_branches(insn))
		return before_straight(insn, next, here);
	target = origins[MIN((u64)insn_target(insn, at), function->count)];
	if (!insn_is_conditional(insn) || next.kind == UNKNOWN)
		return target;
	return target.kind == UNKNOWN || is_same(next, target) ? next : here;
}

void mark_deciders(const struct marked *function, struct arena *scratch)
{
	struct origin *origins = arena_new(scratch, struct origin, function->count + 1);
	bool has_changed = true;

	for (u32 pass = 0; has_changed && pass < MOST_PASSES; pass++) {
		has_changed = false;
		for (u32 at = function->count; at--;) {
			const struct origin old = origins[at];

			if (function->marks[at] & MARK_INSN)
				origins[at] = origin_before(function, origins, at);
			has_changed |= !is_same(old, origins[at]);
		}
	}
	for (u32 at = 0; at < function->count; at++)
		if (is_same(origins[at], (struct origin){ UNDECIDED, (s32)at }))
			function->marks[at] |=
				MARK_DECIDES |
				(insn_calls_function(function->insns[at]) ? MARK_DELEGATES : 0);
}
