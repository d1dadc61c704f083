/*
 * Keys and values as the cells of a table. Each member of a struct gets a column; an array or
 * a union fills one cell. This is a view, so padding is left out.
 */
#pragma once

#include "cli/maps/writer.h"
#include "shapes/shape.h"

struct column {
	char *title;
	const struct shape *shape;
	size_t offset; /* in the key or the value */
	bool is_key, is_anonymous;
};

struct columns {
	struct column *at;
	size_t count;
};

/* Their titles start with "key" or "value". */
void columns_add(struct columns *columns, const struct shape *shape, bool is_key);

/* The number of a CPU, which lies at @offset in the key. */
void columns_add_cpu(struct columns *columns, size_t offset);
void columns_release(struct columns *columns);

/* Prints the cell as JSON. @bytes is the whole key or value. */
void column_print(struct writer *out, const struct column *column, const u8 *bytes);

/*
 * Turns the JSON that is all of @cell into its text, without the quotes of a string. Its escapes
 * stay, so it has no control characters.
 */
const char *cell_text(struct writer *cell);

/* Likewise, but appends it to @out as a field of CSV. Either way the cell is then empty. */
void cell_to_csv(struct writer *out, struct writer *cell, bool is_number);
