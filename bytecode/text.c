#include "bytecode/text.h"

#include <string.h>

/* The length of the printable UTF-8 character at @bytes, or 0. */
static size_t printable_length(const u8 *bytes, size_t available)
{
	static const u32 least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	const size_t length = __builtin_clz(~((u32)bytes[0] << 24));
	u32 point = bytes[0] & (0x7fU >> length);

	if (!length)
		return point >= ' ' && point != 0x7f;
	if (length < 2 || length > 4 || length > available)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	if (point < least[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
		return 0;
	return length;
}

void text_clean(char *text, size_t size)
{
	for (size_t at = 0; at < size;) {
		const size_t length = printable_length((const u8 *)text + at, size - at);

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
