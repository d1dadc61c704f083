/*
 * Which instructions decide a function's result.
 *
 * Going back from the exits, this finds at each instruction where the result will come from. An
 * instruction decides if it computes that, or is a branch whose two ways differ in it. The last
 * such one to run is the cause of the result. A later test that only counts or logs is not, and
 * neither is one that could have overruled an earlier choice and did not.
 */
#include "bytecode/abi/externs.h"
#include "runtime/coverage/constants.h"

struct origin {
	enum { UNKNOWN, CONSTANT, HELD, UNDECIDED } kind;
	u32 which; /* its content, its home, or the next decider */
};

struct search {
	const struct marked *function;
	struct contents **constants;
	struct origin *origins; /* before each instruction, and at the end */
};

static bool is_same(struct origin a, struct origin b)
{
	return a.kind == b.kind && a.which == b.which;
}

static struct origin operand_of(struct insn insn, bool is_register)
{
	return is_register ? (struct origin){ HELD, insn.src } :
			     (struct origin){ CONSTANT, content_of_constant(insn.imm) };
}

static bool has_form(struct insn insn, enum helper_form form)
{
	const struct helper *helper = insn_is_call(insn) ? helper_called_by(insn) : NULL;

	return helper && helper->form == form;
}

/* Before @insn, which is no jump, given what holds @after it. */
static struct origin before_straight(struct insn insn, struct origin after, struct origin here)
{
	if (after.kind != HELD)
		return after;
	if (insn_is_store(insn) && insn_mode(insn) == MODE_MEM && insn.dst == REG_FP &&
	    home_of_slot(insn.off) == after.which)
		return operand_of(insn, insn_class(insn) == CLASS_STX);
	if (after.which >= REGISTER_HOMES || !(registers_written(insn) & BIT(after.which)))
		return after;
	if (insn_is_move(insn))
		return operand_of(insn, insn_uses_src(insn));
	if (insn.code == CODE_WIDE && insn.src == WIDE_NUMBER)
		return operand_of(insn, false);
	if (insn_class(insn) == CLASS_LDX && insn.src == REG_FP)
		return (struct origin){ HELD, home_of_slot(insn.off) };
	return here;
}

/* For the way from the branch @at to @target. A constant that was loaded ahead is no choice yet. */
static struct origin origin_on_way(const struct search *search, u32 at, u64 target)
{
	const struct origin origin = search->origins[MIN(target, search->function->count)];
	const struct contents *contents = search->constants[at];

	if (origin.kind == HELD && contents && contents->of[origin.which] >= FIRST_CONSTANT)
		return (struct origin){ CONSTANT, contents->of[origin.which] };
	return origin;
}

/* Such as of the verdict that an inlined function gave, which was chosen in there. */
static bool tests_earlier_choice(const struct search *search, u32 at)
{
	const struct insn insn = search->function->insns[at];

	return !insn_uses_src(insn) && insn_op(insn) != JMP_MAY_GOTO && search->constants[at] &&
	       search->constants[at]->of[insn.dst] == SOME_CONSTANT;
}

static struct origin before_branch(const struct search *search, u32 at, u8 *marks)
{
	const struct origin falls = origin_on_way(search, at, at + 1);
	const struct origin jumps =
		origin_on_way(search, at, insn_target(search->function->insns[at], at));

	if (falls.kind == UNKNOWN)
		return jumps;
	if (jumps.kind == UNKNOWN || is_same(falls, jumps))
		return falls;
	if (falls.kind != HELD && jumps.kind != HELD && tests_earlier_choice(search, at))
		return (struct origin){ HELD, search->function->insns[at].dst };
	if ((falls.kind == HELD) == (jumps.kind == HELD)) {
		*marks |= MARK_DECIDES_FALLING | MARK_DECIDES_JUMPING;
		return (struct origin){ UNDECIDED, at };
	}
	*marks |= falls.kind == HELD ? MARK_DECIDES_JUMPING : MARK_DECIDES_FALLING;
	return falls.kind == HELD ? falls : jumps;
}

/* Adds to @marks what the instruction decides. */
static struct origin origin_before(const struct search *search, u32 at, u8 *marks)
{
	const struct marked *function = search->function;
	const struct insn insn = function->insns[at];
	const struct origin here = { UNDECIDED, at };
	const u64 next = insn_branches(insn) ? insn_target(insn, at) : at + insn_slots(insn);
	struct origin origin;

	if (insn_is_exit(insn))
		return (struct origin){ HELD, 0 };
	if (has_form(insn, FORM_SLEEP))
		return (struct origin){ HELD, 1 };
	if (insn_is_conditional(insn))
		return before_branch(search, at, marks);
	origin = has_form(insn, FORM_TAIL_CALL) ?
			 here :
			 before_straight(insn, search->origins[MIN(next, function->count)], here);
	if (is_same(origin, here))
		*marks |= MARK_DECIDES;
	return origin;
}

/* Says whether it has changed any origin. */
static bool pass_backward(const struct search *search)
{
	u8 *marks = search->function->marks;
	bool has_changed = false;

	for (u32 at = search->function->count; at--;) {
		const struct origin old = search->origins[at];

		marks[at] &= ~(MARK_DECIDES | MARK_DECIDES_FALLING | MARK_DECIDES_JUMPING);
		if (marks[at] & MARK_INSN)
			search->origins[at] = origin_before(search, at, &marks[at]);
		has_changed |= !is_same(old, search->origins[at]);
	}
	return has_changed;
}

void mark_deciders(const struct marked *function, struct arena *scratch)
{
	const struct search search = { function, find_constants(function, scratch),
				       arena_new(scratch, struct origin, function->count + 1) };

	for (u32 pass = 0; pass < MOST_PASSES && pass_backward(&search); pass++)
		continue;
}
