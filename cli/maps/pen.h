/*
 * A pen puts text together from many small pieces, for which a call of stdio each would
 * take most of a dump's time.
 */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/types.h"

/* With a file, its text is written there in large parts. Without, the text only grows. */
struct pen {
	char *start, *next, *end;
	FILE *file;
};

void pen_make_room(struct pen *pen, size_t size);

/* Returns the next @size characters, for the caller to fill. */
static inline char *pen_extend(struct pen *pen, size_t size)
{
	if (unlikely((size_t)(pen->end - pen->next) <= size))
		pen_make_room(pen, size);
	pen->next += size;
	return pen->next - size;
}

static inline void pen_write(struct pen *pen, const char *piece, size_t size)
{
	memcpy(pen_extend(pen, size), piece, size);
}

static inline void pen_puts(struct pen *pen, const char *piece)
{
	pen_write(pen, piece, strlen(piece));
}

static inline void pen_putc(struct pen *pen, char c)
{
	*pen_extend(pen, 1) = c;
}

void pen_decimal(struct pen *pen, u64 number);
void pen_printf(struct pen *pen, const char *format, ...) PRINTF_LIKE(2, 3);

/* Empties it into its file, if it has one. A failure is left for ferror() to tell. */
void pen_flush(struct pen *pen);

/* Flushes it too. */
void pen_release(struct pen *pen);
