/*
 * The order in which states are followed, and what happens where they meet.
 *
 * May include every other folder. Only verifier.c includes this one.
 */
#pragma once

#include "verifier/domain/domain.h"

enum {
	MAX_LOOP_DEPTH = 256,	      /* over all frames */
	MAX_EXPANDED_INSNS = 1 << 22, /* a function counts once for each chain of calls */
	MAX_LISTED_LOOPS = 8,
	PATIENT_ROUNDS = 16, /* of widening; after them a loop is made to end, at any loss */
	LANDMARK_COUNT = 128,
};

/* Loops go by their first instruction, or by the call that runs their callback. */
struct loop_list {
	u32 count, pcs[MAX_LISTED_LOOPS];
};

/* How closely an attempt looks. This decides what can be proved, never whether a proof holds. */
struct policy {
	enum demand demand; /* paths that differ in this stay apart */
	u32 max_alike;	    /* states at one instruction that differ in that alone */
	u32 max_states;	    /* and in all */
	bool tracks_all;    /* forgets no slot, and outside loop heads merges only twins */
	bool splits_ranges; /* follows "x != 5" as "x < 5" and as "x > 5" */
	bool reasons;	    /* with linear inequalities: see premise.h */
	bool unrolls_all;
	struct loop_list unrolled, endless;
};

/* The states that a loop's head has been widened to. */
struct loop_head {
	struct state *states;
	u32 widenings; /* since it was last entered */
	u32 all_widenings;
	bool is_endless; /* following it round by round was tried, and took too long */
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

/* A bound that a jump in a loop puts on a symbol: a good guess at where widening should stop. */
struct landmark {
	u32 symbol;
	u32 bound; /* modulo 2^32 */
	enum landmark_kind kind;
};

struct expectation {
	place_set demanded; /* as the policy has it */
	place_set tested;   /* DEMAND_SOON */
};

struct search {
	struct policy policy;
	u64 expanded_insns;
	struct expectation expected[MAX_FRAMES]; /* by each frame, when it next runs */
	u32 landmark_count;
	VEC(struct loop_head *) heads; /* those that hold states, oldest first */
	struct landmark landmarks[LANDMARK_COUNT];
};

/* cfg.c */
void build_blocks(struct proof *proof, struct routine *routine);

/* demand.c */
struct routine *routine_of(struct proof *proof, const struct function *function);
place_set demanded_at(struct proof *proof, struct routine *routine, enum demand demand, u32 block);

/* distance.c */
#define STATES_DIVERGE (1U << 16)  /* or more: the next jump may send them different ways */
#define STATES_CONFLICT (1U << 20) /* or more: merging would make some value unusable */
#define STATES_CLASH UINT32_MAX	   /* they can never be merged */
/* 0 if they differ in nothing that the policy demands. Stops counting once it has @enough. */
u32 state_distance(struct proof *proof, const struct state *a, const struct state *b, u32 enough);

/* merge.c */
bool state_covers(struct proof *proof, const struct state *outer, const struct state *inner);
/* Makes @state cover @other too. A @loop other than NO_PC widens, the harder the more @rounds. */
void state_merge(struct proof *proof, struct state *state, const struct state *other, u32 loop,
		 u32 rounds);

/* widen.c */
/* @merged covers @old and @next; it gets room to grow further in the direction that it grew. */
void widen_scalar(const struct proof *proof, struct scalar *merged, const struct scalar *old,
		  const struct value *next, u32 rounds);
struct bounds widen_gap(const struct proof *proof, struct bounds merged, struct bounds old,
			const struct value *next, u32 rounds);

/* meet.c: these take over the states that they are given. */
void meet_at(struct proof *proof, struct state **list, struct state *state);
/* Follows the states in @starts once round a loop, and returns those that come back. */
typedef struct state *loop_round(struct proof *proof, void *loop, struct state *starts, u32 round);
#define ANY_ROUND UINT32_MAX
void follow_loop(struct proof *proof, struct loop_head **head, u32 pc, struct state *entries,
		 loop_round *round, void *loop);
bool loop_list_add(struct loop_list *list, u32 pc);
/* Drops the states of all but the first @kept of proof->heads. */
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
