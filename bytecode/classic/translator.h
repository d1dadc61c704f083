/* What the files that translate classic BPF share. */
#pragma once

#include <linux/filter.h>

#include "bytecode/classic/classic.h"
#include "bytecode/load/loader.h"

/* Registers. Those from SPARE on hold nothing between two classic instructions. */
enum { A, PACKET, CAPTURED, WIRE, X, TEMP, SCRATCH };

struct jump {
	u32 pc, label;
};

/* The offsets at which the code since the last search may have located one side's field. */
struct places {
	u32 at[2], count;
	bool vary; /* whether there are others */
};

struct translator {
	struct loader *loader;
	const struct sock_filter *classic; /* the layout of libpcap's struct bpf_insn */
	u32 count;			   /* also the label of the rejecting exit */
	u64 *reached;
	u32 *starts; /* by label: its slot */
	u32 index;   /* being translated */
	bool far;    /* whether a jump might not fit in 16 bits */
	bool rejects;
	VEC(struct insn) insns;
	VEC(struct jump) jumps;
	struct places places[ALL_SIDES];
	u32 members; /* in the sets so far */
	VEC(u32) tables;
	VEC(struct relocation) table_uses;
};

static inline void emit(struct translator *t, u8 code, u8 dst, u8 src, s16 off, u32 imm)
{
	vec_push(t->loader->arena, &t->insns, { code, dst, src, off, (s32)imm });
}

static inline void emit_imm(struct translator *t, enum alu_op op, u8 dst, u32 imm)
{
	emit(t, CLASS_ALU32 | op, dst, 0, 0, imm);
}

static inline void emit_reg(struct translator *t, enum alu_op op, u8 dst, u8 src)
{
	emit(t, CLASS_ALU32 | SOURCE_REG | op, dst, src, 0, 0);
}

/* @dst = @src op @imm */
static inline void emit_from(struct translator *t, enum alu_op op, u8 dst, u8 src, u32 imm)
{
	emit_reg(t, ALU_MOV, dst, src);
	emit_imm(t, op, dst, imm);
}

/* Stack slots are numbered, and the first are the scratch words. */
static inline s16 slot_offset(u32 slot)
{
	return (s16)(-8 * (s32)(slot + 1));
}

/* Jumps to the classic instruction @label, or rejects the packet for t->count. */
void classic_branch(struct translator *t, u8 code, u8 dst, u8 src, u32 imm, u32 label);

void classic_locate(struct translator *t, struct sock_filter insn);
void classic_search(struct translator *t, struct sock_filter insn);

/* Gives the object the tables that the searches in its last section read. */
void classic_add_tables(struct translator *t);
