#include "bytecode/load/rewrite.h"

#include "base/bitset.h"

void rewrite_at(struct rewrite *rewrite, u32 pc)
{
	rewrite->pc = pc;
	rewrite->new_pcs[pc] = rewrite->insns.count;
}

void rewrite_add(struct rewrite *rewrite, struct insn insn)
{
	struct loader *loader = rewrite->loader;

	if (rewrite->insns.count == MAX_INSNS)
		load_limit(
			loader,
			"more than %d instructions, with its jump tables and stack arguments written out",
			MAX_INSNS);
	vec_push(loader->arena, &rewrite->insns, insn);
	vec_push(loader->arena, &rewrite->origins, rewrite->pc);
}

static void add_aimed(struct rewrite *rewrite, struct insn insn, s64 target)
{
	vec_push(rewrite->loader->arena, &rewrite->aims, { rewrite->insns.count, target });
	rewrite_add(rewrite, insn);
}

void rewrite_goto(struct rewrite *rewrite, u32 pc)
{
	add_aimed(rewrite, (struct insn){ .code = CLASS_JMP32 | JMP_JA }, pc);
}

void rewrite_keep(struct rewrite *rewrite, struct insn insn)
{
	const struct code *code = rewrite->code;
	const u32 pc = rewrite->pc;

	if (insn_branches(insn) || insn_names_function(insn))
		add_aimed(rewrite, insn, insn_target(insn, pc));
	else
		rewrite_add(rewrite, insn);
	if (insn.code == CODE_WIDE && pc + 1 < code->insns.count &&
	    code_function_at(code, pc + 1) == code_function_at(code, pc)) {
		rewrite->new_pcs[pc + 1] = rewrite->insns.count;
		rewrite_add(rewrite, code->insns.at[pc + 1]);
	}
}

/* What led outside the code still does. A call enters before what was put ahead of a function. */
static s64 new_target(const struct rewrite *rewrite, const struct function *functions,
		      struct aim aim)
{
	const struct code *code = rewrite->code;
	u32 function;

	if (aim.target < 0)
		return -1;
	if (aim.target >= code->insns.count)
		return rewrite->insns.count;
	function = code_function_at(code, (u32)aim.target);
	if (insn_names_function(rewrite->insns.at[aim.at]) &&
	    code->functions.at[function].start == aim.target)
		return functions[function].start;
	return rewrite->new_pcs[aim.target];
}

static void aim_all(struct rewrite *rewrite, const struct function *functions)
{
	vec_for_each(aim, &rewrite->aims) {
		struct insn *insn = &rewrite->insns.at[aim->at];
		const s32 distance = (s32)(new_target(rewrite, functions, *aim) - aim->at - 1);

		if (insn_target_is_in_imm(*insn))
			insn->imm = distance;
		else if (distance == (s16)distance)
			insn->off = (s16)distance;
		else
			load_limit(
				rewrite->loader,
				"a jump in %s spans more than %d instructions, with its stack arguments written out",
				functions[code_function_at(rewrite->code,
							   rewrite->origins.at[aim->at])]
					.name,
				INT16_MAX);
	}
}

static void move_lines(const struct rewrite *rewrite, struct code *code)
{
	__typeof__(code->lines) lines = { 0 };
	u32 shown = 0;

	for (u32 at = 0; at < rewrite->origins.count; at++) {
		const u32 pc = rewrite->origins.at[at];
		const u32 through = vec_partition(line, &code->lines, line->pc <= pc);

		if (through && through != shown) {
			vec_push(rewrite->loader->arena, &lines, code->lines.at[through - 1]);
			vec_last(&lines).pc = at;
		}
		shown = through;
	}
	code->lines = lines;
}

static u64 *find_jump_targets(struct loader *loader, const struct code *code)
{
	u64 *targets = arena_new(loader->arena, u64, BITSET_WORDS(code->insns.count));

	for (u32 pc = 0; pc < code->insns.count; pc++) {
		const u64 target = insn_target(code->insns.at[pc], pc);

		if (insn_branches(code->insns.at[pc]) && target < code->insns.count)
			bitset_add(targets, target);
	}
	return targets;
}

void rewrite_code(struct loader *loader, function_rewriter *rewriter, void *context)
{
	struct code *code = loader->object->code;
	struct function *functions =
		arena_new(loader->arena, struct function, code->functions.count);
	struct rewrite rewrite = {
		.loader = loader,
		.code = code,
		.jump_targets = find_jump_targets(loader, code),
		.new_pcs = arena_new(loader->arena, u32, code->insns.count),
	};

	for (u32 i = 0; i < code->functions.count; i++) {
		const struct function *old = &code->functions.at[i];
		const u32 start = rewrite.insns.count;

		rewrite.pc = old->start;
		rewriter(&rewrite, old, context);
		functions[i] = *old;
		functions[i].start = start;
		functions[i].count = rewrite.insns.count - start;
	}
	aim_all(&rewrite, functions);
	move_lines(&rewrite, code);
	vec_for_each(need, &code->needs)
		need->pc = rewrite.new_pcs[need->pc];
	vec_for_each(item, &code->unresolved)
		item->pc = rewrite.new_pcs[item->pc];
	code->functions.at = functions;
	code->functions.capacity = code->functions.count;
	code->insns.at = rewrite.insns.at;
	code->insns.count = code->insns.capacity = rewrite.insns.count;
}
