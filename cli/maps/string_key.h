/* The key of a set of strings, which is a length and that many bytes, as one JSON string. */
#pragma once

#include "cli/maps/json_reader.h"
#include "cli/maps/shape.h"
#include "cli/maps/writer.h"

#define BAD_HEX_STRING \
	"hex() takes pairs of hex digits; for these very characters write \"text(hex(...))\""

/*
 * Takes plain @text, or one in hex() or text(), which it may change. Stores up to @most bytes,
 * and returns how many there are, or -1 for bad hex.
 */
s64 string_key_from_text(char *text, size_t size, u8 *key, u32 most);

/* For the string that the reader has just read. @key starts as zeros. */
bool parse_string_key(struct json_reader *reader, const struct shape *shape, u8 *key);
void print_string_key(struct writer *out, const struct shape *shape, const u8 *key);
