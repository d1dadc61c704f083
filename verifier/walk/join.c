/*
 * Makes one state of two. What is the same in both stays. For each place that differs the
 * search proposes a value, which is taken once it is confirmed to cover both.
 */
#include "verifier/relations/premise.h"
#include "verifier/walk/walk.h"

/*
 * Covering looks the kind up in a table, whose last row is VALUE_SPOILED. The arithmetic of known
 * bits relies on the rest, and covering does not imply it.
 */
static bool is_well_formed(const struct value *value)
{
	return value->kind <= VALUE_SPOILED &&
	       !(value->scalar.bits.ones & value->scalar.bits.unknown);
}

/* Returns the steps that it took. */
static u32 join_frames(struct proof *proof, struct frame *frame, const struct frame *other)
{
	struct comparison *sides = proof->walk->comparisons;
	const place_set unset = unset_on_one_side(frame, other);
	const place_set places = (frame->present | other->present) & ~unset;
	const u64 absent = ~(u64)(places >> PLACE_SLOTS);
	u32 steps = 0;

	frame->present &= ~unset;
	frame->dirty |= other->dirty & absent;
	frame->secret |= other->secret & absent;
	for_each_place(place, places) {
		struct value scratches[2], merged;
		const struct value *left = frame_get(frame, place, &scratches[0]);
		const struct value *right = frame_get(other, place, &scratches[1]);

		steps++;
		if (value_identical(left, right))
			continue;
		steps += 4;
		merged = propose_value(proof, place, left, right);
		if (!is_well_formed(&merged) || !value_covers(&sides[0], &merged, left) ||
		    !value_covers(&sides[1], &merged, right))
			refuse_proposal(proof, "a merged value");
		frame_set(frame, place, &merged);
	}
	return steps;
}

static u32 join_newest(struct proof *proof, u32 left, u32 right)
{
	struct comparison *sides = proof->walk->comparisons;
	const u32 merged = left && right ? propose_object(proof, left, right) : 0;

	if (merged && !(object_is_covered(&sides[0], merged, left) &&
			object_is_covered(&sides[1], merged, right)))
		refuse_proposal(proof, "the newest object");
	return merged;
}

void join_states(struct proof *proof, struct state *state, const struct state *other,
		 struct arrival arrival)
{
	const struct state *states[2] = { state, other };
	struct merge_plan plan;
	u32 steps = 0;

	/* Places that are left alone keep their names, so no old name may change its meaning. */
	for (u32 side = 0; side < 2; side++)
		start_comparison(&proof->walk->comparisons[side], proof, states[side],
				 proof->last_name, proof->last_name);
	plan_merge(proof, states, arrival, &plan);
	if (!length_covers(plan.length, state->length) ||
	    !length_covers(plan.length, other->length))
		refuse_proposal(proof, "a merged length");
	join_sums(proof, states, &plan.sums);
	if (unlikely(proof->precision.reasons))
		state->inductions = join_inductions(proof, states, &plan.inductions);
	for (u32 depth = 0; depth <= state->depth; depth++)
		steps += join_frames(proof, state->frames[depth], other->frames[depth]);
	state->newest = join_newest(proof, state->newest, other->newest);
	/* A refusal shows the path that proved least. */
	if (other->length.min < state->length.min) {
		state->length_check = other->length_check;
		state->trail = other->trail;
	}
	state->length = plan.length;
	for (u32 i = 0; i < COUNTED_LOOPS; i++)
		if (state->counts[i] != other->counts[i])
			state->counts[i] = COUNT_ANY;
	restore_sums(state, &plan.sums);
	if (state->premises)
		state->premises = common_premises(proof, state->premises, other->premises);
	if (plan.applies_ties)
		apply_ties(proof, state, proof->loop_depth);
	state->is_widened |= other->is_widened || arrival.loop != NO_PC;
	spend(proof, 1 + steps / 2);
}
