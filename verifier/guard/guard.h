/*
 * Proofs with guards. Before an instruction whose pointer is not proved, the state is narrowed
 * to the runs that pass a test, and the test is left for the engines (verifier/guards.h). The
 * instruction is then stepped and checked as ever.
 *
 * May include what step/ may, and step/.
 */
#pragma once

#include "verifier/step/step.h"

/* A set of shapes of pointer, which may take one shape for another. */
typedef u64 shape_set;

/* An attempt's own. */
struct guarding {
	shape_set lost; /* whose offsets cannot be tracked */
	/* The pointer that the current instruction starts from, if it has a register. */
	u8 operand_register;
	struct value operand;
	/* For each cell, a guess at the offset of the array that its pointer indexes. */
	s64 origins[CELL_COUNT];
};

/* All that the states at one instruction have done with one register. */
struct guard_survey {
	struct guard_test guard;
	enum guard_base base; /* the guard takes it once some state needs that */
	bool bases_differ, has_untracked;
	s64 limit;	      /* of the region */
	struct bounds proved; /* the bytes that states touch with no need of the guard */
	shape_set shapes;
	const char *region;
};

struct move_survey {
	struct offset_move move;
	bool differs;  /* between states */
	bool is_fixed; /* all states give this offset */
	u64 offset;
	shape_set shapes;
};

/* guard.c. False if no run passes the current instruction's guards. */
bool step_guards(struct proof *proof, struct state *state);
struct insn_guards *current_guards(struct proof *proof);

/* range.c */
/* From its first byte to just past its last. The packet's is the most that any has. */
struct bounds region_bounds(const struct proof *proof, const struct state *state,
			    const struct value *pointer);
/* Whether it may leave its region, or run into something there that is no plain data. */
bool may_stray(struct proof *proof, const struct state *state, const struct extent *extent);
/* The plain data that the access seems to be meant for; empty if there is none. */
struct bounds plain_range(struct proof *proof, const struct state *state,
			  const struct extent *extent);

/* offsets.c */
/* Empty for a value whose offset is never tracked. */
shape_set tracked_shape(const struct value *value);
/* These go before and after an instruction, after a helper, and at the start of a function. */
void track_operand(struct proof *proof, const struct state *state);
void track_result(struct proof *proof, const struct state *state);
void track_helper(struct proof *proof, const struct state *state);
void track_arguments(struct proof *proof, const struct state *state);

/* finish.c. Leaves in the facts only the guards and moves that are needed, and their sites. */
void finish_guards(struct proof *proof);
