/* Fields as the keys of lookups: what their tests hold for, and the code that reads them. */
#pragma once

#include "expr/lookup/code.h"
#include "expr/lookup/intervals.h"

u32 field_turns(const struct field *field);
u32 field_bits(const struct field *field, u32 word); /* no value of that word has more */

/* The words that pass a range once they are masked. A prefix needs no mask, but all ones. */
struct masked_interval {
	u32 mask;
	struct interval interval; /* reversed if it is empty */
};

struct masked_interval range_interval(const struct field *field, u32 word, struct range range);

/* Whether a test of a field of several words is for a prefix, and which. */
bool test_is_prefix(const struct test *test, struct wide_interval *prefix);

/* Whether @guard is plainly false where @value is in @range, or where @other is true. */
bool guard_excludes(const struct test *guard, const struct value *value, struct range range);
bool guards_exclude(const struct test *guard, const struct test *other);

/* Whether two fields can be read as one, since no packet or layer has both. */
bool fields_take_turns_alike(const struct field *a, const struct field *b);

/*
 * Where the reading of one turn ends, unless it goes on with all the words. At the first word
 * that is unknown it is *cut* if a test of that word must fail, and *open* if one must pass.
 */
struct reading {
	const struct field *field;
	u32 turn, word_count;
	bool is_hopeful; /* what is unknown passes, to tell whether a test may be true */
	s16 words;	 /* as for word_variable(): where those that are known go */
	u32 absent, cut[MAX_FIELD_WORDS], open[MAX_FIELD_WORDS];
};

void emit_reading(struct compiler *c, const struct reading *reading);
