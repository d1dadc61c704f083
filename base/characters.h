/* Tests of characters that do not follow the host's locale, as those of ctype.h would. */
#pragma once

#include "base/types.h"

/* What some editors put at the start of a text. */
#define UTF8_MARK "\xef\xbb\xbf"

static inline bool ascii_is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline char ascii_lower(char c)
{
	return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline bool ascii_is_letter(char c)
{
	return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z';
}

/* Separators and direction marks would rearrange the line around them. */
static inline bool is_printable_code(u32 code)
{
	return code >= ' ' && (code < 0x7f || code >= 0xa0) && (code < 0x2028 || code > 0x202e) &&
	       (code < 0x2066 || code > 0x2069) && (code < 0xd800 || code > 0xdfff) &&
	       code <= 0x10ffff;
}

/* The bytes of the printable UTF-8 character that the string @text starts with, or 0. */
static inline size_t printable_length(const char *text)
{
	static const u32 least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const size_t length = (size_t)__builtin_clz(~((u32)(u8)*text << 24));
	u32 code = (u8)*text & (0x7fU >> length);

	if (likely((u8)*text < 0x80))
		return is_printable_code((u8)*text);
	if (length < 2 || length > 4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= least[length] && is_printable_code(code) ? length : 0;
}
