/*
 * A writer puts text together from many small pieces, for which a call of stdio each would
 * take most of a dump's time.
 */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/types.h"

/* With a file, its text is written there in large parts. Without, the text only grows. */
struct writer {
	char *start, *next, *end;
	FILE *file;
};

void writer_make_room(struct writer *writer, size_t size);

/* Returns the next @size characters, for the caller to fill. */
static inline char *writer_extend(struct writer *writer, size_t size)
{
	if (unlikely((size_t)(writer->end - writer->next) <= size))
		writer_make_room(writer, size);
	writer->next += size;
	return writer->next - size;
}

static inline void writer_write(struct writer *writer, const char *piece, size_t size)
{
	memcpy(writer_extend(writer, size), piece, size);
}

static inline void writer_puts(struct writer *writer, const char *piece)
{
	writer_write(writer, piece, strlen(piece));
}

static inline void writer_putc(struct writer *writer, char c)
{
	*writer_extend(writer, 1) = c;
}

void writer_decimal(struct writer *writer, u64 number);
void writer_printf(struct writer *writer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Empties it into its file, if it has one. A failure is left for ferror() to tell. */
void writer_flush(struct writer *writer);

/* Flushes it too. */
void writer_release(struct writer *writer);
