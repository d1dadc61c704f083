/*
 * runtime/rules/: finding the next round of a loop over rules that may matter for a packet.
 *
 * A classifier is a list of *entries*, each of which belongs to a round and allows some values of
 * each byte of a key. A byte that it looks at is a *column*. Each value of a column has a *row*,
 * with a bit for each entry that allows it, and a key passes the entries that are in all of its
 * rows (Lakshman and Stiliadis, "High-speed policy-based packet forwarding using efficient
 * multi-dimensional range matching").
 *
 * jit/rules/ makes classifiers. They never change afterwards.
 */
#pragma once

#include "runtime/maps/finder.h"

enum {
	MAX_COLUMNS = 32,
	BYTE_VALUES = 256,
	LINE_ENTRIES = CACHE_LINE * 8,
	PAGE_LINES = 4, /* of a row are looked at together */
};

struct classifier_column {
	u16 in_key, in_tile; /* the byte's offset from a key's start, alone and among a tile's */
	u32 row_offsets[BYTE_VALUES];
};

static inline void place_column(struct classifier_column *column, u32 word, u32 byte)
{
	column->in_key = (u16)(word * sizeof(u32) + byte);
	column->in_tile = (u16)(word * sizeof(tile_row) + byte);
}

struct classifier {
	u32 column_count; /* at least 1 */
	u32 row_lines;	  /* a page or less, or whole pages */
	u32 word_count;	  /* of a key */
	u32 round_count;
	const u8 *rows;
	/* By entry: from its round to the end. There is a 0 for each spare bit of a row, and one
	 * more. */
	const u16 *rounds_left;
	const u16 *first_entries; /* by round, and for the end: how many entries come before */
	struct classifier_column columns[];
};

/* For one instruction set. Both give the rounds_left of the first entry that a key passes. */
struct classifier_kernels {
	bool (*is_usable)(void);
	struct finder_ops first;
	struct finder_ops next; /* a word after the key is a round; earlier ones do not count */
};

/* Fastest first, up to a NULL. The last is usable on any processor. */
extern const struct classifier_kernels *const all_classifier_kernels[];

extern const struct classifier_kernels avx512_classifier, avx2_classifier;

const struct classifier_kernels *fastest_classifier_kernels(void);
