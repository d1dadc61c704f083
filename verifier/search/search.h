/*
 * Proposals: which states to merge and into what, which loops to unroll, which slots to forget,
 * the order of blocks, and what to try after a refusal. None of it has to be right. A wrong
 * answer costs precision or time, or walk/ ends the proof with an internal error.
 *
 * May include domain/, relations/, and walk/'s cover.h and live.h. It sees states as
 * const, and records no fact.
 */
#pragma once

#include "verifier/relations/induction.h"

/* order.c: fills in the blocks. */
void propose_blocks(struct proof *proof, struct routine *routine);

/* frames.c: NULL for a frame of FRAME_SIZE. */
const struct frame_layout *propose_layout(struct proof *proof, const struct function *function);

/* focus.c */
bool is_in_focus(const struct proof *proof, u32 pc);
void note_flow_into_focus(struct proof *proof, u32 pc);

/* demand.c */
/* Guesses which slots the instruction at @insns uses. @available more follow in its function. */
void survey_stack(struct routine *routine, const struct insn *insns, u32 available);
/* The places that are worth keeping at @block of the running frame. */
place_set propose_kept(struct proof *proof, u32 block);
/* States are about to meet, and the running frame will go on at @block. */
void expect_block(struct proof *proof, u32 block);

/* How a state arrives among others. */
struct arrival {
	bool is_at_head;
	u32 loop;   /* that it has just gone round, or NO_PC */
	u32 rounds; /* the more, the harder a merge widens */
};

struct partner {
	const struct state *state; /* NULL to stay apart */
	bool covers;		   /* as it is, with no merge */
	u32 sketch;		   /* for the state that results */
};

/* partner.c */
struct partner propose_partner(struct proof *proof, const struct state *list,
			       const struct state *state, struct arrival arrival);

struct merge_plan {
	struct length length;
	struct placed_sums sums;      /* worth keeping; their gaps are not set */
	struct inductions inductions; /* worth trying */
	bool applies_ties;	      /* to narrow the merged state */
};

/* merge.c. A plan starts a merge, and the other two are then asked about its places. */
void plan_merge(struct proof *proof, const struct state *states[2], struct arrival arrival,
		struct merge_plan *plan);
struct value propose_value(struct proof *proof, u32 place, const struct value *left,
			   const struct value *right);
u32 propose_object(struct proof *proof, u32 left, u32 right);

/* unroll.c */
struct loop_history {
	u32 widenings; /* since it was last entered */
	u32 all_widenings;
	bool is_endless; /* following it round by round was tried, and took too long */
};

bool should_unroll(const struct proof *proof, const struct loop_history *history, u32 pc);
/* A clock, for the @start of keep_unrolling(). */
u64 unrolling_work(const struct proof *proof);
bool keep_unrolling(struct proof *proof, struct loop_history *history, u32 pc, u64 start);
/* New states have reached the head from outside the loop. */
void restart_widening(struct loop_history *history);
