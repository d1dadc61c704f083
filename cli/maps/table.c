/*
 * One map as aligned columns or as CSV. Each member of a struct gets a column;
 * an array or a union fills one cell. This is a view, so padding is left out.
 */
#include <stdlib.h>
#include <string.h>

#include "cli/maps/codec.h"
#include "cli/maps/maps.h"
#include "cli/report.h"

struct column {
	char *title;
	const struct shape *shape;
	size_t offset; /* in the key or the value */
	bool is_key;
	int width;
};

struct table {
	const struct maps *maps;
	struct kelp *kelp;
	struct entries entries;
	struct column *columns;
	size_t column_count;
	struct writer cell;
};

static bool add_column(struct table *table, struct column column)
{
	struct column *columns =
		reallocarray(table->columns, table->column_count + 1, sizeof(column));

	if (!columns)
		return false;
	table->columns = columns;
	column.title = strdup(column.title);
	column.width = 0;
	columns[table->column_count++] = column;
	return column.title;
}

/* Where the offsets of @member's own members count from. */
static size_t origin(const struct shape *member)
{
	return member->name ? member->offset : 0;
}

static const char *first_name(const struct shape *shape)
{
	return shape->name ? shape->name : first_name(shape->parts);
}

/* @column.offset is that of the nearest named shape, as a member's offset counts from there. */
static bool add_columns(struct table *table, struct column column)
{
	const struct shape *shape = column.shape;
	bool is_added = true;

	if (shape->kind != SHAPE_STRUCT || shape->notation != NOTATION_NUMBER ||
	    shape_is_cidr(shape))
		return add_column(table, column);
	for (u32 i = 0; i < shape->count && is_added; i++) {
		const struct shape *member = &shape->parts[i];
		bool is_merged = !member->name && member->kind == SHAPE_STRUCT;
		struct column part = column;

		part.shape = member;
		part.offset += origin(member);
		if (asprintf(&part.title, is_merged ? "%s" : "%s.%s", column.title,
			     first_name(member)) < 0)
			return false;
		is_added = add_columns(table, part);
		free(part.title);
	}
	return is_added;
}

/* A union shows the member in use, and an anonymous struct in it shows a list. */
static void print_part(struct writer *out, const struct shape *shape, const u8 *bytes,
		       bool is_anonymous)
{
	const struct shape *member;

	if (shape->kind == SHAPE_UNION && shape->notation == NOTATION_NUMBER) {
		member = shape_active_member(shape, is_anonymous ? bytes + shape->offset : bytes);
		print_part(out, member, bytes + origin(member), !member->name);
	} else if (is_anonymous) {
		for (member = shape->parts; member < shape->parts + shape->count; member++) {
			writer_puts(out, member == shape->parts ? "[" : ", ");
			print_part(out, member, bytes + origin(member), !member->name);
		}
		writer_puts(out, "]");
	} else {
		print_value(out, shape, bytes);
	}
}

/* Leaves the cell's JSON in table->cell. Row 0 has the titles. */
static int format_cell(struct table *table, size_t row, const struct column *column)
{
	const struct entries *entries = &table->entries;
	const struct item *map = entries->map;
	const struct shape *shape = column->shape;
	int status = STATUS_DONE;

	writer_flush(&table->cell);
	if (row) {
		size_t index = entries->order[row - 1];
		const u8 *bytes =
			(column->is_key ? entry_key : entry_value)(entries, index) + column->offset;

		if (column->is_key || map->content == CONTENT_DATA)
			print_part(&table->cell, shape, bytes,
				   !shape->name && shape != &map->key && shape != &map->value);
		else
			status = maps_print_content(table->maps, table->kelp, &table->cell, map,
						    bytes);
	} else {
		print_name(&table->cell, column->title);
	}
	writer_putc(&table->cell, '\0');
	return status;
}

/* The cell without the quotes of a string. Its escapes stay, so it has no control characters. */
static const char *bare_text(struct table *table)
{
	char *text = table->cell.start;

	if (text[0] != '"')
		return text;
	text[strlen(text) - 1] = '\0';
	return text + 1;
}

static void print_csv_field(FILE *out, const char *text, bool is_text)
{
	bool is_quoted = strpbrk(text, ",\"");

	if (is_quoted)
		putc_unlocked('"', out);
	/* A spreadsheet would take it for a formula. */
	if (is_text && *text && strchr("=+-@", *text))
		putc_unlocked('\'', out);
	for (; *text; text++) {
		if (*text == '"')
			putc_unlocked('"', out);
		putc_unlocked(*text, out);
	}
	if (is_quoted)
		putc_unlocked('"', out);
}

enum pass { PASS_MEASURE, PASS_ALIGNED, PASS_CSV };

static int print_row(struct table *table, FILE *out, size_t row, enum pass pass)
{
	for (size_t i = 0; i < table->column_count; i++) {
		struct column *column = &table->columns[i];
		bool is_last = i + 1 == table->column_count;
		int status = format_cell(table, row, column);
		const char *text;

		if (status)
			return status;
		text = bare_text(table);
		if (pass == PASS_MEASURE) {
			column->width = MAX(column->width, (int)strlen(text));
		} else if (pass == PASS_ALIGNED) {
			fprintf(out, "%-*s%s", is_last ? 0 : column->width, text,
				is_last ? "\n" : "  ");
		} else {
			print_csv_field(out, text,
					text != table->cell.start &&
						column->shape->kind != SHAPE_INTEGER);
			putc_unlocked(is_last ? '\n' : ',', out);
		}
	}
	return STATUS_DONE;
}

static int print_rows(struct table *table, FILE *out, enum pass pass)
{
	int status = STATUS_DONE;

	for (size_t row = 0; row <= table->entries.count && !status && !ferror(out); row++) {
		entries_prefetch(&table->entries, row);
		status = print_row(table, out, row, pass);
	}
	return status;
}

static int print_table(struct table *table, FILE *out, bool as_csv)
{
	const struct item *map = table->entries.map;
	struct column key = { .title = (char[]){ "key" }, .shape = &map->key, .is_key = true };
	struct column value = { .title = (char[]){ "value" }, .shape = &map->value };
	int status = entries_read(&table->entries, table->kelp, map->name);

	if (status)
		return status;
	if ((map->key.size && !add_columns(table, key)) || !add_columns(table, value))
		return report_errno(map->name);
	if (as_csv)
		return print_rows(table, out, PASS_CSV);
	return print_rows(table, out, PASS_MEASURE) ?: print_rows(table, out, PASS_ALIGNED);
}

int maps_print_table(const struct maps *maps, struct kelp *kelp, FILE *out, const struct item *map,
		     bool as_csv)
{
	struct table table = { .maps = maps, .kelp = kelp, .entries = { .map = map } };
	const int status = print_table(&table, out, as_csv);

	for (size_t i = 0; i < table.column_count; i++)
		free(table.columns[i].title);
	free(table.columns);
	writer_release(&table.cell);
	entries_release(&table.entries);
	return status;
}
