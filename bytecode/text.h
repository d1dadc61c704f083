/* Text from a file, made safe for terminals and JSON. */
#pragma once

#include "base/arena.h"

/*
 * Keeps the length and any NULs, but turns tabs into spaces, and all else that is
 * not printable UTF-8 into question marks. A NUL must follow the @size bytes.
 */
void text_clean(char *text, size_t size);

/* A cleaned copy of @size bytes, with a NUL added. */
char *text_copy(struct arena *arena, const char *text, size_t size);

/* The cleaned @text from @offset on, or from the next character if that is inside one. */
const char *text_from(const char *text, size_t offset);

bool text_starts_with(const char *text, const char *prefix);

/* Whether @text is @word, alone or followed by one of @separators. */
bool text_has_stem(const char *text, const char *word, const char *separators);
