/* Each transfer function gives a scalar that holds what bytecode/semantics.h computes. */
#include "proofs/members.h"
#include "verifier/domain/scalar_alu.c" /* all of it */

/* The members of the two operands that the contracts below speak of. */
static u64 left, right;

/* Likewise, of what keep_low() and scalar_sign_extend() are given. */
static u64 whole, narrow;

static bool divides(enum alu_op op)
{
	return op == ALU_DIV || op == ALU_MOD;
}

static bool shifts(enum alu_op op)
{
	return op == ALU_LSH || op == ALU_RSH || op == ALU_ARSH;
}

static struct known_bits low_known_bits(struct known_bits bits, unsigned width)
{
	return (struct known_bits){ bits.ones & low_mask(width), bits.unknown & low_mask(width) };
}

STAND_IN struct known_bits contract_alu_bits(enum alu_op op, unsigned bits, struct known_bits a,
					     struct known_bits b)
{
	const struct known_bits r = is_proving() ? alu_bits(op, bits, a, b) : any_known_bits();

	for (unsigned variant = 0; variant <= divides(op); variant++)
		ensures(implies(in_bits(a, left) && in_bits(b, right),
				in_bits(low_known_bits(r, bits),
					alu_compute(op, variant, bits, left, right))));
	return r;
}

static void prove_bits(enum alu_op op, unsigned bits, unsigned operand_bits)
{
	left = any_bits(operand_bits);
	right = any_bits(operand_bits);
	contract_alu_bits(op, bits, low_known_bits(any_known_bits(), operand_bits),
			  low_known_bits(any_known_bits(), operand_bits));
}

PROOF(known_bits)
{
	prove_bits(EACH_OF(ALU_ADD, ALU_SUB, ALU_AND, ALU_OR, ALU_XOR, ALU_LSH, ALU_RSH, ALU_ARSH,
			   ALU_DIV, ALU_MOD),
		   EACH_OF(32, 64), 64);
}

PROOF(known_bits_of_products)
{
	prove_bits(ALU_MUL, 8, 8);
}

/* The low half of a 64-bit shift goes through here too, so its count does not wrap. */
static u64 result_for_ranges(enum alu_op op, bool is_signed, unsigned bits)
{
	if (op == ALU_LSH && (right & low_mask(bits)) >= bits)
		return 0;
	return alu_compute(op, is_signed, bits, left, right);
}

STAND_IN struct range contract_alu_range(enum alu_op op, bool is_signed, unsigned bits,
					 struct range a, struct range b)
{
	struct range r;

	requires(range_fits(a, bits) && in_range(a, bits, left));
	requires(range_fits(b, bits) && in_range(b, bits, right));
	requires(implies(op == ALU_RSH || op == ALU_ARSH, b.umax < bits));
	r = is_proving() ? alu_range(op, is_signed, bits, a, b) : any_range();
	ensures(range_fits(r, bits) && in_range(r, bits, result_for_ranges(op, is_signed, bits)));
	return r;
}

static struct range any_range_of(unsigned bits)
{
	const struct scalar s = any_scalar();

	return scalar_range(&s, bits);
}

static void prove_range(enum alu_op op, unsigned bits)
{
	contract_alu_range(op, divides(op) && each_below(2), bits, any_range_of(bits),
			   any_range_of(bits));
}

static void choose_members(void)
{
	reason_in_integers();
	left = any_bits(64);
	right = any_bits(64);
}

PROOF(ranges)
{
	choose_members();
	prove_range(EACH_OF(ALU_ADD, ALU_SUB, ALU_AND, ALU_OR, ALU_XOR, ALU_RSH, ALU_ARSH),
		    EACH_OF(32, 64));
}

PROOF(ranges_of_quotients)
{
	choose_members();
	prove_range(EACH_OF(ALU_DIV, ALU_MOD), EACH_OF(32, 64));
}

/* The result is the low part of the exact product, whichever way the factors are read. */
PROOF(ranges_of_products)
{
	const unsigned bits = EACH_OF(32, 64);

	choose_members();
	lemma(result_for_ranges(ALU_MUL, false, bits) ==
	      ((u64)((s128)sign_extend(left, bits) * sign_extend(right, bits)) & low_mask(bits)));
	prove_range(ALU_MUL, bits);
}

PROOF(ranges_of_left_shifts)
{
	const unsigned bits = EACH_OF(32, 64);

	choose_members();
	lemma(alu_compute(ALU_LSH, 0, bits, left, right) ==
	      ((u64)((s128)sign_extend(left, bits) << (right & (bits - 1))) & low_mask(bits)));
	prove_range(ALU_LSH, bits);
}

STAND_IN struct scalar contract_keep_low(const struct scalar *s, u64 mask)
{
	struct scalar r;

	requires(mask == 31 || mask == 63 ||
		 mask == low_mask(ALIGN_UP(64 - __builtin_clzll(mask), 8)));
	r = is_proving() ? keep_low(s, mask) : any_scalar();
	ensures(implies(in_scalar(s, whole), in_scalar(&r, whole & mask) && r.wide.umax <= mask));
	return r;
}

PROOF(truncation)
{
	const u64 mask = low_mask(EACH_OF(5, 6, 8, 16, 24, 32, 40, 48, 56, 64));
	const struct scalar s = any_scalar();
	const struct known_bits kept = { s.bits.ones & mask, s.bits.unknown & mask };

	whole = any_bits(64);
	reason_in_integers();
	lemma(implies(in_bits(s.bits, whole), in_bits(kept, watch(whole & mask))));
	lemma((kept.ones | kept.unknown) <= mask);
	if (mask < UINT32_MAX)
		lemma(implies(!((s.low.umin ^ s.low.umax) & ~mask),
			      s.low.umin / (mask + 1) == s.low.umax / (mask + 1)));
	contract_keep_low(&s, mask);
}

STAND_IN struct scalar contract_scalar_sign_extend(const struct scalar *s, unsigned bits)
{
	const struct scalar r = is_proving() ? scalar_sign_extend(s, bits) : any_scalar();

	requires(bits == 8 || bits == 16 || bits == 32);
	ensures(implies(in_scalar(s, narrow), in_scalar(&r, (u64)sign_extend(narrow, bits))));
	return r;
}

PROOF(sign_extension)
{
	const unsigned bits = EACH_OF(8, 16, 32);
	const struct scalar s = any_scalar();
	const struct known_bits extended = { (u64)sign_extend(s.bits.ones, bits),
					     (u64)sign_extend(s.bits.unknown, bits) };

	reason_in_integers();
	narrow = any_bits(64);
	lemma(implies(in_bits(s.bits, narrow),
		      in_bits(extended, watch((u64)sign_extend(narrow, bits)))));
	contract_scalar_sign_extend(&s, bits);
}

PROOF(byte_swap)
{
	const unsigned bits = EACH_OF(16, 32, 64);
	const u64 x = any_bits(64), swapped = watch(swap_bytes(x, bits));
	const struct scalar s = any_scalar_with(x), r = scalar_swap_bytes(&s, bits);

	claim(in_scalar(&r, swapped));
}

PROOF(move)
{
	const unsigned bits = EACH_OF(32, 64), variant = EACH_OF(0, 8, 16, 32);
	const u64 x = any_bits(64), y = any_bits(64);
	const struct scalar a = any_scalar_with(x), b = any_scalar_with(y);
	struct scalar r;

	reason_in_integers();
	narrow = y;
	whole = variant ? (u64)sign_extend(y, variant) : y;
	r = scalar_alu(ALU_MOV, variant, bits, &a, &b);
	claim(in_scalar(&r, alu_compute(ALU_MOV, variant, bits, x, y)));
}

/* The parts, put together. */
PROOF(arithmetic)
{
	const enum alu_op op = EACH_OF(ALU_ADD, ALU_SUB, ALU_NEG, ALU_AND, ALU_OR, ALU_XOR, ALU_LSH,
				       ALU_RSH, ALU_ARSH, ALU_MUL, ALU_DIV, ALU_MOD);
	const unsigned bits = EACH_OF(32, 64), variant = divides(op) && each_below(2);
	const u64 x = any_bits(64), y = any_bits(64),
		  z = watch(alu_compute(op, variant, bits, x, y));
	const struct scalar a = any_scalar_with(x), b = any_scalar_with(y);
	struct scalar r;

	reason_in_integers();
	left = op == ALU_NEG ? 0 : x;
	right = op == ALU_NEG ? x : y;
	if (shifts(op)) {
		whole = y;
		right = watch(y & (bits - 1));
	}
	if (bits == 64 && op != ALU_NEG && stays_in_low_half(op))
		lemma((u32)z == result_for_ranges(op, false, 32));
	r = scalar_alu(op, variant, bits, &a, &b);
	claim(in_scalar(&r, z));
}
