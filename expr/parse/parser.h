/* What the files of the parser share. Both keep their pending operators on stacks of their own. */
#pragma once

#include "expr/parse/syntax.h"

struct parser {
	struct compiler *c;
	const struct token *tokens, *next;
	struct syntax syntax;
	VEC(const struct token *) operators; /* of the relation being read */
};

/* Fails at the next token. */
_Noreturn void parser_expected(struct parser *p, const char *what);

static inline const struct token *accept_token(struct parser *p, enum token_kind kind)
{
	return p->next->kind == kind ? p->next++ : NULL;
}

static inline const struct token *expect_token(struct parser *p, enum token_kind kind,
					       const char *what)
{
	if (p->next->kind != kind)
		parser_expected(p, what);
	return p->next++;
}

void parser_add(struct parser *p, struct syntax_node node);

bool starts_relation(const struct parser *p);
void parse_relation(struct parser *p);
void parse_word(struct parser *p, const struct token *protocol);
