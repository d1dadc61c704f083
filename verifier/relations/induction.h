/*
 * Equations between two values that a loop moves in step and what they were before it, as in
 * "p - i == text". Linear reasoning keeps them, by place, in the states at a loop's head.
 */
#pragma once

#include "verifier/relations/linear.h"
#include "verifier/relations/sum.h"

enum { MAX_INDUCTIONS = 4 };

struct inductions {
	u32 count;
	struct induction {
		struct spot spots[2];
		s16 factors[2];
		struct linear sum; /* of the multiples; in symbols that the state's premises pin */
	} at[MAX_INDUCTIONS];
};

/* Those that hold in both states, of the first one's own or else of @guesses, which lack sums. */
const struct inductions *join_inductions(struct proof *proof, const struct state *states[2],
					 const struct inductions *guesses);
bool inductions_are_covered(struct proof *proof, const struct state *outer,
			    const struct state *inner);
/* Makes premises of them, in a state that is about to be stepped. */
void assume_inductions(struct proof *proof, struct state *state);
