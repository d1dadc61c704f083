/*
 * What the arithmetic and jump instructions compute on known values. The
 * interpreter runs these, and the verifier and the JIT fold constants with them.
 */
#pragma once

#include "bytecode/insn.h"

/* The low @bits bits of @value in the opposite byte order. */
static inline u64 swap_bytes(u64 value, unsigned bits)
{
	return __builtin_bswap64(value) >> (64 - bits);
}

static inline u64 signed_quotient(s64 a, s64 b)
{
	return b == -1 ? -(u64)a : (u64)(a / b);
}

static inline u64 signed_remainder(s64 a, s64 b)
{
	return b == -1 ? 0 : (u64)(a % b);
}

/*
 * "a op= b" at @bits bits, zero-extended, for any op but ALU_END. @variant is
 * the instruction's off: signed division, or the width that a move extends.
 */
static inline u64 alu_compute(enum alu_op op, unsigned variant, unsigned bits, u64 a, u64 b)
{
	const u64 mask = low_mask(bits);
	const s64 sa = sign_extend(a, bits), sb = sign_extend(b, bits);
	const unsigned count = b & (bits - 1);

	a &= mask;
	b &= mask;
	switch (op) {
	case ALU_ADD:
		return (a + b) & mask;
	case ALU_SUB:
		return (a - b) & mask;
	case ALU_MUL:
		return (a * b) & mask;
	case ALU_DIV:
		if (!b)
			return 0;
		return variant ? signed_quotient(sa, sb) & mask : a / b;
	case ALU_MOD:
		if (!b)
			return a;
		return variant ? signed_remainder(sa, sb) & mask : a % b;
	case ALU_OR:
		return a | b;
	case ALU_AND:
		return a & b;
	case ALU_XOR:
		return a ^ b;
	case ALU_LSH:
		return (a << count) & mask;
	case ALU_RSH:
		return a >> count;
	case ALU_ARSH:
		return (u64)(sa >> count) & mask;
	case ALU_NEG:
		return -a & mask;
	default:
		return variant ? (u64)sign_extend(b, variant) & mask : b;
	}
}

/* Both targets are little-endian, so only "to little-endian" keeps the order. */
static inline bool end_swaps(struct insn insn)
{
	return insn_class(insn) == CLASS_ALU64 || insn_uses_src(insn);
}

/* Whether "if a op b" jumps, comparing the low @bits bits. */
static inline bool jump_taken(enum jmp_op op, unsigned bits, u64 a, u64 b)
{
	const s64 sa = sign_extend(a, bits), sb = sign_extend(b, bits);

	a &= low_mask(bits);
	b &= low_mask(bits);
	switch (op) {
	case JMP_JEQ:
		return a == b;
	case JMP_JNE:
		return a != b;
	case JMP_JSET:
		return a & b;
	case JMP_JGT:
		return a > b;
	case JMP_JGE:
		return a >= b;
	case JMP_JLT:
		return a < b;
	case JMP_JLE:
		return a <= b;
	case JMP_JSGT:
		return sa > sb;
	case JMP_JSGE:
		return sa >= sb;
	case JMP_JSLT:
		return sa < sb;
	case JMP_JSLE:
		return sa <= sb;
	default:
		return true;
	}
}
