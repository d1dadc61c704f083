/* Whether the path is, as far as matters, one that has been at the same place before. */
#pragma once

#include "verifier/linux/origin.h"

enum likeness {
	LIKE_WHERE_NEEDED,
	LIKE_WHERE_READ, /* for a loop, whose later rounds may yet need more */
	LIKE_EXACTLY,
};

/* Visits each cell of @snapshot as @old, and the path's at that place as @now. */
#define for_each_pair(old, now, snapshot, model)                            \
	for (struct pairing pair_ = { .old = (snapshot)->cells };           \
	     next_pair(&pair_, snapshot, model);)                           \
		for (const struct cell *old = pair_.old++; old; old = NULL) \
			for (struct cell *now = pair_.now; now; now = NULL)

struct pairing {
	const struct cell *old;
	struct cell *now;
	u32 depth, place;
	struct cell blank; /* stands for a slot that the path has not used */
};

static inline bool next_pair(struct pairing *pair, const struct snapshot *snapshot,
			     struct model *model)
{
	if (pair->place == snapshot->at.frames[pair->depth].cell_count) {
		pair->place = 0;
		pair->depth++;
	}
	if (pair->depth > snapshot->at.depth)
		return false;
	pair->now = pair->place < model->at.frames[pair->depth].cell_count ?
			    &model->cells[pair->depth][pair->place] :
			    &pair->blank;
	pair->place++;
	return true;
}

bool have_same_callers(const struct position *a, const struct position *b);
bool snapshot_covers(struct model *model, const struct snapshot *snapshot, enum likeness likeness);
