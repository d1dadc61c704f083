/* And, or and not. A run of one operator becomes one test, however it is parenthesised. */
#include "expr/lower/lower.h"

#include <pcap/dlt.h>

#include "expr/hooks.h"
#include "expr/libpcap.h"

struct part {
	const struct test *test;
	struct part *next;
};

/* Parts that wait to be joined, so that a longer run can take them over at no cost. */
struct run {
	enum syntax_kind joiner;
	u32 count;
	struct part *first, *last;
};

static struct run run_of(struct compiler *c, const struct test *test)
{
	struct part *part = arena_new(&c->arena, struct part, 1);

	part->test = test;
	return (struct run){ SYNTAX_AND, 1, part, part };
}

/* `not a and not b` is `not (a or b)`, which a lookup may take. */
static const struct test *join_all(struct compiler *c, const struct test **parts, u32 count)
{
	const struct test **excluded = arena_new(&c->arena, const struct test *, count);
	u32 kept = 0, negations = 0, place = 0;

	for (u32 i = 0; i < count; i++) {
		if (parts[i]->kind != TEST_NOT) {
			parts[kept++] = parts[i];
			continue;
		}
		excluded[negations] = parts[i]->parts[0];
		if (!negations++)
			place = kept++;
	}
	if (negations)
		parts[place] = test_not(c, negations > 1 ? lookup_or(c, excluded, negations) :
							   excluded[0]);
	return test_join(c, TEST_AND, parts, kept);
}

/* Likewise `not a or not b` is `not (a and b)`, which may be one clause of such a lookup. */
static const struct test *join_any(struct compiler *c, const struct test **parts, u32 count)
{
	for (u32 i = 0; i < count; i++)
		if (parts[i]->kind != TEST_NOT)
			return lookup_or(c, parts, count);
	for (u32 i = 0; i < count; i++)
		parts[i] = parts[i]->parts[0];
	return test_not(c, test_join(c, TEST_AND, parts, count));
}

static const struct test *close_run(struct compiler *c, struct run run)
{
	const struct test **parts;
	u32 count = 0;

	if (run.count == 1)
		return run.first->test;
	parts = arena_new(&c->arena, const struct test *, run.count);
	for (const struct part *part = run.first; part; part = part->next)
		parts[count++] = part->test;
	return run.joiner == SYNTAX_OR ? join_any(c, parts, count) : join_all(c, parts, count);
}

static struct run join(struct compiler *c, struct run left, enum syntax_kind joiner,
		       struct run right)
{
	if (left.count > 1 && left.joiner != joiner)
		left = run_of(c, close_run(c, left));
	if (right.count > 1 && right.joiner != joiner)
		right = run_of(c, close_run(c, right));
	left.last->next = right.first;
	return (struct run){ joiner, left.count + right.count, left.first, right.last };
}

static const struct test *lower_primitive(struct view *v, struct syntax_node *node)
{
	token_blame(v->c, node->first);
	if (node->kind == SYNTAX_ID)
		return lower_id(v, node);
	if (node->kind == SYNTAX_PROTOCOL)
		return lower_protocol(v, node);
	return node->kind == SYNTAX_WORD ? lower_word(v, node) : lower_relation(v, node);
}

/* libpcap refuses a link type that it does not know, and on PPI all but 802.11 frames. */
static const struct test *link_condition(struct compiler *c, const struct syntax *syntax)
{
	struct view v = view_start(c, DEPTH_SHIFTING);

	c->word_size = 0;
	if (c->request.dlt == DLT_PPI && syntax->nodes.count)
		return foreign_test(&v, "greater 0");
	if (v.framing == FRAMING_FOREIGN)
		libpcap_compile(c, c->request.dlt, "");
	return &test_true;
}

const struct test *lower(struct compiler *c, struct syntax *syntax, enum depth depth)
{
	const struct test *condition = link_condition(c, syntax), *test;
	/* A link on which not even libpcap finds IP has no layers, and its messages say so. */
	const bool has_layers = depth != DEPTH_SHIFTING && deep_finds_start(c);
	struct view v = view_start(c, has_layers ? depth : DEPTH_SHIFTING);
	struct run *const bottom = arena_new(&c->arena, struct run, syntax->primitives + 1);
	struct run *top = bottom;

	vec_for_each(node, &syntax->nodes) {
		if (is_primitive(node)) {
			*++top = run_of(c, lower_primitive(&v, node));
		} else if (node->kind == SYNTAX_NOT) {
			*top = run_of(c, test_not(c, close_run(c, *top)));
		} else if (node->kind == SYNTAX_AND || node->kind == SYNTAX_OR) {
			top--;
			*top = join(c, top[0], node->kind, top[1]);
		}
	}
	c->word_size = 0;
	test = top > bottom ? close_run(c, *top) : &test_true;
	return test_and(c, condition, test);
}
