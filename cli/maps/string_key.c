#include "cli/maps/string_key.h"

#include <ctype.h>

#include "cli/maps/codec.h"
#include "cli/maps/literal.h"
#include "kelp.h"

/* Only these two wrap a string. Any other, as in "htons(80)", is a text to search for. */
static enum notation wrapper_of(const char *text, size_t len)
{
	const enum notation wrapper = literal_wrapper(text, len);

	return wrapper == NOTATION_HEX || wrapper == NOTATION_TEXT ? wrapper : NOTATION_COUNT;
}

s64 string_key_from_text(char *text, size_t size, u8 *key, u32 most)
{
	const enum notation wrapper = wrapper_of(text, size);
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

bool parse_string_key(struct json_reader *reader, const struct shape *shape, u8 *key)
{
	const u32 most = shape->size - 1;
	const s64 len = string_key_from_text(reader->scalar, reader->scalar_len, key, most);

	if (len < 0)
		return json_fail(reader, BAD_HEX_STRING);
	if (!len || len > most)
		return json_fail(reader, "%s takes a string of 1 to %u bytes, and this has %lld",
				 shape->label, most, (long long)len);
	for (u32 i = 1; shape->ignores_case && i <= len; i++)
		key[i] = isupper(key[i]) && isascii(key[i]) ? (u8)tolower(key[i]) : key[i];
	return true;
}

static bool print_as_text(struct writer *out, const char *text, size_t len)
{
	char wrapped[sizeof("text()") + KELP_MAX_STRING], *end;

	if (wrapper_of(text, len) == NOTATION_COUNT)
		return print_string(out, text, len);
	end = stpcpy(mempcpy(stpcpy(wrapped, "text("), text, len), ")");
	return print_string(out, wrapped, (size_t)(end - wrapped));
}

void print_string_key(struct writer *out, const struct shape *shape, const u8 *key)
{
	const size_t len = MIN(key[0], shape->size - 1);

	if (shape->notation == NOTATION_TEXT && print_as_text(out, (const char *)key + 1, len))
		return;
	writer_puts(out, "\"hex(");
	print_hex(out, key + 1, len);
	writer_puts(out, ")\"");
}
