/* One map as aligned columns or as CSV, in the order of its keys or of any column. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/maps/columns.h"
#include "cli/maps/maps.h"
#include "cli/maps/print_value.h"
#include "cli/report.h"
#include "shapes/sort.h"

struct table {
	const struct maps *maps;
	struct item
		rows_map; /* the map as it is shown: a row for each CPU has that after its key */
	struct entries entries;
	struct columns columns;
	size_t *widths;
	size_t rows;
	struct writer cell, out;
};

struct ordering {
	const struct column *column; /* or NULL */
	bool is_descending;
};

static struct columns columns_of(const struct item *map)
{
	struct columns columns = { 0 };

	if (map->key.size)
		columns_add(&columns, &map->key, true);
	if (map->cpus > 1)
		columns_add_cpu(&columns, map->key.size);
	columns_add(&columns, &map->value, false);
	return columns;
}

/* Otherwise its bytes are in order as they stand, as an address's are. */
static bool is_number(const struct shape *shape)
{
	if (shape->kind == SHAPE_OPAQUE)
		return shape->size <= sizeof(u64) && notation_fits(NOTATION_NUMBER, shape) &&
		       (shape->notation == NOTATION_NUMBER || shape->notation == NOTATION_HEX);
	return shape->kind != SHAPE_ARRAY && !shape_has_members(shape) && !shape->is_big_endian &&
	       (shape->notation == NOTATION_NUMBER || shape->notation == NOTATION_HEX);
}

/* By its title, or by what follows "value." or else "key." in that. */
static const struct column *find_column(const struct columns *columns, const char *name, size_t len)
{
	static const char *const starts[] = { "", "value.", "key." };

	for (size_t k = 0; k < ARRAY_SIZE(starts); k++) {
		const size_t skipped = strlen(starts[k]);

		for (size_t i = 0; i < columns->count; i++) {
			const char *title = columns->at[i].title;

			if (strlen(title) == skipped + len && !strncmp(title, starts[k], skipped) &&
			    !strncmp(title + skipped, name, len))
				return &columns->at[i];
		}
	}
	return NULL;
}

static struct ordering by_first_number(const struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++)
		if (!columns->at[i].is_key && is_number(columns->at[i].shape))
			return (struct ordering){ &columns->at[i], true };
	return (struct ordering){ 0 };
}

static int choose_ordering(const struct table_view *view, const struct columns *columns,
			   struct ordering *ordering)
{
	struct complaint complaint;
	const char *way;

	*ordering = view->top ? by_first_number(columns) : (struct ordering){ 0 };
	if (!view->sort)
		return STATUS_DONE;
	way = strchrnul(view->sort, ':');
	ordering->column = find_column(columns, view->sort, way - view->sort);
	if (*way && strcasecmp(way, ":asc") != 0 && strcasecmp(way, ":desc") != 0)
		return report_usage("--sort takes COLUMN, COLUMN:asc or COLUMN:desc, not '%s'",
				    view->sort);
	if (ordering->column) {
		ordering->is_descending =
			*way ? !strcasecmp(way, ":desc") :
			       !ordering->column->is_key && is_number(ordering->column->shape);
		return STATUS_DONE;
	}
	complain(&complaint, "--sort: %s has no column '%.*s'", view->map->name,
		 (int)(way - view->sort), view->sort);
	for (size_t i = 0; i < columns->count; i++)
		complaint_offer(&complaint, columns->at[i].title);
	return report_usage("%s", complaint.text);
}

int maps_check_view(const struct table_view *view)
{
	struct columns columns = columns_of(view->map);
	const int status = choose_ordering(view, &columns, &(struct ordering){ 0 });

	columns_release(&columns);
	return status;
}

static const u8 *bytes_of(const struct table *table, size_t row, const struct column *column)
{
	return (column->is_key ? entry_key : entry_value)(&table->entries,
							  table->entries.order[row]);
}

/* Writes bytes that compare as the cell's values do. */
static void put_rank(const struct column *column, const u8 *bytes, u8 *rank)
{
	const struct shape *shape = column->shape;
	u128 number, sign;

	bytes += column->offset + (column->is_anonymous ? shape->offset : 0);
	if (!is_number(shape)) {
		/* A prefix goes by its address first. */
		const u32 later = shape_is_cidr(shape) ? PREFIX_LENGTH_SIZE : 0;

		memcpy(mempcpy(rank, bytes + later, shape->size - later), bytes, later);
		return;
	}
	number = shape_load(shape, bytes);
	sign = (u128)1 << (shape_bits(shape) - 1);
	if (shape->kind == SHAPE_FLOAT && number & sign)
		number = ~number;
	else if (shape->kind == SHAPE_FLOAT || shape->is_signed)
		number ^= sign;
	reverse_bytes(memcpy(rank, &number, MIN(shape->size, sizeof(number))), shape->size);
}

/* Rows that are equal stay in the order of their keys. */
static int sort_rows(struct table *table, struct ordering ordering)
{
	const size_t count = table->entries.count, size = ordering.column->shape->size;
	u8 *ranks = must_resize(NULL, count, size);
	u32 *order;

	for (size_t row = 0; row < count; row++)
		put_rank(ordering.column, bytes_of(table, row, ordering.column),
			 ranks + row * size);
	for (size_t i = 0; ordering.is_descending && i < count * size; i++)
		ranks[i] = ~ranks[i];
	order = sort_records(ranks, count, size);
	free(ranks);
	if (!order)
		return report_errno(table->entries.map->name);
	for (size_t row = 0; row < count; row++)
		order[row] = table->entries.order[order[row]];
	free(table->entries.order);
	table->entries.order = order;
	return STATUS_DONE;
}

/* Leaves the cell's JSON in table->cell. Row 0 has the titles. */
static int format_cell(struct table *table, size_t row, const struct column *column)
{
	const struct item *map = table->entries.map;

	if (!row)
		print_name(&table->cell, column->title);
	else if (column->is_key || map->content == CONTENT_DATA)
		column_print(&table->cell, column, bytes_of(table, row - 1, column));
	else
		return maps_print_content(table->maps, &table->cell, map,
					  bytes_of(table, row - 1, column));
	return STATUS_DONE;
}

enum pass { PASS_MEASURE, PASS_ALIGNED, PASS_CSV };

static int print_row(struct table *table, size_t row, enum pass pass)
{
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct column *column = &table->columns.at[i];
		const bool is_last = i + 1 == table->columns.count;
		const int status = format_cell(table, row, column);

		if (status)
			return status;
		if (pass == PASS_MEASURE) {
			const size_t width = strlen(cell_text(&table->cell));

			table->widths[i] = MAX(table->widths[i], width);
		} else if (pass == PASS_ALIGNED) {
			writer_printf(&table->out, "%-*s%s", is_last ? 0 : (int)table->widths[i],
				      cell_text(&table->cell), is_last ? "\n" : "  ");
		} else {
			cell_to_csv(&table->out, &table->cell,
				    column->shape->kind == SHAPE_INTEGER);
			writer_putc(&table->out, is_last ? '\n' : ',');
		}
	}
	return STATUS_DONE;
}

static int print_rows(struct table *table, enum pass pass)
{
	int status = STATUS_DONE;

	for (size_t row = 0; row <= table->rows && !status && !ferror(table->out.file); row++) {
		entries_prefetch(&table->entries, row);
		status = print_row(table, row, pass);
	}
	return status;
}

/* A CPU whose value is zero gets no row, unless it is the first and all are. */
static void add_cpu_rows(struct entries *rows, const struct entries *entries, size_t index)
{
	const struct item *map = entries->map;
	const u8 *value = entry_value(entries, index);
	const bool is_empty = bytes_are_zero(value, item_value_size(map));

	for (u32 cpu = 0; cpu < map->cpus; cpu++, value += map->value.size) {
		if (is_empty ? cpu : bytes_are_zero(value, map->value.size))
			continue;
		memcpy(mempcpy(entry_key(rows, rows->count), entry_key(entries, index),
			       map->key.size),
		       &cpu, sizeof(cpu));
		memcpy(entry_value(rows, rows->count), value, map->value.size);
		rows->order[rows->count] = rows->count;
		rows->count++;
	}
}

static int split_by_cpu(struct table *table)
{
	struct entries rows = { .map = &table->rows_map };
	const size_t most = table->entries.count * table->entries.map->cpus;
	int status;

	table->rows_map = *table->entries.map;
	table->rows_map.key.size += sizeof(u32);
	table->rows_map.cpus = 1;
	rows.order = must_resize(NULL, most, sizeof(*rows.order));
	status = entries_reserve(&rows, most) ? STATUS_DONE : report_errno(rows.map->name);
	for (size_t i = 0; i < table->entries.count && !status; i++)
		add_cpu_rows(&rows, &table->entries, table->entries.order[i]);
	entries_release(&table->entries);
	table->entries = rows;
	return status;
}

static int print_table(struct table *table, const struct table_view *view)
{
	struct ordering ordering;
	int status = choose_ordering(view, &table->columns, &ordering) ?:
			     maps_read_entries(table->maps, &table->entries, view->map->name);

	if (!status && view->map->cpus > 1)
		status = split_by_cpu(table);
	if (!status && ordering.column)
		status = sort_rows(table, ordering);
	if (status)
		return status;
	table->rows = MIN(table->entries.count, view->top ?: SIZE_MAX);
	if (view->as_csv)
		return print_rows(table, PASS_CSV);
	return print_rows(table, PASS_MEASURE) ?: print_rows(table, PASS_ALIGNED);
}

int maps_print_table(const struct table_view *view, FILE *out)
{
	struct table table = { .maps = view->maps,
			       .entries.map = view->map,
			       .columns = columns_of(view->map),
			       .out.file = out };
	struct heaps heaps;
	int status;

	table.widths = must_zero(table.columns.count, sizeof(*table.widths));
	status = maps_take_heaps(view->maps, &heaps) ?: print_table(&table, view);
	heaps_release(&heaps);
	free(table.widths);
	columns_release(&table.columns);
	writer_release(&table.cell);
	writer_release(&table.out);
	entries_release(&table.entries);
	return status;
}
