/*
 * Text that is put together from many small pieces, for which a call of stdio each would
 * take most of a dump's time.
 */
#pragma once

#include <stdio.h>
#include <string.h>

#include "base/types.h"

/* With a file, it is written there in large parts. Without, it only grows. */
struct text {
	char *start, *next, *end;
	FILE *file;
};

void text_make_room(struct text *text, size_t size);

/* Returns the next @size characters, for the caller to fill. */
static inline char *text_extend(struct text *text, size_t size)
{
	if (unlikely((size_t)(text->end - text->next) <= size))
		text_make_room(text, size);
	text->next += size;
	return text->next - size;
}

static inline void text_write(struct text *text, const char *piece, size_t size)
{
	memcpy(text_extend(text, size), piece, size);
}

static inline void text_puts(struct text *text, const char *piece)
{
	text_write(text, piece, strlen(piece));
}

static inline void text_putc(struct text *text, char c)
{
	*text_extend(text, 1) = c;
}

void text_decimal(struct text *text, u64 number);
void text_printf(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* Empties it into its file, if it has one. A failure is left for ferror() to tell. */
void text_flush(struct text *text);

/* Flushes it too. */
void text_release(struct text *text);
