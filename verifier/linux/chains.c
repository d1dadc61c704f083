/* Linux's limits on each chain of calls. They count every call, whether it can run or not. */
#include "bytecode/abi/externs.h"
#include "verifier/linux/model.h"

enum { FRAME_ALIGNMENT = 16, MOST_BELOW_TAIL_CALL = 255 };

struct chains {
	struct model *model;
	u32 (*heaviest)[LINUX_FRAMES]; /* by function and depth: 1 more than its callers' bytes */
};

static void follow_chain(const struct chains *chains, u32 call_pc, u32 index, u32 depth, u32 above);

static void follow_calls(const struct chains *chains, u32 index, u32 depth, u32 above, u32 total)
{
	struct model *model = chains->model;
	const struct program *program = model->program;

	for_each_insn(pc, program, &program->functions.at[index]) {
		const struct insn insn = program->insns.at[pc];
		const struct helper *helper = helper_called_by(insn);
		u32 callee;

		if (helper && helper->form == FORM_TAIL_CALL && above > MOST_BELOW_TAIL_CALL)
			name_liberty(model->review, pc, LIBERTY_TAIL_CALL_STACK,
				     "makes a tail call while its callers have %u bytes of stack; "
				     "Linux allows %d",
				     above, MOST_BELOW_TAIL_CALL);
		if (!insn_names_function(insn))
			continue;
		callee = function_index(program, (u32)insn_target(insn, pc));
		if (insn_calls_function(insn) || !model->functions[callee].is_timer)
			follow_chain(chains, pc, callee, depth + 1, total);
	}
}

static void follow_chain(const struct chains *chains, u32 call_pc, u32 index, u32 depth, u32 above)
{
	struct model *model = chains->model;
	const char *name = model->program->functions.at[index].name;
	const u32 total = above + ALIGN_UP(model->functions[index].stack_bytes, FRAME_ALIGNMENT);

	if (depth == LINUX_FRAMES) {
		name_liberty(model->review, call_pc, LIBERTY_CALL_DEPTH,
			     "%s() is frame %u of a chain of calls; Linux allows %d", name,
			     depth + 1, LINUX_FRAMES);
	} else if (total > FRAME_SIZE) {
		name_liberty(model->review, call_pc, LIBERTY_STACK_SIZE,
			     "%s() and its callers have %u bytes of stack; Linux allows %d", name,
			     total, FRAME_SIZE);
	} else if (chains->heaviest[index][depth] <= above) {
		chains->heaviest[index][depth] = above + 1;
		follow_calls(chains, index, depth, above, total);
	}
}

void review_chains(struct model *model)
{
	const struct chains chains = { model,
				       arena_alloc(model->arena, model->program->functions.count,
						   sizeof(*chains.heaviest)) };

	vec_for_each(root, &model->roots)
		if (root->kind != ROOT_GLOBAL)
			follow_chain(&chains, 0, root->function, 0, 0);
}
