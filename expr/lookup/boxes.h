/*
 * Clauses as *boxes*. A box is an and of *terms*, each of which says that some place of a field
 * has a value from a set, or that none has. A clause with an or in it is several boxes.
 */
#pragma once

#include "expr/lookup/code.h"
#include "expr/lookup/intervals.h"

struct word_test {
	const struct interval *intervals; /* merged */
	u32 count;
	bool is_unread; /* it holds for every word, even an unknown one */
};

struct term {
	const struct field *field;
	u32 mask; /* for a field of one word */
	bool is_negated;
	struct word_test *words;
};

/* Boxes share the terms that they begin with. */
struct term_chain {
	const struct term *term;
	const struct term_chain *earlier;
	u32 length;
};

typedef VEC(const struct term_chain *) box_list;

/* Replaces @boxes. Fails if they would be out of proportion to the clause. */
bool boxes_of(struct compiler *c, const struct test *clause, box_list *boxes);
