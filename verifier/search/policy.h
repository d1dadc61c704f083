/* What the files of the search share, and the ladder of attempts that verifier.c climbs. */
#pragma once

#include "verifier/search/search.h"
#include "verifier/walk/cover.h"

enum {
	MAX_LISTED_LOOPS = 8,
	PATIENT_ROUNDS = 16, /* of widening; after them a loop is made to end, at any loss */
	LANDMARK_COUNT = 128,
};

/* Loops go by their first instruction, or by the call that runs their callback. */
struct loop_list {
	u32 count, pcs[MAX_LISTED_LOOPS];
};

struct focus {
	u64 *insns;	       /* a bit for each */
	u64 slots[MAX_FRAMES]; /* by depth: those that it reads through pointers */
	u32 jumps;	       /* to add next */
	u32 lessons;	       /* how often it has grown */
	bool has_length;       /* the packet's */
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
	bool is_patient; /* with a loop that it follows round by round */
	u8 rung;	 /* of the ladder */
	struct focus focus;
	struct loop_list unrolled, endless;
};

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

/* One merge, of a left and a right state. */
struct meeting {
	struct proof *proof;
	const struct state *states[2];
	struct length left, right, both;
	u32 loop, rounds;
	struct pairings symbols, objects;
};

struct search {
	struct meeting meeting; /* the merge that is under way */
	struct policy policy;
	struct expectation expected[MAX_FRAMES]; /* by each frame, when it next runs */
	u64 *sliced; /* a bit for each instruction whose result flows into the focus */
	u64 first_work;
	bool is_crowded; /* states were merged for want of room */
	u32 landmark_count;
	struct landmark landmarks[LANDMARK_COUNT];
};

/* ladder.c */
struct policy first_policy(const struct verify_options *options);
/* Changes @policy to one that might get past the refusal of @proof; false if there is none. */
bool look_closer(struct policy *policy, const struct proof *proof);

/* focus.c: the last four return whether they have changed @policy. */
void prepare_focus(struct proof *proof);
bool may_refocus(const struct policy *policy, const struct proof *proof);
bool focus_on_refusal(struct policy *policy, const struct proof *proof);
bool focus_on_slots(struct policy *policy, const struct proof *proof);
bool make_room(struct policy *policy, const struct proof *proof);
bool focus_on_path(struct policy *policy, const struct proof *proof);

/* unroll.c */
bool loop_list_add(struct loop_list *list, u32 pc);

/* distance.c */
#define STATES_DIVERGE (1U << 16)  /* or more: the next jump may send them different ways */
#define STATES_CONFLICT (1U << 20) /* or more: merging would make some value unusable */
#define STATES_CLASH UINT32_MAX	   /* they can never be merged */
/* 0 if they differ in nothing that the policy demands. Stops counting once it has @enough. */
u32 state_distance(struct proof *proof, const struct state *a, const struct state *b, u32 enough);
/* The same for all states at a distance of 0. */
u32 state_sketch(struct proof *proof, const struct state *state);

/* widen.c */
/* @merged covers @old and @next; it gets room to grow further in the direction that it grew. */
void widen_scalar(const struct proof *proof, struct scalar *merged, const struct scalar *old,
		  const struct value *next, u32 rounds);
struct bounds widen_gap(const struct proof *proof, struct bounds merged, struct bounds old,
			const struct value *next, u32 rounds);

/* merge_relations.c */
/* @level is the loop that the second state has just gone round, or 0. */
void merge_ties(struct value *merged, const struct value *values[2], const struct state *states[2],
		u32 level, bool widens);
void guess_inductions(const struct state *states[2], struct inductions *list);
void list_common_sums(const struct state *states[2], struct arrival arrival,
		      struct placed_sums *list);
