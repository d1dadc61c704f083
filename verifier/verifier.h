/* A program to facts, or to one explained refusal. */
#pragma once

#include <stdio.h>

#include "verifier/facts.h"

struct state;

/*
 * Sees a state that the proof uses at the instruction at @pc, before that runs.
 * Whatever a run can hold there lies within one of the states seen for @frame.
 * The state is described in verifier/domain/state.h, and lasts for the call only.
 */
typedef void state_observer(void *context, const struct frame_facts *frame, u32 pc,
			    const struct state *state);

struct verify_options {
	bool has_exact_len; /* otherwise a packet has 0 to KELP_MAX_PACKET bytes */
	u32 exact_len;
	u32 cpus;	   /* that may run the program; 0 is 1 */
	u64 budget;	   /* the most work to spend; 0 for the usual amount */
	bool must_reason;  /* skips the attempts that do not, so that tests reach those that do */
	bool must_share;   /* frames, as in a large program; for tests too */
	bool must_make_up; /* addresses, though the program may need none; likewise */
	bool may_guard;	   /* what cannot be proved */
	bool finds_liberties;	 /* in a program that is accepted */
	u32 first_guard;	 /* the number to count guards from */
	FILE *states;		 /* if set, gets the state at each instruction */
	FILE *json;		 /* if set, gets the outcome as one JSON object */
	state_observer *observe; /* if set, sees every state of the final proof */
	void *observer;
	const struct timer_callback
		*timer; /* the verifier's own: the entry, if not the program's */
};

/* Release @facts afterwards even if this fails. They point into @program. */
int verify(const struct program *program, const struct verify_options *options, struct facts *facts,
	   struct kelp_error *error);
void facts_release(struct facts *facts);
