#include "cli/maps/columns.h"

#include <stdlib.h>

#include "cli/maps/print_value.h"
#include "cli/report.h"

/* Where the offsets of @member's own members count from. */
static size_t origin(const struct shape *member)
{
	return member->name ? member->offset : 0;
}

static const char *first_name(const struct shape *shape)
{
	return shape->name ? shape->name : first_name(shape->parts);
}

static char *title_of(const char *whole, const char *part)
{
	const size_t size = strlen(whole) + 1 + strlen(part) + 1;
	char *title = must_resize(NULL, size, 1);

	snprintf(title, size, "%s%s%s", whole, *part ? "." : "", part);
	return title;
}

/*
 * Takes over the title. @column.offset is that of the nearest named shape, as a member's offset
 * counts from there.
 */
static void add(struct columns *columns, struct column column)
{
	const struct shape *shape = column.shape;

	if (shape->kind != SHAPE_STRUCT || shape->notation != NOTATION_NUMBER ||
	    shape_is_cidr(shape)) {
		columns->at = must_resize(columns->at, columns->count + 1, sizeof(column));
		columns->at[columns->count++] = column;
		return;
	}
	for (const struct shape *member = shape->parts; member < shape->parts + shape->count;
	     member++) {
		const bool is_merged = !member->name && member->kind == SHAPE_STRUCT;

		add(columns,
		    (struct column){ title_of(column.title, is_merged ? "" : first_name(member)),
				     member, column.offset + origin(member), column.is_key,
				     !member->name });
	}
	free(column.title);
}

void columns_add(struct columns *columns, const struct shape *shape, bool is_key)
{
	add(columns,
	    (struct column){ title_of(is_key ? "key" : "value", ""), shape, .is_key = is_key });
}

void columns_add_cpu(struct columns *columns, size_t offset)
{
	static const struct shape number = { .kind = SHAPE_INTEGER, .size = sizeof(u32) };

	add(columns, (struct column){ title_of("cpu", ""), &number, offset, .is_key = true });
}

void columns_release(struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		free(columns->at[i].title);
	free(columns->at);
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

void column_print(struct writer *out, const struct column *column, const u8 *bytes)
{
	print_part(out, column->shape, bytes + column->offset, column->is_anonymous);
}

const char *cell_text(struct writer *cell)
{
	const bool is_string = cell->next > cell->start && *cell->start == '"';

	cell->next -= is_string;
	writer_putc(cell, '\0');
	writer_flush(cell);
	return cell->start + is_string;
}

void cell_to_csv(struct writer *out, struct writer *cell, bool is_number)
{
	const char *text = cell_text(cell);
	const bool is_quoted = strpbrk(text, ",\"");

	if (is_quoted)
		writer_putc(out, '"');
	/* A spreadsheet would take it for a formula. */
	if (!is_number && text != cell->start && *text && strchr("=+-@", *text))
		writer_putc(out, '\'');
	for (; *text; text++) {
		if (*text == '"')
			writer_putc(out, '"');
		writer_putc(out, *text);
	}
	if (is_quoted)
		writer_putc(out, '"');
}
