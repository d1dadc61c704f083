#include "cli/run/event_rows.h"

#include <stdlib.h>

#include "cli/maps/print_value.h"
#include "cli/report.h"

static void add_title(struct event_rows *rows, const char *title)
{
	for (size_t i = 0; i < rows->title_count; i++)
		if (!strcmp(rows->titles[i], title))
			return;
	rows->titles = (const char **)must_resize((void *)rows->titles, rows->title_count + 1,
						  sizeof(title));
	rows->titles[rows->title_count++] = title;
}

static void put_text(struct event_rows *rows, const char *text, size_t len, struct writer *out)
{
	writer_putc(out, ',');
	print_string(&rows->cell, text, len);
	cell_to_csv(out, &rows->cell, false);
}

void event_rows_add(struct event_rows *rows, const struct catalog *catalog)
{
	for (const struct item *map = catalog->items; map < catalog->items + catalog->map_count;
	     map++) {
		struct event_source *source;

		if (map->kind != ITEM_EVENTS || !map->value.size)
			continue;
		rows->sources = must_resize(rows->sources, rows->source_count + 1, sizeof(*source));
		source = &rows->sources[rows->source_count++];
		*source = (struct event_source){ .map = map };
		columns_add(&source->columns, &map->value, false);
		for (size_t i = 0; i < source->columns.count; i++)
			add_title(rows, source->columns.at[i].title);
	}
}

static struct columns columns_of(const struct event_rows *rows, const struct event_parts *event)
{
	for (size_t i = 0; event->value && i < rows->source_count; i++)
		if (rows->sources[i].map == event->map)
			return rows->sources[i].columns;
	return (struct columns){ 0 };
}

void event_rows_start(struct event_rows *rows, struct writer *out)
{
	writer_puts(out, "packet,time_ns,map");
	for (size_t i = 0; i < rows->title_count; i++)
		put_text(rows, rows->titles[i], strlen(rows->titles[i]), out);
	writer_puts(out, ",print,hex,frame,clone_to\n");
}

/* Its own columns are mostly in the header's order, so the search starts after the last one. */
static void put_value(struct event_rows *rows, const struct columns *own, const u8 *value,
		      struct writer *out)
{
	for (size_t i = 0, next = 0; i < rows->title_count; i++) {
		writer_putc(out, ',');
		for (size_t tried = 0; tried < own->count; tried++) {
			const struct column *column = &own->at[next++ % own->count];

			if (!strcmp(column->title, rows->titles[i])) {
				column_print(&rows->cell, column, value);
				cell_to_csv(out, &rows->cell, column->shape->kind == SHAPE_INTEGER);
				break;
			}
		}
	}
}

void event_rows_write(struct event_rows *rows, const struct event_parts *event, struct writer *out)
{
	const char *name = event->map ? event->map->name : "";
	const struct columns own = columns_of(rows, event);
	const bool has_columns = event->map && event->value && event->map->kind == ITEM_EVENTS;

	if (event->packet)
		writer_decimal(out, event->packet);
	writer_putc(out, ',');
	writer_decimal(out, event->time_ns);
	put_text(rows, name, strlen(name), out);
	put_value(rows, &own, event->value, out);
	put_text(rows, event->print ?: "", event->print_size, out);
	writer_putc(out, ',');
	if (event->map && event->value && !has_columns)
		print_hex(out, event->value, event->map->value.size);
	print_hex(out, event->rest, event->rest_size);
	writer_putc(out, ',');
	print_hex(out, event->frame, event->frame_size);
	writer_putc(out, ',');
	if (event->is_clone)
		writer_decimal(out, event->clone_to);
	writer_putc(out, '\n');
}

void event_rows_release(struct event_rows *rows)
{
	for (size_t i = 0; i < rows->source_count; i++)
		columns_release(&rows->sources[i].columns);
	free(rows->sources);
	free((void *)rows->titles);
	writer_release(&rows->cell);
}
