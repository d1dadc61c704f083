/*
 * A fast copy of each small counted loop, run before the loop itself.
 *
 * Some exits test only a value that moves by a constant step: the cursor, the
 * index, the fuel. How many rounds certainly pass them is known on entry, so the
 * copy runs that many, several at a time, without those tests. The loop itself
 * then finishes the job. If any other exit is due, the copy drops its current
 * group of rounds and lets the loop redo them, so no value of the copy is ever
 * used past the loop; for that, a loop with such exits must have no effects.
 */
#pragma once

#include "jit/opt/counted.h"
#include "jit/opt/opt.h"

enum { MAX_LOOP_NODES = 48, SMALL_LOOP_NODES = 14 };

struct unroller {
	struct ir *ir;
	const struct loop *loop;
	u32 entry, latch; /* among the header's predecessors */
	u32 size;
	u32 factor; /* rounds in a group */
	bool has_effects, has_other_exits;
	struct counted_exit counted[MAX_COUNTED_EXITS];
	u32 counted_count;
	struct node **copies;	     /* by node id */
	struct block **block_copies; /* by block index */
	struct block *bail_out;
	struct node *groups_left; /* a phi of the copy's header */
};

#define for_each_loop_block(each, u)                                                          \
	for (struct block **each##_at = &(u)->ir->blocks.at[(u)->loop->header->index], *each; \
	     each##_at <= &(u)->ir->blocks.at[(u)->loop->last->index] &&                      \
	     (each = *each##_at, true);                                                       \
	     each##_at++)

static inline bool is_inside(const struct unroller *u, const struct block *block)
{
	return block && block->loop == u->loop;
}

/* unroll.c */

/* Whether the header's @phi is a sum, an or or an xor that nothing else in the loop reads. */
bool is_total(const struct unroller *u, const struct node *phi);

/* Leaves the cursor in the header of a loop over at most @limit groups of u->factor rounds. */
void begin_groups(struct unroller *u, u64 limit);

/* A phi of that header, which starts as @first. The caller pushes its next value. */
struct node *group_phi(struct unroller *u, struct node *first);

/* Leaves the cursor after that loop. */
void end_groups(struct unroller *u);

/* Enters the loop itself from the cursor, with @values for the header's phis. */
void resume_loop(struct unroller *u, struct node *const *values);

/* unroll_copy.c: the rounds of a group one after another. */
void copy_rounds(struct unroller *u);

/* unroll_vector.c: side by side, for a loop that only totals an array. False if it does more. */
bool total_in_vectors(struct unroller *u, u32 vector_bytes);
