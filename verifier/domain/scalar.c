/* The lattice of scalars, and how each of a scalar's five parts sharpens the others. */
#include "verifier/domain/scalar.h"

struct interval {
	u64 min, max; /* empty if min > max */
};

static const struct interval empty = { 1, 0 };

/* The bits below the lowest unknown one. */
static inline u64 known_tail(struct known_bits bits)
{
	return (bits.unknown & -bits.unknown) - 1;
}

/* Moves both ends inwards, to numbers that end in the known low bits. */
static inline struct interval fit_bits(struct interval in, struct known_bits bits)
{
	const u64 tail = known_tail(bits);
	u64 up, down;

	in.min = MAX(in.min, bits.ones);
	in.max = MIN(in.max, bits.ones | bits.unknown);
	up = (bits.ones - in.min) & tail;
	down = (in.max - bits.ones) & tail;
	if (in.min > in.max || up > in.max - in.min)
		return empty;
	return (struct interval){ in.min + up, in.max - down };
}

/* Among numbers of one sign the two orders agree, so each sign is narrowed alone. */
static inline bool reconcile(struct range *r, struct known_bits bits, unsigned width)
{
	const u64 mask = low_mask(width), sign = BIT(width - 1);
	const u64 ones = bits.ones & mask, unknown = bits.unknown & (sign - 1);
	struct interval plus = empty, minus = empty;

	if (r->smax >= 0 && !(ones & sign)) {
		plus.min = MAX(r->umin, (u64)MAX(r->smin, 0));
		plus.max = MIN(r->umax, (u64)r->smax);
		plus = fit_bits(plus, (struct known_bits){ ones, unknown });
	}
	if (r->smin < 0 && ((ones | bits.unknown) & sign)) {
		minus.min = MAX(r->umin, (u64)r->smin & mask);
		minus.max = MIN(r->umax, (u64)MIN(r->smax, -1) & mask);
		minus = fit_bits(minus, (struct known_bits){ ones | sign, unknown });
	}
	if (plus.min > plus.max)
		plus = minus;
	else if (minus.min > minus.max)
		minus = plus;
	*r = (struct range){ plus.min, minus.max, sign_extend(minus.min, width),
			     sign_extend(plus.max, width) };
	return plus.min <= plus.max;
}

/* The leading bits that @min and @max share are known. */
static inline bool learn_bits(struct known_bits *bits, u64 min, u64 max, u64 mask)
{
	const u64 known = mask & ~(min == max ? 0 : ~0ULL >> __builtin_clzll(min ^ max));

	if ((bits->ones ^ min) & known & ~bits->unknown)
		return false;
	bits->ones |= min & known;
	bits->unknown &= ~known;
	return true;
}

static inline void meet_range(struct range *r, struct range other)
{
	r->umin = MAX(r->umin, other.umin);
	r->umax = MIN(r->umax, other.umax);
	r->smin = MAX(r->smin, other.smin);
	r->smax = MIN(r->smax, other.smax);
}

/* Fewer than 2^32 consecutive numbers have consecutive low halves, which may wrap. */
static inline void narrow_low(struct range *low, u64 first, u64 last)
{
	struct range seen = range_full(32);

	if (last - first > UINT32_MAX)
		return;
	if ((u32)first <= (u32)last) {
		seen.umin = (u32)first;
		seen.umax = (u32)last;
	}
	if ((s32)first <= (s32)last) {
		seen.smin = (s32)first;
		seen.smax = (s32)last;
	}
	meet_range(low, seen);
}

/* Moves the ends of the run @first..@last inwards until their low halves are in @from..@to. */
static inline bool fit_low(u64 *first, u64 *last, u32 from, u32 to)
{
	const u32 span = to - from, at_first = (u32)*first - from, at_last = (u32)*last - from;
	const u64 up = at_first > span ? -at_first : 0;

	if (up > *last - *first)
		return false;
	*first += up;
	*last -= at_last > span ? at_last - span : 0;
	return true;
}

static inline bool narrow_wide(struct range *wide, u32 from, u32 to)
{
	return fit_low(&wide->umin, &wide->umax, from, to) &&
	       fit_low((u64 *)&wide->smin, (u64 *)&wide->smax, from, to);
}

/* Most numbers lie in 0..INT32_MAX, where all four ranges are one. */
static bool normalize_small(struct scalar *s)
{
	const s64 max =
		MIN(MIN((s64)s->wide.umax, s->wide.smax), MIN((s64)s->low.umax, s->low.smax));
	const s64 signed_min = MAX(s->wide.smin, MAX((s64)s->low.umin, s->low.smin));
	struct interval in = { MAX(s->wide.umin, (u64)signed_min), (u64)max };

	if (max < 0)
		return false;
	in = fit_bits(in, s->bits);
	s->wide = (struct range){ in.min, in.max, (s64)in.min, (s64)in.max };
	scalar_set_range(s, 32, s->wide);
	return in.min <= in.max && learn_bits(&s->bits, in.min, in.max, ~0ULL);
}

bool scalar_normalize(struct scalar *s)
{
	struct range low;

	s->wide.umax = MIN(s->wide.umax, scalar_may_bits(s));
	if (s->wide.umax <= INT32_MAX)
		return normalize_small(s);
	if (!reconcile(&s->wide, s->bits, 64))
		return false;
	low = scalar_range(s, 32);
	narrow_low(&low, s->wide.umin, s->wide.umax);
	narrow_low(&low, (u64)s->wide.smin, (u64)s->wide.smax);
	if (!reconcile(&low, s->bits, 32) ||
	    !learn_bits(&s->bits, low.umin, low.umax, UINT32_MAX) ||
	    !narrow_wide(&s->wide, (u32)low.umin, (u32)low.umax) ||
	    !narrow_wide(&s->wide, (u32)low.smin, (u32)low.smax) ||
	    !reconcile(&s->wide, s->bits, 64) ||
	    !learn_bits(&s->bits, s->wide.umin, s->wide.umax, ~0ULL))
		return false;
	scalar_set_range(s, 32, low);
	return s->wide.umax > INT32_MAX || normalize_small(s);
}

bool scalar_clamp(struct scalar *s, s64 min, s64 max)
{
	if (scalar_within(s, min, max))
		return true;
	s->wide.smin = MAX(s->wide.smin, min);
	s->wide.smax = MIN(s->wide.smax, max);
	if (s->wide.smin >= 0)
		s->wide.umax = MIN(s->wide.umax, (u64)s->wide.smax);
	return scalar_normalize(s);
}

struct scalar scalar_between(s64 min, s64 max)
{
	struct scalar s = scalar_any(64);

	scalar_clamp(&s, min, max);
	return s;
}

bool scalar_meet(struct scalar *s, const struct scalar *other, unsigned bits)
{
	const u64 known = ~other->bits.unknown & low_mask(bits);
	struct range low = scalar_range(s, 32);

	if ((s->bits.ones ^ other->bits.ones) & known & ~s->bits.unknown)
		return false;
	s->bits.ones |= other->bits.ones & known;
	s->bits.unknown &= ~known;
	meet_range(&low, scalar_range(other, 32));
	scalar_set_range(s, 32, low);
	if (bits == 64)
		meet_range(&s->wide, other->wide);
	return scalar_normalize(s);
}

static inline struct range join_range(struct range a, struct range b)
{
	return (struct range){ MIN(a.umin, b.umin), MAX(a.umax, b.umax), MIN(a.smin, b.smin),
			       MAX(a.smax, b.smax) };
}

/* Part by part and without normalizing, so that scalar_covers() holds of both inputs. */
void scalar_join(struct scalar *s, const struct scalar *other)
{
	s->bits.unknown |= other->bits.unknown | (s->bits.ones ^ other->bits.ones);
	s->bits.ones &= ~s->bits.unknown;
	s->wide = join_range(s->wide, other->wide);
	scalar_set_range(s, 32, join_range(scalar_range(s, 32), scalar_range(other, 32)));
}

static inline bool range_covers(struct range outer, struct range inner)
{
	return outer.umin <= inner.umin && outer.umax >= inner.umax && outer.smin <= inner.smin &&
	       outer.smax >= inner.smax;
}

bool scalar_covers(const struct scalar *outer, const struct scalar *inner)
{
	const u64 differing = inner->bits.unknown | (inner->bits.ones ^ outer->bits.ones);

	return !(differing & ~outer->bits.unknown) && range_covers(outer->wide, inner->wide) &&
	       range_covers(scalar_range(outer, 32), scalar_range(inner, 32));
}
