/*
 * What is known of the runs at one instruction: scalars, values and states.
 *
 * May include proof.h, for memory and names, and explain/, to refuse.
 */
#pragma once

#include "verifier/explain/explain.h"

/* state.c */
struct state *state_create(struct proof *proof, const struct routine *routine);
/* Of the running frame's places, the copy has only those in @keep. */
struct state *state_copy(struct proof *proof, const struct state *state, place_set keep);
void state_free(struct proof *proof, struct state *state);
void state_push_frame(struct proof *proof, struct state *state, const struct routine *routine);
/* Hands r0 to the caller, and spoils the pointers into what ends with the frame. */
void state_pop_frame(struct proof *proof, struct state *state);
void state_move_packet(struct proof *proof, struct state *state);

/* Refuses a register that is not set. */
static inline struct value *read_register(struct proof *proof, struct state *state, u32 reg)
{
	struct frame *frame = state_frame(state);

	if (unlikely(!frame_has(frame, reg)))
		refuse_value(proof, VERB_READS, reg, WANT_ANYTHING);
	value_refresh(&frame->at[reg], state->length);
	return &frame->at[reg];
}

/* For read_number(), of a register that holds something else. */
const struct value *address_as_number(struct proof *proof, struct state *state, u32 reg,
				      enum verb verb);

/* As read_register(), and refuses all but a number. A made-up address is one, unless it is
 * returned. */
static inline const struct value *read_number(struct proof *proof, struct state *state, u32 reg,
					      enum verb verb)
{
	struct value *value = read_register(proof, state, reg);

	return likely(value_is_number(value)) ? value : address_as_number(proof, state, reg, verb);
}

/* A pointer that the current instruction makes, which may be null and shares its base with none. */
static inline struct value new_pointer(struct proof *proof, enum value_kind kind, u32 target)
{
	struct value pointer = value_pointer(kind, target, 0);

	pointer.object = new_name(proof);
	pointer.may_be_null = true;
	pointer.site = proof->pc;
	return pointer;
}

static inline struct call_facts *current_call(struct proof *proof)
{
	struct insn_facts *facts = current_facts(proof);

	if (!facts->call)
		facts->call = arena_new(&proof->facts->arena, struct call_facts, 1);
	return facts->call;
}

void write_register(struct proof *proof, struct state *state, u32 reg, const struct value *value);
/* Likewise, and records the value's bits as a fact about the instruction. */
void write_result(struct proof *proof, struct state *state, u32 reg, const struct value *value);
