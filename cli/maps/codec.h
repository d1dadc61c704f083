/* Bytes from JSON and back. read_value() turns what print_value() writes into the same bytes. */
#pragma once

#include "cli/maps/json_reader.h"
#include "cli/maps/shape.h"
#include "cli/maps/writer.h"

/*
 * Reads one value into @bytes, which start as zeros. Members that it leaves out
 * are taken from @defaults, unless that is NULL. A place keeps the first
 * notation that is used for it, so that it prints as the user wrote it.
 */
bool read_value(struct json_reader *reader, struct shape *shape, u8 *bytes, const u8 *defaults);

/* As read_value(), for the string or word that the reader has just read. */
bool parse_scalar(struct json_reader *reader, enum json_token token, struct shape *shape,
		  u8 *bytes);

/* Says what @shape takes, given that @found is not that, and returns false. */
bool fail_wrong_form(struct json_reader *reader, const struct shape *shape, const char *found);

void print_value(struct writer *out, const struct shape *shape, const u8 *bytes);

/* Prints a JSON string with no raw control character, unless @text is not UTF-8. */
bool print_string(struct writer *out, const char *text, size_t len);
bool is_utf8(const char *text, size_t len);
void print_name(struct writer *out, const char *name);

void print_hex(struct writer *out, const u8 *bytes, size_t size);

/* A word of a heap's snapshot: null, an integer, or the name of an object. */
void print_reference(struct writer *out, const u8 *bytes);
