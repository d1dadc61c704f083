/*
 * Where values came from, so that a use can mark the checkpoints that it depends on.
 *
 * Each cell of a checkpoint has an origin of its own, which follows from the one that the value
 * had before. Arithmetic and comparisons join two. A later path need agree with a checkpoint only
 * on cells that were read, and on the bounds only of numbers that were needed.
 *
 * A mark passes on to all that an origin follows from. Origin 0 is that of constants.
 */
#pragma once

#include "verifier/linux/model.h"

enum __attribute__((packed)) mark { MARK_NONE, MARK_READ, MARK_NEEDED };

struct origin {
	u32 from[2];
	enum mark mark;
	bool is_overlay; /* of a slot that was written in part: the second is only ever read */
};

static inline enum mark mark_of(const struct model *model, u32 origin)
{
	return model->origins.at[origin].mark;
}

u32 origin_add(struct model *model, struct origin origin);
u32 origin_join(struct model *model, u32 a, u32 b);
u32 origin_overlay(struct model *model, u32 written, u32 beneath);
void origin_mark(struct model *model, u32 origin, enum mark mark);

/* The verdict depends on the bounds of @cell, if that is a number. */
static inline void need_bounds(struct model *model, const struct cell *cell)
{
	origin_mark(model, cell->origin, MARK_NEEDED);
}
