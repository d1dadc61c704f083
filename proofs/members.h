/* What it means for a number to be in a scalar, and the contract that most proofs of them use. */
#pragma once

#include "proofs/proof.h"
#include "verifier/domain/scalar.h"

static inline bool bits_are_valid(struct known_bits bits)
{
	return !(bits.ones & bits.unknown);
}

static inline bool in_bits(struct known_bits bits, u64 x)
{
	return (x & ~bits.unknown) == bits.ones;
}

/* Of the low @width bits of @x. */
static inline bool in_range(struct range r, unsigned width, u64 x)
{
	const u64 plain = x & low_mask(width);
	const s64 with_sign = sign_extend(x, width);

	return r.umin <= plain && plain <= r.umax && r.smin <= with_sign && with_sign <= r.smax;
}

static inline bool range_is_inside(struct range inner, struct range outer)
{
	return inner.umin >= outer.umin && inner.umax <= outer.umax && inner.smin >= outer.smin &&
	       inner.smax <= outer.smax;
}

static inline bool range_fits(struct range r, unsigned width)
{
	return range_is_inside(r, range_full(width));
}

/* A scalar whose bits are not valid has no member, so a result that has one is well formed. */
static inline bool in_scalar(const struct scalar *s, u64 x)
{
	return in_bits(s->bits, x) && in_range(s->wide, 64, x) &&
	       in_range(scalar_range(s, 32), 32, x);
}

/* All that integers need to know of bits, in most proofs. */
static inline void bound_by_bits(struct known_bits bits, u64 x)
{
	lemma(implies(in_bits(bits, x), bits.ones <= x && x <= (bits.ones | bits.unknown)));
}

static inline struct range any_range(void)
{
	return (struct range){ any_bits(64), any_bits(64), (s64)any_bits(64), (s64)any_bits(64) };
}

static inline struct known_bits any_known_bits(void)
{
	return (struct known_bits){ any_bits(64), any_bits(64) };
}

/* It need not be normalized, as the result of a join is not. */
static inline struct scalar any_scalar(void)
{
	return (struct scalar){
		any_known_bits(),
		any_range(),
		{ (u32)any_bits(32), (u32)any_bits(32), (s32)any_bits(32), (s32)any_bits(32) },
	};
}

static inline struct scalar any_scalar_with(u64 x)
{
	const struct scalar s = any_scalar();

	assume(in_scalar(&s, x));
	return s;
}

/*
 * A contract that is proved for any number holds for all. Where it is relied on, the solver is
 * told so for these few.
 */
static u64 watched[3];
static unsigned watched_count;

static inline u64 watch(u64 x)
{
	return watched[watched_count++] = x;
}

#define for_each_watched(x) for (const u64 *x = watched; x < watched + watched_count; x++)

STAND_IN bool contract_scalar_normalize(struct scalar *s)
{
	const struct scalar old = *s;
	const bool has_members =
		is_proving() ? scalar_normalize(s) : (*s = any_scalar(), any_bits(1));
	const u64 most = MIN(old.wide.umax, scalar_may_bits(&old));

	for_each_watched(x)
	{
		const bool had_it = in_scalar(&old, *x);

		ensures(implies(had_it, has_members && in_scalar(s, *x)));
		/* Shifts rely on these, for their counts. */
		ensures(implies(had_it, s->wide.umax <= most));
		ensures(implies(had_it && most <= INT32_MAX, s->low.umax <= most));
	}
	return has_members;
}

static inline bool low_parts_agree(u64 x, u64 y, unsigned bits)
{
	return (x & low_mask(bits)) == (y & low_mask(bits));
}

/* Whether @s has watched number @first, and @other has the other of the first two. */
static inline bool has_pair(const struct scalar *s, const struct scalar *other, unsigned first)
{
	return in_scalar(s, watched[first]) && in_scalar(other, watched[!first]);
}

STAND_IN bool contract_scalar_meet(struct scalar *s, const struct scalar *other, unsigned bits)
{
	const struct scalar old = *s;
	const bool has_members =
		is_proving() ? scalar_meet(s, other, bits) : (*s = any_scalar(), any_bits(1));

	for (unsigned i = 0; i < 2; i++)
		ensures(implies(has_pair(&old, other, i) &&
					low_parts_agree(watched[0], watched[1], bits),
				has_members && in_scalar(s, watched[i])));
	return has_members;
}

STAND_IN void contract_scalar_join(struct scalar *s, const struct scalar *other)
{
	const struct scalar old = *s;

	if (is_proving())
		scalar_join(s, other);
	else
		*s = any_scalar();
	for_each_watched(x)
		ensures(implies(in_scalar(&old, *x) || in_scalar(other, *x), in_scalar(s, *x)));
}
