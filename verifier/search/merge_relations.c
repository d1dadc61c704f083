/* The ties, checked sums and inductions that a merge keeps, and those that it guesses in a loop. */
#include "verifier/search/policy.h"

/* After so many rounds of widening, a sum that has not settled is lost. */
enum { GROWING_ROUNDS = 3 };

/* How far @value has moved since @before, by the end that leads the way; 0 if that is no use. */
static s64 guess_stride(const struct value *before, const struct value *value)
{
	s64 rise, fall;

	if (!value_is_modest(before) || !value_is_modest(value))
		return 0;
	rise = value->scalar.wide.smax - before->scalar.wide.smax;
	fall = value->scalar.wide.smin - before->scalar.wide.smin;
	if (rise > 0)
		return rise <= INT16_MAX ? rise : 0;
	return fall < 0 && fall >= INT16_MIN ? fall : 0;
}

void merge_ties(struct value *merged, const struct value *values[2], const struct state *states[2],
		u32 level, bool widens)
{
	const struct value *model = values[0]->level ? values[0] : values[1];
	s64 stride = model->stride;
	struct bounds left, both;

	if (level && level <= COUNTED_LOOPS && states[0]->counts[level - 1] == COUNT_ZERO &&
	    guess_stride(values[0], values[1]))
		stride = guess_stride(values[0], values[1]);
	else
		level = model->level;
	value_drop_tie(merged);
	if (!level)
		return;
	left = tie_of(values[0], states[0], level, stride);
	both = bounds_join(left, tie_of(values[1], states[1], level, stride));
	if (widens && both.min < left.min)
		both.min = -UNBOUNDED;
	if (widens && both.max > left.max)
		both.max = UNBOUNDED;
	value_set_tie(merged, level, stride, both);
}

/*
 * In a loop's first round the index is a constant, so no sum is checked. What shows
 * is that one value has grown, and another has been proved further from the end.
 */
static void guess_sums(const struct state *states[2], struct placed_sums *list)
{
	struct spot grown[TERM_SPOTS], checked[TERM_SPOTS];
	u32 grown_count = 0, checked_count = 0;

	for (u32 depth = 0; depth <= states[0]->depth; depth++) {
		for_each_place(place, states[1]->frames[depth]->present) {
			const struct spot spot = { depth, place };
			const struct value old = value_at(states[0], spot),
					   new = value_at(states[1], spot);

			if (!value_is_modest(&old) || !value_is_modest(&new))
				continue;
			if (new.scalar.wide.smax > old.scalar.wide.smax && grown_count < TERM_SPOTS)
				grown[grown_count++] = spot;
			else if (value_is_checked(&old) && new.gap.max < old.gap.max &&
				 checked_count < TERM_SPOTS)
				checked[checked_count++] = spot;
		}
	}
	list_pairs(list, grown, grown_count, checked, checked_count);
}

void list_common_sums(const struct state *states[2], struct arrival arrival,
		      struct placed_sums *list)
{
	list->count = 0;
	list->may_grow = arrival.rounds <= GROWING_ROUNDS;
	if (arrival.loop != NO_PC && !arrival.rounds)
		guess_sums(states, list);
	for (u32 side = 0; side < (list->may_grow ? 2 : 1); side++)
		for (u32 i = states[side]->sums.count; i--;)
			place_sum(states[side], &states[side]->sums.at[i], list);
}

/* How far the value at @spot has moved by adding constants; 0 if it has changed otherwise. */
static s16 step_at(const struct state *states[2], struct spot spot)
{
	const struct value old = value_at(states[0], spot), new = value_at(states[1], spot);
	const struct link from = link_of(&old), to = link_of(&new);
	const s64 step = (s64)to.shift - from.shift;

	return from.exists && to.exists && from.symbol == to.symbol && step == (s16)step &&
			       step != INT16_MIN ?
		       (s16)step :
		       0;
}

/* Each value that has moved over the first round is paired with the first that has. */
void guess_inductions(const struct state *states[2], struct inductions *list)
{
	struct spot first = { 0 };
	s16 first_step = 0;

	for (u32 depth = 0; depth <= states[0]->depth; depth++) {
		for_each_place(place, states[1]->frames[depth]->present) {
			const struct spot spot = { depth, place };
			const s16 step = step_at(states, spot);

			if (!first_step) {
				first = spot;
				first_step = step;
			} else if (step && list->count < MAX_INDUCTIONS) {
				list->at[list->count++] =
					(struct induction){ .spots = { first, spot },
							    .factors = { step, (s16)-first_step } };
			}
		}
	}
}
