/*
 * Tracking offsets: whatever puts a pointer in a place gets a move that sets the place's cell.
 *
 * Invariant: if a place holds a pointer of a tracked shape that is not lost, its cell holds the
 * pointer's offset; and if it holds what was null plus something, the cell holds the same. A move
 * runs on all paths, so it may only write the cell of a place that is overwritten on all of them.
 */
#include "verifier/domain/part.h"
#include "verifier/guard/guard.h"

_Static_assert(PLACE_SLOTS + SLOT_COUNT <= CELLS_PER_FRAME, "every place has a cell");

shape_set tracked_shape(const struct value *value)
{
	if (!value_points_to_memory(value) || value->kind == VALUE_STACK ||
	    value->kind == VALUE_PACKET || value->kind == VALUE_CONTEXT)
		return 0;
	return BIT((value->target * 8 + value->kind + value->target / 8) % 64);
}

static struct offset_move move_to(u16 to, u16 from, enum move_time time)
{
	return (struct offset_move){
		.time = time, .addend = NO_REG, .nullable = NO_REG, .to = to, .from = from
	};
}

static bool moves_agree(const struct offset_move *a, const struct offset_move *b)
{
	return a->from == b->from && a->addend == b->addend && a->constant == b->constant;
}

static struct move_survey *find_move(struct proof *proof, const struct offset_move *move)
{
	for (struct offset_move *old = current_guards(proof)->moves; old; old = old->next) {
		spend(proof, 1);
		if (old->to == move->to && old->time == move->time)
			return (struct move_survey *)old;
	}
	return NULL;
}

/* The @move gives the cell of @value. One from no cell works only if the offset is known. */
static void record(struct proof *proof, struct offset_move move, const struct value *value)
{
	const bool is_fixed = scalar_is_constant(&value->scalar) && !value->is_displaced;
	const u64 offset = value->scalar.bits.ones;
	s64 *origins = proof->guarding->origins;
	struct move_survey *survey;

	if (!value_points_to_memory(value))
		return;
	if (is_fixed || move.from != NO_CELL)
		origins[move.to] =
			(s32)(is_fixed ? offset : (u64)origins[move.from] + move.constant);
	if (!tracked_shape(value))
		return;
	survey = find_move(proof, &move);
	if (!survey) {
		survey = arena_new(&proof->facts->arena, struct move_survey, 1);
		*survey = (struct move_survey){ .move = move, .is_fixed = true, .offset = offset };
		survey->move.next = current_guards(proof)->moves;
		current_guards(proof)->moves = &survey->move;
	}
	survey->differs |= move.from == NO_CELL || !moves_agree(&survey->move, &move);
	survey->is_fixed &= is_fixed && offset == survey->offset;
	survey->move.nullable = MIN(survey->move.nullable, move.nullable);
	survey->shapes |= tracked_shape(value);
}

static void record_place(struct proof *proof, const struct state *state, u32 depth, u32 place,
			 u16 from, enum move_time time)
{
	if (frame_has(state->frames[depth], place))
		record(proof, move_to(cell_of(depth, place), from, time),
		       &state->frames[depth]->at[place]);
}

static bool holds_address(const struct frame *frame, u32 reg)
{
	return frame_has(frame, reg) && value_points_to_memory(&frame->at[reg]);
}

void track_operand(struct proof *proof, const struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const struct frame *frame = state_frame(state);
	struct guarding *guarding = proof->guarding;
	const bool is_from_source = insn_class(insn) == CLASS_LDX ||
				    (insn_class(insn) == CLASS_ALU64 && insn_uses_src(insn) &&
				     holds_address(frame, insn.src));
	const u8 reg = is_from_source ? insn.src : insn.dst;

	guarding->operand_register = holds_address(frame, reg) ? reg : NO_REG;
	if (holds_address(frame, reg)) {
		guarding->operand = frame->at[reg];
		if (scalar_is_constant(&guarding->operand.scalar))
			guarding->origins[cell_of(state->depth, reg)] =
				(s32)guarding->operand.scalar.bits.ones;
	}
	if (insn.code == (CLASS_JMP | JMP_EXIT) && state->depth && !proof->chain->is_callback &&
	    frame_has(frame, 0))
		record(proof,
		       move_to(cell_of(state->depth - 1, 0), cell_of(state->depth, 0), MOVE_BEFORE),
		       &frame->at[0]);
}

static struct offset_move arithmetic_move(const struct guarding *guarding, struct insn insn,
					  u32 depth)
{
	const u8 reg = guarding->operand_register;
	const enum alu_op op = insn_op(insn);
	struct offset_move move = move_to(cell_of(depth, insn.dst), NO_CELL, MOVE_BEFORE);

	if (reg == NO_REG)
		return move;
	if (op == ALU_MOV || op == ALU_OR || op == ALU_AND || op == ALU_ADD || op == ALU_SUB)
		move.from = cell_of(depth, reg);
	if (op != ALU_ADD && op != ALU_SUB)
		return move;
	move.subtracts = op == ALU_SUB;
	move.nullable = guarding->operand.may_be_null ? reg : NO_REG;
	if (insn_uses_src(insn))
		move.addend = reg == insn.dst ? insn.src : insn.dst;
	else
		move.constant = move.subtracts ? -(u64)insn.imm : (u64)insn.imm;
	return move;
}

/* The place of the slot that the current load or store takes whole, or 0. */
static u32 whole_slot(const struct proof *proof, const struct state *state)
{
	const struct value *pointer = &proof->guarding->operand;
	const struct insn insn = *current_insn(proof);
	s32 begin;

	if (proof->guarding->operand_register == NO_REG || pointer->kind != VALUE_STACK ||
	    !scalar_is_constant(&pointer->scalar) || insn_bytes(insn) != SLOT_SIZE ||
	    !value_is_aligned(pointer, insn.off, SLOT_SIZE))
		return 0;
	begin = (s32)pointer->scalar.wide.smin + insn.off;
	return first_part(state->frames[pointer->index], begin, begin + SLOT_SIZE).place;
}

void track_result(struct proof *proof, const struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const u32 depth = state->depth, owner = proof->guarding->operand.index;
	u32 slot;

	switch (insn_class(insn)) {
	case CLASS_ALU64:
		record(proof, arithmetic_move(proof->guarding, insn, depth),
		       &state_frame(state)->at[insn.dst]);
		break;
	case CLASS_LD:
		if (insn.code == CODE_WIDE)
			record_place(proof, state, depth, insn.dst, NO_CELL, MOVE_BEFORE);
		break;
	case CLASS_LDX:
		slot = whole_slot(proof, state);
		record_place(proof, state, depth, insn.dst, slot ? cell_of(owner, slot) : NO_CELL,
			     MOVE_BEFORE);
		break;
	case CLASS_STX:
		slot = whole_slot(proof, state);
		/* Another caller may number its slots otherwise, and would get this move too. */
		if (slot && owner < depth && state->frames[owner]->layout)
			keep_chain_apart(proof);
		if (slot)
			record_place(proof, state, owner, slot, cell_of(depth, insn.src),
				     MOVE_BEFORE);
		break;
	default:
		break;
	}
}

/* Other flows and other programs use the cells meanwhile, and only a sleep comes back here. */
static void track_absence(struct proof *proof, const struct state *state, bool sleeps)
{
	for (u32 depth = 0; depth < state->depth + sleeps; depth++) {
		const struct frame *frame = state->frames[depth];

		for_each_place(place, frame->present & ~PERMANENT_PLACES) {
			if (sleeps)
				record_place(proof, state, depth, place, NO_CELL, MOVE_ON_WAKING);
			else
				proof->guarding->lost |= tracked_shape(&frame->at[place]);
		}
	}
}

void track_helper(struct proof *proof, const struct state *state)
{
	const struct helper *helper = current_call(proof)->helper;

	if (helper->form == FORM_SLEEP || helper->form == FORM_TAIL_CALL)
		track_absence(proof, state, helper->form == FORM_SLEEP);
	else
		record_place(proof, state, state->depth, 0,
			     helper->result == RESULT_DESTINATION ? cell_of(state->depth, 1) :
								    NO_CELL,
			     MOVE_BEFORE);
}

/* The caller's register that a function gets in @reg, or 0 if a helper or a timer makes that. */
static u32 argument_source(const struct chain *chain, u32 reg)
{
	const struct helper *helper;
	u32 data;

	if (!chain->caller)
		return 0;
	if (!chain->is_callback)
		return reg;
	helper = facts_at(chain->caller->facts, chain->call_pc)->call->helper;
	data = helper->form == FORM_LOOP ? 2 : 4;
	return reg == data ? helper_register(helper, ARG_CALLBACK_DATA) : 0;
}

void track_arguments(struct proof *proof, const struct state *state)
{
	const struct chain *chain = proof->chain;
	const u32 pc = proof->pc;

	proof->pc = chain->facts->function->start;
	for (u32 reg = 1; reg <= ARG_COUNT; reg++) {
		const u32 source = argument_source(chain, reg);

		record_place(proof, state, state->depth, reg,
			     source ? cell_of(state->depth - 1, source) : NO_CELL, MOVE_ON_ENTRY);
	}
	proof->pc = pc;
}
