/*
 * The subsumption test, on which every merge and the end of every loop rest.
 *
 * Symbols and objects are names, so it pairs them up: places that are linked in
 * the outer state must be linked alike in the inner one.
 */
#include "verifier/relations/induction.h"
#include "verifier/relations/premise.h"
#include "verifier/walk/walk.h"

/* The first pairing of @pairing.left, which is @pairing itself if there was none. */
static struct pairing *first_pairing(struct comparison *comparison, struct pairings *pairings,
				     struct pairing pairing)
{
	for (u32 i = 0; i < pairings->count; i++)
		if (pairings->at[i].left == pairing.left)
			return &pairings->at[i];
	comparison->steps += pairings->count / 16;
	/* A name that has not been given out yet would later get a second meaning. */
	if (pairing.left > comparison->proof->last_name)
		refuse_proposal(comparison->proof, "a name");
	vec_push(&comparison->proof->arena, pairings, pairing);
	return NULL;
}

bool object_is_covered(struct comparison *comparison, u32 outer, u32 inner)
{
	const struct pairing *first;

	if (outer <= comparison->last_shared_object)
		return inner == outer;
	first = first_pairing(comparison, &comparison->objects,
			      (struct pairing){ .left = outer, .right = inner });
	return !first || first->right == inner;
}

/* A symbol that has only one place says nothing, so only a second place can fail. */
static bool link_is_covered(struct comparison *comparison, const struct value *outer,
			    const struct value *inner)
{
	const struct link from = link_of(outer), to = link_of(inner);
	const struct pairing pairing = { .left = from.symbol,
					 .right = to.symbol,
					 .shift = (s64)from.shift - to.shift,
					 .name = to.exists,
					 .is_low = to.is_low && !from.is_low };
	const struct pairing *first;

	if (!from.symbol)
		return true;
	if (from.symbol <= comparison->last_shared_symbol)
		return to.symbol == from.symbol && !pairing.shift && !pairing.is_low;
	first = first_pairing(comparison, &comparison->symbols, pairing);
	return !first || (first->name && to.exists && first->right == pairing.right &&
			  first->shift == pairing.shift && !first->is_low && !pairing.is_low);
}

static bool is_unrelated(const struct value *value)
{
	return !link_of(value).symbol && !value->level && !value_has_gap(value);
}

/* For values of one shape, with @inner brought up to date and as wide as @outer. */
static bool bounds_are_covered(struct comparison *comparison, const struct value *outer,
			       const struct value *inner)
{
	const struct state *state = comparison->inner;

	return scalar_covers(&outer->scalar, &inner->scalar) &&
	       (!value_has_gap(outer) ||
		bounds_cover(bounds_unpack(outer->gap), value_gap(inner, state->length))) &&
	       (!outer->level || tie_is_covered(outer, inner, state)) &&
	       link_is_covered(comparison, outer, inner) &&
	       object_is_covered(comparison, outer->object, inner->object);
}

bool value_covers(struct comparison *comparison, const struct value *a, const struct value *b)
{
	struct value inner;

	if (value_identical(a, b))
		return link_is_covered(comparison, a, b) &&
		       object_is_covered(comparison, a->object, b->object);
	if (a->kind == VALUE_SPOILED)
		return is_unrelated(a) && !a->object && !value_is_modest(a) &&
		       !(value_secret_bytes(b, makes_up(comparison->proof)) & ~a->secret_bytes);
	if (pointer_and_nil(a, b))
		return a->may_be_null && object_is_covered(comparison, a->object, NULL_OBJECT);
	if (a->kind == VALUE_TAGGED && a->target == TAGGED_ANY && is_unrelated(a) &&
	    value_is_managed(b))
		return b->may_be_null <= a->may_be_null &&
		       object_is_covered(comparison, a->object, b->object);
	if (!value_same_shape(a, b) || b->may_be_null > a->may_be_null ||
	    b->is_displaced > a->is_displaced || (b->secret_bytes & ~a->secret_bytes) ||
	    (a->narrow_bytes && a->narrow_bytes != b->narrow_bytes))
		return false;
	if (!value_has_gap(b) && a->narrow_bytes == b->narrow_bytes)
		return bounds_are_covered(comparison, a, b);
	inner = *b;
	value_refresh(&inner, comparison->inner->length);
	if (!a->narrow_bytes)
		value_fill_slot(&inner);
	return bounds_are_covered(comparison, a, &inner);
}

/* What is unset in @outer was never read from there on, so it covers anything. */
static bool frame_covers(struct comparison *comparison, const struct frame *outer,
			 const struct frame *inner)
{
	const place_set unset = unset_on_one_side(outer, inner);
	const u64 absent = ~(u64)((outer->present | inner->present) >> PLACE_SLOTS);

	if ((unset & outer->present) || (inner->dirty & ~outer->dirty & absent) ||
	    (inner->secret & ~outer->secret & absent))
		return false;
	for_each_place(place, (outer->present | inner->present) & ~unset) {
		struct value scratches[2];

		comparison->steps++;
		if (!value_covers(comparison, frame_get(outer, place, &scratches[0]),
				  frame_get(inner, place, &scratches[1])))
			return false;
	}
	return true;
}

void start_comparison(struct comparison *comparison, struct proof *proof, const struct state *inner,
		      u32 last_shared_symbol, u32 last_shared_object)
{
	comparison->proof = proof;
	comparison->inner = inner;
	comparison->last_shared_symbol = last_shared_symbol;
	comparison->last_shared_object = last_shared_object;
	comparison->steps = comparison->symbols.count = comparison->objects.count = 0;
}

bool state_covers(struct proof *proof, const struct state *outer, const struct state *inner)
{
	struct comparison *comparison = proof->walk->comparisons;
	bool covers = hold_the_same(outer, inner) && length_covers(outer->length, inner->length);

	for (u32 i = 0; i < COUNTED_LOOPS; i++)
		covers &= outer->counts[i] == inner->counts[i] || outer->counts[i] == COUNT_ANY;
	if (covers && outer->premises)
		covers =
			common_premises(proof, outer->premises, inner->premises) == outer->premises;
	/* A symbol that the premises may speak of must mean the same on both sides. */
	start_comparison(comparison, proof, inner, outer->premises ? outer->premises->last_name : 0,
			 0);
	if (outer->newest)
		covers &= inner->newest &&
			  object_is_covered(comparison, outer->newest, inner->newest);
	for (u32 depth = outer->depth + 1; covers && depth--;)
		covers = frame_covers(comparison, outer->frames[depth], inner->frames[depth]);
	spend(proof, 1 + comparison->steps / 2);
	return covers && sums_are_covered(proof, outer, inner) &&
	       inductions_are_covered(proof, outer, inner);
}
