/* Taking one direction of a conditional jump keeps each pair of members that goes that way. */
#include "bytecode/semantics.h"
#include "proofs/members.h"
#include "verifier/domain/scalar_jump.c" /* all of it */

static u64 low_part(u64 x, unsigned bits)
{
	return x & low_mask(bits);
}

static void bound_shared_bits(const struct scalar *s, u64 x, const struct scalar *other, u64 y,
			      unsigned bits)
{
	const u64 candidates = scalar_may_bits(s) & scalar_may_bits(other) & low_mask(bits);
	const struct known_bits with_it = { s->bits.ones | candidates,
					    s->bits.unknown & ~candidates };

	lemma(implies(in_bits(s->bits, x) && in_bits(other->bits, y) &&
			      jump_taken(JMP_JSET, bits, x, y),
		      candidates && low_part(x, bits) &&
			      (candidates & (candidates - 1) || in_bits(with_it, x))));
}

STAND_IN bool contract_assume_shared_bits(struct scalar *s, const struct scalar *other,
					  unsigned bits)
{
	const struct scalar old = *s;
	const bool has_members = is_proving() ? assume_shared_bits(s, other, bits) :
						(*s = any_scalar(), any_bits(1));

	for (unsigned i = 0; i < 2; i++)
		ensures(implies(has_pair(&old, other, i) &&
					jump_taken(JMP_JSET, bits, watched[0], watched[1]),
				has_members && in_scalar(s, watched[i])));
	return has_members;
}

PROOF(shared_bits)
{
	const unsigned bits = EACH_OF(32, 64);
	const u64 x = watch(any_bits(64)), y = watch(any_bits(64));
	const struct scalar other = any_scalar();
	struct scalar s = any_scalar();

	reason_in_integers();
	lemma(jump_taken(JMP_JSET, bits, x, y) == jump_taken(JMP_JSET, bits, y, x));
	bound_shared_bits(&s, x, &other, y, bits);
	bound_shared_bits(&s, y, &other, x, bits);
	contract_assume_shared_bits(&s, &other, bits);
}

STAND_IN bool contract_assume_no_shared_bits(struct scalar *s, const struct scalar *other,
					     unsigned bits)
{
	const struct scalar old = *s;
	const bool has_members = is_proving() ? assume_no_shared_bits(s, other, bits) :
						(*s = any_scalar(), any_bits(1));

	for (unsigned i = 0; i < 2; i++)
		ensures(implies(has_pair(&old, other, i) &&
					!jump_taken(JMP_JSET, bits, watched[0], watched[1]),
				has_members && in_scalar(s, watched[i])));
	return has_members;
}

PROOF(no_shared_bits)
{
	const unsigned bits = EACH_OF(32, 64);
	const u64 x = watch(any_bits(64)), y = watch(any_bits(64));
	const struct scalar other = any_scalar();
	struct scalar s = any_scalar();
	const u64 forbidden = low_part(other.bits.ones, bits);
	const struct known_bits without = { s.bits.ones, s.bits.unknown & ~forbidden };

	reason_in_integers();
	for (unsigned i = 0; i < 2; i++)
		lemma(implies(in_bits(s.bits, watched[i]) && in_bits(other.bits, watched[!i]) &&
				      !jump_taken(JMP_JSET, bits, x, y),
			      !(s.bits.ones & forbidden) && in_bits(without, watched[i])));
	contract_assume_no_shared_bits(&s, &other, bits);
}

PROOF(jumps)
{
	const enum jmp_op op = EACH_OF(JMP_JEQ, JMP_JNE, JMP_JSET, JMP_JGT, JMP_JGE, JMP_JLT,
				       JMP_JLE, JMP_JSGT, JMP_JSGE, JMP_JSLT, JMP_JSLE);
	const unsigned bits = EACH_OF(32, 64);
	const bool taken = each_below(2);
	const struct relation relation = relation_of(op, bits, taken);
	const u64 x = watch(any_bits(64)), y = watch(any_bits(64));
	struct scalar a = any_scalar_with(x), b = any_scalar_with(y);

	reason_in_integers();
	assume(jump_taken(op, bits, x, y) == taken);
	claim(relation.swapped ? scalar_assume(relation, &b, &a) : scalar_assume(relation, &a, &b));
	claim(in_scalar(&a, x) && in_scalar(&b, y));
}
