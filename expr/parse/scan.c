/* Text to tokens. As in libpcap, a word is as long as it can be, so `len-1` is a name. */
#include <arpa/inet.h>

#include "base/characters.h"
#include "expr/parse/tokens.h"

enum { MAX_TEXT_BYTES = 16 << 20, MAX_QUOTED = 80 };

#define BLANKS " \t\r\n"

struct scanner {
	struct compiler *c;
	const char *text;
	u32 at, size;
};

void token_blame(struct compiler *c, const struct token *token)
{
	c->word_at = token->at;
	c->word_size = MAX(token->size, 1);
}

const char *token_quote(struct compiler *c, const struct token *token)
{
	if (token->kind == TOKEN_END && !token->size)
		return "the end";
	return arena_printf(&c->arena, "'%.*s%s'", (int)MIN(token->size, MAX_QUOTED),
			    c->text->bytes + token->at, token->size > MAX_QUOTED ? "..." : "");
}

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

/* 16 unless @c is a hexadecimal digit. */
static u32 digit_value(char c)
{
	const char lower = ascii_lower(c);

	return ascii_is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

static bool is_alphanumeric(char c)
{
	return ascii_is_letter(c) || ascii_is_digit(c);
}

/* @count groups of @least to @most digits, with @separator between them unless it is NUL. */
static bool scan_groups(const char *text, const char *end, char separator, u32 least, u32 most,
			u8 address[6])
{
	const u32 bytes = most / 2;

	for (u32 done = 0; done < 6; done += bytes) {
		u32 digits = 0, group = 0;

		if (done && separator && (text == end || *text != separator))
			return false;
		text += done && separator;
		for (; text < end && digits < most && digit_value(*text) < 16; digits++)
			group = group << 4 | digit_value(*text++);
		if (digits < least)
			return false;
		address[done] = (u8)(group >> 8);
		address[done + bytes - 1] = (u8)group;
	}
	return text == end;
}

bool scan_ether(const char *text, size_t size, u8 address[6])
{
	const char *end = text + size;

	return scan_groups(text, end, ':', 1, 2, address) ||
	       scan_groups(text, end, '-', 1, 2, address) ||
	       scan_groups(text, end, '.', 1, 2, address) ||
	       scan_groups(text, end, '.', 4, 4, address) ||
	       scan_groups(text, end, '\0', 4, 4, address);
}

bool scan_ipv6(const char *text, size_t size, u8 address[16])
{
	char copy[INET6_ADDRSTRLEN] = { 0 };

	return size < sizeof(copy) && inet_pton(AF_INET6, memcpy(copy, text, size), address) == 1;
}

static char peek(const struct scanner *s, u32 ahead)
{
	return (char)(s->at + ahead < s->size ? s->text[s->at + ahead] : '\0');
}

static _Noreturn void refuse(const struct scanner *s, const struct token *token, const char *why)
{
	token_blame(s->c, token);
	compiler_fail(s->c, "syntax error: %s %s", token_quote(s->c, token), why);
}

/* An index may have one colon, and only an address has more. */
static bool scan_with_colons(const struct scanner *s, struct token *token)
{
	u32 colons = 0, size = 0;
	u8 address[16];

	for (; digit_value(peek(s, size)) < 16 || is_one_of(peek(s, size), ":."); size++)
		colons += peek(s, size) == ':';
	if (colons < 2)
		return false;
	token->size = size;
	token->kind = scan_ether(s->text + s->at, size, address) ? TOKEN_ETHER : TOKEN_IPV6;
	if (token->kind == TOKEN_IPV6 && !scan_ipv6(s->text + s->at, size, address))
		refuse(s, token, "is neither an Ethernet nor an IPv6 address");
	return true;
}

static bool scan_number(const struct scanner *s, struct token *token)
{
	const bool is_hex = peek(s, 0) == '0' && ascii_lower(peek(s, 1)) == 'x' && token->size > 2;
	const u32 base = is_hex ? 16 : peek(s, 0) == '0' ? 8 : 10;
	u64 number = 0;

	for (u32 i = is_hex ? 2 : 0; i < token->size; i++)
		if (digit_value(peek(s, i)) >= MAX(base, 10))
			return false;
	for (u32 i = is_hex ? 2 : 0; i < token->size; i++) {
		number = number * base + digit_value(peek(s, i));
		if (digit_value(peek(s, i)) >= base)
			refuse(s, token, "starts with 0, but is not an octal number");
		if (number > UINT32_MAX)
			refuse(s, token, "does not fit in 32 bits");
	}
	token->value = (u32)number;
	return true;
}

/* Two to four decimal numbers. */
static bool is_dotted(const char *text, u32 size)
{
	u32 dots = 0;

	for (u32 i = 0; i < size; i++) {
		if (text[i] == '.' ? i + 1 == size || text[i + 1] == '.' : !ascii_is_digit(text[i]))
			return false;
		dots += text[i] == '.';
	}
	return dots >= 1 && dots <= 3;
}

static void scan_word(const struct scanner *s, struct token *token)
{
	const char *word = s->text + s->at;
	u8 address[6];

	for (u32 i = 0; is_alphanumeric(peek(s, i)) || is_one_of(peek(s, i), "-_."); i++)
		if (word[i] != '-' && word[i] != '_')
			token->size = i + 1;
	if (token->size >= 11 && scan_ether(word, token->size, address))
		token->kind = TOKEN_ETHER;
	else if (scan_number(s, token))
		token->kind = TOKEN_NUMBER;
	else if (is_dotted(word, token->size))
		token->kind = TOKEN_DOTTED;
	else if (ascii_is_digit(*word) || !keyword_find(word, token->size, token))
		token->kind = TOKEN_NAME;
}

static void extend_until(const struct scanner *s, struct token *token, const char *stops)
{
	while (peek(s, token->size) && !is_one_of(peek(s, token->size), stops))
		token->size++;
}

/* A path with blanks or parentheses is written @"so". */
static void scan_file(const struct scanner *s, struct token *token)
{
	const bool is_quoted = peek(s, 1) == '"';

	*token = (struct token){ TOKEN_FILE, is_quoted, s->at, 1 + is_quoted };
	extend_until(s, token, is_quoted ? "\"\n" : BLANKS "()");
	if (token->size == 1U + is_quoted)
		refuse(s, token, "needs the name of a file");
	if (is_quoted && peek(s, token->size++) != '"') {
		token->size--;
		refuse(s, token, "has no closing quote");
	}
}

static void scan_sign(const struct scanner *s, struct token *token)
{
	const char *sign = s->text + s->at;

	token->size = is_one_of(peek(s, 1), "&|<>=") ? 2 : 1;
	while (token->size && !keyword_find(sign, token->size, token))
		token->size--;
	if (token->size)
		return;
	token->size = 1;
	if ((u8)*sign < ' ' || *sign == 0x7f)
		refuse(s, token, arena_printf(&s->c->arena, "is the control character %#x", *sign));
	while ((peek(s, token->size) & 0xc0) == 0x80)
		token->size++;
	refuse(s, token, "cannot be part of an expression");
}

static struct token scan_token(const struct scanner *s)
{
	struct token token = { .at = s->at };
	const char first = peek(s, 0);

	if (scan_with_colons(s, &token))
		return token;
	if (is_alphanumeric(first)) {
		scan_word(s, &token);
	} else if (first == '@') {
		scan_file(s, &token);
	} else if (first == '\\' && peek(s, 1) && !is_one_of(peek(s, 1), BLANKS "!()")) {
		token = (struct token){ TOKEN_NAME, 1, s->at, 1 };
		extend_until(s, &token, BLANKS "!()");
	} else if (first == '$' && digit_value(peek(s, 1)) < 16) {
		token.kind = TOKEN_ARCNET;
		token.size = digit_value(peek(s, 2)) < 16 ? 3 : 2;
	} else {
		scan_sign(s, &token);
	}
	return token;
}

/* While a parenthesis is open, its value leads to the one around it. */
static void pair_parentheses(struct token *tokens, u32 end)
{
	u32 open = end;

	for (u32 i = 0; i <= end; i++) {
		if (tokens[i].kind == TOKEN_OPEN) {
			tokens[i].value = open;
			open = i;
		}
		while (open != end && (i == end || tokens[i].kind == TOKEN_CLOSE)) {
			const u32 outer = tokens[open].value;

			tokens[open].value = i;
			open = outer;
			if (i != end)
				break;
		}
	}
}

static void check_text(struct compiler *c, const struct expr_text *text)
{
	c->text = text;
	c->word_size = 0;
	if (text->size > MAX_TEXT_BYTES)
		compiler_limit(c, "an expression may take up to %d MiB", MAX_TEXT_BYTES >> 20);
	if (memchr(text->bytes, '\0', text->size))
		compiler_fail(c, "there is a NUL byte in the text");
}

const struct token *scan(struct compiler *c, const struct expr_text *text)
{
	struct scanner s = { c, text->bytes, 0, (u32)text->size };
	VEC(struct token) tokens = { 0 };
	u32 end = 0;

	check_text(c, text);
	for (;; end = s.at += vec_last(&tokens).size) {
		while (is_one_of(peek(&s, 0), BLANKS))
			s.at++;
		if (s.at == s.size)
			break;
		vec_push(&c->arena, &tokens, scan_token(&s));
	}
	vec_push(&c->arena, &tokens, { .kind = TOKEN_END, .at = end });
	pair_parentheses(tokens.at, tokens.count - 1);
	return tokens.at;
}
