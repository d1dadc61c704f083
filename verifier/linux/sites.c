/* What Linux works out for each instruction before its search: where to prune, and what is live. */
#include "bytecode/abi/externs.h"
#include "verifier/linux/model.h"

enum {
	CLOBBERED = BIT(ARG_COUNT + 1) - 1,
	MAX_SWEEPS = 16, /* fewer live registers only mean more pruning */
};

static bool turns_loop(struct insn insn)
{
	const struct helper *helper = helper_called_by(insn);

	if (helper)
		return helper->form == FORM_COUNT_ON || helper_register(helper, ARG_CALLBACK);
	return insn_op(insn) == JMP_MAY_GOTO;
}

static void flag_site(struct site *sites, u32 pc, struct insn insn)
{
	if (insn_branches(insn) || insn_names_function(insn))
		sites[insn_target(insn, pc)].flags |= SITE_PRUNES | SITE_IS_TARGET;
	if (!insn_is_jump_class(insn) || insn_op(insn) == JMP_JA || insn_op(insn) == JMP_EXIT)
		return;
	if (insn_op(insn) == JMP_CALL)
		sites[pc + 1].flags |= SITE_PRUNES | SITE_IS_TARGET;
	if (insn_branches(insn) || insn_calls_function(insn))
		sites[pc].flags |= SITE_PRUNES;
	if (turns_loop(insn))
		sites[pc].flags |= SITE_PRUNES | SITE_TURNS;
}

static u16 arguments_of(struct insn call)
{
	const struct helper *helper = helper_called_by(call);
	u16 used = 0;

	for (u32 reg = 1; reg <= ARG_COUNT; reg++)
		if (!helper ||
		    (helper->args[reg - 1] != ARG_NONE && helper->args[reg - 1] != ARG_FORMATTED))
			used |= BIT(reg);
	return used;
}

static u16 live_before_jump(const struct site *sites, u32 pc, struct insn insn)
{
	switch (insn_op(insn)) {
	case JMP_EXIT:
		return BIT(0);
	case JMP_CALL:
		return (sites[pc + 1].live & ~CLOBBERED) | arguments_of(insn);
	case JMP_JA:
		return sites[insn_target(insn, pc)].live;
	case JMP_MAY_GOTO:
		return sites[insn_target(insn, pc)].live | sites[pc + 1].live;
	default:
		return sites[insn_target(insn, pc)].live | sites[pc + 1].live | BIT(insn.dst) |
		       (insn_uses_src(insn) ? BIT(insn.src) : 0);
	}
}

static u16 live_before(const struct site *sites, u32 pc, struct insn insn)
{
	const u16 after = sites[pc + 1].live, dst = BIT(insn.dst), src = BIT(insn.src);

	switch (insn_class(insn)) {
	case CLASS_LD:
		if (!insn.code) /* the second slot of a wide load */
			return after;
		return after & ~(insn.code == CODE_WIDE ? dst : CLOBBERED);
	case CLASS_LDX:
		return (after & ~dst) | src;
	case CLASS_ST:
		return after | dst;
	case CLASS_STX:
		return after | dst | src;
	case CLASS_ALU32:
	case CLASS_ALU64:
		return (insn_op(insn) == ALU_MOV ? after & ~dst : after | dst) |
		       (insn_uses_src(insn) && insn_op(insn) != ALU_END ? src : 0);
	default:
		return live_before_jump(sites, pc, insn);
	}
}

/* Returns whether anything has changed. */
static bool sweep(const struct program *program, struct site *sites)
{
	bool has_changed = false;

	for (u32 pc = program->insns.count; pc--;) {
		const u16 live = live_before(sites, pc, program->insns.at[pc]);

		has_changed |= live != sites[pc].live;
		sites[pc].live = live;
	}
	return has_changed;
}

void survey_sites(struct model *model)
{
	const struct program *program = model->program;

	model->sites = arena_new(model->arena, struct site, program->insns.count + 1);
	vec_for_each(function, &program->functions)
		for_each_insn(pc, program, function)
			flag_site(model->sites, pc, program->insns.at[pc]);
	for (u32 sweeps = 0; sweeps < MAX_SWEEPS && sweep(program, model->sites);)
		sweeps++;
}
