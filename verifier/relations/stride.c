/*
 * Values that a loop moves in step, such as a counter and the pointer that
 * clang derives from it. The loop tests one of them and uses another.
 *
 * Each loop has a ghost count of its rounds, set to 0 on entry and raised on
 * the way back to its head. A value that grew over the first round is tied to
 * that count: value - stride * count stays within bounds. On each way back, a
 * value that the loop has bounded bounds the count, and that bounds the rest.
 */
#include "verifier/relations/relations.h"

static bool is_tied(const struct value *value, u32 level)
{
	return value->level == level && !value->may_be_null && value_is_modest(value);
}

struct bounds tie_of(const struct value *value, const struct state *state, u32 level, s64 stride)
{
	const enum count count = state->counts[level - 1];
	const struct range *range = &value->scalar.wide;
	struct bounds tie = ANY_BOUNDS;

	if (range->smin >= -MODEST && (count != COUNT_ANY || stride < 0))
		tie.min = MIN(range->smin, MODEST) - (count == COUNT_ONE ? stride : 0);
	if (range->smax <= MODEST && (count != COUNT_ANY || stride > 0))
		tie.max = MAX(range->smax, -MODEST) - (count == COUNT_ONE ? stride : 0);
	if (value->level == level && value->stride == stride)
		return bounds_meet(tie, bounds_unpack(value->tie));
	return tie;
}

bool tie_is_covered(const struct value *outer, const struct value *inner, const struct state *state)
{
	return outer->level <= COUNTED_LOOPS &&
	       bounds_cover(bounds_unpack(outer->tie),
			    tie_of(inner, state, outer->level, outer->stride));
}

/* What the tied values say of the count: its largest value, and its largest gap. */
struct limit {
	s64 count, gap;
};

static void limit_count(struct limit *limit, const struct value *value, struct length length)
{
	const struct bounds tie = bounds_unpack(value->tie);
	const struct range *range = &value->scalar.wide;

	if (value->stride > 0 && tie.min > -UNBOUNDED)
		limit->count = MIN(limit->count, MAX(range->smax - tie.min, 0) / value->stride);
	if (value->stride < 0 && tie.max < UNBOUNDED)
		limit->count = MIN(limit->count, MAX(tie.max - range->smin, 0) / -value->stride);
	if (value->stride == 1 && tie.min > -UNBOUNDED)
		limit->gap = MIN(limit->gap, value_gap(value, length).max - tie.min);
}

static void limit_value(struct value *value, struct limit limit, struct length length)
{
	const struct bounds tie = bounds_unpack(value->tie);
	const s64 travel = limit.count <= UINT32_MAX ? limit.count * value->stride : 0;
	struct bounds gap = value_gap(value, length);
	struct scalar scalar = value->scalar;

	if (limit.count <= UINT32_MAX &&
	    scalar_clamp(&scalar, tie.min > -UNBOUNDED ? tie.min + MIN(travel, 0) : INT64_MIN,
			 tie.max < UNBOUNDED ? tie.max + MAX(travel, 0) : INT64_MAX))
		value->scalar = scalar;
	if (value->stride == 1 && tie.max < UNBOUNDED && limit.gap < MODEST / 2) {
		gap.max = MIN(gap.max, limit.gap + tie.max);
		value_set_gap(value, gap, length);
	}
}

void apply_ties(struct proof *proof, struct state *state, u32 level)
{
	struct limit limit = { MODEST, MODEST };

	for_each_value(value, state)
		if (is_tied(value, level))
			limit_count(&limit, value, state->length);
	for_each_value(value, state)
		if (value->level == level)
			limit_value(value, limit, state->length);
	spend(proof, 2 + state->depth);
}

/* The counts of deeper loops, which have ended, start afresh too. */
void count_entry(struct state *state, u32 first_level)
{
	for (u32 level = first_level; level <= COUNTED_LOOPS; level++)
		state->counts[level - 1] = COUNT_ZERO;
	for_each_value(value, state)
		if (value->level >= first_level)
			value_drop_tie(value);
}

void count_round(struct proof *proof, struct state *state, u32 level)
{
	if (level > COUNTED_LOOPS)
		return;
	count_entry(state, level + 1);
	state->counts[level - 1] = state->counts[level - 1] == COUNT_ZERO ? COUNT_ONE : COUNT_ANY;
	for_each_value(value, state)
		if (value->level == level)
			value_set_tie(value, level, value->stride,
				      bounds_add(bounds_unpack(value->tie), -value->stride,
						 -value->stride));
	apply_ties(proof, state, level);
}
