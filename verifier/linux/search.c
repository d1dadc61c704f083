/* Follows every path, depth first and in Linux's order, until Linux would give up. */
#include "verifier/linux/origin.h"

enum {
	LINUX_MAX_STEPS = 1000000,
	LINUX_MAX_BRANCHES = 8192,
	/* The model's count is near Linux's and not the same, so it has to be clearly over. */
	MAX_STEPS = LINUX_MAX_STEPS + LINUX_MAX_STEPS / 3,
	MAX_BYTES = 192 << 20, /* past these, or its budget, it gives up and says nothing */
};

static void follow_jump(struct model *model, struct insn insn)
{
	model->jumps++;
	if (insn_op(insn) == JMP_JA)
		model->next_pc = (u32)insn_target(insn, model->at.pc);
	else if (insn_op(insn) == JMP_MAY_GOTO)
		follow_may_goto(model);
	else if (insn_op(insn) == JMP_EXIT)
		follow_exit(model);
	else if (insn_calls_function(insn))
		follow_call(model);
	else if (insn_op(insn) == JMP_CALL)
		follow_helper(model);
	else
		follow_branch(model);
}

static void follow_insn(struct model *model)
{
	const struct insn insn = model_insn(model);

	model->next_pc = model->at.pc + insn_slots(insn);
	switch (insn_class(insn)) {
	case CLASS_LD:
		(insn.code == CODE_WIDE ? follow_wide_load : follow_legacy_load)(model);
		break;
	case CLASS_LDX:
		follow_load(model);
		break;
	case CLASS_ST:
	case CLASS_STX:
		follow_store(model);
		break;
	case CLASS_ALU32:
	case CLASS_ALU64:
		follow_alu(model);
		break;
	case CLASS_JMP:
	case CLASS_JMP32:
		follow_jump(model, insn);
	}
	model->at.pc = model->next_pc;
}

static bool is_in_function(const struct model *model)
{
	const u32 index = model->at.frames[model->at.depth].function;
	const struct function *function = &model->program->functions.at[index];

	return model->at.pc - function->start < function->count;
}

static void take_step(struct model *model)
{
	struct site *site = &model->sites[model->at.pc];

	model->steps++;
	site->visits++;
	model->has_ended = !is_in_function(model);
	if (!model->has_ended && site->flags & SITE_PRUNES)
		path_prune(model);
	model->at.history += !!(site->flags & SITE_IS_TARGET);
	if (!model->has_ended)
		follow_insn(model);
}

/* The conditional jump that was followed most often. */
static u32 busiest_jump(const struct model *model)
{
	u32 busiest = 0, most = 0;

	for (u32 pc = 0; pc < model->program->insns.count; pc++) {
		if (model->sites[pc].visits > most && insn_branches(model->program->insns.at[pc])) {
			busiest = pc;
			most = model->sites[pc].visits;
		}
	}
	return busiest;
}

static bool may_go_on(struct model *model)
{
	const bool is_too_deep = model->branch_count > LINUX_MAX_BRANCHES;
	u32 pc;

	if (!is_too_deep && model->steps <= MAX_STEPS)
		return model->work + model->steps < model->review->budget &&
		       model->arena->size < MAX_BYTES;
	pc = busiest_jump(model);
	name_liberty(model->review, pc, LIBERTY_COMPLEXITY,
		     "Linux follows each path and each round, and gives up after %s; "
		     "by then it has been here about %u times",
		     is_too_deep ? "8,192 open branches" : "a million instructions",
		     model->sites[pc].visits);
	return false;
}

static bool take_branch(struct model *model)
{
	struct snapshot *branch = model->branches;

	path_finish(model);
	if (!branch)
		return false;
	model->branches = branch->next;
	model->branch_count--;
	path_restore(model, branch);
	path_discard(model, branch);
	return true;
}

static bool follow_root(struct model *model)
{
	enter_root(model);
	do {
		if (!may_go_on(model))
			return false;
		take_step(model);
	} while (!model->has_ended || take_branch(model));
	return true;
}

void review_paths(struct review *review)
{
	struct model *model = arena_new(&review->arena, struct model, 1);

	model->review = review;
	model->program = review->program;
	model->arena = &review->arena;
	model->functions =
		arena_new(model->arena, struct function_notes, model->program->functions.count);
	origin_add(model, (struct origin){ .mark = MARK_NEEDED });
	survey_sites(model);
	add_root(model, (struct path_root){ .kind = ROOT_PROGRAM });
	for (u32 i = 0; i < model->roots.count; i++) {
		model->root = model->roots.at[i];
		if (!follow_root(model))
			break;
	}
	review_chains(model);
	review->facts->linux_steps = model->steps;
}
