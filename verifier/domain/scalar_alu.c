/*
 * Arithmetic on scalars. Known bits and ranges are computed apart, each by one
 * function for both widths, and normalizing then combines them.
 */
#include "verifier/domain/scalar.h"

#include "bytecode/semantics.h"

/* The carries of the smallest and the largest sum differ wherever a carry is unknown. */
static struct known_bits add_bits(struct known_bits a, struct known_bits b, u64 carry)
{
	const u64 least = a.ones + b.ones + carry, most = least + a.unknown + b.unknown;
	const u64 unknown = (least ^ most) | a.unknown | b.unknown;

	return (struct known_bits){ least & ~unknown, unknown };
}

static struct known_bits invert_bits(struct known_bits a)
{
	return (struct known_bits){ ~(a.ones | a.unknown), a.unknown };
}

static unsigned trailing_zeros(u64 word)
{
	return word ? (unsigned)__builtin_ctzll(word) : 64;
}

/* An unknown bit of one factor first shows above the other's trailing zeros. */
static struct known_bits multiply_bits(struct known_bits a, struct known_bits b)
{
	const unsigned by_a = trailing_zeros(a.unknown) + trailing_zeros(b.ones | b.unknown);
	const unsigned by_b = trailing_zeros(b.unknown) + trailing_zeros(a.ones | a.unknown);
	const u64 unknown = MIN(by_a, by_b) < 64 ? ~0ULL << MIN(by_a, by_b) : 0;

	return (struct known_bits){ (a.ones * b.ones) & ~unknown, unknown };
}

static struct known_bits shift_bits(enum alu_op op, unsigned bits, struct known_bits a,
				    struct known_bits count)
{
	if (!count.unknown)
		return (struct known_bits){ alu_compute(op, 0, bits, a.ones, count.ones),
					    alu_compute(op, 0, bits, a.unknown, count.ones) };
	if (op == ALU_LSH)
		return multiply_bits(a, (struct known_bits){ 0, ~0ULL });
	return (struct known_bits){ 0, ~0ULL };
}

static struct known_bits alu_bits(enum alu_op op, unsigned bits, struct known_bits a,
				  struct known_bits b)
{
	const u64 unknown = a.unknown | b.unknown;

	switch (op) {
	case ALU_ADD:
		return add_bits(a, b, 0);
	case ALU_SUB:
		return add_bits(a, invert_bits(b), 1);
	case ALU_MUL:
		return multiply_bits(a, b);
	case ALU_AND:
		return (struct known_bits){ a.ones & b.ones,
					    unknown & (a.ones | a.unknown) & (b.ones | b.unknown) };
	case ALU_OR:
		return (struct known_bits){ a.ones | b.ones, unknown & ~(a.ones | b.ones) };
	case ALU_XOR:
		return (struct known_bits){ (a.ones ^ b.ones) & ~unknown, unknown };
	case ALU_LSH:
	case ALU_RSH:
	case ALU_ARSH:
		return shift_bits(op, bits, a, b);
	default:
		return (struct known_bits){ 0, ~0ULL };
	}
}

/* Exact bounds survive wrapping if both ends wrap the same number of times. */
static inline void wrap_unsigned(struct range *r, unsigned bits, s128 min, s128 max)
{
	if (min >> bits == max >> bits) {
		r->umin = (u64)min & low_mask(bits);
		r->umax = (u64)max & low_mask(bits);
	}
}

static inline void wrap_signed(struct range *r, unsigned bits, s128 min, s128 max)
{
	const s128 bias = (s128)1 << (bits - 1);

	if ((min + bias) >> bits == (max + bias) >> bits) {
		r->smin = sign_extend((u64)min, bits);
		r->smax = sign_extend((u64)max, bits);
	}
}

static struct range multiply_ranges(unsigned bits, struct range a, struct range b)
{
	const s128 corners[] = { (s128)a.smin * b.smin, (s128)a.smin * b.smax,
				 (s128)a.smax * b.smin, (s128)a.smax * b.smax };
	struct range r = range_full(bits);
	u64 largest;

	if (!__builtin_mul_overflow(a.umax, b.umax, &largest))
		wrap_unsigned(&r, bits, a.umin * b.umin, largest);
	wrap_signed(&r, bits, MIN(MIN(corners[0], corners[1]), MIN(corners[2], corners[3])),
		    MAX(MAX(corners[0], corners[1]), MAX(corners[2], corners[3])));
	return r;
}

static struct range shift_left_range(unsigned bits, struct range a, struct range count)
{
	struct range r = range_full(bits);
	s128 least, most;

	if (count.umax >= bits)
		return r;
	least = (s128)1 << count.umin;
	most = (s128)1 << count.umax;
	wrap_unsigned(&r, bits, a.umin * least, a.umax * most);
	wrap_signed(&r, bits, a.smin * (a.smin < 0 ? most : least),
		    a.smax * (a.smax < 0 ? least : most));
	return r;
}

/* A zero divisor gives a quotient of 0, and leaves the dividend as the remainder. */
static struct range divide_ranges(enum alu_op op, bool is_signed, unsigned bits, struct range a,
				  struct range b)
{
	struct range r = range_full(bits);

	if (is_signed && (a.smin < 0 || b.smin < 0)) {
		if (op == ALU_MOD) {
			const s64 limit = b.smin > 0 ? b.smax - 1 : r.smax;

			r.smin = MAX(MIN(a.smin, 0), b.smin > 0 ? -limit : r.smin);
			r.smax = MIN(MAX(a.smax, 0), limit);
		} else if (b.smin >= 0) {
			r.smin = MIN(a.smin, 0) / MAX(b.smin, 1);
			r.smax = MAX(a.smax, 0) / MAX(b.smin, 1);
		}
	} else if (op == ALU_DIV) {
		r.umin = b.umin ? a.umin / b.umax : 0;
		r.umax = a.umax / MAX(b.umin, 1);
	} else if (a.umax < b.umin) {
		r = a;
	} else {
		r.umax = b.umin ? MIN(a.umax, b.umax - 1) : a.umax;
	}
	return r;
}

static inline struct range alu_range(enum alu_op op, bool is_signed, unsigned bits, struct range a,
				     struct range b)
{
	struct range r = range_full(bits);

	switch (op) {
	case ALU_ADD:
		wrap_unsigned(&r, bits, (s128)a.umin + b.umin, (s128)a.umax + b.umax);
		wrap_signed(&r, bits, (s128)a.smin + b.smin, (s128)a.smax + b.smax);
		break;
	case ALU_SUB:
		wrap_unsigned(&r, bits, (s128)a.umin - b.umax, (s128)a.umax - b.umin);
		wrap_signed(&r, bits, (s128)a.smin - b.smax, (s128)a.smax - b.smin);
		break;
	case ALU_MUL:
		return multiply_ranges(bits, a, b);
	case ALU_DIV:
	case ALU_MOD:
		return divide_ranges(op, is_signed, bits, a, b);
	case ALU_AND:
		r.umax = MIN(a.umax, b.umax);
		/* clang selects between 0 and a number with a mask of 0 or -1. */
		if (b.smin >= -1 && b.smax <= 0)
			SWAP(a, b);
		if (a.smin >= -1 && a.smax <= 0) {
			r.smin = MIN(b.smin, 0);
			r.smax = MAX(b.smax, 0);
		}
		break;
	case ALU_OR:
		r.umin = MAX(a.umin, b.umin);
		if ((s128)a.umax + b.umax < r.umax)
			r.umax = a.umax + b.umax;
		break;
	case ALU_LSH:
		return shift_left_range(bits, a, b);
	case ALU_RSH:
		r.umin = a.umin >> b.umax;
		r.umax = a.umax >> b.umin;
		break;
	case ALU_ARSH:
		r.smin = a.smin >> (a.smin < 0 ? b.umin : b.umax);
		r.smax = a.smax >> (a.smax < 0 ? b.umax : b.umin);
		break;
	default:
		break;
	}
	return r;
}

/* Whether the result's low half depends on the operands' low halves alone. */
static bool stays_in_low_half(enum alu_op op)
{
	return op != ALU_DIV && op != ALU_MOD && op != ALU_RSH && op != ALU_ARSH;
}

/* Only operands that no run can have give an empty result, and then any set will do. */
static struct scalar normalized(struct scalar s)
{
	return scalar_normalize(&s) ? s : scalar_constant(0);
}

static struct scalar combine(enum alu_op op, bool is_signed, unsigned bits, const struct scalar *a,
			     const struct scalar *b)
{
	struct scalar r = scalar_any(bits);

	r.bits = alu_bits(op, bits, a->bits, b->bits);
	r.bits.ones &= low_mask(bits);
	r.bits.unknown &= low_mask(bits);
	if (bits == 64)
		r.wide = alu_range(op, is_signed, 64, a->wide, b->wide);
	if (bits == 32 || (r.wide.umax > INT32_MAX && stays_in_low_half(op)))
		scalar_set_range(
			&r, 32,
			alu_range(op, is_signed, 32, scalar_range(a, 32), scalar_range(b, 32)));
	return normalized(r);
}

/* The low bits of @s that @mask, which is one less than a power of two, selects. */
static struct scalar keep_low(const struct scalar *s, u64 mask)
{
	struct scalar r = scalar_any(mask > UINT32_MAX ? 64 : 32);

	if (s->wide.umax <= mask)
		return *s;
	r.bits = (struct known_bits){ s->bits.ones & mask, s->bits.unknown & mask };
	if (mask > UINT32_MAX) {
		r.low = s->low;
	} else if (mask == UINT32_MAX) {
		r.low = s->low;
		r.wide.umin = s->low.umin;
		r.wide.umax = s->low.umax;
	} else if (!((s->low.umin ^ s->low.umax) & ~mask)) {
		r.wide.umin = s->low.umin & mask;
		r.wide.umax = s->low.umax & mask;
	}
	return normalized(r);
}

struct scalar scalar_truncate(const struct scalar *s, unsigned bits)
{
	return keep_low(s, low_mask(bits));
}

struct scalar scalar_sign_extend(const struct scalar *s, unsigned bits)
{
	const struct range full = range_full(bits);
	struct scalar r = scalar_any(64);

	r.bits.ones = (u64)sign_extend(s->bits.ones, bits);
	r.bits.unknown = (u64)sign_extend(s->bits.unknown, bits);
	r.wide.smin = full.smin;
	r.wide.smax = full.smax;
	wrap_signed(&r.wide, bits, s->low.smin, s->low.smax);
	if (bits == 32)
		r.low = s->low;
	return normalized(r);
}

struct scalar scalar_swap_bytes(const struct scalar *s, unsigned bits)
{
	struct scalar r = scalar_any(bits);

	r.bits.ones = swap_bytes(s->bits.ones, bits);
	r.bits.unknown = swap_bytes(s->bits.unknown, bits);
	return normalized(r);
}

static struct scalar shift(enum alu_op op, unsigned bits, const struct scalar *a,
			   const struct scalar *b)
{
	const struct scalar count = normalized(keep_low(b, bits - 1));

	return combine(op, false, bits, a, &count);
}

struct scalar scalar_alu(enum alu_op op, unsigned variant, unsigned bits, const struct scalar *a,
			 const struct scalar *b)
{
	struct scalar operand;

	if (scalar_is_constant(a) && scalar_is_constant(b))
		return scalar_constant(alu_compute(op, variant, bits, a->bits.ones, b->bits.ones));
	switch (op) {
	case ALU_MOV:
		operand = variant ? scalar_sign_extend(b, variant) : *b;
		return scalar_truncate(&operand, bits);
	case ALU_NEG:
		operand = scalar_constant(0);
		return combine(ALU_SUB, false, bits, &operand, a);
	case ALU_LSH:
	case ALU_RSH:
	case ALU_ARSH:
		return bits == 64 ? shift(op, 64, a, b) : shift(op, 32, a, b);
	default:
		return combine(op, variant, bits, a, b);
	}
}
