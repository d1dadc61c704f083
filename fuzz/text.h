/* Text that stdio writes into memory. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "fuzz/finding.h"

/* The bytes are up to date, and followed by a NUL, after an fflush(). */
struct text {
	FILE *stream;
	char *bytes;
	size_t size;
};

static inline FILE *text_open(struct text *text)
{
	text->stream = open_memstream(&text->bytes, &text->size);
	require(text->stream, "out of memory");
	return text->stream;
}

static inline void text_free(struct text *text)
{
	fclose(text->stream);
	free(text->bytes);
}
