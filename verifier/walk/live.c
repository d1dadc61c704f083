/*
 * What the rest of a function may need of each place, worked out backwards.
 *
 * For registers DEMAND_LIVE is exact enough to be a fact. All else is a guess
 * from the look of the code, and costs only precision if it is wrong: a slot
 * that was forgotten reads as an unknown number, or as unusable.
 */
#include "bytecode/abi/host_helpers.h"
#include "verifier/walk/live.h"
#include "verifier/walk/walk.h"

/* What one instruction does with places. Its @operands are needed together or not at all. */
struct effect {
	place_set writes, inputs, operands;
	place_set needs[DEMAND_COUNT]; /* each is also needed by the demands after it */
};

static void store_effect(const struct routine *routine, struct insn insn, struct effect *effect)
{
	const place_set slots = slots_of(routine->layout, insn, insn.dst);
	const place_set source = insn_class(insn) == CLASS_STX ? PLACE(insn.src) : 0;
	const bool hides_rest =
		insn_bytes(insn) == SLOT_SIZE ||
		(insn_bytes(insn) == 4 && !((u64)(slots >> PLACE_SLOTS) & routine->upper_read));

	effect->needs[DEMAND_BRANCHES] = PLACE(insn.dst);
	effect->needs[DEMAND_LIVE] = source;
	if (insn_mode(insn) == MODE_ATOMIC) {
		effect->needs[DEMAND_LIVE] |= slots | (insn.imm == ATOMIC_CMPXCHG ? PLACE(0) : 0);
		return;
	}
	effect->writes = slots;
	effect->inputs = source | (hides_rest && !(insn.off % SLOT_SIZE) ? 0 : slots);
}

static const struct function *callee_at(const struct program *program, u32 pc)
{
	return program_function(program, insn_target(program->insns.at[pc], pc));
}

static struct routine *routine_slot(const struct proof *proof, const struct function *function)
{
	return &proof->verifier->routines[function - proof->program->functions.at];
}

static void call_effect(const struct proof *proof, u32 pc, struct effect *effect)
{
	const struct insn insn = proof->program->insns.at[pc];
	const struct helper *helper = object_helper_called_by(proof->program->object, insn);

	effect->writes = CLOBBERED_PLACES;
	if (insn_calls_function(insn)) {
		const struct routine *callee = routine_slot(proof, callee_at(proof->program, pc));

		effect->needs[DEMAND_BRANCHES] =
			ARGUMENT_PLACES & (callee->is_ready ? callee->live[0] : ~0U);
	} else if (insn_uses_src(insn)) {
		effect->needs[DEMAND_BRANCHES] = ARGUMENT_PLACES | PLACE(insn.dst);
	} else {
		for (u32 i = 0; helper && i < ARG_COUNT && helper->args[i] != ARG_NONE; i++) {
			effect->needs[DEMAND_LIVE] |= PLACE(i + 1);
			if (helper->args[i] != ARG_NUMBER)
				effect->needs[DEMAND_BRANCHES] |= PLACE(i + 1);
		}
	}
}

static void jump_effect(const struct proof *proof, const struct routine *routine, u32 pc,
			struct effect *effect)
{
	const struct insn insn = proof->program->insns.at[pc];
	const bool is_entry = routine->function == proof->program->functions.at;

	if (insn_op(insn) == JMP_CALL) {
		call_effect(proof, pc, effect);
	} else if (insn_op(insn) == JMP_EXIT) {
		effect->needs[DEMAND_LIVE] = PLACE(0);
		effect->needs[DEMAND_BRANCHES] = is_entry ? 0 : PLACE(0);
	} else if (insn_op(insn) != JMP_JA && insn_op(insn) != JMP_MAY_GOTO) {
		effect->operands = PLACE(insn.dst) | (insn_uses_src(insn) ? PLACE(insn.src) : 0);
		effect->needs[DEMAND_BRANCHES] = effect->operands;
	}
}

static inline struct effect effect_at(const struct proof *proof, const struct routine *routine,
				      u32 pc)
{
	const struct insn insn = proof->program->insns.at[pc];
	struct effect effect = { 0 };

	switch (insn_class(insn)) {
	case CLASS_ALU32:
	case CLASS_ALU64:
		effect.writes = PLACE(insn.dst);
		effect.inputs =
			(insn_op(insn) == ALU_MOV ? 0 : effect.writes) |
			(insn_uses_src(insn) && insn_op(insn) != ALU_END ? PLACE(insn.src) : 0);
		effect.needs[DEMAND_LIVE] = effect.inputs;
		break;
	case CLASS_LD:
		/* The second slot of a wide load looks like one that names r0, and does nothing. */
		if (insn_mode(insn) == MODE_IMM) {
			effect.writes = insn.code ? PLACE(insn.dst) : 0;
			break;
		}
		effect.writes = CLOBBERED_PLACES;
		effect.needs[DEMAND_LIVE] =
			PLACE(6) | (insn_mode(insn) == MODE_IND ? PLACE(insn.src) : 0);
		break;
	case CLASS_LDX:
		effect.writes = PLACE(insn.dst);
		effect.inputs = slots_of(routine->layout, insn, insn.src);
		effect.needs[DEMAND_BRANCHES] = PLACE(insn.src);
		break;
	case CLASS_ST:
	case CLASS_STX:
		store_effect(routine, insn, &effect);
		break;
	default:
		jump_effect(proof, routine, pc, &effect);
	}
	return effect;
}

/* What @demand needs before an instruction, given what it needs @after it. */
static inline place_set step_back(struct effect effect, enum demand demand, place_set after)
{
	place_set before = after & effect.writes ? (after & ~effect.writes) | effect.inputs : after;

	if (demand == DEMAND_SOON)
		return before | effect.operands;
	if (after & effect.operands)
		before |= effect.operands;
	if (demand >= DEMAND_BRANCHES)
		before |= effect.needs[DEMAND_BRANCHES];
	return demand == DEMAND_LIVE ? before | effect.needs[DEMAND_LIVE] : before;
}

/* The focus is not traced from one function to another: all that passes between them is in it. */
static bool is_wanted(const struct proof *proof, const struct basic_block *block, u32 pc)
{
	return is_in_focus(proof, pc) ||
	       (pc == block->last &&
		(block->end == END_CALL ||
		 (block->end == END_EXIT && pc >= proof->program->functions.at->count)));
}

/* Returns whether the block needs more than it did. */
static bool update_block(struct proof *proof, struct routine *routine, enum demand demand,
			 u32 index)
{
	struct stored_places *demanded = routine->demanded[demand];
	const struct basic_block *block = &routine->blocks[index];
	place_set needed = 0;

	for (u32 edge = 0; edge < 2 && block->next[edge] != NO_BLOCK; edge++)
		if (demand != DEMAND_SOON || block->end == END_GOTO)
			needed |= demanded[block->next[edge]].set;
	for (u32 pc = block->last + 1; block->end != END_LATCH && pc-- > block->start;) {
		const struct effect effect = effect_at(proof, routine, pc);
		const bool needs_all = demand == DEMAND_FOCUS && is_wanted(proof, block, pc);

		if (demand == DEMAND_FOCUS && (needed & effect.writes))
			note_flow_into_focus(proof, pc);
		needed = step_back(effect, needs_all ? DEMAND_LIVE : demand, needed);
		if (demand == DEMAND_SOON && !needed)
			break;
		if (demand == DEMAND_LIVE)
			routine->live[pc - routine->function->start] =
				(u16)(needed & (PLACE(REG_COUNT) - 1));
	}
	spend_aside(proof, 1 + (block->last - block->start) / 2);
	if (needed == demanded[index].set)
		return false;
	demanded[index].set = needed;
	return true;
}

void solve_demand(struct proof *proof, struct routine *routine, enum demand demand)
{
	bool has_grown;

	routine->demanded[demand] =
		arena_new(&proof->verifier->arena, struct stored_places, routine->block_count);
	do {
		has_grown = false;
		for (u32 index = routine->block_count; index--;)
			has_grown |= update_block(proof, routine, demand, index);
	} while (has_grown && routine->has_loops && demand != DEMAND_SOON);
}

/* Whether the proof of its call goes by what the stack holds, and not just by where that is. */
static bool looks_into_stack(const struct helper *helper)
{
	return helper->form == FORM_PRINT || helper->form == FORM_PRINT_LIST ||
	       helper->form == FORM_FORMAT || helper_register(helper, ARG_ITERATOR) ||
	       helper_register(helper, ARG_DYNPTR);
}

/* Callees come first, as deep as calls may go, so that a call reads only the arguments they use. */
static struct routine *build(struct proof *proof, const struct function *function, u32 depth)
{
	struct routine *routine = routine_slot(proof, function);
	const u32 end = function->start + function->count;

	if (routine->function)
		return routine;
	routine->function = function;
	propose_blocks(proof, routine);
	confirm_blocks(proof, routine);
	for (u32 pc = function->start; pc < end; pc++) {
		const struct insn *insn = &proof->program->insns.at[pc];
		const struct helper *helper = helper_called_by(*insn);

		if (insn->src == REG_FP || insn->dst == REG_FP)
			survey_stack(routine, insn, end - pc);
		routine->lends_slots |= helper && looks_into_stack(helper);
		if (insn_calls_function(*insn) && depth < MAX_FRAMES)
			build(proof, callee_at(proof->program, pc), depth + 1);
	}
	for (u32 i = 0; i < routine->block_count; i++)
		routine->has_calls |= routine->blocks[i].end == END_CALL;
	routine->live = arena_new(&proof->verifier->arena, u16, function->count);
	solve_demand(proof, routine, DEMAND_LIVE);
	routine->is_ready = true;
	return routine;
}

struct routine *routine_of(struct proof *proof, const struct function *function)
{
	return build(proof, function, 0);
}

void lay_out_frames(struct proof *proof)
{
	struct facts *facts = proof->facts;

	facts->frame_stride = FRAME_SIZE;
	if (proof->verifier->has_plain_frames)
		return;
	vec_for_each(function, &proof->program->functions) {
		const struct frame_layout *layout = propose_layout(proof, function);

		routine_slot(proof, function)->layout = layout;
		facts->frame_stride = MAX(facts->frame_stride, (u32)-frame_bottom(layout));
	}
	proof->verifier->has_plain_frames = facts->frame_stride == FRAME_SIZE;
}
