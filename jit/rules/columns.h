/* The bytes of a loop's fields that its classifier looks at. */
#pragma once

#include "jit/rules/loop.h"
#include "runtime/rules/classifier.h"

/* A round that is skipped saves about this share of a lookup. */
enum { ROUNDS_FOR_LOOKUP = 8 };

/* A byte of a field. If it @saturates, it is 255 whenever a higher byte is not 0. */
struct column {
	u32 field;
	u8 byte;
	bool saturates;
};

struct columns {
	struct column at[MAX_COLUMNS];
	u32 count;
};

/* The values of a column that a box allows. */
struct byte_test {
	u8 min, max, mask, bits;
};

struct byte_test byte_test_for(const struct box *box, struct column column);

static inline bool byte_passes(struct byte_test test, u32 value)
{
	return (value >= test.min) & (value <= test.max) & ((value & test.mask) == test.bits);
}

static inline bool passes_any_byte(struct byte_test test)
{
	return !test.min && test.max == UINT8_MAX && !test.mask;
}

/*
 * Returns whether a classifier with those columns is likely to save time. If none helps, there is
 * one of NO_FIELD, which is 0.
 */
bool choose_columns(const struct rule_loop *loop, struct columns *columns);

/* key.c */

/* Gives each column its place in the key. */
void lay_out_key(const struct columns *columns, struct classifier *classifier);

/* Sets the key's @words, from the values of the columns' @fields. */
void make_key(struct ir *ir, const struct columns *columns, struct node *const *fields,
	      struct node **words);

/* table.c: in the memory of the code that is being made. */
struct classifier *make_classifier(const struct rule_loop *loop, const struct columns *columns);

/* skip.c */
void add_skips(const struct rule_loop *loop, const struct columns *columns,
	       struct classifier *classifier);
