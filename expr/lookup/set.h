/* The test that some place of a field is in a set. The tests of one set share its tables. */
#pragma once

#include "expr/compiler.h"
#include "expr/lookup/intervals.h"

struct set;

/* Each has been merged. @words are for a field of one word, and @prefixes for a longer one. */
struct set *set_new(struct compiler *c, interval_list words, wide_interval_list prefixes);

/* A part of the set is left out if its field is NULL. The word of @narrow is masked first. */
const struct test *set_test(struct compiler *c, struct set *set, const struct field *narrow,
			    u32 mask, const struct field *wide);

enum { MAX_SET_PARTS = 2 };

struct set_part {
	const struct field *field;
	u32 mask;
	const struct interval *words; /* NULL for a field of several */
	u32 count;
};

/* Describes a test that set_test() has made, and returns 0 for any other lookup. */
u32 set_parts(const struct test *test, struct set_part parts[MAX_SET_PARTS]);
