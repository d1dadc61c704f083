/* What taking one direction of a conditional jump says about two scalars. */
#include "verifier/domain/scalar.h"

struct relation relation_of(enum jmp_op op, unsigned bits, bool taken)
{
	const bool greater = op == JMP_JGT || op == JMP_JGE || op == JMP_JSGT || op == JMP_JSGE;
	const bool strict = op == JMP_JGT || op == JMP_JLT || op == JMP_JSGT || op == JMP_JSLT;
	struct relation relation = { .bits = bits };

	if (op == JMP_JEQ || op == JMP_JNE) {
		relation.kind = taken == (op == JMP_JEQ) ? REL_EQUAL : REL_UNEQUAL;
	} else if (op == JMP_JSET) {
		relation.kind = taken ? REL_SHARES_BITS : REL_SHARES_NO_BITS;
	} else {
		relation.kind = REL_BELOW;
		relation.swapped = greater == taken;
		relation.is_strict = strict == taken;
		relation.is_signed =
			op == JMP_JSGT || op == JMP_JSGE || op == JMP_JSLT || op == JMP_JSLE;
	}
	return relation;
}

static bool restrict_to(struct scalar *s, unsigned bits, struct range range)
{
	const struct range old = scalar_range(s, bits);

	if (old.umin == range.umin && old.umax == range.umax && old.smin == range.smin &&
	    old.smax == range.smax)
		return true;
	scalar_set_range(s, bits, range);
	return scalar_normalize(s);
}

static bool assume_below(struct relation relation, struct scalar *a, struct scalar *b)
{
	struct range x = scalar_range(a, relation.bits), y = scalar_range(b, relation.bits);
	const int step = relation.is_strict;

	if (relation.is_signed) {
		if (step ? x.smin >= y.smax : x.smin > y.smax)
			return false;
		x.smax = MIN(x.smax, y.smax - step);
		y.smin = MAX(y.smin, x.smin + step);
	} else {
		if (step ? x.umin >= y.umax : x.umin > y.umax)
			return false;
		x.umax = MIN(x.umax, y.umax - step);
		y.umin = MAX(y.umin, x.umin + step);
	}
	return restrict_to(a, relation.bits, x) && restrict_to(b, relation.bits, y);
}

/* A range can only lose a number that is at one of its ends. */
static bool exclude(struct scalar *s, const struct scalar *other, unsigned bits)
{
	const struct range gone = scalar_range(other, bits);
	const s64 signed_gone = sign_extend(gone.umin, bits);
	struct range r = scalar_range(s, bits);

	if (gone.umin != gone.umax)
		return true;
	if (r.umin == r.umax || r.smin == r.smax)
		return r.umin != r.umax ? r.smin != signed_gone : r.umin != gone.umin;
	r.umin += r.umin == gone.umin;
	r.umax -= r.umax == gone.umin;
	r.smin += r.smin == signed_gone;
	r.smax -= r.smax == signed_gone;
	return restrict_to(s, bits, r);
}

static bool assume_shared_bits(struct scalar *s, const struct scalar *other, unsigned bits)
{
	const u64 candidates = scalar_may_bits(s) & scalar_may_bits(other) & low_mask(bits);
	const struct scalar zero = scalar_constant(0);

	if (!candidates)
		return false;
	if (candidates & (candidates - 1))
		return exclude(s, &zero, bits);
	s->bits.ones |= candidates;
	s->bits.unknown &= ~candidates;
	return scalar_normalize(s);
}

static bool assume_no_shared_bits(struct scalar *s, const struct scalar *other, unsigned bits)
{
	const u64 forbidden = other->bits.ones & low_mask(bits);

	s->bits.unknown &= ~forbidden;
	return !(s->bits.ones & forbidden) && scalar_normalize(s);
}

bool scalar_assume(struct relation relation, struct scalar *a, struct scalar *b)
{
	const unsigned bits = relation.bits;

	switch (relation.kind) {
	case REL_EQUAL:
		return scalar_meet(a, b, bits) &&
		       (scalar_is_constant(b) || scalar_meet(b, a, bits));
	case REL_UNEQUAL:
		return exclude(a, b, bits) && exclude(b, a, bits);
	case REL_SHARES_BITS:
		return assume_shared_bits(a, b, bits) && assume_shared_bits(b, a, bits);
	case REL_SHARES_NO_BITS:
		return assume_no_shared_bits(a, b, bits) && assume_no_shared_bits(b, a, bits);
	default:
		return assume_below(relation, a, b);
	}
}
