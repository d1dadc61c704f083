/* Sets of values of fields. Nothing here changes once it is made, so parts are shared. */
#pragma once

#include "base/arena.h"

/* A field's value is from @min to @max, and has @bits under @mask. */
struct term {
	u32 field;
	u64 min, max, mask, bits;
};

/* Where all of some terms hold. They are sorted by field, one for each. NULL stands for nowhere. */
struct box {
	u32 count;
	struct term terms[];
};

/* Where any of some boxes does. */
struct boxes {
	u32 count;
	const struct box *const *at;
};

extern const struct box whole_box;
extern const struct boxes everywhere, nowhere;

static inline size_t box_size(u32 count)
{
	return sizeof(struct box) + count * sizeof(struct term);
}

/* NULL if @box says nothing of @field. */
const struct term *box_term(const struct box *box, u32 field);
bool boxes_are_equal(const struct box *a, const struct box *b);

/* These two may give more than they should, but never less. */
const struct box *box_with(struct arena *arena, const struct box *box, struct term term);

/* A test has two outcomes. Each is only possible within one of @sides, and leads to one of @ends.
 */
const struct boxes *boxes_of_fork(struct arena *arena, const struct box *const sides[2],
				  const struct boxes *const ends[2]);
