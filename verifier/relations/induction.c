#include "verifier/relations/induction.h"

#include "verifier/relations/premise.h"

/* What the multiples add up to in @state. */
static bool sum_in(struct proof *proof, const struct state *state,
		   const struct induction *induction, struct linear *sum)
{
	*sum = (struct linear){ 0 };
	for (u32 i = 0; i < 2; i++) {
		const struct value value = value_at(state, induction->spots[i]);
		struct linear form;

		if (!whole_form(proof, state, &value, &form))
			return false;
		*sum = linear_add(*sum, induction->factors[i], form);
	}
	return true;
}

static bool holds_in(struct proof *proof, const struct state *state,
		     const struct induction *induction)
{
	struct linear sum;

	return sum_in(proof, state, induction, &sum) &&
	       bounds_cover((struct bounds){ 0, 0 },
			    deduce(proof, state, linear_add(sum, -1, induction->sum)));
}

/* Only such symbols must mean the same in a state and in those that it covers. */
static bool is_pinned(const struct linear *form, const struct premise *premises)
{
	for (u32 i = 0; i < form->count; i++)
		if (!premises || form->terms[i].symbol > premises->last_name)
			return false;
	return true;
}

const struct inductions *join_inductions(struct proof *proof, const struct state *states[2],
					 const struct inductions *guesses)
{
	const struct inductions *own = states[0]->inductions, *list = own ?: guesses;
	const struct premise *premises =
		common_premises(proof, states[0]->premises, states[1]->premises);
	struct inductions kept = { 0 }, *copy;

	for (u32 i = 0; i < list->count; i++) {
		struct induction induction = list->at[i];

		if ((own || sum_in(proof, states[0], &induction, &induction.sum)) &&
		    is_pinned(&induction.sum, premises) && holds_in(proof, states[1], &induction))
			kept.at[kept.count++] = induction;
	}
	if (!kept.count)
		return NULL;
	copy = arena_new(&proof->arena, struct inductions, 1);
	*copy = kept;
	return copy;
}

bool inductions_are_covered(struct proof *proof, const struct state *outer,
			    const struct state *inner)
{
	for (u32 i = 0; outer->inductions && i < outer->inductions->count; i++)
		if (!holds_in(proof, inner, &outer->inductions->at[i]))
			return false;
	return true;
}

void assume_inductions(struct proof *proof, struct state *state)
{
	const struct inductions *list = state->inductions;
	struct linear sum;

	if (!list)
		return;
	state->inductions = NULL;
	for (u32 i = 0; i < list->count; i++)
		if (sum_in(proof, state, &list->at[i], &sum))
			add_premise(proof, state, linear_add(sum, -1, list->at[i].sum),
				    (struct bounds){ 0, 0 });
	/* Widening has loosened what the loop does not test, and would go on doing so. */
	for_each_value(value, state)
		if (value_is_term(value))
			deduce_value(proof, state, value);
}
