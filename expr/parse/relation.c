/* Two pieces of arithmetic and a comparison. */
#include "expr/parse/parser.h"

enum { PRECEDENCE_NONE, PRECEDENCE_OF_NEGATION = 6 };

static bool is_operator(const struct token *token)
{
	return token->kind == TOKEN_ALU || token->kind == TOKEN_COMPARE;
}

/* A number may be an id, and a parenthesis may hold anything, so what follows them decides. */
bool starts_relation(const struct parser *p)
{
	const struct token *token = p->next;

	switch (token->kind) {
	case TOKEN_OPEN:
		token = &p->tokens[token->value];
		return token->kind == TOKEN_CLOSE && is_operator(token + 1);
	case TOKEN_NUMBER:
		return is_operator(token + 1);
	case TOKEN_PROTOCOL:
		return token[1].kind == TOKEN_OPEN_INDEX;
	default:
		return token->kind == TOKEN_LENGTH ||
		       (token->kind == TOKEN_ALU && token->value == ALU_SUB);
	}
}

static bool ends_operand(const struct token *token)
{
	return token->kind == TOKEN_NUMBER || token->kind == TOKEN_LENGTH ||
	       token->kind == TOKEN_CLOSE || token->kind == TOKEN_CLOSE_INDEX;
}

static bool is_negation(const struct parser *p, const struct token *minus)
{
	return minus == p->tokens || !ends_operand(minus - 1);
}

/* libpcap gives % and ^ none: they take one operand from their left, and all from their right. */
static u32 precedence(const struct parser *p, const struct token *op)
{
	switch (op->value) {
	case ALU_OR:
		return 1;
	case ALU_AND:
		return 2;
	case ALU_LSH:
	case ALU_RSH:
		return 3;
	case ALU_ADD:
	case ALU_SUB:
		return is_negation(p, op) ? PRECEDENCE_OF_NEGATION : 4;
	case ALU_MUL:
	case ALU_DIV:
		return 5;
	default:
		return PRECEDENCE_NONE;
	}
}

/* Ends the pending operators of at least this precedence, back to any parenthesis or index. */
static void reduce(struct parser *p, u32 least)
{
	while (p->operators.count && vec_last(&p->operators)->kind == TOKEN_ALU &&
	       precedence(p, vec_last(&p->operators)) >= least) {
		const struct token *op = vec_pop(&p->operators);

		parser_add(p, (struct syntax_node){ is_negation(p, op) ? SYNTAX_NEGATE : SYNTAX_ALU,
						    .first = op });
	}
}

static void hold(struct parser *p)
{
	vec_push(&p->c->arena, &p->operators, p->next++);
}

static void parse_operand(struct parser *p)
{
	while (p->next->kind == TOKEN_OPEN || p->next->kind == TOKEN_PROTOCOL ||
	       (p->next->kind == TOKEN_ALU && p->next->value == ALU_SUB)) {
		hold(p);
		if (p->next[-1].kind == TOKEN_PROTOCOL)
			expect_token(p, TOKEN_OPEN_INDEX, "'['");
	}
	if (accept_token(p, TOKEN_LENGTH))
		parser_add(p, (struct syntax_node){ SYNTAX_LENGTH, .first = p->next - 1 });
	else
		parser_add(p, (struct syntax_node){
				      SYNTAX_NUMBER,
				      .first = expect_token(
					      p, TOKEN_NUMBER,
					      "a number, 'len' or bytes of the packet") });
}

static void close_index(struct parser *p, const struct token *protocol)
{
	u32 bytes = 1;

	if (accept_token(p, TOKEN_COLON)) {
		bytes = p->next->value;
		if (p->next->kind != TOKEN_NUMBER || (bytes != 1 && bytes != 2 && bytes != 4))
			parser_expected(p, "a size of 1, 2 or 4");
		p->next++;
	}
	expect_token(p, TOKEN_CLOSE_INDEX, "']'");
	parser_add(p, (struct syntax_node){ SYNTAX_LOAD, bytes, .first = protocol });
}

static void parse_arithmetic(struct parser *p)
{
	for (parse_operand(p);;) {
		const struct token *open;

		if (p->next->kind == TOKEN_ALU) {
			reduce(p, precedence(p, p->next) ?: UINT32_MAX);
			hold(p);
			parse_operand(p);
			continue;
		}
		reduce(p, PRECEDENCE_NONE);
		if (!p->operators.count)
			return;
		open = vec_pop(&p->operators);
		if (open->kind == TOKEN_OPEN)
			expect_token(p, TOKEN_CLOSE, "')'");
		else
			close_index(p, open);
	}
}

void parse_relation(struct parser *p)
{
	const u32 start = p->syntax.nodes.count;
	const struct token *comparison;

	parse_arithmetic(p);
	comparison = expect_token(p, TOKEN_COMPARE, "a comparison such as '='");
	parse_arithmetic(p);
	parser_add(p, (struct syntax_node){ SYNTAX_RELATION, p->syntax.nodes.count - start,
					    .first = comparison });
}
