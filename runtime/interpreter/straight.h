/* Arithmetic and accesses to memory, for the loop of run.c to have in line. */
#pragma once

#include "bytecode/abi/context.h"
#include "bytecode/semantics.h"
#include "runtime/instance.h"
#include "runtime/sharing/words.h"

/* Both targets are little-endian, so a narrow value is the start of a wide one. */
static inline u64 load(u64 address, u32 bytes)
{
	u64 value = 0;

	memcpy(&value, as_pointer(address), bytes);
	return value;
}

static inline void store(u64 address, u32 bytes, u64 value)
{
	memcpy(as_pointer(address), &value, bytes);
}

/* Three fields of a context stand for pointers into the packet. */
static u64 load_context_word(const struct instance *instance, s32 offset, u64 address)
{
	const u64 data = (uintptr_t)instance->packet->data;

	switch (context_field(instance->type, offset)->kind) {
	case FIELD_DATA:
		return data;
	case FIELD_DATA_END:
		return data + instance->packet->len;
	case FIELD_DATA_META:
		return data - instance->meta_len;
	default:
		return load(address, 4);
	}
}

/* What no other CPU can reach needs no bus lock. */
static u64 run_alone(struct insn insn, u64 address, u64 operand, u64 expected)
{
	const u32 bytes = insn_bytes(insn);
	const u64 old = load(address, bytes);

	if (insn.imm != ATOMIC_XCHG && insn.imm != ATOMIC_CMPXCHG)
		operand = alu_compute(insn.imm & ~ATOMIC_FETCH, 0, 64, old, operand);
	if (insn.imm != ATOMIC_CMPXCHG || jump_taken(JMP_JEQ, 8 * bytes, old, expected))
		store(address, bytes, operand);
	return old;
}

static void run_atomic(const struct instance *instance, struct insn insn,
		       const struct insn_facts *facts, u64 *regs)
{
	const u64 address = regs[insn.dst] + insn.off, operand = regs[insn.src];
	const u64 old =
		run_shares(instance, &facts->access) ?
			atomic_function(insn.imm, insn_bytes(insn))(address, operand, regs[0]) :
			run_alone(insn, address, operand, regs[0]);

	if (insn.imm & ATOMIC_FETCH)
		regs[insn.imm == ATOMIC_CMPXCHG ? 0 : insn.src] = old;
}

/*
 * Each common opcode gets a case of its own, in which the operation and the
 * width are constants, so the shared semantics fold to one machine instruction.
 */
static inline __attribute__((always_inline)) u64 arithmetic(enum alu_op op, unsigned bits,
							    struct insn insn, u64 a, u64 b)
{
	if (op == ALU_END)
		return end_swaps(insn) ? swap_bytes(a, insn.imm) : a & low_mask(insn.imm);
	return alu_compute(op, insn.off, bits, a, b);
}

#define FOUR_FORMS(FORM, op, narrow, wide)                         \
	FORM((narrow) | (op), op, 32, (u64)insn.imm)               \
	FORM((narrow) | (op) | SOURCE_REG, op, 32, regs[insn.src]) \
	FORM((wide) | (op), op, 64, (u64)insn.imm)                 \
	FORM((wide) | (op) | SOURCE_REG, op, 64, regs[insn.src])

#define ALU_FORM(code, op, bits, operand)                         \
	case code:                                                \
		*dst = arithmetic(op, bits, insn, *dst, operand); \
		return true;

#define AS_ALU_CASES(name, ...) FOUR_FORMS(ALU_FORM, ALU_##name, CLASS_ALU32, CLASS_ALU64)

static inline void note_store(const struct instance *instance, const struct insn_facts *facts,
			      u32 bytes, u64 address, u64 value)
{
	if (bytes == WORD_SIZE && unlikely(facts->flags & FACT_MAY_DROP) &&
	    instance->heap->watch.size)
		heap_note_store(instance->heap, as_pointer(address), value);
}

#define MEMORY_CASES(size, bytes)                                                                  \
	case CLASS_LDX | MODE_MEM | (size):                                                        \
		*dst = (bytes) == 4 && facts->access.regions == REGION_CONTEXT ?                   \
			       load_context_word(instance, facts->access.begin, source) :          \
			       load(source, bytes);                                                \
		return true;                                                                       \
	case CLASS_LDX | MODE_MEMSX | (size):                                                      \
		*dst = sign_extend(load(source, bytes), 8 * (bytes));                              \
		return true;                                                                       \
	case CLASS_ST | MODE_MEM | (size):                                                         \
		note_store(instance, facts, bytes, *dst + insn.off, 0);                            \
		store(*dst + insn.off, bytes, insn.imm);                                           \
		return true;                                                                       \
	case CLASS_STX | MODE_MEM | (size):                                                        \
		note_store(instance, facts, bytes, *dst + insn.off, regs[insn.src]);               \
		store(*dst + insn.off, bytes, regs[insn.src]);                                     \
		if ((bytes) == WORD_SIZE && unlikely(facts->flags & FACT_BARRIER))                 \
			heap_barrier(instance->heap, as_pointer(*dst + insn.off), regs[insn.src]); \
		return true;

/* Runs @insn if it is arithmetic or a memory access, and says whether it was. */
static inline __attribute__((always_inline)) bool run_straight(const struct instance *instance,
							       struct insn insn,
							       const struct insn_facts *facts,
							       u64 *regs)
{
	const u64 source = regs[insn.src] + insn.off;
	u64 *dst = &regs[insn.dst];

	switch (insn.code) {
		ALU_OPS(AS_ALU_CASES)
		MEMORY_CASES(SIZE_B, 1)
		MEMORY_CASES(SIZE_H, 2)
		MEMORY_CASES(SIZE_W, 4)
		MEMORY_CASES(SIZE_DW, 8)
	case CLASS_STX | MODE_ATOMIC | SIZE_W:
	case CLASS_STX | MODE_ATOMIC | SIZE_DW:
		run_atomic(instance, insn, facts, regs);
		return true;
	default:
		return false;
	}
}
