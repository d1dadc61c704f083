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

struct event_rows {
	const struct catalog *catalog;
	const char **titles; /* of the values' columns; maps share those of one name */
	size_t title_count;
	struct columns *of_map;
	struct writer cell;
};

/* Prepares a zeroed @rows for the maps' present types, and writes the header. */
void event_rows_start(struct event_rows *rows, const struct catalog *catalog, struct writer *out);
void event_rows_write(struct event_rows *rows, const struct event_parts *event, struct writer *out);
void event_rows_release(struct event_rows *rows);
