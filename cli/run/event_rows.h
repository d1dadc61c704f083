/* Events as CSV. All kinds share one header, and a row leaves empty what its event lacks. */
#pragma once

#include "cli/maps/columns.h"
#include "shapes/catalog.h"

/* An event, taken apart. */
struct event_parts {
	u64 packet; /* or 0, after the last */
	u64 time_ns;
	const struct item *map; /* or NULL */
	const u8 *value;	/* of the map's type, or NULL */
	const char *print;	/* UTF-8, or NULL */
	const u8 *rest, *frame; /* bytes that have no type, and of the packet */
	u32 print_size, rest_size, frame_size;
	u32 clone_to;
	bool is_clone;
};

/* A map whose events have a type. */
struct event_source {
	const struct item *map;
	struct columns columns;
};

struct event_rows {
	struct event_source *sources;
	size_t source_count;
	const char **titles; /* of the values' columns; maps share those of one name */
	size_t title_count;
	struct writer cell;
};

/* Prepares @rows, which starts zeroed, for the present types of one program's maps. */
void event_rows_add(struct event_rows *rows, const struct catalog *catalog);

/* Writes the header. */
void event_rows_start(struct event_rows *rows, struct writer *out);
void event_rows_write(struct event_rows *rows, const struct event_parts *event, struct writer *out);
void event_rows_release(struct event_rows *rows);
