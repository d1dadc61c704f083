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
