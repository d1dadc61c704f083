/* Primitives that start with a word of their own. Of libpcap's, only the extent matters. */
#include "expr/parse/parser.h"

static const struct token *expect_number(struct parser *p)
{
	return expect_token(p, TOKEN_NUMBER, "a number");
}

static const struct token *accept_number_in_parentheses(struct parser *p)
{
	const struct token *number;
	u32 depth = 0;

	while (accept_token(p, TOKEN_OPEN))
		depth++;
	number = depth ? expect_number(p) : accept_token(p, TOKEN_NUMBER);
	while (depth--)
		expect_token(p, TOKEN_CLOSE, "')'");
	return number;
}

static void expect_value(struct parser *p)
{
	if (!accept_token(p, TOKEN_NAME))
		expect_token(p, TOKEN_NUMBER, "a name or a number");
}

static bool accept_word(struct parser *p, enum word word)
{
	return p->next->value == word && accept_token(p, TOKEN_WORD);
}

static void parse_header_field(struct parser *p)
{
	if (!accept_token(p, TOKEN_OPEN)) {
		accept_token(p, TOKEN_COMPARE);
		expect_number(p);
		return;
	}
	do
		expect_number(p);
	while (accept_token(p, TOKEN_OR));
	expect_token(p, TOKEN_CLOSE, "'or' or ')'");
}

static const struct token *parse_byte(struct parser *p)
{
	const struct token *index = expect_number(p), *op = p->next;
	const bool compares =
		op->kind == TOKEN_COMPARE &&
		(op->value == JMP_JEQ || op->value == JMP_JLT || op->value == JMP_JGT);

	if (!compares && (op->kind != TOKEN_ALU || (op->value != ALU_AND && op->value != ALU_OR)))
		parser_expected(p, "one of = < > & |");
	p->next++;
	expect_number(p);
	return index;
}

/* Returns the first number of a word that kelp knows. */
static const struct token *parse_arguments(struct parser *p, enum word word)
{
	switch (word) {
	case WORD_LESS:
	case WORD_GREATER:
	case WORD_IFINDEX:
		return expect_number(p);
	case WORD_VLAN:
	case WORD_MPLS:
	case WORD_PPPOES:
	case WORD_GENEVE:
	case WORD_VXLAN:
		return accept_number_in_parentheses(p);
	case WORD_BYTE:
		return parse_byte(p);
	case WORD_WITH_VALUE:
	case WORD_RNR:
	case WORD_FRAME_SUBTYPE:
	case WORD_FRAME_DIRECTION:
	case WORD_FRAME_TYPE:
		expect_value(p);
		if (word == WORD_FRAME_TYPE && accept_word(p, WORD_FRAME_SUBTYPE))
			expect_value(p);
		return NULL;
	case WORD_LLC:
		if (!accept_word(p, WORD_RNR))
			accept_token(p, TOKEN_NAME);
		return NULL;
	case WORD_HEADER_FIELD:
		parse_header_field(p);
		return NULL;
	default:
		return NULL;
	}
}

void parse_word(struct parser *p, const struct token *protocol)
{
	struct syntax_node node = { SYNTAX_WORD, .first = p->next++ };

	if (protocol)
		node.qualifiers =
			(struct qualifiers){ protocol, protocol, .protocol = (u8)protocol->value };
	node.argument = parse_arguments(p, node.first->value);
	node.last = p->next - 1;
	parser_add(p, node);
}
