/*
 * Sets of 64-bit numbers: known bits, and signed and unsigned bounds on both
 * the whole number and its low half. A scalar is the intersection of the five.
 *
 * Every function here may answer with too large a set, never too small a one.
 */
#pragma once

#include "bytecode/insn.h"

struct known_bits {
	u64 ones, unknown; /* disjoint; all other bits are 0 */
};

/* Inclusive bounds on a number of some width, read both ways. */
struct range {
	u64 umin, umax;
	s64 smin, smax;
};

struct scalar {
	struct known_bits bits;
	struct range wide;
	struct {
		u32 umin, umax;
		s32 smin, smax;
	} low;
};

static inline struct scalar scalar_constant(u64 value)
{
	return (struct scalar){
		.bits = { value, 0 },
		.wide = { value, value, (s64)value, (s64)value },
		.low = { (u32)value, (u32)value, (s32)value, (s32)value },
	};
}

static inline struct range range_full(unsigned bits)
{
	const s64 smax = (s64)(low_mask(bits) >> 1);

	return (struct range){ 0, low_mask(bits), -smax - 1, smax };
}

/* Every unsigned number of @bits bits: 8, 16, 32 or 64. */
static inline struct scalar scalar_any(unsigned bits)
{
	const u64 max = low_mask(bits);

	return (struct scalar){
		.bits = { 0, max },
		.wide = { 0, max, bits < 64 ? 0 : INT64_MIN, bits < 64 ? (s64)max : INT64_MAX },
		.low = { 0, (u32)max, bits < 32 ? 0 : INT32_MIN, bits < 32 ? (s32)max : INT32_MAX },
	};
}

static inline bool scalar_is_constant(const struct scalar *s)
{
	return !s->bits.unknown;
}

static inline bool scalar_is(const struct scalar *s, u64 value)
{
	return scalar_is_constant(s) && s->bits.ones == value;
}

static inline bool scalar_within(const struct scalar *s, s64 min, s64 max)
{
	return s->wide.smin >= min && s->wide.smax <= max;
}

static inline u64 scalar_may_bits(const struct scalar *s)
{
	return s->bits.ones | s->bits.unknown;
}

/* The bounds on the low 32 or 64 @bits. */
static inline struct range scalar_range(const struct scalar *s, unsigned bits)
{
	if (bits == 64)
		return s->wide;
	return (struct range){ s->low.umin, s->low.umax, s->low.smin, s->low.smax };
}

static inline void scalar_set_range(struct scalar *s, unsigned bits, struct range range)
{
	if (bits == 64) {
		s->wide = range;
		return;
	}
	s->low.umin = (u32)range.umin;
	s->low.umax = (u32)range.umax;
	s->low.smin = (s32)range.smin;
	s->low.smax = (s32)range.smax;
}

/* scalar.c: the lattice. Those that return bool return false for the empty set. */
struct scalar scalar_between(s64 min, s64 max);
bool scalar_normalize(struct scalar *s);
bool scalar_clamp(struct scalar *s, s64 min, s64 max);
/* Keeps the members whose low 32 or 64 @bits are those of a member of @other. */
bool scalar_meet(struct scalar *s, const struct scalar *other, unsigned bits);
void scalar_join(struct scalar *s, const struct scalar *other);
bool scalar_covers(const struct scalar *outer, const struct scalar *inner);

/* scalar_alu.c: the sets that bytecode/semantics.h computes. */
struct scalar scalar_alu(enum alu_op op, unsigned variant, unsigned bits, const struct scalar *a,
			 const struct scalar *b);
struct scalar scalar_truncate(const struct scalar *s, unsigned bits);
struct scalar scalar_sign_extend(const struct scalar *s, unsigned bits);
struct scalar scalar_swap_bytes(const struct scalar *s, unsigned bits);

/* What one direction of a conditional jump says of its operands a and b. */
struct relation {
	enum { REL_EQUAL, REL_UNEQUAL, REL_BELOW, REL_SHARES_BITS, REL_SHARES_NO_BITS } kind;
	bool swapped; /* it speaks of b and a */
	bool is_signed;
	bool is_strict; /* REL_BELOW excludes equality */
	u8 bits;
};

/* scalar_jump.c */
struct relation relation_of(enum jmp_op op, unsigned bits, bool taken);
/* Narrows both to the members that can stand in @relation; the caller does any swapping. */
bool scalar_assume(struct relation relation, struct scalar *a, struct scalar *b);
