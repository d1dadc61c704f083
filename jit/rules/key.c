/*
 * A classifier's key. If there is room, each word is half of a field as it is, or a column that
 * saturates, and takes no work to make. Otherwise the columns are packed, in their order.
 */
#include "jit/rules/columns.h"

enum { MOST_WORDS = MAX_KEY_WORDS - 1, WORD_BYTES = sizeof(u32) };

_Static_assert(MAX_COLUMNS <= MOST_WORDS * WORD_BYTES, "packed, all columns fit");

/* The first column of the word that would have @column. */
static struct column word_for(struct column column)
{
	if (!column.saturates)
		column.byte -= column.byte % WORD_BYTES;
	return column;
}

static u32 find_word(struct columns *words, struct column word)
{
	for (u32 i = 0; i < words->count; i++)
		if (words->at[i].field == word.field && words->at[i].byte == word.byte &&
		    words->at[i].saturates == word.saturates)
			return i;
	words->at[words->count] = word;
	return words->count++;
}

/* Whether the @words that the @columns lie in are few enough. */
static bool fit_unpacked(const struct columns *columns, struct columns *words)
{
	words->count = 0;
	for (u32 i = 0; i < columns->count; i++)
		find_word(words, word_for(columns->at[i]));
	return words->count <= MOST_WORDS;
}

void lay_out_key(const struct columns *columns, struct classifier *classifier)
{
	struct columns words;
	const bool is_packed = !fit_unpacked(columns, &words);

	classifier->column_count = columns->count;
	classifier->word_count =
		is_packed ? ALIGN_UP(columns->count, WORD_BYTES) / WORD_BYTES : words.count;
	for (u32 i = 0; i < columns->count; i++) {
		const struct column column = columns->at[i], word = word_for(column);

		if (is_packed)
			place_column(&classifier->columns[i], i / WORD_BYTES, i % WORD_BYTES);
		else
			place_column(&classifier->columns[i], find_word(&words, word),
				     column.byte - word.byte);
	}
}

/* The column is its lowest byte. */
static struct node *starting_at(struct ir *ir, struct column column, struct node *const *fields)
{
	struct node *value =
		ir_with_const(ir, OP_SHR, TYPE_I64, fields[column.field], column.byte * 8ULL);

	return column.saturates ? least_of(ir, value, ir_const(ir, UINT8_MAX)) : value;
}

void make_key(struct ir *ir, const struct columns *columns, struct node *const *fields,
	      struct node **words)
{
	struct columns unpacked;

	if (fit_unpacked(columns, &unpacked)) {
		for (u32 i = 0; i < unpacked.count; i++)
			words[i] = starting_at(ir, unpacked.at[i], fields);
		return;
	}
	for (u32 i = 0; i < columns->count; i++) {
		struct node **word = &words[i / WORD_BYTES];
		struct node *byte = ir_low_bytes(ir, starting_at(ir, columns->at[i], fields), 1);

		byte = ir_with_const(ir, OP_SHL, TYPE_I32, byte, i % WORD_BYTES * 8ULL);
		*word = i % WORD_BYTES ? ir_binary(ir, OP_OR, TYPE_I32, *word, byte) : byte;
	}
}
