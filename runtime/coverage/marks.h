/* What the passes of an atlas note about each instruction of one function. */
#pragma once

#include "bytecode/object.h"

enum mark {
	MARK_INSN = 1 << 0,   /* it is no second slot */
	MARK_BLOCK = 1 << 1,  /* a jump leads here, or comes just before */
	MARK_STRAY = 1 << 2,  /* a jump from under another line entry leads here */
	MARK_PROVES = 1 << 3, /* it runs only where the line that it bears does */
	MARK_DECIDES = 1 << 4,
	MARK_DECIDES_FALLING = 1 << 5,
	MARK_DECIDES_JUMPING = 1 << 6,
};

/* Each follows one more jump backward. Code that needs more gets the answer so far. */
enum { MOST_PASSES = 16 };

/* Indexes count from the function's start. */
struct marked {
	const struct insn *insns;
	u8 *marks; /* with one more, for the end */
	u32 count;
	s32 variables; /* see lowest_variable() */
};

static inline bool insn_is_conditional(struct insn insn)
{
	return insn_branches(insn) && insn_op(insn) != JMP_JA;
}

static inline bool insn_is_call(struct insn insn)
{
	return insn_class(insn) == CLASS_JMP && insn_op(insn) == JMP_CALL;
}

static inline bool insn_is_exit(struct insn insn)
{
	return insn.code == (CLASS_JMP | JMP_EXIT);
}

static inline bool insn_is_store(struct insn insn)
{
	return insn_class(insn) == CLASS_ST || insn_class(insn) == CLASS_STX;
}

/* Of a constant or a register, with no sign extended. */
static inline bool insn_is_move(struct insn insn)
{
	return (insn_class(insn) == CLASS_ALU32 || insn_class(insn) == CLASS_ALU64) &&
	       insn_op(insn) == ALU_MOV && !insn.off;
}

/* A bit for each register whose value @insn may use, and for each that it sets. */
u32 registers_read(struct insn insn);
u32 registers_written(struct insn insn);

/* From r10. Variables that need an address lie at the top of a frame, and spills below them. */
s32 lowest_variable(const struct marked *function);

/* Sets MARK_PROVES, in code that a compiler made. */
void mark_proofs(const struct marked *function);

/* Sets MARK_DECIDES, or for a branch the marks of its ways. */
void mark_deciders(const struct marked *function, struct arena *scratch);
