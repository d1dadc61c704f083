/* What the IR's arithmetic means, in terms of what the interpreter runs. */
#pragma once

#include "bytecode/semantics.h"
#include "jit/ir/ops.h"
#include "proofs/proof.h"

/* Those of two operands that fold as constants do, by how hard they are for a solver. */
#define CHEAP_OPS OP_ADD, OP_SUB, OP_AND, OP_OR, OP_XOR, OP_SHL, OP_SHR, OP_SAR
#define COSTLY_OPS OP_MUL, OP_MULHI, OP_UDIV, OP_UREM, OP_SDIV, OP_SREM

static inline u64 arithmetic_meaning(enum op op, unsigned bits, u64 a, u64 b)
{
	switch (op) {
	case OP_ADD:
		return alu_compute(ALU_ADD, 0, bits, a, b);
	case OP_SUB:
		return alu_compute(ALU_SUB, 0, bits, a, b);
	case OP_MUL:
		return alu_compute(ALU_MUL, 0, bits, a, b);
	case OP_MULHI:
		return (a & UINT32_MAX) * (b & UINT32_MAX) >> 32;
	case OP_UDIV:
	case OP_SDIV:
		return alu_compute(ALU_DIV, op == OP_SDIV, bits, a, b);
	case OP_UREM:
	case OP_SREM:
		return alu_compute(ALU_MOD, op == OP_SREM, bits, a, b);
	case OP_AND:
		return alu_compute(ALU_AND, 0, bits, a, b);
	case OP_OR:
		return alu_compute(ALU_OR, 0, bits, a, b);
	case OP_XOR:
		return alu_compute(ALU_XOR, 0, bits, a, b);
	case OP_SHL:
		return alu_compute(ALU_LSH, 0, bits, a, b);
	case OP_SHR:
		return alu_compute(ALU_RSH, 0, bits, a, b);
	case OP_SAR:
		return alu_compute(ALU_ARSH, 0, bits, a, b);
	case OP_ROTATE:
		return alu_compute(ALU_RSH, 0, bits, a, b) | alu_compute(ALU_LSH, 0, bits, a, -b);
	default:
		return any_bits(64);
	}
}
