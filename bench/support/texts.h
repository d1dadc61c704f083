/* Text as it crosses a network, and sets of strings to look for in it. Any failure ends the
 * program. */
#pragma once

#include "base/types.h"
#include "kelp.h"

struct text {
	char *bytes;
	size_t size;
};

/*
 * HTTP with pages, JSON and logs, in words of Zipf's distribution. If $BENCH_TEXT names a file,
 * it is that file, repeated.
 */
struct text make_text(size_t size);

enum string_kind {
	STRINGS_TOKENS,	 /* 8 to 32 random letters and digits */
	STRINGS_HOSTS,	 /* names made of the text's words */
	STRINGS_PHRASES, /* two or three of the text's words */
	STRINGS_LETTERS, /* 4 to 16 random small letters */
	STRINGS_BYTES,	 /* 4 to 32 random bytes */
	STRINGS_SHORT,	 /* tokens, and one string each of 1 to 4 bytes */
	STRING_KINDS,
};

extern const char *const string_kind_names[STRING_KINDS];

struct string_list {
	struct kelp_string *strings; /* a few may be equal; the caller frees them */
	u32 count;
	bool ignores_case;
};

struct string_list make_strings(enum string_kind kind, u32 count, struct text text);
