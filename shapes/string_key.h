/* The key of a set of strings, which is a length and that many bytes, as one JSON string. */
#pragma once

#include "shapes/shape.h"

#define BAD_HEX_STRING \
	"hex() takes pairs of hex digits; for these very characters write \"text(hex(...))\""

/*
 * Takes plain @text, or one in hex() or text(), which it may change. Stores up to @most bytes,
 * and returns how many there are, or -1 for bad hex.
 */
s64 string_key_from_text(char *text, size_t size, u8 *key, u32 most);

/* Only hex() and text() wrap a string. Any other, as in "htons(80)", is a text to search for. */
enum notation string_key_wrapper(const char *text, size_t len);
