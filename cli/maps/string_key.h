/* The key of a set of strings, which is a length and that many bytes, as one JSON string. */
#pragma once

#include "cli/maps/json_reader.h"
#include "cli/maps/shape.h"
#include "cli/maps/writer.h"

/* For the string that the reader has just read. @key starts as zeros. */
bool parse_string_key(struct json_reader *reader, const struct shape *shape, u8 *key);
void print_string_key(struct writer *out, const struct shape *shape, const u8 *key);
