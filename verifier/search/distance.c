/* How far two states at one instruction are apart, which decides whether they are merged. */
#include "verifier/search/policy.h"

/* Whether @a is a constant that @b cannot be, as with a flag. */
static bool rules_out(const struct value *a, const struct value *b)
{
	if (!value_is_number(a) || !scalar_is_constant(&a->scalar))
		return false;
	return value_is_number(b) ? !scalar_covers(&b->scalar, &a->scalar) : !b->may_be_null;
}

/* Pointers weigh more than numbers, so that crowded states give up numbers first. */
static u32 value_distance(const struct value *a, const struct value *b, const struct state *left,
			  const struct state *right, bool compares_links)
{
	enum { NUMBER = 1, POINTER = 8 };
	struct value x = *a, y = *b;

	if (a->kind != b->kind || a->may_be_null != b->may_be_null)
		return POINTER;
	value_refresh(&x, left->length);
	value_refresh(&y, right->length);
	if (memcmp(&x.scalar, &y.scalar, sizeof(x.scalar)) != 0 || x.gap.max != y.gap.max ||
	    (compares_links && (x.symbol != y.symbol || x.object != y.object)))
		return value_is_number(a) ? NUMBER : POINTER;
	return 0;
}

/* Otherwise nothing that follows can depend on the length. */
static bool reaches_packet(const struct state *state)
{
	for_each_value(value, state)
		if (value->kind == VALUE_PACKET || value->kind == VALUE_CONTEXT)
			return true;
	return false;
}

/* What tells two states apart, as far as they have been compared. */
struct contrast {
	u32 distance;
	bool in_flags;	/* the next jump may send them different ways */
	bool in_checks; /* ... and it would matter: they have proved different things of pointers */
};

static u32 weigh(struct contrast contrast)
{
	return contrast.distance + (contrast.in_flags && contrast.in_checks ? STATES_DIVERGE : 0);
}

static void contrast_frames(struct proof *proof, const struct state *a, const struct state *b,
			    u32 depth, u32 enough, struct contrast *contrast)
{
	const struct frame *left = a->frames[depth], *right = b->frames[depth];
	const struct expectation *expected = &proof->search->expected[depth];
	const place_set unset = unset_on_one_side(left, right);
	u32 steps = 0;

	if (unset & ~PLACE(PLACE_META))
		contrast->distance += STATES_CONFLICT;
	for_each_place(place, (left->present | right->present) & ~unset) {
		struct value scratches[2];
		const struct value *x = frame_get(left, place, &scratches[0]);
		const struct value *y = frame_get(right, place, &scratches[1]);

		if (weigh(*contrast) >= enough)
			break;
		steps++;
		if (!value_same_shape(x, y) && !pointer_and_nil(x, y) && !pointer_and_nil(y, x) &&
		    (x->kind != VALUE_TAGGED || y->kind != VALUE_TAGGED))
			contrast->distance += STATES_CONFLICT;
		else if ((expected->demanded & PLACE(place)) && !value_identical(x, y))
			contrast->distance += value_distance(x, y, a, b,
							     proof->search->policy.tracks_all ||
								     proof->search->policy.reasons);
		if (depth == a->depth && (expected->tested & PLACE(place)))
			contrast->in_flags |= rules_out(x, y) || rules_out(y, x);
		contrast->in_checks |= x->kind != y->kind || x->may_be_null != y->may_be_null ||
				       (x->kind == VALUE_PACKET && x->gap.max != y->gap.max);
	}
	spend(proof, 1 + steps / 4);
}

static bool demands_length(const struct policy *policy)
{
	return policy->demand > DEMAND_FOCUS || policy->focus.has_length;
}

u32 state_distance(struct proof *proof, const struct state *a, const struct state *b, u32 enough)
{
	enum { LENGTH = 64 };
	struct contrast contrast = { .in_checks =
					     a->length.min != b->length.min && reaches_packet(a) };

	if (!hold_the_same(a, b))
		return STATES_CLASH;
	if (demands_length(&proof->search->policy)) {
		contrast.distance = contrast.in_checks ? LENGTH : 0;
		contrast.in_checks = true;
	}
	for (u32 depth = 0; depth <= a->depth; depth++)
		contrast_frames(proof, a, b, depth, enough, &contrast);
	return weigh(contrast);
}

u32 state_sketch(struct proof *proof, const struct state *state)
{
	u64 sketch = 0;
	u32 steps = 0;

	if (demands_length(&proof->search->policy) && reaches_packet(state))
		sketch = state->length.min;
	for (u32 depth = 0; depth <= state->depth; depth++) {
		const struct frame *frame = state->frames[depth];
		const place_set places = frame->present | SLOT_PLACES;

		for_each_place(place, places & proof->search->expected[depth].demanded) {
			struct value scratch, value = *frame_get(frame, place, &scratch);

			value_refresh(&value, state->length);
			sketch = mix_key(mix_key(sketch, value.scalar.wide.umin),
					 value.scalar.wide.umax ^ (u64)value.kind << 56 ^
						 (u64)value.may_be_null << 55);
			steps++;
		}
	}
	spend(proof, steps / 8);
	return (u32)(mix_key(sketch, 0) >> 32);
}
