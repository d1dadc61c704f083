#include "bytecode/text.h"

#include <string.h>

#include "base/characters.h"

void text_clean(char *text, size_t size)
{
	for (size_t at = 0; at < size;) {
		const size_t length = printable_length(text + at);

		if (!length && text[at])
			text[at] = text[at] == '\t' ? ' ' : '?';
		at += MAX(length, 1);
	}
}

char *text_copy(struct arena *arena, const char *text, size_t size)
{
	char *copy = memcpy(arena_alloc(arena, size + 1, 1), text, size);

	text_clean(copy, size);
	return copy;
}

const char *text_from(const char *text, size_t offset)
{
	while ((text[offset] & 0xc0) == 0x80)
		offset++;
	return text + offset;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_has_stem(const char *text, const char *word, const char *separators)
{
	return text_starts_with(text, word) && strchr(separators, text[strlen(word)]);
}
