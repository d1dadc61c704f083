/* Bytes from JSON. read_value() turns what a dump has for them into the same bytes. */
#pragma once

#include "loader/json_reader.h"
#include "shapes/shape.h"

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
