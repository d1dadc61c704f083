/* The test that some place of a field is in a set. The tests of one set share its tables. */
#pragma once

#include "expr/compiler.h"
#include "expr/lookup/intervals.h"

struct set;

/* Both take intervals that have been merged, and at least one. Keys have several words. */
struct set *set_of_words(struct compiler *c, interval_list intervals);
struct set *set_of_keys(struct compiler *c, wide_interval_list prefixes);

/* The word of a field of one is masked first. */
const struct test *set_test(struct compiler *c, struct set *set, const struct field *field,
			    u32 mask);
