/*
 * The kernels, for any width of vector. The includer defines TARGET, the type `words`, and
 * nonzero_words(), which gives a bit for each. It gets KERNELS, an initialiser.
 */
#pragma once

#include "base/bitset.h"

#define IN_LINE static inline __attribute__((always_inline)) TARGET

enum {
	VECTOR_WORDS = sizeof(words) / sizeof(u64),
	LINE_VECTORS = CACHE_LINE / sizeof(words),
	PAGE_VECTORS = PAGE_LINES * LINE_VECTORS,
};

struct key {
	const u32 *start;
	bool is_in_tile;
};

/* The bits of some entries, and after them one that is set. */
union passed {
	words vectors[PAGE_VECTORS];
	u64 each[PAGE_VECTORS * VECTOR_WORDS + 1];
};

IN_LINE const words *row_for(const struct classifier_column *column, struct key key, const u8 *page)
{
	const u8 value = ((const u8 *)key.start)[key.is_in_tile ? column->in_tile : column->in_key];

	return (const words *)(page + column->row_offsets[value]);
}

/* Looks at @count vectors of each row. Returns a bit for each word of @passed that is not 0. */
IN_LINE u64 intersect(const struct classifier *c, struct key key, const u8 *page, u32 count,
		      union passed *passed)
{
	const struct classifier_column *column = c->columns, *const end = column + c->column_count;
	const words *row = row_for(column, key, page);
	u64 nonzero = BIT(count * VECTOR_WORDS);
	words common[PAGE_VECTORS];

#pragma GCC unroll 16
	for (u32 i = 0; i < count; i++)
		common[i] = row[i];
	while (++column != end) {
		row = row_for(column, key, page);
#pragma GCC unroll 16
		for (u32 i = 0; i < count; i++)
			common[i] &= row[i];
	}
#pragma GCC unroll 16
	for (u32 i = 0; i < count; i++) {
		passed->vectors[i] = common[i];
		nonzero |= (u64)nonzero_words(common[i]) << i * VECTOR_WORDS;
	}
	passed->each[(size_t)count * VECTOR_WORDS] = 1;
	return nonzero;
}

/* The first entry from @least on that passes, or else the number of bits in @lines. */
IN_LINE u32 first_in_page(const struct classifier *c, struct key key, const u8 *page, u32 lines,
			  u32 least)
{
	union passed passed;
	u64 nonzero = intersect(c, key, page, lines * LINE_VECTORS, &passed);
	u32 word = least / 64;

	if (least) {
		passed.each[word] &= ~0ULL << least % 64;
		nonzero &= ~0ULL << (word + !passed.each[word]);
	}
	word = (u32)__builtin_ctzll(nonzero);
	return word * 64 + (u32)__builtin_ctzll(passed.each[word]);
}

/* Rows of under a page have so many @lines, and then no branch depends on the key. */
IN_LINE u32 classify(const struct classifier *c, struct key key, bool has_round, u32 lines)
{
	const u32 page_entries = PAGE_LINES * LINE_ENTRIES;
	const size_t round_word = (size_t)c->word_count * (key.is_in_tile ? TILE_PACKETS : 1);
	u32 entry = has_round ? c->first_entries[MIN(key.start[round_word], c->round_count)] : 0;

	if (lines < PAGE_LINES)
		return c->rounds_left[first_in_page(c, key, c->rows, lines, entry)];
	while (entry < c->row_lines * LINE_ENTRIES) {
		const u32 start = entry / page_entries * page_entries;

		entry = start +
			first_in_page(c, key, c->rows + start / 8, PAGE_LINES, entry - start);
		if (entry < start + page_entries)
			break;
	}
	return c->rounds_left[entry];
}

IN_LINE void classify_lanes(const struct classifier *c, u64 lanes, struct key first,
			    u32 *restrict found, bool has_round, u32 lines)
{
	for_each_bit(lane, lanes)
		found[lane] = classify(c, (struct key){ first.start + lane, first.is_in_tile },
				       has_round, lines);
}

IN_LINE void classify_all(const struct classifier *c, u64 lanes, struct key first, u32 *found,
			  bool has_round)
{
	_Static_assert(PAGE_LINES == 4, "each shorter row has a case");
	if (c->row_lines == 1)
		classify_lanes(c, lanes, first, found, has_round, 1);
	else if (c->row_lines == 2)
		classify_lanes(c, lanes, first, found, has_round, 2);
	else if (c->row_lines == 3)
		classify_lanes(c, lanes, first, found, has_round, 3);
	else
		classify_lanes(c, lanes, first, found, has_round, PAGE_LINES);
}

IN_LINE u32 classify_one(const struct classifier *c, const u32 *key, bool has_round)
{
	u32 found = 0;

	classify_all(c, 1, (struct key){ key, false }, &found, has_round);
	return found;
}

static TARGET u32 find_first(void *classifier, const u32 *key)
{
	return classify_one(classifier, key, false);
}

static TARGET u32 find_next(void *classifier, const u32 *key)
{
	return classify_one(classifier, key, true);
}

static TARGET void find_many_first(void *classifier, u64 lanes, const tile_row *keys,
				   tile_row found)
{
	classify_all(classifier, lanes, (struct key){ (const u32 *)keys, true }, found, false);
}

static TARGET void find_many_next(void *classifier, u64 lanes, const tile_row *keys, tile_row found)
{
	classify_all(classifier, lanes, (struct key){ (const u32 *)keys, true }, found, true);
}

#define KERNELS \
	.first = { find_first, find_many_first, NULL }, .next = { find_next, find_many_next, NULL }
