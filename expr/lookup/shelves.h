/* The inside of a classifier, shared by the files that plan it, make its tables and emit it. */
#pragma once

#include "expr/lookup/boxes.h"
#include "expr/lookup/classifier.h"
#include "expr/lookup/places.h"

/* A vector is 128 bits. Those above its boxes hold, for an anchor, the page's number. */
enum { PAGE_BOXES = 112, VECTOR_BITS = 128, PAGE_NUMBER_BITS = VECTOR_BITS - PAGE_BOXES };

enum { PAGE_ROWS = 256 /* that indexes of one byte can tell apart */ };

/* The classes after those of values. See struct reading. */
enum { CLASS_CUT, CLASS_OPEN, CLASS_ABSENT, OTHER_CLASSES };

/* Finds the one bit of a word: the top 5 bits of the product differ for each. */
enum { DE_BRUIJN = 0x077cb531, DE_BRUIJN_SHIFT = 27 };

enum { MAX_COLUMNS = 16, MAX_AXES = 32 };

/*
 * A column that only asks for a few values, as that of the protocol does, is *minor*. It needs no
 * vectors: those of another axis, the *carrier*, come in a *plane* for each mix of minor classes.
 */
enum { MAX_MINOR_VALUES = 3, MAX_PLANES = 8 };

/* One word of a column. */
struct axis {
	const struct column *column;
	u32 word;
	u32 value_classes;
	bool is_direct; /* a value is its own class */
	struct ranks ranks;
	/* Of a minor axis: value i is class i + 1, and all else, even no value, is class 0. */
	u32 values[MAX_MINOR_VALUES];
	u32 plane_step; /* 0 for any other */
	/* By box, in classes. Where a box has no term there are no intervals, not even none. */
	struct word_test *tests;
};

struct column {
	const struct field *field;
	u32 mask;
	bool is_negated;
	bool is_needed; /* no box matches without a place, whose first word is known */
	u32 turns, first_axis, axis_count;
};

struct page {
	u32 first_class; /* of the anchor */
	u32 count;
	u32 boxes[PAGE_BOXES]; /* rising, in the end */
};

/*
 * Where the vectors of one axis are for one shelf. Row (page * stride + class) is the vector, or,
 * if most would be repeats, it is in @indexes and leads to the vector.
 */
struct vectors {
	bool is_used, has_indexes;
	u32 stride, plane_rows;
	struct array indexes, rows;
};

struct shelf {
	const struct axis *anchor, *carrier; /* or NULL */
	VEC(struct page) pages;
	struct vectors vectors[MAX_AXES];
	struct array priorities; /* by page and then by the hash of a bit */
};

struct classifier {
	u32 box_count;
	const u32 *rules; /* by box */
	u32 column_count, axis_count, plane_count;
	struct column columns[MAX_COLUMNS];
	struct axis axes[MAX_AXES];
	VEC(struct shelf) shelves; /* those with no anchor come last, in the order of their rules */
};

/* In layers, the classes of each turn are used before the next is read. */
static inline u32 stored_turns(const struct field *field)
{
	return field->in_layers ? 1 : field_turns(field);
}

static inline u32 class_count(const struct axis *axis)
{
	return axis->value_classes + OTHER_CLASSES;
}

/* prune.c, axes.c: @terms has a row of the classifier's columns for each box. */
void columns_prune(struct compiler *c, struct classifier *classifier,
		   const struct term *const *terms);
void axes_build(struct compiler *c, struct classifier *classifier, const struct term *const *terms);

/* Whether a packet has at most one class on each axis of @column, and boxes pass by having it. */
static inline bool is_simple(const struct column *column)
{
	return column->turns == 1 && !column->field->in_layers && !column->is_negated;
}

/* shelves.c */
void shelves_plan(struct compiler *c, struct classifier *classifier);

/* vectors.c */
void vectors_build(struct compiler *c, const struct classifier *classifier, struct shelf *shelf);
