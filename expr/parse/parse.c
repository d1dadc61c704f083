/* Primitives joined by and, or and not. The first two bind alike, from the left. */
#include "expr/parse/parser.h"

enum { MAX_PRIMITIVES = 1 << 20 };

/* An open parenthesis, or an operator that waits for its right side. */
struct pending {
	const struct token *token;
	/* What holds again once the parenthesis closes. */
	struct qualifiers qualifiers;
	bool only_ids;
};

struct logic {
	struct parser *p;
	VEC(struct pending) pending;
	struct qualifiers qualifiers; /* for an id that has none */
	bool only_ids;		      /* as in `host (a or b)` */
	bool needs_id;		      /* qualifiers have just been read */
};

const char *tokens_text(struct compiler *c, const struct token *first, const struct token *last)
{
	return arena_printf(&c->arena, "%.*s", (int)(last->at + last->size - first->at),
			    c->text->bytes + first->at);
}

void parser_expected(struct parser *p, const char *what)
{
	token_blame(p->c, p->next);
	if (p->next->kind == TOKEN_END)
		compiler_fail(p->c, "syntax error: expected %s after %s", what,
			      token_quote(p->c, p->next - 1));
	compiler_fail(p->c, "syntax error: expected %s, not %s", what, token_quote(p->c, p->next));
}

void parser_add(struct parser *p, struct syntax_node node)
{
	node.last = node.last ?: node.first;
	p->syntax.primitives += is_primitive(&node);
	token_blame(p->c, node.first);
	if (p->syntax.primitives > MAX_PRIMITIVES)
		compiler_limit(p->c, "an expression may have up to %d primitives", MAX_PRIMITIVES);
	vec_push(&p->c->arena, &p->syntax.nodes, node);
}

static bool is_id(const struct token *token)
{
	return token->kind >= TOKEN_NUMBER && token->kind <= TOKEN_FILE;
}

static void parse_id(struct logic *l)
{
	struct parser *p = l->p;
	const struct token *id = p->next++;
	const bool takes_length = id->kind == TOKEN_DOTTED || id->kind == TOKEN_IPV6;

	if (takes_length && p->next->kind == TOKEN_ALU && p->next->value == ALU_DIV) {
		p->next++;
		expect_token(p, TOKEN_NUMBER, "the length of the prefix");
	} else if (id->kind == TOKEN_DOTTED && accept_token(p, TOKEN_MASK)) {
		expect_token(p, TOKEN_DOTTED, "a mask");
	}
	p->syntax.has_files |= id->kind == TOKEN_FILE;
	parser_add(p, (struct syntax_node){ SYNTAX_ID, .first = id, .last = p->next - 1,
					    .qualifiers = l->qualifiers });
}

static enum direction parse_direction(struct parser *p)
{
	const struct token *first = accept_token(p, TOKEN_DIRECTION), *joiner = p->next;

	if (!first || first->value == DIRECTION_WLAN)
		return first ? DIRECTION_WLAN : DIRECTION_EITHER;
	if (!accept_token(p, TOKEN_OR) && !accept_token(p, TOKEN_AND))
		return first->value;
	if (p->next->kind != TOKEN_DIRECTION || p->next->value != (DIRECTION_EITHER ^ first->value))
		parser_expected(p, first->value == DIRECTION_SOURCE ? "'dst'" : "'src'");
	p->next++;
	return joiner->kind == TOKEN_OR ? DIRECTION_EITHER : DIRECTION_BOTH;
}

static void parse_qualifiers(struct logic *l, const struct token *protocol)
{
	struct parser *p = l->p;
	const bool has_direction = p->next->kind == TOKEN_DIRECTION;
	struct qualifiers q = { protocol ?: p->next, .protocol = protocol ? protocol->value : 0 };

	q.direction = parse_direction(p);
	if (p->next->kind == TOKEN_TYPE && (!has_direction || p->next->value < ID_PROTO))
		q.type = (u8)p->next++->value;
	q.last = p->next - 1;
	l->qualifiers = q;
	l->needs_id = true;
}

static bool takes_protocol(const struct token *token)
{
	return token->kind == TOKEN_WORD &&
	       (token->value == WORD_BROADCAST || token->value == WORD_MULTICAST ||
		(token->value >= WORD_FRAME_TYPE && token->value <= WORD_FRAME_DIRECTION));
}

/* False if it has only read qualifiers. */
static bool parse_primitive(struct logic *l)
{
	struct parser *p = l->p;
	const struct token *protocol = accept_token(p, TOKEN_PROTOCOL);

	if (p->next->kind == TOKEN_DIRECTION || p->next->kind == TOKEN_TYPE) {
		parse_qualifiers(l, protocol);
		return false;
	}
	if (protocol ? takes_protocol(p->next) : p->next->kind == TOKEN_WORD)
		parse_word(p, protocol);
	else if (protocol)
		parser_add(p, (struct syntax_node){ SYNTAX_PROTOCOL, .first = protocol });
	else
		parser_expected(p, "a primitive such as 'host', 'port' or 'tcp'");
	l->qualifiers = (struct qualifiers){ 0 };
	return true;
}

static void hold(struct logic *l)
{
	vec_push(&l->p->c->arena, &l->pending, { l->p->next++, l->qualifiers, l->only_ids });
}

/* Reads up to the end of the next primitive, and holds what opens before it. */
static void parse_operand(struct logic *l)
{
	struct parser *p = l->p;

	for (l->needs_id = l->only_ids;;) {
		if (!l->needs_id && starts_relation(p)) {
			parse_relation(p);
			l->qualifiers = (struct qualifiers){ 0 };
			return;
		}
		if (p->next->kind == TOKEN_NOT) {
			hold(l);
		} else if (p->next->kind == TOKEN_OPEN) {
			hold(l);
			l->only_ids = l->needs_id;
		} else if (is_id(p->next) && l->qualifiers.first) {
			parse_id(l);
			return;
		} else if (l->needs_id) {
			parser_expected(p, "an address, a number or a name");
		} else if (parse_primitive(l)) {
			return;
		}
	}
}

/* An operand has ended, and with it every operator since the last open parenthesis. */
static void reduce(struct logic *l)
{
	while (l->pending.count && vec_last(&l->pending).token->kind != TOKEN_OPEN) {
		const struct token *token = vec_pop(&l->pending).token;
		const enum syntax_kind kind = token->kind == TOKEN_NOT ? SYNTAX_NOT :
					      token->kind == TOKEN_AND ? SYNTAX_AND :
									 SYNTAX_OR;

		parser_add(l->p, (struct syntax_node){ kind, .first = token });
	}
}

static void close_parentheses(struct logic *l)
{
	for (reduce(l); l->pending.count && accept_token(l->p, TOKEN_CLOSE); reduce(l)) {
		const struct pending open = vec_pop(&l->pending);

		l->qualifiers = open.qualifiers;
		l->only_ids = open.only_ids;
	}
}

struct syntax parse(struct compiler *c, const struct expr_text *text)
{
	struct parser p = { .c = c, .tokens = scan(c, text) };
	struct logic l = { .p = &p };

	p.next = p.tokens;
	if (p.next->kind == TOKEN_END)
		return p.syntax;
	for (;; hold(&l)) {
		parse_operand(&l);
		close_parentheses(&l);
		if (p.next->kind != TOKEN_AND && p.next->kind != TOKEN_OR)
			break;
	}
	if (p.next->kind != TOKEN_END)
		parser_expected(&p, l.pending.count ? "'and', 'or' or ')'" : "'and' or 'or'");
	if (l.pending.count) {
		token_blame(c, vec_last(&l.pending).token);
		compiler_fail(c, "syntax error: this '(' is never closed");
	}
	return p.syntax;
}
