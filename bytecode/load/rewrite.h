/*
 * Writes an object's code anew, function by function, for passes that put several instructions
 * in the place of one. Jumps, calls, source lines and needs follow their instructions.
 *
 * Every pc here is one of the old code, which stays as it is until all has been written.
 */
#pragma once

#include "bytecode/load/loader.h"

struct rewrite {
	struct loader *loader;
	const struct code *code;
	u64 *jump_targets;
	u32 *new_pcs; /* where a jump to each old instruction leads */
	u32 pc;	      /* what is being written stands for this one */
	VEC(struct insn) insns;
	VEC(u32) origins; /* the pc that each of insns stands for */
	VEC(struct aim {
		u32 at;
		s64 target;
	}) aims;
};

typedef void function_rewriter(struct rewrite *rewrite, const struct function *function,
			       void *context);

void rewrite_code(struct loader *loader, function_rewriter *rewriter, void *context);

#define for_each_pc(pc, code, function)                                              \
	for (u32 pc = (function)->start; pc < (function)->start + (function)->count; \
	     pc += insn_slots((code)->insns.at[pc]))

/* What follows takes the place of the instruction at @pc. */
void rewrite_at(struct rewrite *rewrite, u32 pc);

/* Adds the current instruction in the form @insn, with the target and the second slot that it had.
 */
void rewrite_keep(struct rewrite *rewrite, struct insn insn);

/* Adds an instruction whose target, if it has one, counts in the new code. */
void rewrite_add(struct rewrite *rewrite, struct insn insn);
void rewrite_goto(struct rewrite *rewrite, u32 pc);
