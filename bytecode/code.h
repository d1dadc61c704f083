/*
 * All of an object's instructions in one array, relocated: calls are relative
 * within it, and maps are indexes. Linking picks out what one entry reaches.
 */
#pragma once

#include "bytecode/map_kinds.h"
#include "bytecode/object.h"

/* Something that the instruction at pc needs and kelp lacks. */
struct need {
	u32 pc;
	const char *what, *name;
	bool is_avoidable; /* a program that never runs into it is whole without it */
};

struct code {
	VEC(struct insn) insns;
	VEC(struct function) functions; /* in order, covering insns */
	VEC(struct source_line) lines;	/* sorted by pc */
	VEC(struct need) needs;		/* sorted by pc */
	bool is_one_program; /* no symbol or section divides it, so even dead functions are linked
			      */
	u64 link_work;	     /* spent so far, by all links */
};

/* The index of the function that holds @pc. */
u32 code_function_at(const struct code *code, u32 pc);

/* Whether insn_target() of @insn is a function. */
static inline bool insn_names_function(struct insn insn)
{
	return (insn.code == (CLASS_JMP | JMP_CALL) && insn.src == CALL_LOCAL) ||
	       (insn.code == CODE_WIDE && insn.src == WIDE_FUNCTION);
}

static inline bool insn_names_map(struct insn insn)
{
	return insn.code == CODE_WIDE && (insn.src == WIDE_MAP || insn.src == WIDE_MAP_VALUE);
}

static inline bool insn_calls_helper(struct insn insn)
{
	return insn.code == (CLASS_JMP | JMP_CALL) && insn.src == CALL_HELPER;
}

static inline bool insn_calls_extern(struct insn insn)
{
	return insn.code == (CLASS_JMP | JMP_CALL) && insn.src == CALL_EXTERN;
}

/* Whether @insn may jump to insn_target() within its function. */
static inline bool insn_branches(struct insn insn)
{
	return insn_is_jump_class(insn) && insn_op(insn) != JMP_CALL && insn_op(insn) != JMP_EXIT;
}

static inline bool holds_maps(const struct map_def *def)
{
	return map_kind(def->kind)->content == CONTENT_MAP;
}

/* How many items at the start of the sorted @vec satisfy @test, an expression over @item. */
#define vec_partition(item, vec, test)                                            \
	({                                                                        \
		u32 low_ = 0, high_ = (vec)->count;                               \
		while (low_ < high_) {                                            \
			const u32 middle_ = low_ + (high_ - low_) / 2;            \
			const __typeof__(*(vec)->at) *item = &(vec)->at[middle_]; \
			if (test)                                                 \
				low_ = middle_ + 1;                               \
			else                                                      \
				high_ = middle_;                                  \
		}                                                                 \
		low_;                                                             \
	})
