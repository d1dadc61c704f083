/* A list's text as rows of cells. Lines end in LF, CRLF or CR, and a quoted cell may span several.
 */
#pragma once

#include "expr/lists/entry.h"

enum { NO_SEPARATOR = '\n', ANY_BLANKS = ' ' };

struct row_reader {
	const char *at; /* in text that ends with a line end and then a NUL */
	u32 line;
	bool row_has_ended;
	bool has_open_quote; /* in the row; such a cell is read as if it had none */
};

static inline bool rows_are_left(const struct row_reader *reader)
{
	return *reader->at;
}

/* The rest of the line, trimmed. */
struct piece rows_peek_line(const struct row_reader *reader);
void rows_skip_line(struct row_reader *reader);

/* Gives the next cell, trimmed and unquoted, or returns false once at the end of each row. */
bool rows_next_cell(struct row_reader *reader, char separator, struct piece *cell);
