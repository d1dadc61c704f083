/*
 * All of an object's instructions in one array, relocated: calls are relative
 * within it, and maps are indexes. Linking picks out what one entry reaches.
 */
#pragma once

#include "bytecode/object.h"

/* Something that the instruction at pc needs and kelp lacks. */
struct need {
	u32 pc;
	const char *what, *name;
	bool is_avoidable; /* a program that never runs into it is whole without it */
	bool is_lifted;	   /* by a later pass of the loader */
	bool is_setting;   /* it is the value of the global of that name, which may yet be set */
};

struct code {
	VEC(struct insn) insns;
	VEC(struct function) functions;	   /* in order, covering insns */
	VEC(struct source_line) lines;	   /* sorted by pc */
	VEC(struct need) needs;		   /* sorted by pc */
	VEC(struct unresolved) unresolved; /* sorted by pc */
	bool is_one_program; /* no symbol or section divides it, so dead functions stay */
	u64 link_work;	     /* spent so far, by all links */
};

/* The index of the function that holds @pc. */
u32 code_function_at(const struct code *code, u32 pc);
