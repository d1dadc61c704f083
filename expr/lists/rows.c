#include "expr/lists/rows.h"

static bool is_line_end(char c)
{
	return c == '\n' || c == '\r';
}

static bool ends_cell(char c, char separator)
{
	return c == separator || is_line_end(c) || (separator == ANY_BLANKS && c == '\t');
}

static const char *skip_blanks(const char *at, char separator)
{
	while (*at == ' ' || (*at == '\t' && separator != '\t'))
		at++;
	return at;
}

static const char *end_of_cell(const char *at, char separator)
{
	while (!ends_cell(*at, separator))
		at++;
	return at;
}

struct piece rows_peek_line(const struct row_reader *reader)
{
	return piece_trim((struct piece){ reader->at, end_of_cell(reader->at, NO_SEPARATOR) });
}

void rows_skip_line(struct row_reader *reader)
{
	const char *end = end_of_cell(reader->at, NO_SEPARATOR);

	*reader = (struct row_reader){ .at = end + 1 + (end[0] == '\r' && end[1] == '\n'),
				       .line = reader->line + 1 };
}

/* @at is after the opening quote. Returns the closing one, or NULL. */
static const char *closing_quote(const char *at)
{
	while ((at = strchr(at, '"')) && at[1] == '"')
		at += 2;
	return at;
}

static bool take_quoted(struct row_reader *reader, char separator, struct piece *cell)
{
	const char *close = closing_quote(reader->at + 1);
	const char *after = close ? skip_blanks(close + 1, separator) : NULL;

	if (!close || !(ends_cell(*after, separator) || ends_cell(close[1], separator) ||
			*after == '#' || *after == ';')) {
		reader->has_open_quote = true;
		return false;
	}
	*cell = (struct piece){ reader->at + 1, close };
	for (const char *at = cell->at; at < close; at++)
		reader->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
	reader->at = end_of_cell(close + 1, separator);
	return true;
}

bool rows_next_cell(struct row_reader *reader, char separator, struct piece *cell)
{
	if (reader->row_has_ended) {
		rows_skip_line(reader);
		return false;
	}
	reader->at = skip_blanks(reader->at, separator);
	if (*reader->at != '"' || !take_quoted(reader, separator, cell)) {
		*cell = (struct piece){ reader->at, end_of_cell(reader->at, separator) };
		reader->at = cell->end;
	}
	reader->row_has_ended = is_line_end(*reader->at);
	reader->at += !reader->row_has_ended;
	*cell = piece_trim(*cell);
	return true;
}
