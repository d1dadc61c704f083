/*
 * The one pass that decides whether a proof holds.
 *
 * It owns every state. From the entry state on, each is stepped, which checks it and records
 * the facts, unless another state at the same place covers it. So the states that have been
 * stepped are inductive when none is left. What it asks of search/ is either harmless
 * whatever the answer, or confirmed before it is used.
 *
 * May include every other folder, and of search/ only search.h.
 */
#pragma once

#include "verifier/search/search.h"
#include "verifier/walk/cover.h"

enum {
	MAX_LOOP_DEPTH = 256,	      /* over all frames */
	MAX_EXPANDED_INSNS = 1 << 22, /* a function counts once for each chain of calls */
};

/* The states that a loop's head has been widened to. */
struct loop_head {
	struct state *states;
	struct loop_history history;
	bool repeats;
};

/* One block in one activation. */
struct node {
	struct state *waiting;
	struct loop_head *head, *callback_head;
	struct activation *callees;
};

/* A function as one chain of calls reaches it. */
struct activation {
	struct chain chain;
	struct activation *sibling;
	struct node *nodes;
	struct state *returned; /* already in the caller's frame */
};

static inline struct activation *running(const struct proof *proof)
{
	return (struct activation *)proof->chain;
}

/* Of the values of some outer state with those of @inner, place by place. */
struct comparison {
	struct proof *proof;
	const struct state *inner;
	/* Names up to these must be the same on both sides. Others may have been renamed. */
	u32 last_shared_symbol, last_shared_object;
	u32 steps;
	struct pairings symbols, objects;
};

struct walk {
	struct comparison comparisons[2]; /* kept for their memory */
	u64 expanded_insns;
	VEC(struct loop_head *) heads; /* those that hold states, oldest first */
};

static inline _Noreturn void refuse_proposal(struct proof *proof, const char *what)
{
	proof->refusal->is_structural = true;
	refuse(proof, "this is a bug in kelp, not in the program; please report it",
	       "internal error: the verifier could not confirm %s", what);
}

/* blocks.c */
void confirm_blocks(struct proof *proof, struct routine *routine);

/* cover.c */
void start_comparison(struct comparison *comparison, struct proof *proof, const struct state *inner,
		      u32 last_shared_symbol, u32 last_shared_object);
bool value_covers(struct comparison *comparison, const struct value *outer,
		  const struct value *inner);
bool object_is_covered(struct comparison *comparison, u32 outer, u32 inner);

/* join.c: makes @state cover @other too. */
void join_states(struct proof *proof, struct state *state, const struct state *other,
		 struct arrival arrival);

/* meet.c: these take over the states that they are given. */
void meet_at(struct proof *proof, struct state **list, struct state *state);
/* Follows the states in @starts once round a loop, and returns those that come back. */
typedef struct state *loop_round(struct proof *proof, void *loop, struct state *starts, u32 round);
#define ANY_ROUND UINT32_MAX
void follow_loop(struct proof *proof, struct loop_head **head, u32 pc, struct state *entries,
		 loop_round *round, void *loop);
/* Drops the states of all but the first @kept of the walk's heads. */
void clear_heads(struct proof *proof, u32 kept);

/* variant.c */
struct variant *entry_variant(struct proof *proof);
/* That of @function for the current call. @state has the new frame on top. */
struct variant *callee_variant(struct proof *proof, const struct function *function,
			       const struct state *state);

/* summary.c */
void summarise_shared(struct proof *proof);

/* explore.c */
void explore(struct proof *proof);
/* Runs @function on states that have its frame on top, and returns them back in the caller. */
struct state *run_callee(struct proof *proof, struct node *call, const struct function *function,
			 struct state *states);

/* callback.c: takes over @states, and returns those after the call. */
struct state *follow_callbacks(struct proof *proof, struct node *call, struct state *states,
			       place_set kept);
/* Gives the running frame a @map, one of its keys and that key's value, in r1 to r3. */
void pass_element(struct proof *proof, struct state *state, const struct value *map);
