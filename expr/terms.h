/*
 * An expression as a row of terms, each with its qualifiers spelled out, so that terms can be
 * moved or replaced. Only the logic and the qualifiers are read; libpcap judges all the rest.
 */
#pragma once

#include "base/arena.h"

enum { MAX_NESTING = 1000 };

struct phrase {
	const char *at;
	u32 length;
};

#define PHRASE_ARGS(phrase) (int)(phrase).length, (phrase).length ? (phrase).at : ""

struct qualifiers {
	struct phrase protocol, direction, type; /* any may be empty */
};

enum joiner { JOIN_NONE, JOIN_AND, JOIN_OR };

enum term_kind {
	TERM_VALUE, /* such as "1.2.3.0/24", under qualifiers */
	TERM_OTHER,
	TERM_OPEN,
	TERM_CLOSE,
	TERM_DROPPED, /* a parenthesis that changed nothing */
};

struct term {
	enum term_kind kind;
	enum joiner joiner; /* to what comes before it */
	bool is_negated;
	struct qualifiers qualifiers;
	struct phrase text;
};

typedef VEC(struct term) term_list;

/* Runs in arena_try(). The terms point into @expr. */
int expr_split(struct arena *arena, const char *expr, term_list *terms, struct kelp_error *error);

/* Whether @phrase is one of @words, which each have a space after them. */
bool phrase_is(struct phrase phrase, const char *words);

/* Takes the next word or sign from the start of @rest. It is empty at the end. */
struct phrase phrase_take(struct phrase *rest);
