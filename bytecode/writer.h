/*
 * Writing eBPF with labels, for the code that kelp makes itself. Write freely: a jump may go
 * any distance, and finishing drops what cannot be reached.
 */
#pragma once

#include "base/arena.h"
#include "bytecode/insn.h"

struct written {
	struct insn insn;
	u32 label; /* where it jumps, or 0 */
};

/* Zeroed but for the arena, it is ready. No label is 0. */
struct writer {
	struct arena *arena;
	VEC(struct written) items;
	VEC(u32) labels; /* the item that each stands before */
};

u32 writer_label(struct writer *w);

/* Puts @label before the next instruction. */
void writer_place(struct writer *w, u32 label);

/* Every path must end in an exit. Returns the instructions, and their number in @count. */
struct insn *writer_finish(struct writer *w, u32 *count);

static inline void put(struct writer *w, u8 code, u8 dst, u8 src, s16 off, u32 imm)
{
	vec_push(w->arena, &w->items, { .insn = { code, dst, src, off, (s32)imm } });
}

/* Arithmetic and comparisons are of 32 bits, unless the name says 64. */
static inline void put_imm(struct writer *w, enum alu_op op, u8 dst, u32 imm)
{
	put(w, CLASS_ALU32 | op, dst, 0, 0, imm);
}

static inline void put_reg(struct writer *w, enum alu_op op, u8 dst, u8 src)
{
	put(w, CLASS_ALU32 | SOURCE_REG | op, dst, src, 0, 0);
}

static inline void put_imm64(struct writer *w, enum alu_op op, u8 dst, s32 imm)
{
	put(w, CLASS_ALU64 | op, dst, 0, 0, (u32)imm);
}

static inline void put_reg64(struct writer *w, enum alu_op op, u8 dst, u8 src)
{
	put(w, CLASS_ALU64 | SOURCE_REG | op, dst, src, 0, 0);
}

static inline enum mem_size size_code(u32 bytes)
{
	return bytes == 1 ? SIZE_B : bytes == 2 ? SIZE_H : bytes == 4 ? SIZE_W : SIZE_DW;
}

static inline void put_load(struct writer *w, u32 bytes, u8 dst, u8 base, s16 off)
{
	put(w, CLASS_LDX | MODE_MEM | size_code(bytes), dst, base, off, 0);
}

static inline void put_from_network(struct writer *w, u8 reg, u32 bytes)
{
	if (bytes > 1)
		put(w, CLASS_ALU32 | SOURCE_REG | ALU_END, reg, 0, 0, bytes * 8);
}

static inline void put_store(struct writer *w, u32 bytes, u8 base, s16 off, u8 src)
{
	put(w, CLASS_STX | MODE_MEM | size_code(bytes), base, src, off, 0);
}

static inline void put_jump(struct writer *w, u8 code, u8 dst, u8 src, u32 imm, u32 label)
{
	put(w, code, dst, src, 0, imm);
	vec_last(&w->items).label = label;
}

static inline void put_goto(struct writer *w, u32 label)
{
	put_jump(w, CLASS_JMP | JMP_JA, 0, 0, 0, label);
}

static inline void put_if_imm(struct writer *w, u8 reg, enum jmp_op op, u32 imm, u32 label)
{
	put_jump(w, CLASS_JMP32 | op, reg, 0, imm, label);
}

static inline void put_if_reg(struct writer *w, u8 reg, enum jmp_op op, u8 other, u32 label)
{
	put_jump(w, CLASS_JMP32 | SOURCE_REG | op, reg, other, 0, label);
}

/* The function at @label runs to the end of the code, or to the next that is called. */
static inline void put_call(struct writer *w, u32 label)
{
	put_jump(w, CLASS_JMP | JMP_CALL, 0, CALL_LOCAL, 0, label);
}

static inline void put_exit(struct writer *w)
{
	put(w, CLASS_JMP | JMP_EXIT, 0, 0, 0, 0);
}

static inline void put_return(struct writer *w, u32 verdict)
{
	put_imm(w, ALU_MOV, 0, verdict);
	put_exit(w);
}
