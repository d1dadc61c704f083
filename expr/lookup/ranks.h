/*
 * From a word to the number of the stretch that holds it, in a fixed number of loads.
 *
 * The word's high bits choose a cell, through one table or, where the stretches are crowded
 * together, through two. The cell is the answer, or the start of a search that picks one of five
 * at each level. Level k has the start of every 5^k-th stretch, so memory is linear at worst.
 */
#pragma once

#include "expr/lookup/code.h"

enum { MAX_RANK_LEVELS = 14 };

struct ranks {
	u32 shift; /* to the bits that choose a node or, without nodes, a cell */
	bool has_nodes, has_cells, is_clamped;
	u32 first_cell, last_cell; /* without nodes: the values of those bits that have cells */
	u32 level_count;
	struct array nodes, cells, levels[MAX_RANK_LEVELS];
};

/* @starts rise from 0, and words have @bits bits. Up to @spare_cells may be spent to save a third
 * load. */
void ranks_build(struct compiler *c, struct ranks *ranks, const u32 *starts, u32 count, u32 bits,
		 u32 spare_cells);

/* Replaces the word in R_VALUE. */
void ranks_emit(struct compiler *c, const struct ranks *ranks);
