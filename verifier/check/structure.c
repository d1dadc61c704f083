/* What must hold of every instruction, reached or not, before any is analysed. */
#include "verifier/check/check.h"

static void check_function_target(struct proof *proof, struct insn insn)
{
	const s64 target = insn_target(insn, proof->pc);

	if (!program_function(proof->program, target))
		REFUSE(proof, NO_SUCH_FUNCTION, .number = target);
}

static void check_wide_load(struct proof *proof, const struct insn *insn)
{
	const struct object *object = proof->program->object;
	const struct map_def *def;

	if (insn->src == WIDE_FUNCTION)
		check_function_target(proof, *insn);
	if (insn->src == WIDE_NUMBER || insn->src == WIDE_FUNCTION)
		return;
	if (insn->src != WIDE_MAP && insn->src != WIDE_MAP_VALUE)
		REFUSE(proof, KERNEL_ADDRESS, .number = insn->src);
	if ((u32)insn->imm >= object->maps.count)
		REFUSE(proof, NO_SUCH_MAP, .number = (u32)insn->imm, .limit = object->maps.count);
	def = &object->maps.at[insn->imm];
	if (insn->src == WIDE_MAP_VALUE && !def->is_section)
		REFUSE(proof, NO_SECTION, .map = def);
}

static void check_jump(struct proof *proof, const struct function *function, struct insn insn)
{
	const s64 target = insn_target(insn, proof->pc);

	if (insn_calls_function(insn))
		check_function_target(proof, insn);
	if (!insn_branches(insn))
		return;
	if (target < function->start || target >= (s64)function->start + function->count)
		REFUSE(proof, JUMPS_OUT, .number = target);
	/* A second slot has no opcode, so it is never taken for a first. */
	if (target > function->start && proof->program->insns.at[target - 1].code == CODE_WIDE)
		REFUSE(proof, JUMPS_INTO_LOAD);
}

static bool writes_frame_pointer(struct insn insn)
{
	switch (insn_class(insn)) {
	case CLASS_LD:
	case CLASS_LDX:
	case CLASS_ALU32:
	case CLASS_ALU64:
		return insn.dst == REG_FP;
	case CLASS_STX:
		return insn_mode(insn) == MODE_ATOMIC && (insn.imm & ATOMIC_FETCH) &&
		       insn.imm != ATOMIC_CMPXCHG && insn.src == REG_FP;
	default:
		return false;
	}
}

static void check_function(struct proof *proof, const struct function *function)
{
	const u32 end = function->start + function->count;

	proof->pc = function->start;
	if (!function->count)
		REFUSE(proof, EMPTY_FUNCTION);
	for (; proof->pc < end; proof->pc += insn_slots(*current_insn(proof))) {
		const struct insn *insn = current_insn(proof);
		const char *fault = insn_malformed(insn, end - proof->pc);

		if (fault)
			REFUSE(proof, MALFORMED, .name = fault);
		if (insn->code == CODE_GOTOX)
			REFUSE(proof, JUMPS_TO_NO_LABEL);
		if (insn_names_arguments(*insn))
			REFUSE(proof, NO_SUCH_ARGUMENT, .limit = ARG_COUNT + MAX_STACK_ARGUMENTS);
		if (insn_is_ordered(*insn))
			REFUSE(proof, MALFORMED, .name = "it has not been linked to run");
		if (writes_frame_pointer(*insn))
			REFUSE(proof, WRITES_FRAME_POINTER);
		if (insn->code == CODE_WIDE)
			check_wide_load(proof, insn);
		else if (insn_is_jump_class(*insn))
			check_jump(proof, function, *insn);
	}
}

void check_structure(struct proof *proof)
{
	if (!proof->program->functions.count)
		REFUSE(proof, NO_INSTRUCTIONS);
	vec_for_each(function, &proof->program->functions)
		check_function(proof, function);
}
