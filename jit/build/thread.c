/*
 * Jump threading. Compilers often set a flag or a null pointer on one path, join
 * the others, and test it there. An edge whose values decide such tests goes
 * straight to where they lead, with its own copy of the few instructions between.
 *
 * It never passes a loop's header, so it ends at an instruction that is still to
 * be built, or at a header, and makes no new way into a loop.
 */
#include <string.h>

#include "jit/build/build.h"

enum { MAX_STEPS = 24, MAX_COPIED = 10 };

/* The instructions to repeat on the way to @end. */
struct route {
	u32 copied[MAX_COPIED];
	u32 count, end;
};

/* Whether building the arithmetic @insn would add no node. */
static bool is_foreseeable(struct builder *b, struct insn insn)
{
	const bool has_known_operand = !insn_uses_src(insn) || is_const(build_reg(b, insn.src));

	if (insn_op(insn) != ALU_MOV)
		return has_known_operand && is_const(b->vars[insn.dst]);
	return has_known_operand || (insn_class(insn) == CLASS_ALU64 && !insn.off);
}

/* Does to the registers what is known of @insn. False if it is not one to copy. */
static bool foresee(struct builder *b, struct insn insn, const struct insn_facts *facts)
{
	const bool is_alu = insn_class(insn) == CLASS_ALU32 || insn_class(insn) == CLASS_ALU64;
	struct node *const unknown = b->packet;

	if (is_alu && is_foreseeable(b, insn))
		build_alu(b, insn, facts);
	else if (is_alu || insn_class(insn) == CLASS_LDX)
		b->vars[insn.dst] = unknown;
	else
		return insn_class(insn) != CLASS_LD && insn_mode(insn) == MODE_MEM;
	return true;
}

/* Where the conditional jump at @pc goes, or NOWHERE if the registers do not say. */
static u32 decide(struct builder *b, u32 pc, struct exits exits)
{
	const struct insn insn = b->facts->program->insns.at[pc];
	const struct comparison test =
		build_comparison(b, insn, facts_at(b->frame->facts, pc)->flags);
	const struct node branch = { .cond = test.cond,
				     .bytes = test.bytes,
				     .args = (struct node *[]){ test.a, test.b } };
	bool taken = test.cond == COND_NE;

	if ((test.a == b->found && is_zero(test.b) && test.bytes == 8 &&
	     cond_is(test.cond, COND_EQUATES)) ||
	    comparison_is_decided(&branch, &taken))
		return taken ? exits.jump : exits.next;
	return NOWHERE;
}

static bool may_pass(const struct builder *b, u32 pc)
{
	const struct insn insn = b->facts->program->insns.at[pc];
	const struct insn_facts *facts = facts_at(b->frame->facts, pc);
	const struct insn_guards *guards = guards_at(b->frame->facts, pc);

	if (guards && (guards->tests || guards->moves))
		return false;
	if (insn_is_jump_class(insn) &&
	    (insn_op(insn) == JMP_CALL || insn_op(insn) == JMP_MAY_GOTO))
		return false;
	return facts->flags & FACT_REACHED && !facts->fuel && !starts_loop(b, pc);
}

/* The way from @pc to just past the last jump that it decides. */
static struct route plan_route(struct builder *b, u32 pc)
{
	struct route route = { .end = pc };
	struct node *registers[REG_FP];
	u32 count = 0;

	memcpy((void *)registers, (const void *)b->vars, sizeof(registers));
	for (int left = b->ir->folds ? MAX_STEPS : 0; left && pc != NOWHERE && may_pass(b, pc);
	     left--) {
		const struct insn insn = b->facts->program->insns.at[pc];
		const struct exits exits = exits_of(b, pc);

		if (!insn_is_jump_class(insn)) {
			if (count == MAX_COPIED || !foresee(b, insn, facts_at(b->frame->facts, pc)))
				break;
			route.copied[count++] = pc;
			pc = exits.next;
		} else if (exits.jump == NOWHERE || exits.next == NOWHERE) {
			pc = MIN(exits.jump, exits.next);
		} else {
			pc = decide(b, pc, exits);
			if (pc == NOWHERE)
				break;
			route.count = count;
			route.end = pc;
		}
	}
	memcpy((void *)b->vars, (const void *)registers, sizeof(registers));
	return route;
}

static void follow(struct builder *b, const struct route *route)
{
	for (u32 i = 0; i < route->count; i++)
		build_plain(b, route->copied[i]);
	build_goto(b, join_at(b, route->end));
}

void build_jump_to(struct builder *b, u32 pc)
{
	const struct route route = plan_route(b, pc);

	follow(b, &route);
}

void build_jump_if(struct builder *b, struct comparison test, u32 pc)
{
	const struct route route = plan_route(b, pc);
	struct join taken, onward;

	if (!route.count) {
		build_goto_if(b, test, join_at(b, route.end));
		return;
	}
	join_init(b, &taken, ALL_REGISTERS, false);
	join_init(b, &onward, ALL_REGISTERS, false);
	build_goto_if(b, test, &taken);
	build_goto(b, &onward);
	build_enter(b, &taken);
	follow(b, &route);
	build_enter(b, &onward);
}
