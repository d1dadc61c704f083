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

/* Its words lie @stride words apart. */
struct key {
	const u32 *start;
	size_t stride;
};

/* The bits of some entries, and after them one that is set. */
union passed {
	words vectors[PAGE_VECTORS];
	u64 each[PAGE_VECTORS * VECTOR_WORDS + 1];
};

IN_LINE const words *row_for(const struct classifier *c, u32 column, struct key key, const u8 *page)
{
	const u8 *word = (const u8 *)&key.start[c->columns[column].word * key.stride];

	return (const words *)(page + c->row_offsets[column][word[c->columns[column].byte]]);
}

/* Looks at @count vectors of each row. Returns a bit for each word of @passed that is not 0. */
IN_LINE u64 intersect(const struct classifier *c, struct key key, const u8 *page, u32 count,
		      union passed *passed)
{
	const words *row = row_for(c, 0, key, page);
	u64 nonzero = BIT(count * VECTOR_WORDS);
	words common[PAGE_VECTORS];

#pragma GCC unroll 16
	for (u32 i = 0; i < count; i++)
		common[i] = row[i];
	for (u32 column = 1; column < c->column_count; column++) {
		row = row_for(c, column, key, page);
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

/* No branch depends on the key unless rows have whole pages. */
IN_LINE u32 classify(const struct classifier *c, struct key key, bool has_round)
{
	_Static_assert(PAGE_LINES == 4, "each shorter row has a case");
	const u32 page_entries = PAGE_LINES * LINE_ENTRIES;
	const u32 round = has_round ? key.start[c->word_count * key.stride] : 0;
	u32 entry = has_round ? c->first_entries[MIN(round, c->round_count)] : 0;

	if (c->row_lines == 1)
		return c->rounds_left[first_in_page(c, key, c->rows, 1, entry)];
	if (c->row_lines == 2)
		return c->rounds_left[first_in_page(c, key, c->rows, 2, entry)];
	if (c->row_lines == 3)
		return c->rounds_left[first_in_page(c, key, c->rows, 3, entry)];
	while (entry < c->row_lines * LINE_ENTRIES) {
		const u32 start = entry / page_entries * page_entries;

		entry = start +
			first_in_page(c, key, c->rows + start / 8, PAGE_LINES, entry - start);
		if (entry < start + page_entries)
			break;
	}
	return c->rounds_left[entry];
}

IN_LINE void classify_tile(const struct classifier *c, u64 lanes, const tile_row *keys,
			   u32 *restrict found, bool has_round)
{
	for_each_bit(lane, lanes)
		found[lane] = classify(c, (struct key){ (const u32 *)keys + lane, TILE_PACKETS },
				       has_round);
}

static TARGET u32 find_first(void *classifier, const u32 *key)
{
	return classify(classifier, (struct key){ key, 1 }, false);
}

static TARGET u32 find_next(void *classifier, const u32 *key)
{
	return classify(classifier, (struct key){ key, 1 }, true);
}

static TARGET void find_many_first(void *classifier, u64 lanes, const tile_row *keys,
				   tile_row found)
{
	classify_tile(classifier, lanes, keys, found, false);
}

static TARGET void find_many_next(void *classifier, u64 lanes, const tile_row *keys, tile_row found)
{
	classify_tile(classifier, lanes, keys, found, true);
}

#define KERNELS .first = { find_first, find_many_first }, .next = { find_next, find_many_next }
