/*
 * A pull reader for JSON as people write it: with a byte order mark, comments,
 * trailing commas and hexadecimal numbers.
 *
 * Jansson cannot serve here. It forgets where a value stood, stops at 63-bit
 * integers, and builds a tree many times the size of a file of map entries.
 *
 * The first error sticks, and every later call returns false.
 */
#pragma once

#include <string.h>

#include "kelp.h"
#include "shapes/complaint.h"

enum json_token {
	TOKEN_OBJECT,
	TOKEN_LIST,
	TOKEN_STRING,
	TOKEN_WORD, /* a number, true, false or null */
	TOKEN_OTHER,
};

struct json_reader {
	const char *name;	/* for messages */
	const char *text, *end; /* the caller's, with a NUL at the end */
	const char *next;
	const char *token; /* where messages point */
	bool after_value;  /* a comma must come before the next one */
	char *scalar;	   /* the last string, word or member name, ended by a NUL */
	size_t scalar_len, scalar_capacity;
	bool failed, lacks_memory;
	struct complaint error;
	char *notes; /* lines, or NULL */
};

struct json_place {
	size_t line, column;
};

void json_reader_init(struct json_reader *reader, const char *name, const char *text, size_t size);
void json_reader_release(struct json_reader *reader);

enum json_token json_peek(struct json_reader *reader);

/* Steps into the object or list that json_peek() has just seen. */
void json_enter(struct json_reader *reader);

/* Steps into the object or list that must come next. */
bool json_enter_a(struct json_reader *reader, enum json_token token);

/* Each returns false at the closing bracket, which it passes, or on an error. */
bool json_next_member(struct json_reader *reader);
bool json_next_item(struct json_reader *reader);

bool json_read_scalar(struct json_reader *reader);
bool json_skip(struct json_reader *reader); /* a whole value */
bool json_expect_end(struct json_reader *reader);

/* Whether the last scalar is exactly @text. */
static inline bool json_scalar_is(const struct json_reader *reader, const char *text)
{
	return reader->scalar_len == strlen(text) &&
	       !memcmp(reader->scalar, text, reader->scalar_len);
}

/* Takes time in proportion to @position. */
struct json_place json_locate(const struct json_reader *reader, const char *position);

/* Records an error at the current token, and returns false. */
bool json_fail(struct json_reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
bool json_fail_memory(struct json_reader *reader);

/* Gives that error to a host, and returns its negative errno. */
int json_explain(const struct json_reader *reader, struct kelp_error *error);

/* Adds a line to the notes. */
void json_note(struct json_reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);
