/* Widening only adds members, whatever the landmarks are. */
#include "proofs/members.h"
#include "verifier/domain/scalar.c"
#include "verifier/search/widen.c"

static s128 any_bound(void)
{
	return (s64)any_bits(64);
}

static bool lies_between(s128 from, s128 x, s128 to)
{
	return (from <= x && x <= to) || (to <= x && x <= from);
}

STAND_IN s128 contract_nearer(s128 now, s128 best, s128 candidate)
{
	const s128 next = is_proving() ? nearer(now, best, candidate) : any_bound();

	ensures(lies_between(now, next, best));
	return next;
}

PROOF(nearer)
{
	reason_in_integers();
	contract_nearer(any_bound(), any_bound(), any_bound());
}

STAND_IN s128 contract_nearest_landmark(const struct proof *proof, const struct value *value,
					enum landmark_kind kind, s128 now, s128 best)
{
	const s128 next =
		is_proving() ? nearest_landmark(proof, value, kind, now, best) : any_bound();

	ensures(lies_between(now, next, best));
	return next;
}

PROOF(landmarks)
{
	struct search search;
	const struct proof proof = { .search = &search };
	struct value value;

	search.landmark_count = each_below(3);
	reason_in_integers();
	contract_nearest_landmark(&proof, &value, (enum landmark_kind)any_bits(8), any_bound(),
				  any_bound());
}

/* It only reads, and any answer will do. */
STAND_IN struct range model_widen_range(const struct widening *widening UNUSED,
					struct range old UNUSED, struct range now UNUSED,
					unsigned bits UNUSED)
{
	return any_range();
}

PROOF(widening)
{
	const u64 x = watch(any_bits(64));
	const struct scalar old = any_scalar();
	struct scalar merged = any_scalar_with(x);
	struct value next;

	reason_in_integers();
	widen_scalar(NULL, &merged, &old, &next, (u32)any_bits(32));
	claim(in_scalar(&merged, x));
}

PROOF(widening_of_gaps)
{
	const struct bounds merged = { (s64)any_bits(64), (s64)any_bits(64) },
			    old = { (s64)any_bits(64), (s64)any_bits(64) };

	reason_in_integers();
	assume(bounds_cover(ANY_BOUNDS, merged));
	claim(bounds_cover(widen_gap(NULL, merged, old, NULL, (u32)any_bits(32)), merged));
}
