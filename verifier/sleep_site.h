/*
 * What a flow program keeps while it sleeps at one call of kelp_next(), as one chain
 * of calls reaches it. It is in bytecode terms, so any engine can thaw what another
 * froze. Every register and slot that is not listed wakes as 0.
 */
#pragma once

#include "base/arena.h"
#include "bytecode/insn.h"
#include "verifier/stack_map.h"

enum { MAX_SLEEP_SITES = 4096, MAX_FROZEN_WORDS = 2048 };

/* A frozen pointer to the stack counts from the entry's r10, with this bit flipped to avoid 0. */
#define FROZEN_STACK_ORIGIN BIT(62)

/* A word of 0 is frozen as it is, whatever its kind. */
enum frozen_kind {
	FROZEN_VALUE, /* a value of the heap, less the root's offset */
	FROZEN_INTERIOR,
	FROZEN_STACK,
	FROZEN_PLAIN,
};

struct frozen_word {
	struct root place;
	enum frozen_kind kind;
};

struct sleep_site {
	u32 index;		       /* in facts->sleeps */
	u32 depth;		       /* of the frame that calls kelp_next() */
	u32 pcs[MAX_FRAMES];	       /* of the call that each frame is in */
	VEC(struct frozen_word) words; /* in the order of their kinds */
	struct sleep_survey *survey;   /* the verifier's own */
	/* Those in which it wakes, for checking frames from a file: see sleep_state.h. */
	const struct sleep_state *states;
	bool lacks_states; /* they were too many to keep */
};
