/*
 * A list's text to its entries. The first row that has an entry decides the separator and the
 * column. What stands above it is a title and a header, unless it looks like a wrong entry.
 * Below it nothing is passed over but comments, empty cells and the header again.
 */
#include "expr/lists/parse.h"

#include "base/error.h"
#include "expr/lists/rows.h"

enum { MAX_TITLE_LINES = 16, MAX_SHOWN = 60, NAMED_COLUMNS = 64 };

#define BYTE_ORDER_MARK "\ufeff"

struct list_parser {
	struct arena *arena;
	const char *name;
	enum entry_kind kind;
	struct list *list;
	struct kelp_error *error;

	char separator;
	u32 column;
	struct row_reader header; /* the last line above the first entry, even a comment */
	u64 announced;		  /* a bit for each column that the header says has entries */
	u32 first_line;		  /* that has an entry */
};

/* What a row would be with some separator. Only the first columns have bits. */
struct survey {
	u32 cells;
	u64 entries, announced;
};

static bool is_empty(struct piece text)
{
	return text.at == text.end;
}

static bool is_remark(struct piece line)
{
	return is_empty(line) || *line.at == '#' || *line.at == ';';
}

static u64 column_bit(u32 column)
{
	return column < NAMED_COLUMNS ? BIT(column) : 0;
}

static struct piece before_comment(struct piece cell)
{
	const char *end = cell.at;

	while (end < cell.end && *end != '#' && *end != ';')
		end++;
	return piece_trim((struct piece){ cell.at, end });
}

static bool is_entry(const struct list_parser *p, struct piece cell)
{
	return entry_parse(before_comment(cell), p->kind, &(struct list_entry){ 0 });
}

static struct survey survey_row(const struct list_parser *p, struct row_reader row, char separator)
{
	struct survey survey = { 0 };

	for (struct piece cell; row.at && rows_next_cell(&row, separator, &cell); survey.cells++) {
		if (is_entry(p, cell) && !memchr(cell.at, ';', (size_t)(cell.end - cell.at)))
			survey.entries |= column_bit(survey.cells);
		else if (entry_is_announced(cell, p->kind))
			survey.announced |= column_bit(survey.cells);
	}
	return survey;
}

/* A semicolon right after the entry may as well be a separator, and is then taken for one. */
static bool is_lone_entry(const struct list_parser *p, struct row_reader row)
{
	struct piece cell;

	rows_next_cell(&row, NO_SEPARATOR, &cell);
	return is_entry(p, cell) && *before_comment(cell).end != ';';
}

static bool try_separators(struct list_parser *p, struct row_reader row, bool must_fit_header)
{
	for (const char *separator = "\t,;|"; *separator; separator++) {
		const struct survey found = survey_row(p, row, *separator);
		const struct survey header = survey_row(p, p->header, *separator);
		const bool fits = header.cells > 1 && (header.cells == found.cells ||
						       !is_remark(rows_peek_line(&p->header)));

		if (!found.entries || found.cells < 2 || (must_fit_header && !fits))
			continue;
		p->separator = *separator;
		p->announced = fits ? header.announced : 0;
		/* One named column is meant even where this row has nothing, or nonsense, in it. */
		p->column = (u32)__builtin_ctzll(found.entries & p->announced ?:
							 p->kind == ENTRY_PORT && p->announced ?
							 p->announced :
							 found.entries);
		return true;
	}
	return false;
}

static bool choose_layout(struct list_parser *p, struct row_reader row)
{
	const bool has_header = p->header.at && !is_remark(rows_peek_line(&p->header));

	if (has_header && try_separators(p, row, true))
		return true;
	p->separator = NO_SEPARATOR;
	if (is_lone_entry(p, row) || try_separators(p, row, false))
		return true;
	p->separator = ANY_BLANKS;
	return survey_row(p, row, ANY_BLANKS).entries & 1;
}

static int refuse(const struct list_parser *p, u32 line, struct piece text)
{
	const int length = (int)MIN(text.end - text.at, MAX_SHOWN);

	return error_input(p->error, "%s:%u: '%.*s%s' is not %s", p->name, line, length, text.at,
			   text.at + length < text.end ? "..." : "",
			   p->kind == ENTRY_PORT ? "a port from 0 to 65535, or a range of them" :
						   "an IP address, a net or a range");
}

/* What a table with no rows is saved as, unlike a message such as "host not found". */
static bool is_lone_header(const struct list_parser *p, struct row_reader row)
{
	const struct piece line = rows_peek_line(&row);

	return entry_is_announced(line, p->kind) &&
	       (strcspn(line.at, " \r\n") >= strcspn(line.at, "\t,;|\r\n"));
}
static int find_layout(struct list_parser *p, struct row_reader reader)
{
	struct row_reader title = { 0 };

	for (u32 titles = 0; rows_are_left(&reader) && titles <= MAX_TITLE_LINES;
	     rows_skip_line(&reader)) {
		const struct piece line = rows_peek_line(&reader);

		if (!is_remark(line) && choose_layout(p, reader)) {
			p->first_line = reader.line;
			return 0;
		}
		if (!is_remark(line) && !titles++)
			title = reader;
		if (line.at + strspn(line.at, "\t,;| ") < line.end && (!is_remark(line) || !titles))
			p->header = reader;
	}
	if (!title.at || (title.at == p->header.at && is_lone_header(p, title))) {
		p->first_line = reader.line;
		return 0;
	}
	return refuse(p, title.line, rows_peek_line(&title));
}

static int add_entry(struct list_parser *p, const struct list_entry *entry)
{
	struct list *list = p->list;

	if (list->narrow.count + list->wide.count == MAX_LIST_ENTRIES)
		return error_limit(p->error, "%s: a list may have up to %u entries", p->name,
				   MAX_LIST_ENTRIES);
	list->has_all_ipv4 |=
		!entry->is_ipv6 && entry->range.last - entry->range.first == UINT32_MAX;
	if (entry->is_ipv6)
		vec_push(p->arena, &list->wide, entry->range);
	else
		vec_push(p->arena, &list->narrow,
			 { (u32)entry->range.first, (u32)entry->range.last });
	return 0;
}

static bool repeats_header(const struct list_parser *p, const struct row_reader *row)
{
	const struct piece line = rows_peek_line(row);
	const struct piece header = p->header.at ? rows_peek_line(&p->header) : (struct piece){ 0 };

	return header.at && header.end - header.at == line.end - line.at &&
	       !memcmp(header.at, line.at, (size_t)(line.end - line.at));
}

/* Judges a @row whose cell in the column, which is @text, is no entry. */
static int pass_over(const struct list_parser *p, const struct row_reader *row, struct piece text)
{
	const bool is_wrong = row->line < p->first_line ?
				      entry_seems_meant(text, p->kind) :
				      !is_empty(text) && !repeats_header(p, row);

	return is_wrong ? refuse(p, row->line, text) : 0;
}

static bool could_be_meant(const struct list_parser *p, u32 column)
{
	return !(p->announced & column_bit(p->column)) || p->announced & column_bit(column);
}

static int refuse_columns(const struct list_parser *p, u32 line, u32 other)
{
	return error_input(p->error,
			   "%s:%u: it is unclear whether column %u or column %u is meant; "
			   "keep one of them, with an entry a line and a range as FIRST-LAST",
			   p->name, line, MIN(p->column, other) + 1, MAX(p->column, other) + 1);
}

static int read_row(struct list_parser *p, struct row_reader *reader)
{
	const struct row_reader row = *reader;
	const bool is_title = row.line < p->first_line;
	struct piece cell, text = { 0 };
	struct list_entry entry;

	for (u32 column = 0; rows_next_cell(reader, p->separator, &cell); column++) {
		if (reader->has_open_quote && !is_title)
			return error_input(p->error, "%s:%u: a quotation mark is not closed",
					   p->name, row.line);
		if (column == p->column)
			text = before_comment(cell);
		else if (could_be_meant(p, column) && is_entry(p, cell))
			return refuse_columns(p, row.line, column);
		if (column >= p->column && before_comment(cell).end != cell.end &&
		    (column == p->column || p->separator == ANY_BLANKS))
			reader->row_has_ended = true;
	}
	if (text.at)
		return entry_parse(text, p->kind, &entry) ? add_entry(p, &entry) :
							    pass_over(p, &row, text);
	return is_title ? 0 :
			  error_input(p->error, "%s:%u: there is no column %u", p->name, row.line,
				      p->column + 1);
}

/* Between semicolons, a row may begin with an empty cell. */
static bool is_row(const struct list_parser *p, const struct row_reader *reader)
{
	const struct piece line = rows_peek_line(reader);

	return !is_remark(line) || (p->separator == ';' && *line.at == ';' &&
				    survey_row(p, *reader, ';').entries & column_bit(p->column));
}

int list_parse(struct arena *arena, const char *name, const char *text, enum entry_kind kind,
	       struct list *list, struct kelp_error *error)
{
	struct list_parser p = { arena, name, kind, list, error, .separator = NO_SEPARATOR };
	struct row_reader reader = { .at = text, .line = 1 };
	int err;

	*list = (struct list){ 0 };
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		reader.at += strlen(BYTE_ORDER_MARK);
	err = find_layout(&p, reader);
	while (!err && rows_are_left(&reader)) {
		if (is_row(&p, &reader))
			err = read_row(&p, &reader);
		else
			rows_skip_line(&reader);
	}
	if (err)
		return err;
	intervals_merge(arena, &list->narrow);
	wide_intervals_merge(&list->wide);
	return 0;
}
