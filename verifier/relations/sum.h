/* Checked sums by the places of their terms, for comparing and merging states. */
#pragma once

#include "verifier/relations/relations.h"

enum { TERM_SPOTS = 3 };

struct spot {
	u8 depth, place;
};

/* Checked sums on their way from two states to the merge of both. */
struct placed_sums {
	u32 count;
	bool may_grow; /* otherwise a sum is lost if the second state proves less of it */
	struct placed_sum {
		struct spot left, right;
		s64 gap;
	} at[(2 * CHECKED_SUMS + 1) * TERM_SPOTS * TERM_SPOTS];
};

/* A value that has no number or offset gives one that has no bounds. */
struct value value_at(const struct state *state, struct spot spot);
void list_pairs(struct placed_sums *list, const struct spot *lefts, u32 left_count,
		const struct spot *rights, u32 right_count);
/* Symbols mean nothing in another state, so @sum goes there as the pairs of places that hold it. */
void place_sum(const struct state *state, const struct checked_sum *sum, struct placed_sums *list);
/* Gives each sum in @list the gap that holds in both states... */
void join_sums(struct proof *proof, const struct state *states[2], struct placed_sums *list);
/* ... and makes them those of @state, which covers both. */
void restore_sums(struct state *state, const struct placed_sums *list);
