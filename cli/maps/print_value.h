/* Bytes as JSON, which the loader turns into the same bytes. */
#pragma once

#include "cli/maps/writer.h"
#include "shapes/shape.h"

void print_value(struct writer *out, const struct shape *shape, const u8 *bytes);

/* Prints a JSON string with no raw control character, unless @text is not UTF-8. */
bool print_string(struct writer *out, const char *text, size_t len);
bool is_utf8(const char *text, size_t len);
void print_name(struct writer *out, const char *name);

void print_hex(struct writer *out, const u8 *bytes, size_t size);

/* A word of a heap's snapshot: null, an integer, or the name of an object. */
void print_reference(struct writer *out, const u8 *bytes);
