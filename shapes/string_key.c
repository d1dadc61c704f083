#include "shapes/string_key.h"

#include <string.h>

#include "shapes/literal.h"

enum notation string_key_wrapper(const char *text, size_t len)
{
	const enum notation wrapper = literal_wrapper(text, len);

	return wrapper == NOTATION_HEX || wrapper == NOTATION_TEXT ? wrapper : NOTATION_COUNT;
}

s64 string_key_from_text(char *text, size_t size, u8 *key, u32 most)
{
	const enum notation wrapper = string_key_wrapper(text, size);
	s64 len = (s64)size;

	if (wrapper != NOTATION_COUNT) {
		char *inner = strchr(text, '(') + 1;

		len -= inner - text + 1;
		text = inner;
		text[len] = '\0';
	}
	if (wrapper == NOTATION_HEX)
		len = (s64)strlen(text) == len ? literal_hex(text, key + 1, most) : -1;
	else
		memcpy(key + 1, text, MIN(len, most));
	key[0] = (u8)len;
	return len;
}
