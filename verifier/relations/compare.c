/* What a comparison teaches about its operands, the packet's length, and all linked values. */
#include "verifier/relations/relations.h"

bool holds_of_values(struct relation relation, const struct value *a, const struct value *b)
{
	const struct range full = range_full(relation.bits);
	const s64 largest = relation.bits == 64 ? INT64_MAX : UINT32_MAX;
	const bool is_ordered = relation.kind == REL_BELOW;

	if (relation.kind == REL_SHARES_BITS || relation.kind == REL_SHARES_NO_BITS)
		return false;
	if (relation.kind == REL_UNEQUAL)
		return true;
	if ((!is_ordered || relation.is_signed) &&
	    scalar_within(&a->scalar, full.smin, full.smax) &&
	    scalar_within(&b->scalar, full.smin, full.smax))
		return true;
	return (!is_ordered || !relation.is_signed) && scalar_within(&a->scalar, 0, largest) &&
	       scalar_within(&b->scalar, 0, largest);
}

static bool links_allow(struct relation relation, const struct value *a, const struct value *b)
{
	s64 difference;

	if (!value_difference(a, b, &difference) || !holds_of_values(relation, a, b))
		return true;
	if (relation.kind != REL_BELOW)
		return (relation.kind == REL_EQUAL) == !difference;
	return !value_is_modest(b) || difference + relation.is_strict <= 0;
}

static bool assume_gaps(struct relation relation, struct value *a, struct value *b,
			struct length *length)
{
	const struct bounds x = value_gap(a, *length), y = value_gap(b, *length);
	struct bounds for_a = y, for_b = x;

	if (relation.kind == REL_BELOW) {
		for_a = (struct bounds){ x.min, y.max - relation.is_strict };
		for_b = (struct bounds){ x.min + relation.is_strict, y.max };
	} else if (relation.kind == REL_UNEQUAL) {
		for_a = bounds_without(x, y);
		for_b = bounds_without(y, x);
	}
	return value_assume_gap(a, for_a, length) && value_assume_gap(b, for_b, length);
}

static void note_limits(struct proof *proof, struct relation relation, const struct value *value,
			const struct value *other, bool is_below)
{
	const struct range limit = scalar_range(&other->scalar, relation.bits);
	const u64 step = relation.kind == REL_UNEQUAL || relation.is_strict;

	if (!is_below) {
		note_landmark(proof, value, LANDMARK_BELOW,
			      (relation.is_signed ? (u64)limit.smin : limit.umin) + step);
		return;
	}
	note_landmark(proof, value, LANDMARK_ABOVE,
		      (relation.is_signed ? (u64)limit.smax : limit.umax) - step);
	if (value_is_checked(other))
		note_landmark(proof, value, LANDMARK_GAP, (u64)other->gap.max - step);
}

static void note_landmarks(struct proof *proof, struct relation relation, const struct value *a,
			   const struct value *b)
{
	if (relation.kind != REL_BELOW && relation.kind != REL_UNEQUAL)
		return;
	note_limits(proof, relation, a, b, true);
	note_limits(proof, relation, b, a, false);
	if (relation.kind == REL_UNEQUAL) {
		note_limits(proof, relation, a, b, false);
		note_limits(proof, relation, b, a, true);
	}
}

bool assume_relation(struct proof *proof, struct relation relation, struct value *a,
		     struct value *b, struct length *length)
{
	if (relation.swapped)
		SWAP(a, b);
	if (!links_allow(relation, a, b))
		return false;
	if (proof->loop_depth)
		note_landmarks(proof, relation, a, b);
	if (!scalar_assume(relation, &a->scalar, &b->scalar))
		return false;
	if (!(value_has_gap(a) || value_has_gap(b)) || !holds_of_values(relation, a, b))
		return true;
	return assume_gaps(relation, a, b, length);
}

static bool spread_to(struct value *value, const struct value *learned, struct length *length)
{
	struct value same = *learned;
	s64 distance;

	value_add_constant(&same, value_link_distance(value, learned));
	value->site = learned->site;
	if (value->links_low_half || learned->links_low_half) {
		if (!scalar_meet(&value->scalar, &same.scalar, 32))
			return false;
		if (!value_is_modest(value) || !value_is_modest(&same))
			return true;
		distance = MAX(value->scalar.wide.smax - same.scalar.wide.smin,
			       same.scalar.wide.smax - value->scalar.wide.smin);
		if (distance > UINT32_MAX)
			return true;
	}
	if (!scalar_meet(&value->scalar, &same.scalar, 64))
		return false;
	return !(value_has_gap(value) || value_has_gap(&same)) ||
	       value_assume_gap(value, value_gap(&same, *length), length);
}

/* The link of a constant is stale, and that of a pointer that may be null may not hold. */
bool spread_to_links(struct proof *proof, struct state *state, const struct value *learned,
		     u32 source)
{
	u32 steps = 0;

	for (u32 depth = 0; depth <= state->depth; depth++) {
		struct frame *frame = state->frames[depth];

		for_each_place(place,
			       frame->present & ~(depth == state->depth ? PLACE(source) : 0)) {
			struct value *value = &frame->at[place];

			steps++;
			if (value->symbol != learned->symbol || value->may_be_null ||
			    scalar_is_constant(&value->scalar))
				continue;
			steps += 16;
			if (!spread_to(value, learned, &state->length))
				return false;
		}
	}
	spend(proof, steps / 16);
	return true;
}
