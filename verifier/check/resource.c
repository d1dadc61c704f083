/*
 * What a program must give back: a spin lock, and ring reservations.
 *
 * Each is a pointer in a place of the entry frame that the program cannot name.
 * Pointers into a reservation carry the number of that place as their index.
 */
#include "verifier/check/check.h"

void refuse_if_held(struct proof *proof, const struct state *state, const char *action)
{
	const struct frame *entry = state->frames[0];
	const place_set held = entry->present & HELD_PLACES;

	if (likely(!held))
		return;
	if (frame_has(entry, PLACE_LOCK)) {
		refusal_note(proof, entry->at[PLACE_LOCK].site, "the lock is taken here");
		refuse(proof, "call bpf_spin_unlock() first, on every path",
		       "%s while it holds a lock", action);
	}
	refusal_note(proof, entry->at[first_place(held)].site, "the reservation is made here");
	refuse(proof, "call bpf_ringbuf_submit() or bpf_ringbuf_discard() first, on every path",
	       "%s while it holds a ring reservation", action);
}

void step_lock(struct proof *proof, struct state *state, u32 reg, bool locks)
{
	struct value lock = *read_register(proof, state, reg);
	struct frame *entry = state->frames[0];
	const struct map_def *def;

	if (lock.kind != VALUE_ELEMENT || lock.may_be_null)
		refuse_value(proof, "passes", reg, "the lock in a map's value");
	def = map_of(proof->program, &lock);
	if (def->lock_offset < 0 || !scalar_is(&lock.scalar, (u64)def->lock_offset))
		refuse(proof, "pass the address of the value's struct bpf_spin_lock member",
		       "r%u does not point at a lock of map %s", reg, def->name);
	record_pointer(proof, &current_call(proof)->args[reg - 1], &lock, 0, 0);
	if (locks) {
		lock.site = proof->pc;
		frame_set(entry, PLACE_LOCK, &lock);
		return;
	}
	if (!frame_has(entry, PLACE_LOCK))
		refuse(proof, NULL, "unlocks while it holds no lock");
	if (!value_same_region(&lock, &entry->at[PLACE_LOCK])) {
		refusal_note(proof, entry->at[PLACE_LOCK].site, "the lock is taken here");
		refuse(proof, "unlock through the pointer that locked",
		       "unlocks what may be another lock than the one that it holds");
	}
	frame_forget(entry, PLACE(PLACE_LOCK));
}

struct value reserve(struct proof *proof, struct state *state, u32 size)
{
	struct frame *entry = state->frames[0];
	const place_set vacant = HELD_PLACES & ~PLACE(PLACE_LOCK) & ~entry->present;
	struct value reservation;

	if (!vacant)
		refuse(proof, "submit or discard some first",
		       "holds more than %d ring reservations at once", MAX_HELD);
	reservation = value_pointer(VALUE_RESERVATION, size, first_place(vacant));
	reservation.object = new_name(proof);
	reservation.may_be_null = true;
	reservation.site = proof->pc;
	frame_set(entry, reservation.index, &reservation);
	return reservation;
}

void drop_reservation(struct proof *proof, struct state *state, u32 place)
{
	frame_forget(state->frames[0], PLACE(place));
	state_spoil(proof, state, VALUE_RESERVATION, place, place, SPOIL_RELEASED);
}

void release_reservation(struct proof *proof, struct state *state, u32 reg)
{
	const struct value *pointer = read_register(proof, state, reg);

	if (pointer->kind != VALUE_RESERVATION || pointer->may_be_null ||
	    !scalar_is(&pointer->scalar, 0))
		refuse_value(proof, "releases", reg, "the start of a ring reservation");
	record_pointer(proof, &current_call(proof)->args[reg - 1], pointer, 0, 0);
	drop_reservation(proof, state, pointer->index);
}
