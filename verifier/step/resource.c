/*
 * Getting and giving back the RESOURCES of bytecode/abi/value_kinds.h.
 *
 * Each that is held is a pointer in a place of the entry frame that the program cannot name.
 * Pointers that die with it carry the number of that place as their index. A lock has a
 * place of its own, and no pointer dies with it.
 */
#include "verifier/check/check.h"
#include "verifier/step/step.h"

void step_lock(struct proof *proof, struct state *state, const struct argument *lock)
{
	struct value held = *lock->value;

	check_lock(proof, lock);
	held.site = proof->pc;
	frame_set(state->frames[0], PLACE_LOCK, &held);
}

void step_unlock(struct proof *proof, struct state *state, const struct argument *lock)
{
	check_unlock(proof, state, lock);
	frame_forget(state->frames[0], PLACE(PLACE_LOCK));
}

void acquire(struct proof *proof, struct state *state, struct value *pointer)
{
	const enum resource resource = value_kinds[pointer->kind].resource;
	const u32 place = check_vacancy(proof, state, resource);

	pointer->index = (u8)place;
	frame_set(state->frames[0], place, pointer);
	state->acquired[place - PLACE_ACQUIRED] = resource;
}

#define AS_RELEASE(id, ...) [RESOURCE_##id] = SPOIL_RELEASED_##id,

void drop_resource(struct proof *proof, struct state *state, u32 place)
{
	static const enum spoil spoils[] = { RESOURCES(AS_RELEASE) };
	const enum spoil spoil = spoils[resource_in(state, place)];

	frame_forget(state->frames[0], PLACE(place));
	state->acquired[place - PLACE_ACQUIRED] = RESOURCE_NONE;
	for_each_value(value, state)
		if (value->index == place && value_kinds[value->kind].resource)
			value_kill(value, spoil, proof->pc, makes_up(proof));
	spend(proof, 1 + state->depth);
}
