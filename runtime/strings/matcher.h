/*
 * runtime/strings/: sets of strings, and searching text for them. It may include runtime/maps/.
 *
 * A matcher is made from a set's strings, and never changes.
 */
#pragma once

#include "runtime/strings/suffixes.h"

/* struct kelp_search of kelp_prog.h. A program owns it, so it may hold anything, anywhere. */
struct __attribute__((packed)) search {
	u32 end;
	u16 length;
	u16 kept;
	u8 recent[KELP_MAX_STRING + 1];
};

struct matcher {
	struct suffixes suffixes;
	u32 longest; /* 0 if there are no strings */
};

/* The most that matcher_build() takes of its room. */
enum { MATCHER_BASE_BYTES = 4096, MATCHER_BYTES_PER_STRING = SUFFIXES_BYTES_PER_STRING };

/* The @strings must differ, and their text must outlive the matcher. Their array is scratch. */
void matcher_build(struct matcher *matcher, struct string *strings, u32 count, bool ignores_case,
		   struct room *room);

/* kelp_strings_find(). The @data may overlap the @search. */
void *matcher_find(const struct matcher *matcher, struct search *search, const u8 *data, u32 size);
