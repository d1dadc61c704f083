#include "loader/json_reader.h"

#include <ctype.h>
#include <jansson.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "base/error.h"
#include "shapes/literal.h"

void json_reader_init(struct json_reader *reader, const char *name, const char *text, size_t size)
{
	*reader = (struct json_reader){ .name = name, .text = text, .end = text + size };
	if (!strncmp(text, UTF8_MARK, strlen(UTF8_MARK)))
		reader->text += strlen(UTF8_MARK);
	reader->next = reader->token = reader->text;
	if (memchr(text, 0, size))
		json_fail(reader, "this is binary or UTF-16, not JSON; save it as UTF-8");
}

void json_reader_release(struct json_reader *reader)
{
	free(reader->scalar);
	free(reader->notes);
}

struct json_place json_locate(const struct json_reader *reader, const char *position)
{
	struct json_place place = { 1, 1 };

	for (const char *at = reader->text; at < position; at++) {
		if (*at == '\n' || (*at == '\r' && at[1] != '\n'))
			place = (struct json_place){ place.line + 1, 1 };
		else if ((*at & 0xc0) != 0x80)
			place.column++;
	}
	return place;
}

bool json_fail(struct json_reader *reader, const char *format, ...)
{
	char text[sizeof(reader->error.text)];
	struct json_place place;
	va_list values;

	if (reader->failed)
		return false;
	reader->failed = true;
	va_start(values, format);
	vsnprintf(text, sizeof(text), format, values);
	va_end(values);
	place = json_locate(reader, reader->token);
	complain(&reader->error, "%s:%zu:%zu: %s", reader->name, place.line, place.column, text);
	return false;
}

bool json_fail_memory(struct json_reader *reader)
{
	reader->lacks_memory = true;
	return json_fail(reader, "there is no memory for this");
}

int json_explain(const struct json_reader *reader, struct kelp_error *error)
{
	return reader->lacks_memory ? error_no_memory(error) :
				      error_input(error, "%s", reader->error.text);
}

void json_note(struct json_reader *reader, const char *format, ...)
{
	char line[sizeof(reader->error.text)], *notes;
	va_list values;

	va_start(values, format);
	vsnprintf(line, sizeof(line), format, values);
	va_end(values);
	if (asprintf(&notes, "%s%s\n", reader->notes ?: "", line) < 0) {
		json_fail_memory(reader);
		return;
	}
	free(reader->notes);
	reader->notes = notes;
}

static bool skip_comment(struct json_reader *reader)
{
	const char *at = reader->next, *close;

	if (at[0] == '#' || (at[0] == '/' && at[1] == '/')) {
		reader->next += strcspn(at, "\r\n");
		return true;
	}
	if (at[0] != '/' || at[1] != '*')
		return false;
	close = strstr(at + 2, "*/");
	if (!close)
		return json_fail(reader, "this comment never ends");
	reader->next = close + 2;
	return true;
}

/* Moves to the next token and returns its first character, or NUL at the end. */
static inline char next_char(struct json_reader *reader)
{
	const char *at;

	do {
		at = reader->next;
		while (*at == ' ' || (*at >= '\t' && *at <= '\r'))
			at++;
		reader->token = reader->next = at;
	} while (unlikely(*at == '/' || *at == '#') && skip_comment(reader));
	return *at;
}

static bool fail_expected(struct json_reader *reader, const char *expected)
{
	u8 found = *reader->next;

	if (!found)
		return json_fail(reader, "expected %s, but the file ends here", expected);
	if (!isprint(found))
		return json_fail(reader, "expected %s, not the byte 0x%02x", expected, found);
	return json_fail(reader, "expected %s, not '%c'", expected, found);
}

static inline bool is_word_char(char c)
{
	return (u8)(c - '0') < 10 || (u8)((c | 0x20) - 'a') < 26 || c == '-' || c == '+' ||
	       c == '.' || c == '_';
}

enum json_token json_peek(struct json_reader *reader)
{
	char first = next_char(reader);

	if (first == '{')
		return TOKEN_OBJECT;
	if (first == '[')
		return TOKEN_LIST;
	if (first == '"')
		return TOKEN_STRING;
	return is_word_char(first) ? TOKEN_WORD : TOKEN_OTHER;
}

void json_enter(struct json_reader *reader)
{
	reader->next++;
	reader->after_value = false;
}

bool json_enter_a(struct json_reader *reader, enum json_token token)
{
	if (json_peek(reader) != token)
		return fail_expected(reader, token == TOKEN_LIST ? "'['" : "'{'");
	json_enter(reader);
	return !reader->failed;
}

static bool keep_scalar(struct json_reader *reader, const char *text, size_t len)
{
	if (len >= reader->scalar_capacity) {
		char *grown = realloc(reader->scalar, 2 * len + 1);

		if (!grown)
			return json_fail_memory(reader);
		reader->scalar = grown;
		reader->scalar_capacity = 2 * len + 1;
	}
	memcpy(reader->scalar, text, len);
	reader->scalar[len] = '\0';
	reader->scalar_len = len;
	return true;
}

static bool keep_unescaped(struct json_reader *reader, const char *quoted, size_t len)
{
	json_error_t error;
	json_t *string = json_loadb(quoted, len, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
	bool kept;

	if (!string)
		return json_fail(reader, "bad string: %s", error.text);
	kept = keep_scalar(reader, json_string_value(string), json_string_length(string));
	json_decref(string);
	return kept;
}

static bool read_string(struct json_reader *reader)
{
	const char *open = reader->next, *at = open + 1;

	while (is_plain_char(*at))
		at++;
	if (likely(*at == '"')) {
		reader->next = at + 1;
		return keep_scalar(reader, open + 1, at - open - 1);
	}
	for (; *at != '"'; at += *at == '\\' && at[1] ? 2 : 1) {
		if (!*at || *at == '\n' || *at == '\r')
			return json_fail(reader, "this string has no closing quote");
	}
	reader->next = at + 1;
	return keep_unescaped(reader, open, reader->next - open);
}

bool json_read_scalar(struct json_reader *reader)
{
	enum json_token token = json_peek(reader);

	if (reader->failed)
		return false;
	reader->after_value = true;
	if (token == TOKEN_STRING)
		return read_string(reader);
	if (token != TOKEN_WORD)
		return fail_expected(reader, "a number or a string in double quotes");
	while (is_word_char(*reader->next))
		reader->next++;
	return keep_scalar(reader, reader->token, reader->next - reader->token);
}

static bool next_before(struct json_reader *reader, char close)
{
	if (reader->failed)
		return false;
	if (reader->after_value && next_char(reader) != close) {
		if (*reader->next != ',')
			return fail_expected(reader, close == '}' ? "',' or '}'" : "',' or ']'");
		reader->next++;
	}
	if (next_char(reader) != close)
		return !reader->failed;
	reader->next++;
	reader->after_value = true;
	return false;
}

bool json_next_item(struct json_reader *reader)
{
	return next_before(reader, ']');
}

bool json_next_member(struct json_reader *reader)
{
	const char *name;

	if (!next_before(reader, '}'))
		return false;
	name = reader->next;
	if (*name != '"')
		return fail_expected(reader, "a name in double quotes");
	if (!read_string(reader))
		return false;
	if (next_char(reader) != ':')
		return fail_expected(reader, "':'");
	reader->next++;
	reader->token = name;
	return !reader->failed;
}

static bool skip_nested(struct json_reader *reader, int room)
{
	const enum json_token token = json_peek(reader);

	if (token != TOKEN_OBJECT && token != TOKEN_LIST)
		return json_read_scalar(reader);
	if (!room)
		return json_fail(reader, "this is nested too deeply");
	json_enter(reader);
	while ((token == TOKEN_LIST ? json_next_item : json_next_member)(reader))
		skip_nested(reader, room - 1);
	return !reader->failed;
}

bool json_skip(struct json_reader *reader)
{
	enum { MAX_NESTING = 256 };

	return skip_nested(reader, MAX_NESTING);
}

bool json_expect_end(struct json_reader *reader)
{
	if (next_char(reader))
		return fail_expected(reader, "the end of the file");
	return !reader->failed;
}
