/* Making, copying and changing states. Freed states and frames are kept for reuse. */
#include <string.h>

#include "base/bitset.h"
#include "verifier/domain/domain.h"
#include "verifier/domain/part.h"

const struct value *absent_slot(const struct frame *frame, u32 place, struct value *scratch)
{
	if (frame->secret & BIT(place - PLACE_SLOTS))
		*scratch = value_spoiled(SPOIL_PART, NO_PC);
	else if (frame->dirty & BIT(place - PLACE_SLOTS))
		*scratch = value_number(scalar_any(64));
	else
		*scratch = value_constant(0);
	return scratch;
}

s32 stack_find_secret(const struct frame *frame, s32 begin, s32 end)
{
	for (struct part part; begin < end; begin += (s32)part.bytes) {
		u8 secret = 0;

		part = first_part(frame, begin, end);
		if (frame_has(frame, part.place))
			secret = value_secret_bytes(&frame->at[part.place], frame->makes_up);
		else if (frame->secret & BIT(part.place - PLACE_SLOTS))
			secret = 0xff;
		if (secret & byte_mask(part))
			return begin - (s32)part.at + __builtin_ctz(secret & byte_mask(part));
	}
	return end;
}

bool stack_holds_address(const struct frame *frame, s32 begin, s32 end)
{
	if (stack_find_secret(frame, begin, end) < end)
		return true;
	for (struct part part; frame->makes_up && begin < end; begin += (s32)part.bytes) {
		struct value scratch;

		part = first_part(frame, begin, end);
		if (!value_is_number(frame_get(frame, part.place, &scratch)))
			return true;
	}
	return false;
}

static void make_absent(struct frame *frame, u32 slot, bool is_dirty, bool is_secret)
{
	const u64 replaced = slot_is_pooled(frame->layout, slot) ? 0 : BIT(slot);

	frame->present &= ~PLACE(PLACE_SLOTS + slot);
	frame->dirty = (frame->dirty & ~replaced) | (u64)is_dirty << slot;
	frame->secret = (frame->secret & ~replaced) | (u64)is_secret << slot;
}

static bool says_nothing(const struct value *value)
{
	const struct scalar any = scalar_any(value->narrow_bytes ? 8 * value->narrow_bytes : 64);

	return value_is_number(value) && !value->symbol && !value->secret_bytes &&
	       !value_has_gap(value) && scalar_covers(&value->scalar, &any);
}

void frame_set(struct frame *frame, u32 place, const struct value *value)
{
	if (place >= PLACE_SLOTS) {
		const u32 slot = place - PLACE_SLOTS;
		const bool is_zero = value_is_nil(value);

		if (is_zero || slot >= frame->slot_count || says_nothing(value)) {
			make_absent(frame, slot, !is_zero,
				    value_secret_bytes(value, frame->makes_up));
			return;
		}
		make_absent(frame, slot, false, false);
	}
	frame->at[place] = *value;
	frame->present |= PLACE(place);
}

/* The masks of a copy of @frame without @places. */
static void forget_into(struct frame *copy, const struct frame *frame, place_set places)
{
	const u64 slots = (u64)(places >> PLACE_SLOTS);
	u64 secret = frame->secret;

	for_each_bit(slot, slots & (u64)(frame->present >> PLACE_SLOTS))
		if (value_secret_bytes(&frame->at[PLACE_SLOTS + slot], frame->makes_up))
			secret |= BIT(slot);
	copy->secret = secret;
	copy->dirty = frame->dirty | slots;
	copy->present = frame->present & ~places;
}

void frame_forget(struct frame *frame, place_set places)
{
	forget_into(frame, frame, places);
}

static void *allocate(struct proof *proof, size_t size)
{
	if (proof->arena.size > MAX_STATE_BYTES)
		refuse_too_large(proof, "the proof needs more than %d MiB for its states",
				 MAX_STATE_BYTES >> 20);
	return arena_alloc(&proof->arena, 1, size);
}

static struct frame *take_frame(struct proof *proof, u32 slot_count)
{
	struct frame *frame = proof->free_frames[slot_count];

	if (frame) {
		proof->free_frames[slot_count] = frame->next_free;
		return frame;
	}
	frame = allocate(proof, sizeof(*frame) + (PLACE_SLOTS + slot_count) * sizeof(frame->at[0]));
	frame->slot_count = slot_count;
	frame->makes_up = makes_up(proof);
	return frame;
}

static void free_frame(struct proof *proof, struct frame *frame)
{
	frame->next_free = proof->free_frames[frame->slot_count];
	proof->free_frames[frame->slot_count] = frame;
}

static struct state *take_state(struct proof *proof)
{
	struct state *state = proof->free_states;

	if (!state)
		return allocate(proof, sizeof(*state));
	proof->free_states = state->next;
	return state;
}

void state_free(struct proof *proof, struct state *state)
{
	for (u32 depth = 0; depth <= state->depth; depth++)
		free_frame(proof, state->frames[depth]);
	state->next = proof->free_states;
	proof->free_states = state;
}

static struct frame *fresh_frame(struct proof *proof, const struct routine *routine, u32 depth)
{
	const u32 slots = proof->precision.keeps_slots ? SLOT_COUNT : routine->slot_count;
	struct frame *frame = take_frame(proof, routine->layout ? POOLED_SLOT : slots);

	frame->layout = routine->layout;
	frame->present = PLACE(REG_FP);
	frame->dirty = frame->secret = 0;
	frame->at[REG_FP] = value_pointer(VALUE_STACK, 0, depth);
	return frame;
}

struct state *state_create(struct proof *proof, const struct routine *routine)
{
	struct state *state = take_state(proof);

	*state = (struct state){
		.length = { 0, KELP_MAX_PACKET },
		.length_check = NO_PC,
		.frames = { fresh_frame(proof, routine, 0) },
	};
	return state;
}

struct state *state_copy(struct proof *proof, const struct state *state, place_set keep)
{
	struct state *copy = take_state(proof);
	u32 copied = 0;

	memcpy(copy, state, offsetof(struct state, frames));
	copy->next = NULL;
	for (u32 depth = 0; depth <= state->depth; depth++) {
		const struct frame *from = state->frames[depth];
		struct frame *to = take_frame(proof, from->slot_count);

		to->layout = from->layout;
		forget_into(to, from, depth == state->depth ? ALL_PLACES & ~keep : 0);
		for_each_place(place, to->present) {
			to->at[place] = from->at[place];
			copied++;
		}
		copy->frames[depth] = to;
	}
	spend(proof, 1 + copied / 8);
	return copy;
}

void state_push_frame(struct proof *proof, struct state *state, const struct routine *routine)
{
	if (state->depth + 1 == MAX_FRAMES)
		REFUSE(proof, CALLS_TOO_DEEP, .number = MAX_FRAMES);
	if ((state->depth + 2) * proof->facts->frame_stride > MAX_STACK_SIZE)
		REFUSE(proof, STACK_TOO_LARGE, .number = proof->facts->frame_stride,
		       .limit = MAX_STACK_SIZE);
	state->depth++;
	state->frames[state->depth] = fresh_frame(proof, routine, state->depth);
}

/* For the kinds whose index is a frame's depth. */
static void spoil_returned(struct proof *proof, struct state *state, enum value_kind kind)
{
	for_each_value(value, state)
		if (value->kind == kind && value->index > state->depth)
			value_kill(value, SPOIL_RETURNED, proof->pc, makes_up(proof));
	spend(proof, 1 + state->depth);
}

void state_pop_frame(struct proof *proof, struct state *state)
{
	const u32 ended = state->depth--;
	struct frame *callee = state->frames[ended], *caller = state_frame(state);

	if (frame_has(callee, 0))
		frame_set(caller, 0, &callee->at[0]);
	free_frame(proof, callee);
	spoil_returned(proof, state, VALUE_STACK);
	if (proof->chain->is_callback)
		spoil_returned(proof, state, VALUE_KEY);
}

void state_move_packet(struct proof *proof, struct state *state)
{
	state->frames[0]->present &= ~PLACE(PLACE_META);
	for_each_value(value, state) {
		if (value_is_in_this_packet(value) || value_is_packet_slice(value)) {
			value_kill(value, SPOIL_MOVED, proof->pc, makes_up(proof));
		} else if (value_has_gap(value)) {
			value_apply_length(value, state->length);
			value->gap = NO_BOUNDS;
		}
	}
	state->length = (struct length){ 0, KELP_MAX_PACKET };
	state->length_check = NO_PC;
	state->sums.count = 0;
	state->premises = NULL;
	state->generation = new_name(proof);
	spend(proof, 1 + state->depth);
}

void write_register(struct proof *proof, struct state *state, u32 reg, const struct value *value)
{
	struct frame *frame = state_frame(state);

	frame->at[reg] = *value;
	frame->present |= (u64)BIT(reg);
	if (!value->symbol && value->kind != VALUE_SPOILED)
		link_afresh(proof, &frame->at[reg]);
}

/* An argument ends with its call, so its register may become the number. Others stay pointers. */
const struct value *address_as_number(struct proof *proof, struct state *state, u32 reg,
				      enum verb verb)
{
	struct value *value = &state_frame(state)->at[reg];

	if (!is_numeric(proof, value) || verb == VERB_RETURNS)
		refuse_value(proof, verb, reg, WANT_NUMBER);
	proof->any_number = value_number(scalar_any(64));
	if (verb != VERB_PASSES)
		return &proof->any_number;
	write_register(proof, state, reg, &proof->any_number);
	return value;
}

void write_result(struct proof *proof, struct state *state, u32 reg, const struct value *value)
{
	struct insn_facts *facts = current_facts(proof);
	const bool is_number = value_is_number(value);

	facts->may_bits |= is_number ? scalar_may_bits(&value->scalar) : ~0ULL;
	facts->must_bits &= is_number ? value->scalar.bits.ones : 0;
	write_register(proof, state, reg, value);
}
