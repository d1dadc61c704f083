/* What may be done with a lock, and while any resource is held. */
#include "verifier/check/check.h"

void refuse_if_held(struct proof *proof, const struct state *state, enum verb verb)
{
	const place_set held = state->frames[0]->present & HELD_PLACES;

	if (unlikely(held))
		refuse_held(proof, state, first_place(held), verb);
}

void check_lock(struct proof *proof, const struct argument *lock)
{
	const struct map_def *def;

	if (lock->value->kind != VALUE_ELEMENT || lock->value->may_be_null)
		refuse_value(proof, VERB_PASSES, lock->reg, WANT_LOCK);
	def = map_of(proof->program, lock->value);
	if (def->lock_offset < 0 || !scalar_is(&lock->value->scalar, (u64)def->lock_offset))
		REFUSE(proof, NO_LOCK_THERE, .number = lock->reg, .map = def);
	record_argument(proof, lock);
}

void check_unlock(struct proof *proof, const struct state *state, const struct argument *lock)
{
	const struct frame *entry = state->frames[0];

	check_lock(proof, lock);
	if (!frame_has(entry, PLACE_LOCK))
		REFUSE(proof, NOT_LOCKED);
	if (!value_same_region(lock->value, &entry->at[PLACE_LOCK]))
		REFUSE(proof, OTHER_LOCK);
}

u32 check_vacancy(struct proof *proof, const struct state *state, enum resource resource)
{
	const place_set vacant = HELD_PLACES & ~PLACE(PLACE_LOCK) & ~state->frames[0]->present;

	if (!vacant)
		refuse_one_more(proof, state, resource);
	return first_place(vacant);
}
