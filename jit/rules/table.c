/* A loop's entries as a classifier. The values of a column that have equal rows share one. */
#include "base/bitset.h"
#include "jit/rules/columns.h"

struct table {
	const struct rule_loop *loop;
	u32 row_words;
	u64 *column; /* the row of each value, for one column at a time */
	u64 *any;    /* ... and the entries that allow them all */
};

static u64 *row_of(const struct table *t, u32 value)
{
	return t->column + (size_t)value * t->row_words;
}

static void fill_column(const struct table *t, struct column column)
{
	memset(t->column, 0, sizeof(u64) * BYTE_VALUES * t->row_words);
	memset(t->any, 0, sizeof(u64) * t->row_words);
	for (u32 entry = 0; entry < t->loop->entries.count; entry++) {
		const struct byte_test test = byte_test_for(t->loop->entries.at[entry].box, column);

		if (passes_any_byte(test)) {
			bitset_add(t->any, entry);
			continue;
		}
		for (u32 value = test.min; value <= test.max; value++)
			if (byte_passes(test, value))
				bitset_add(row_of(t, value), entry);
	}
	for (u32 value = 0; value < BYTE_VALUES; value++)
		for (u32 i = 0; i < t->row_words; i++)
			row_of(t, value)[i] |= t->any[i];
}

/* Adds the column's distinct rows to the @size bytes at @rows, and returns their new size. */
static u32 add_rows(const struct table *t, u8 *rows, u32 size, u32 *offsets)
{
	const u32 row_bytes = t->row_words * sizeof(u64), start = size;

	for (u32 value = 0; value < BYTE_VALUES; value++) {
		u32 at = start;

		while (at < size && memcmp(rows + at, row_of(t, value), row_bytes) != 0)
			at += row_bytes;
		memcpy(rows + at, row_of(t, value), row_bytes);
		size = MAX(size, at + row_bytes);
		offsets[value] = at;
	}
	return size;
}

static void *add_table(const struct rule_loop *loop, size_t size)
{
	return tables_add(loop->subject->tables, loop->ir->arena, size);
}

static void make_rows(const struct rule_loop *loop, const struct columns *columns,
		      struct classifier *classifier)
{
	struct arena *arena = loop->ir->arena;
	const u32 row_bytes = classifier->row_lines * CACHE_LINE;
	const struct table t = { loop, row_bytes / sizeof(u64),
				 arena_alloc(arena, BYTE_VALUES, row_bytes),
				 arena_alloc(arena, 1, row_bytes) };
	u8 *rows = arena_alloc(arena, (size_t)columns->count * BYTE_VALUES, row_bytes);
	u32 size = 0;

	for (u32 i = 0; i < columns->count; i++) {
		fill_column(&t, columns->at[i]);
		size = add_rows(&t, rows, size, classifier->columns[i].row_offsets);
	}
	classifier->rows = memcpy(add_table(loop, size), rows, size);
}

static void number_entries(const struct rule_loop *loop, struct classifier *classifier)
{
	u16 *rounds_left =
		add_table(loop, (classifier->row_lines * LINE_ENTRIES + 1) * sizeof(u16));
	u16 *first_entries = add_table(loop, (loop->round_count + 1) * sizeof(u16));
	u32 entry = 0;

	for (u32 round = 0; round <= loop->round_count; round++) {
		first_entries[round] = (u16)entry;
		while (entry < loop->entries.count && loop->entries.at[entry].round == round)
			rounds_left[entry++] = (u16)(loop->round_count - round);
	}
	classifier->rounds_left = rounds_left;
	classifier->first_entries = first_entries;
	classifier->round_count = loop->round_count;
}

struct classifier *make_classifier(const struct rule_loop *loop, const struct columns *columns)
{
	const u32 lines = ALIGN_UP(loop->entries.count, LINE_ENTRIES) / LINE_ENTRIES;
	struct classifier *classifier = add_table(
		loop, sizeof(*classifier) + columns->count * sizeof(*classifier->columns));

	lay_out_key(columns, classifier);
	classifier->row_lines = lines > PAGE_LINES ? ALIGN_UP(lines, PAGE_LINES) : MAX(lines, 1);
	make_rows(loop, columns, classifier);
	number_entries(loop, classifier);
	return classifier;
}
