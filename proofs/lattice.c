/* Normalizing, meeting and joining scalars loses no member. */
#include "proofs/members.h"
#include "verifier/domain/scalar.c" /* all of it */

/* Normalizing is too long for one formula, so its steps have contracts. They share a member. */
#define MEMBER (watched[0])

/* Where this is relied on, each length of the tail is a case of its own. */
STAND_IN u64 contract_known_tail(struct known_bits bits)
{
	const u64 tail = is_proving() ? known_tail(bits) : (u64)((s128)1 << each_below(65)) - 1;

	ensures(!(tail & (tail + 1)));
	ensures(implies(in_bits(bits, MEMBER), (MEMBER & tail) == (bits.ones & tail)));
	return tail;
}

PROOF(known_tail)
{
	watch(any_bits(64));
	contract_known_tail(any_known_bits());
}

STAND_IN struct interval contract_fit_bits(struct interval in, struct known_bits bits)
{
	const struct interval out =
		is_proving() ? fit_bits(in, bits) : (struct interval){ any_bits(64), any_bits(64) };

	for_each_watched(x) ensures(implies(in.min <= *x && *x <= in.max && in_bits(bits, *x),
					    out.min <= *x && *x <= out.max));
	ensures(out.min > out.max || (in.min <= out.min && out.max <= in.max));
	return out;
}

PROOF(fit_bits)
{
	const struct known_bits bits = any_known_bits();

	reason_in_integers();
	bound_by_bits(bits, watch(any_bits(64)));
	contract_fit_bits((struct interval){ any_bits(64), any_bits(64) }, bits);
}

STAND_IN bool contract_reconcile(struct range *r, struct known_bits bits, unsigned width)
{
	const struct range old = *r;
	const bool has_members =
		is_proving() ? reconcile(r, bits, width) : (*r = any_range(), any_bits(1));

	requires(width == 32 || width == 64);
	ensures(implies(range_fits(old, width) && in_range(old, width, MEMBER) &&
				in_bits(bits, MEMBER),
			has_members && in_range(*r, width, MEMBER) && range_fits(*r, width) &&
				r->umax <= old.umax));
	return has_members;
}

PROOF(reconcile)
{
	const unsigned width = EACH_OF(32, 64);
	const struct known_bits bits = any_known_bits();
	const u64 x = watch(any_bits(64)), part = watch(x & low_mask(width)), sign = BIT(width - 1);
	const u64 ones = bits.ones & low_mask(width), unknown = bits.unknown & (sign - 1);
	struct range r = any_range();

	reason_in_integers();
	lemma(implies(in_bits(bits, x) && part < sign,
		      !(ones & sign) && in_bits((struct known_bits){ ones, unknown }, part)));
	lemma(implies(in_bits(bits, x) && part >= sign,
		      (ones | bits.unknown) & sign &&
			      in_bits((struct known_bits){ ones | sign, unknown }, part)));
	contract_reconcile(&r, bits, width);
}

STAND_IN bool contract_learn_bits(struct known_bits *bits, u64 min, u64 max, u64 mask)
{
	const struct known_bits old = *bits;
	const bool agrees = is_proving() ? learn_bits(bits, min, max, mask) :
					   (*bits = any_known_bits(), any_bits(1));

	requires(mask == UINT32_MAX || mask == UINT64_MAX);
	ensures(implies(in_bits(old, MEMBER) && min <= (MEMBER & mask) && (MEMBER & mask) <= max,
			agrees && in_bits(*bits, MEMBER)));
	return agrees;
}

PROOF(learn_bits)
{
	struct known_bits bits = any_known_bits();

	watch(any_bits(64));
	contract_learn_bits(&bits, any_bits(64), any_bits(64), any_bits(64));
}

STAND_IN void contract_narrow_low(struct range *low, u64 first, u64 last)
{
	const struct range old = *low;

	if (is_proving())
		narrow_low(low, first, last);
	else
		*low = any_range();
	ensures(implies(in_range(old, 32, MEMBER) &&
				((first <= MEMBER && MEMBER <= last) ||
				 ((s64)first <= (s64)MEMBER && (s64)MEMBER <= (s64)last)),
			in_range(*low, 32, MEMBER)));
	ensures(range_is_inside(*low, old));
}

PROOF(narrow_low)
{
	struct range low = any_range();

	reason_in_integers();
	watch(any_bits(64));
	contract_narrow_low(&low, any_bits(64), any_bits(64));
}

STAND_IN bool contract_narrow_wide(struct range *wide, u32 from, u32 to)
{
	const struct range old = *wide;
	const u32 low = (u32)MEMBER;
	const bool has_members =
		is_proving() ? narrow_wide(wide, from, to) : (*wide = any_range(), any_bits(1));

	ensures(implies(in_range(old, 64, MEMBER) &&
				((from <= low && low <= to) ||
				 ((s32)from <= (s32)low && (s32)low <= (s32)to)),
			has_members && in_range(*wide, 64, MEMBER) && wide->umax <= old.umax));
	return has_members;
}

PROOF(narrow_wide)
{
	struct range wide = any_range();

	reason_in_integers();
	watch(any_bits(64));
	contract_narrow_wide(&wide, (u32)any_bits(32), (u32)any_bits(32));
}

PROOF(normalize)
{
	struct scalar s = any_scalar();

	reason_in_integers();
	bound_by_bits(s.bits, watch(any_bits(64)));
	contract_scalar_normalize(&s);
}

PROOF(clamp)
{
	const u64 x = watch(any_bits(64));
	const s64 min = (s64)any_bits(64), max = (s64)any_bits(64);
	const struct scalar between = scalar_between(min, max);
	struct scalar s = any_scalar_with(x);

	reason_in_integers();
	lemma(in_bits(scalar_any(64).bits, x));
	assume(min <= (s64)x && (s64)x <= max);
	claim(in_scalar(&between, x));
	claim(scalar_clamp(&s, min, max) && in_scalar(&s, x));
}

PROOF(meet)
{
	const unsigned bits = EACH_OF(32, 64);
	const u64 x = watch(any_bits(64)), y = watch(any_bits(64));
	const struct scalar other = any_scalar();
	struct scalar s = any_scalar();
	const u64 known = ~other.bits.unknown & low_mask(bits);
	const struct known_bits both = { s.bits.ones | (other.bits.ones & known),
					 s.bits.unknown & ~known };

	reason_in_integers();
	for (unsigned i = 0; i < 2; i++)
		lemma(implies(low_parts_agree(x, y, bits) && in_bits(s.bits, watched[i]) &&
				      in_bits(other.bits, watched[!i]),
			      !((s.bits.ones ^ other.bits.ones) & known & ~s.bits.unknown) &&
				      in_bits(both, watched[i])));
	contract_scalar_meet(&s, &other, bits);
}

PROOF(join)
{
	const struct scalar other = any_scalar();
	struct scalar s = any_scalar();
	const u64 x = watch(any_bits(64)),
		  unknown = s.bits.unknown | (other.bits.unknown | (s.bits.ones ^ other.bits.ones));

	reason_in_integers();
	lemma(implies(in_bits(s.bits, x) || in_bits(other.bits, x),
		      in_bits((struct known_bits){ s.bits.ones & ~unknown, unknown }, x)));
	contract_scalar_join(&s, &other);
}

PROOF(covers)
{
	const u64 x = any_bits(64);
	const struct scalar outer = any_scalar(), inner = any_scalar_with(x);
	const u64 differing = inner.bits.unknown | (inner.bits.ones ^ outer.bits.ones);

	reason_in_integers();
	lemma(implies(in_bits(inner.bits, x) && bits_are_valid(outer.bits) &&
			      !(differing & ~outer.bits.unknown),
		      in_bits(outer.bits, x)));
	assume(bits_are_valid(outer.bits) && scalar_covers(&outer, &inner));
	claim(in_scalar(&outer, x));
}
