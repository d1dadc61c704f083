/*
 * An expression's tree, in postfix order: operands come before their operator, and primitives
 * are in the order of the text. So nothing that reads it has to recurse.
 */
#pragma once

#include "expr/parse/tokens.h"

enum syntax_kind {
	SYNTAX_NOT,
	SYNTAX_AND,
	SYNTAX_OR,

	/* Primitives. */
	SYNTAX_ID, /* an address, port or name, and any mask */
	SYNTAX_PROTOCOL,
	SYNTAX_WORD,
	SYNTAX_RELATION,

	/* The arithmetic of the next relation. */
	SYNTAX_NUMBER,
	SYNTAX_LENGTH,
	SYNTAX_LOAD,
	SYNTAX_NEGATE,
	SYNTAX_ALU,
};

/* They need not stand beside the id, since an id without any takes the last one's. */
struct qualifiers {
	const struct token *first, *last; /* or NULL */
	u8 protocol;			  /* enum protocol_word */
	u8 direction;			  /* enum direction */
	u8 type;			  /* enum id_type */
};

struct syntax_node {
	enum syntax_kind kind;
	u32 number;			  /* a load's bytes, or how many nodes a relation has */
	const struct token *first, *last; /* an operator has only its own */
	struct qualifiers qualifiers;	  /* for a word, just the protocol before it */
	const struct token *argument;	  /* a word's first number, or NULL */
	const struct resolved *resolved;  /* a host's name, once it has been looked up */
};

struct syntax {
	VEC(struct syntax_node) nodes;
	u32 primitives;
	bool has_files;
};

/* Makes @text the compiler's, and parses it. It may be empty. */
struct syntax parse(struct compiler *c, const struct expr_text *text);

static inline bool is_primitive(const struct syntax_node *node)
{
	return node->kind >= SYNTAX_ID && node->kind <= SYNTAX_RELATION;
}

/* The text from @first to @last. */
const char *tokens_text(struct compiler *c, const struct token *first, const struct token *last);
