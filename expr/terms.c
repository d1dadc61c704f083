/*
 * libpcap's "and" and "or" bind alike, from the left. A value alone takes the qualifiers of the
 * term before it, and a term in parentheses leaves those from before the parentheses in force.
 */
#include "expr/terms.h"

#include <pcap/pcap.h>
#include <stdio.h>
#include <string.h>

#include "base/characters.h"
#include "base/error.h"
#include "bytecode/classic/classic.h"

enum { MAX_TERMS = 3 * MAX_SET_MEMBERS, MAX_PROBES = 4096, LONGEST_KEYWORD = 40 };

#define DIRECTIONS "src dst addr1 addr2 addr3 addr4 address1 address2 address3 address4 ra ta "
#define TYPES "host net port portrange proto protochain gateway "

struct splitter {
	struct arena *arena;
	struct kelp_error *error;
	struct phrase token, rest;
	const char *taken_end; /* of the token before */
	term_list terms;
	struct qualifiers in_force;
	u32 depth, probes;
};

/* What a run of operands turned out to be. */
struct chain {
	u32 joiners;		 /* a bit for each enum joiner in it */
	bool has_bare, has_full; /* values that lean on earlier qualifiers; anything else */
};

static bool is_in_word(char c)
{
	return ascii_is_letter(c) || ascii_is_digit(c) || c == ':' || c == '.' || c == '-' ||
	       c == '_' || c == '\\' || c == '$';
}

struct phrase phrase_take(struct phrase *rest)
{
	const char *at = rest->at, *const end = at + rest->length, *next;

	while (at < end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
		at++;
	for (next = at; next < end && is_in_word(*next);)
		next++;
	if (next == at && at < end)
		next += at + 1 < end && (*at == '&' || *at == '|') && at[1] == *at ? 2 : 1;
	*rest = (struct phrase){ next, end - next };
	return (struct phrase){ at, next - at };
}

bool phrase_is(struct phrase phrase, const char *words)
{
	for (const char *end; phrase.length && *words; words = end + 1) {
		end = strchr(words, ' ');
		if (end - words == phrase.length && !memcmp(words, phrase.at, phrase.length))
			return true;
	}
	return false;
}

static void advance(struct splitter *s)
{
	s->taken_end = s->token.at + s->token.length;
	s->token = phrase_take(&s->rest);
}

static struct phrase peek(const struct splitter *s)
{
	struct phrase rest = s->rest;

	return phrase_take(&rest);
}

static struct phrase taken_since(const struct splitter *s, const char *start)
{
	return (struct phrase){ start, s->taken_end > start ? s->taken_end - start : 0 };
}

static enum joiner joiner_of(struct phrase token)
{
	if (phrase_is(token, "or || "))
		return JOIN_OR;
	return phrase_is(token, "and && ") ? JOIN_AND : JOIN_NONE;
}

static bool ends_operand(struct phrase token)
{
	return !token.length || *token.at == ')' || joiner_of(token);
}

static int syntax_error(const struct splitter *s)
{
	return error_input(s->error, "can't parse filter expression: syntax error");
}

static bool take_negations(struct splitter *s)
{
	bool is_negated = false;

	for (; phrase_is(s->token, "not ! "); advance(s))
		is_negated = !is_negated;
	return is_negated;
}

static bool take_qualifiers(struct splitter *s)
{
	struct qualifiers found = { 0 };

	if (!phrase_is(s->token, DIRECTIONS TYPES)) {
		if (!s->token.length || !ascii_is_letter(*s->token.at) ||
		    !phrase_is(peek(s), DIRECTIONS TYPES))
			return false;
		found.protocol = s->token;
		advance(s);
	}
	if (phrase_is(s->token, DIRECTIONS)) {
		const char *start = s->token.at;

		advance(s);
		if (joiner_of(s->token) && phrase_is(peek(s), "src dst ")) {
			advance(s);
			advance(s);
		}
		found.direction = taken_since(s, start);
	}
	if (phrase_is(s->token, TYPES)) {
		found.type = s->token;
		advance(s);
	}
	s->in_force = found;
	return true;
}

/* Whether the parenthesis here is around a whole operand, not part of a sum. */
static bool opens_group(const struct splitter *s)
{
	struct phrase rest = s->rest, token;

	if (!phrase_is(s->token, "( "))
		return false;
	for (u32 depth = 1; depth && (token = phrase_take(&rest)).length;) {
		if (joiner_of(token) || depth > MAX_NESTING)
			return true;
		depth += (*token.at == '(') - (*token.at == ')');
	}
	return ends_operand(phrase_take(&rest));
}

static struct phrase take_operand(struct splitter *s)
{
	const char *start = s->token.at;

	for (u32 depth = 0; s->token.length && (depth || !ends_operand(s->token)); advance(s))
		depth += (*s->token.at == '(') - (*s->token.at == ')');
	return taken_since(s, start);
}

/* Only libpcap knows its keywords, and they alone cannot be tried as the name of a protocol. */
static bool is_keyword(struct splitter *s, struct phrase word)
{
	char probe[sizeof("ip proto ") + LONGEST_KEYWORD];
	struct bpf_program program;
	bool refused;
	pcap_t *handle;

	if (!ascii_is_letter(*word.at) || word.length > LONGEST_KEYWORD ||
	    memchr(word.at, '.', word.length) || memchr(word.at, ':', word.length) ||
	    (word.length >= 12 && strspn(word.at, "0123456789abcdefABCDEF-") >= word.length))
		return false;
	/* So many names are past the limit on terms, whatever they are. */
	if (++s->probes > MAX_PROBES)
		return true;
	snprintf(probe, sizeof(probe), "ip proto %.*s", PHRASE_ARGS(word));
	handle = pcap_open_dead(DLT_EN10MB, 1);
	if (!handle)
		arena_fail(s->arena, -ENOMEM);
	refused = pcap_compile(handle, &program, probe, false, 0);
	if (!refused)
		pcap_freecode(&program);
	refused = refused && strstr(pcap_geterr(handle), "syntax error");
	pcap_close(handle);
	return refused;
}

/* One word that is no keyword, or one with a mask or a length. */
static bool is_value(struct splitter *s, struct phrase text)
{
	const struct phrase first = phrase_take(&text), second = phrase_take(&text);

	phrase_take(&text);
	if (text.length || !first.length || !is_in_word(*first.at))
		return false;
	return second.length ? phrase_is(second, "/ mask ") : !is_keyword(s, first);
}

static int take_chain(struct splitter *s, struct chain *chain);

/* Parentheses go where the terms mean the same without them, which lets lists join up. */
static void close_group(struct splitter *s, u32 open, u32 joiners, struct chain *outer)
{
	struct term *group = &s->terms.at[open], *first = group + 1;
	const bool is_single = joiners == BIT(JOIN_NONE);
	const bool joins_alike = joiners == (BIT(JOIN_NONE) | BIT(group->joiner));

	if (!is_single && (group->is_negated || (group->joiner && !joins_alike))) {
		vec_push(s->arena, &s->terms, { .kind = TERM_CLOSE });
		return;
	}
	while (first->kind == TERM_DROPPED)
		first++;
	first->joiner = group->joiner;
	first->is_negated ^= group->is_negated;
	group->kind = TERM_DROPPED;
	outer->joiners |= joiners;
}

static int take_group(struct splitter *s, struct term term, struct chain *outer, bool is_qualified)
{
	const struct qualifiers before = s->in_force;
	const u32 open = s->terms.count;
	struct chain inner = { .has_bare = is_qualified };
	int err;

	if (++s->depth > MAX_NESTING)
		return error_limit(s->error, "the expression is nested more than %d deep",
				   MAX_NESTING);
	term.kind = TERM_OPEN;
	vec_push(s->arena, &s->terms, term);
	advance(s);
	err = take_chain(s, &inner);
	if (err)
		return err;
	if (!phrase_is(s->token, ") ") || (inner.has_bare && inner.has_full))
		return syntax_error(s);
	advance(s);
	s->depth--;
	s->in_force = before;
	close_group(s, open, inner.joiners, outer);
	outer->has_full |= is_qualified || inner.has_full;
	return 0;
}

static int take_term(struct splitter *s, enum joiner joiner, struct chain *chain)
{
	struct term term = { .joiner = joiner, .is_negated = take_negations(s) };
	const bool is_qualified = take_qualifiers(s);
	bool has_late_qualifier; /* as in "src not host", which moving the "not" would mend */

	if (s->terms.count > MAX_TERMS)
		return error_limit(s->error, "the expression has more than %d terms",
				   MAX_SET_MEMBERS);
	term.is_negated ^= take_negations(s);
	if (opens_group(s))
		return take_group(s, term, chain, is_qualified);
	has_late_qualifier = phrase_is(s->token, DIRECTIONS TYPES);
	term.text = take_operand(s);
	if (!term.text.length || has_late_qualifier)
		return syntax_error(s);
	if (!is_qualified && !is_value(s, term.text)) {
		term.kind = TERM_OTHER;
		s->in_force = (struct qualifiers){ 0 };
	} else if (!s->in_force.direction.length && !s->in_force.type.length) {
		return syntax_error(s);
	}
	term.qualifiers = s->in_force;
	chain->has_full |= is_qualified || term.kind == TERM_OTHER;
	vec_push(s->arena, &s->terms, term);
	return 0;
}

/* A chain that begins with a bare value may hold nothing else. */
static int take_chain(struct splitter *s, struct chain *chain)
{
	enum joiner joiner = JOIN_NONE;

	for (;; advance(s)) {
		const int err = take_term(s, joiner, chain);

		chain->joiners |= BIT(joiner);
		chain->has_bare |= !chain->has_full;
		joiner = joiner_of(s->token);
		if (err || !joiner)
			return err;
	}
}

int expr_split(struct arena *arena, const char *expr, term_list *terms, struct kelp_error *error)
{
	struct splitter s = { arena, error, .token = { expr, 0 }, .rest = { expr, strlen(expr) } };
	struct chain chain = { 0 };
	int err;

	advance(&s);
	err = take_chain(&s, &chain);
	if (!err && (s.token.length || chain.has_bare))
		return syntax_error(&s);
	*terms = (term_list){ 0 };
	vec_for_each(term, &s.terms)
		if (term->kind != TERM_DROPPED)
			s.terms.at[terms->count++] = *term;
	terms->at = s.terms.at;
	return err;
}
