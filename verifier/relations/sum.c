/*
 * Bounds checks on the sum of two unknowns, such as "p + len <= end".
 *
 * The sum itself rarely survives the check: clang adds the two again, or adds
 * an index that is below one of them. So a state remembers the gaps of a few
 * sums of symbols, and they outlive the values that were compared.
 */
#include "verifier/relations/sum.h"

#include "verifier/relations/premise.h"

static bool sums_up(const struct checked_sum *sum, u32 a, u32 b)
{
	return sum->left == MIN(a, b) && sum->right == MAX(a, b);
}

static void remember(struct state *state, u32 a, u32 b, s64 gap)
{
	struct checked_sums *sums = &state->sums;

	if (!bound_fits(gap))
		return;
	for (u32 i = 0; i < sums->count; i++) {
		if (sums_up(&sums->at[i], a, b)) {
			sums->at[i].gap = MIN(sums->at[i].gap, (s32)gap);
			return;
		}
	}
	sums->count = MIN(sums->count + 1, CHECKED_SUMS);
	for (u32 i = sums->count - 1; i; i--)
		sums->at[i] = sums->at[i - 1];
	sums->at[0] = (struct checked_sum){ MIN(a, b), MAX(a, b), (s32)gap };
}

void remember_sum(struct state *state, const struct value *a, const struct value *b, s64 gap)
{
	if (value_is_term(a) && value_is_term(b))
		remember(state, a->symbol, b->symbol, gap - a->shift - b->shift);
}

struct bounds gap_of_sum(const struct state *state, const struct value *a, const struct value *b)
{
	const struct range *x = &a->scalar.wide, *y = &b->scalar.wide;
	struct bounds gap = ANY_BOUNDS;

	if (!value_is_modest(a) || !value_is_modest(b))
		return gap;
	gap = bounds_meet(bounds_add(value_gap(a, state->length), y->smin, y->smax),
			  bounds_add(value_gap(b, state->length), x->smin, x->smax));
	for (u32 i = 0; i < state->sums.count; i++)
		if (sums_up(&state->sums.at[i], a->symbol, b->symbol) && value_is_term(a) &&
		    value_is_term(b))
			gap.max = MIN(gap.max, (s64)state->sums.at[i].gap + a->shift + b->shift);
	return gap;
}

void link_sum(struct proof *proof, const struct state *state, struct value *value,
	      const struct value *a, const struct value *b)
{
	const u32 left = MIN(a->symbol, b->symbol), right = MAX(a->symbol, b->symbol);
	struct named_sum *sum = &proof->sums[(left + 5 * right) % SUM_COUNT];
	const s64 shift = (s64)a->shift + b->shift;

	if (!value_is_term(a) || !value_is_term(b) || shift != (s32)shift)
		return;
	if (sum->left != left || sum->right != right || sum->generation != state->generation)
		*sum = (struct named_sum){ left, right, new_name(proof), state->generation };
	value->symbol = sum->symbol;
	value->shift = (s32)shift;
}

void make_term(struct proof *proof, struct state *state, const struct value *number)
{
	const struct value model = *number;
	const u32 symbol = new_name(proof);
	s64 shift;

	for_each_value(value, state) {
		if (!value->links_low_half || value->may_be_null ||
		    !value_difference(value, &model, &shift) || shift != (s32)shift)
			continue;
		value->symbol = symbol;
		value->shift = (s32)shift;
		value->links_low_half = false;
	}
	spend(proof, 2 + state->depth);
}

static u32 find_terms(const struct state *state, u32 symbol, struct spot spots[TERM_SPOTS])
{
	u32 count = 0;

	for (u32 depth = 0; depth <= state->depth; depth++)
		for_each_place(place, state->frames[depth]->present)
			if (state->frames[depth]->at[place].symbol == symbol &&
			    count < TERM_SPOTS && value_is_term(&state->frames[depth]->at[place]))
				spots[count++] = (struct spot){ depth, place };
	return count;
}

/* The symbol that @sum adds to @symbol, or 0 if it does not have that. */
static u32 other_term(const struct checked_sum *sum, u32 symbol)
{
	return sum->left == symbol ? sum->right : sum->right == symbol ? sum->left : 0;
}

static bool bound_symbol(struct proof *proof, struct state *state, u32 symbol, s64 gap)
{
	for_each_value(value, state) {
		if (value->symbol != symbol || !value_is_term(value))
			continue;
		if (!value_assume_gap(value, (struct bounds){ -UNBOUNDED, gap + value->shift },
				      &state->length))
			return false;
		value->site = proof->pc;
	}
	spend(proof, 2 + state->depth);
	return true;
}

/* What is left for the other term of each sum that has @term. */
static bool bound_others(struct proof *proof, struct state *state, const struct value *term)
{
	const s64 least = term->scalar.wide.smin - term->shift;
	const u32 symbol = term->symbol;

	for (u32 i = 0; i < state->sums.count; i++) {
		const struct checked_sum *sum = &state->sums.at[i];
		const u32 other = other_term(sum, symbol);

		if (other && !bound_symbol(proof, state, other, sum->gap - least))
			return false;
	}
	return true;
}

static bool check_sum(struct proof *proof, struct state *state, const struct named_sum *sum,
		      s64 gap)
{
	remember(state, sum->left, sum->right, gap);
	for_each_value(value, state)
		if ((value->symbol == sum->left || value->symbol == sum->right) &&
		    value_is_term(value) && !bound_others(proof, state, value))
			return false;
	return true;
}

bool spread_to_sums(struct proof *proof, struct state *state, const struct value *learned)
{
	if (!learned->symbol || learned->links_low_half || !value_is_modest(learned))
		return true;
	for (u32 i = 0; value_is_checked(learned) && i < SUM_COUNT; i++) {
		const struct named_sum *sum = &proof->sums[i];

		if (sum->symbol == learned->symbol && sum->generation == state->generation &&
		    !check_sum(proof, state, sum, (s64)learned->gap.max - learned->shift))
			return false;
	}
	return bound_others(proof, state, learned);
}

void inherit_sums(struct state *state, const struct value *lower, const struct value *upper,
		  s64 step)
{
	const struct checked_sums sums = state->sums;

	for (u32 i = 0; i < sums.count && value_is_term(lower) && value_is_term(upper); i++) {
		const u32 other = other_term(&sums.at[i], upper->symbol);

		if (other)
			remember(state, other, lower->symbol,
				 (s64)sums.at[i].gap + upper->shift - step - lower->shift);
	}
}

struct value value_at(const struct state *state, struct spot spot)
{
	const struct frame *frame = state->frames[spot.depth];
	struct value scratch, value = value_number(scalar_any(64));

	if (spot.place >= PLACE_SLOTS || frame_has(frame, spot.place))
		value = *frame_get(frame, spot.place, &scratch);
	value_fill_slot(&value);
	value_refresh(&value, state->length);
	return value;
}

static s64 gap_at(struct proof *proof, const struct state *state, struct spot a, struct spot b)
{
	const struct value x = value_at(state, a), y = value_at(state, b);
	const s64 deduced = deduce_sum(proof, state, &x, &y, true);

	return MIN(gap_of_sum(state, &x, &y).max, deduced);
}

void list_pairs(struct placed_sums *list, const struct spot *lefts, u32 left_count,
		const struct spot *rights, u32 right_count)
{
	for (u32 i = 0; i < left_count; i++)
		for (u32 j = 0; j < right_count; j++)
			list->at[list->count++] = (struct placed_sum){ lefts[i], rights[j], 0 };
}

void place_sum(const struct state *state, const struct checked_sum *sum, struct placed_sums *list)
{
	struct spot lefts[TERM_SPOTS], rights[TERM_SPOTS];
	const u32 left_count = find_terms(state, sum->left, lefts);
	const u32 right_count = left_count ? find_terms(state, sum->right, rights) : 0;

	list_pairs(list, lefts, left_count, rights, right_count);
}

bool sums_are_covered(struct proof *proof, const struct state *outer, const struct state *inner)
{
	for (u32 i = 0; i < outer->sums.count; i++) {
		struct placed_sums list;
		bool is_covered = false;

		list.count = 0;
		place_sum(outer, &outer->sums.at[i], &list);
		for (const struct placed_sum *sum = list.at; sum < list.at + list.count; sum++)
			is_covered |= gap_at(proof, inner, sum->left, sum->right) <=
				      (s64)outer->sums.at[i].gap +
					      value_at(outer, sum->left).shift +
					      value_at(outer, sum->right).shift;
		spend(proof, 4 + list.count);
		if (!is_covered)
			return false;
	}
	return true;
}

void join_sums(struct proof *proof, const struct state *states[2], struct placed_sums *list)
{
	for (struct placed_sum *sum = list->at; sum < list->at + list->count; sum++) {
		const s64 old = gap_at(proof, states[0], sum->left, sum->right);
		const s64 new = gap_at(proof, states[1], sum->left, sum->right);

		sum->gap = !list->may_grow && new > old ? UNBOUNDED : MAX(old, new);
	}
	spend(proof, 2 * (states[0]->sums.count + states[1]->sums.count + list->count));
}

void restore_sums(struct state *state, const struct placed_sums *list)
{
	state->sums.count = 0;
	for (const struct placed_sum *sum = list->at; sum < list->at + list->count; sum++) {
		const struct value a = value_at(state, sum->left), b = value_at(state, sum->right);

		if (sum->gap < gap_of_sum(state, &a, &b).max)
			remember_sum(state, &a, &b, sum->gap);
	}
}
