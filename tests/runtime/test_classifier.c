/* Each instruction set's kernels find what a search bit by bit does, in rows of any length. */
#include "base/bitset.h"
#include "runtime/rules/classifier.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum {
	MOST_LINES = 3 * PAGE_LINES,
	MOST_ENTRIES = MOST_LINES * LINE_ENTRIES,
	ROWS = 32,
	WORDS = 3
};

/* Each entry is a round. */
struct tables {
	_Alignas(CACHE_LINE) u64 rows[ROWS][BITSET_WORDS(MOST_ENTRIES)];
	u16 rounds_left[MOST_ENTRIES + 1], first_entries[MOST_ENTRIES + 1];
};

/* A key passes about one entry. */
static void fill_tables(struct random *random, struct tables *t, u32 entries, u32 columns)
{
	memset(t, 0, sizeof(*t));
	for (u32 entry = 0; entry <= entries; entry++) {
		t->rounds_left[entry] = (u16)(entries - entry);
		t->first_entries[entry] = (u16)entry;
	}
	for (u32 i = 0; i < 1 + columns * columns / 4; i++) {
		const u64 entry = random_below(random, entries) & (i % 2 ? ~0 : ~63);

		for (u32 row = 0; row < ROWS; row++)
			if (random_percent(random, 75))
				bitset_add(t->rows[row], entry);
	}
}

static struct classifier *any_classifier(struct random *random, struct tables *t, u32 lines)
{
	const u32 columns = 1 + random_below(random, MAX_COLUMNS);
	struct classifier *c = malloc(sizeof(*c) + columns * sizeof(*c->columns));

	assert_non_null(c);
	*c = (struct classifier){ .column_count = columns,
				  .row_lines = lines,
				  .word_count = WORDS,
				  .round_count = lines * LINE_ENTRIES - random_below(random, 2),
				  .rows = (const u8 *)t->rows,
				  .rounds_left = t->rounds_left,
				  .first_entries = t->first_entries };
	fill_tables(random, t, c->round_count, columns);
	for (u32 i = 0; i < columns; i++) {
		const u32 place = random_below(random, WORDS * sizeof(u32));

		place_column(&c->columns[i], place / sizeof(u32), place % sizeof(u32));
		for (u32 value = 0; value < BYTE_VALUES; value++)
			c->columns[i].row_offsets[value] =
				random_below(random, ROWS) * sizeof(*t->rows);
	}
	return c;
}

static u32 search(const struct classifier *c, const u32 *key, u32 entry)
{
	for (; entry < c->round_count; entry++) {
		bool passes = true;

		for (u32 i = 0; passes && i < c->column_count; i++) {
			const u8 value = ((const u8 *)key)[c->columns[i].in_key];

			passes = bitset_has(
				(const u64 *)(c->rows + c->columns[i].row_offsets[value]), entry);
		}
		if (passes)
			return c->round_count - entry;
	}
	return 0;
}

/* Half of the searches start at or just after the first match. */
static void assert_tile(struct random *random, const struct classifier_kernels *kernels,
			struct classifier *c)
{
	_Alignas(16) tile_row keys[WORDS + 1], firsts, nexts;
	const u64 lanes = random_u64(random);
	u32 wanted[TILE_PACKETS][2] = { 0 };

	random_fill(random, keys, sizeof(keys));
	for_each_bit(lane, lanes) {
		u32 key[WORDS + 1] = { keys[0][lane], keys[1][lane], keys[2][lane] };

		wanted[lane][0] = search(c, key, 0);
		key[WORDS] = lane % 2 ? c->round_count - wanted[lane][0] + random_below(random, 2) :
					random_below(random, c->round_count);
		keys[WORDS][lane] = key[WORDS];
		wanted[lane][1] = search(c, key, key[WORDS]);
		assert_int_equal(kernels->first.find(c, key), wanted[lane][0]);
		assert_int_equal(kernels->next.find(c, key), wanted[lane][1]);
	}
	kernels->first.find_many(c, lanes, keys, firsts);
	kernels->next.find_many(c, lanes, keys, nexts);
	for_each_bit(lane, lanes) {
		assert_int_equal(firsts[lane], wanted[lane][0]);
		assert_int_equal(nexts[lane], wanted[lane][1]);
	}
}

static void kernels_find_the_first_entry(void **state UNUSED)
{
	static const u32 lengths[] = { 1, 2, 3, PAGE_LINES, MOST_LINES };
	static struct tables tables;
	struct random random = { 1 };

	for (u32 i = 0; i < 6 * ARRAY_SIZE(lengths); i++) {
		struct classifier *c =
			any_classifier(&random, &tables, lengths[i % ARRAY_SIZE(lengths)]);

		for (size_t k = 0; all_classifier_kernels[k]; k++)
			if (all_classifier_kernels[k]->is_usable())
				assert_tile(&random, all_classifier_kernels[k], c);
		free(c);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_find_the_first_entry),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
