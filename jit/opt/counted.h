/* Tests of a value that moves by a constant step, whose outcomes are known for many rounds ahead.
 */
#pragma once

#include "jit/ir/ir.h"

enum { MAX_COUNTED_EXITS = 4 }; /* of one loop */

/* The loop goes on while "phi + offset" is in the relation @stay to @bound. */
struct counted_exit {
	const struct block *block;
	const struct node *phi;
	struct node *bound;
	s64 offset, step;
	enum cond stay;
};

/*
 * Reads @block's branch so, with the phi in operand @arg and the loop going on at successor @side.
 * Whether that is a phi, and its step, are left to the caller.
 */
struct counted_exit counted_exit_at(const struct block *block, u32 side, u32 arg);

/* Sets the step. False unless it is short and leads towards the exit. */
bool counted_exit_step(struct counted_exit *exit, u64 step);

/* The least of @limit and a number of groups of @factor rounds that pass @exit from @start on. */
struct node *groups_within(struct ir *ir, const struct counted_exit *exit, struct node *start,
			   u32 factor, struct node *limit);
