#include "expr/lookup/boxes.h"

#include "expr/lookup/clauses.h"
#include "expr/lookup/places.h"

enum { MAX_TERMS = 16, MAX_NESTING = 16, FREE_BOXES = 16, BOXES_PER_TERM = 2 };

struct expansion {
	struct compiler *c;
	u32 terms, nesting;
};

static bool add_test(struct expansion *e, box_list *boxes, const struct test *test,
		     bool is_negated);

static bool are_equal(const struct term *a, const struct term *b)
{
	return a->field == b->field && a->mask == b->mask && a->is_negated == b->is_negated &&
	       a->field->word_count == 1 && a->words->is_unread == b->words->is_unread &&
	       a->words->count == 1 && b->words->count == 1 &&
	       !memcmp(a->words->intervals, b->words->intervals, sizeof(struct interval));
}

static bool has_term(const struct term_chain *box, const struct term *term)
{
	while (box && !are_equal(box->term, term))
		box = box->earlier;
	return box;
}

/* Terms of tcp port and of udp port become terms of one field, which is then looked up once. */
static bool add_term(struct expansion *e, box_list *boxes, struct term given)
{
	struct arena *arena = &e->c->arena;
	struct term *term = arena_copy(arena, &given, sizeof(given));

	e->terms++;
	if (given.field->wider && !given.is_negated) {
		term->field = given.field->wider;
		if (!add_test(e, boxes, given.field->narrowing, false))
			return false;
	}
	vec_for_each(box, boxes) {
		const struct term_chain longer = { term, *box, *box ? (*box)->length + 1 : 1 };

		if (longer.length > MAX_TERMS)
			return false;
		if (!has_term(*box, term))
			*box = arena_copy(arena, &longer, sizeof(longer));
	}
	return true;
}

/* Any test is a field with one place, which it guards. Rules that share the test share that. */
static bool add_whole_test(struct expansion *e, box_list *boxes, const struct test *test,
			   bool is_negated)
{
	struct compiler *c = e->c;
	const struct place place = { .guard = test, .words = { value_number(c, 0) } };
	const struct field field = { FIELD_NUMBER, .word_count = 1, .place_count = 1,
				     .places = &place };

	return add_test(e, boxes,
			test_field(c, field_make(c, field), &(struct range){ .mask = UINT32_MAX }),
			is_negated);
}

static bool add_field_test(struct expansion *e, box_list *boxes, const struct test *test,
			   bool is_negated)
{
	struct arena *arena = &e->c->arena;
	const struct field *field = test->field;
	struct term term = { field, UINT32_MAX, is_negated,
			     arena_new(arena, struct word_test, field->word_count) };

	for (u32 word = 0; word < field->word_count; word++) {
		const struct masked_interval passing =
			range_interval(field, word, test->ranges[word]);

		if (passing.mask != UINT32_MAX && field->word_count > 1)
			return add_whole_test(e, boxes, test, is_negated);
		term.mask = passing.mask;
		term.words[word] = (struct word_test){
			arena_copy(arena, &passing.interval, sizeof(passing.interval)),
			.count = passing.interval.first <= passing.interval.last,
			.is_unread = !test->ranges[word].mask,
		};
	}
	return add_term(e, boxes, term);
}

/* The parts of an or or of an and, of which all must hold or any may. */
struct junction {
	test_list tests;
	VEC(struct term) terms;
	bool is_negated; /* each test; the terms say so themselves */
};

static bool add_part(struct expansion *e, box_list *boxes, const struct junction *parts, u32 index)
{
	if (index < parts->tests.count)
		return add_test(e, boxes, parts->tests.at[index], parts->is_negated);
	return add_term(e, boxes, parts->terms.at[index - parts->tests.count]);
}

static bool add_all(struct expansion *e, box_list *boxes, const struct junction *parts)
{
	for (u32 i = 0; i < parts->tests.count + parts->terms.count; i++)
		if (!add_part(e, boxes, parts, i))
			return false;
	return true;
}

static bool add_any(struct expansion *e, box_list *boxes, const struct junction *parts)
{
	box_list all = { 0 }, branch = { 0 };

	for (u32 i = 0; i < parts->tests.count + parts->terms.count; i++) {
		branch.count = 0;
		vec_for_each(box, boxes)
			vec_push(&e->c->arena, &branch, *box);
		if (!add_part(e, &branch, parts, i) ||
		    all.count + branch.count > FREE_BOXES + BOXES_PER_TERM * e->terms)
			return false;
		vec_for_each(box, &branch)
			vec_push(&e->c->arena, &all, *box);
	}
	*boxes = all;
	return true;
}

/* The clauses that test one field of one word make one term. */
static struct junction split_or(struct compiler *c, const struct test *test, bool is_negated)
{
	struct junction parts = { .is_negated = is_negated };
	group_list groups;

	clauses_add(c, &parts.tests, test);
	groups = clauses_group(c, &parts.tests, 2);
	vec_for_each(group, &groups) {
		const struct word_test word = { group->intervals.at,
						.count = group->intervals.count };

		if (word.count)
			vec_push(&c->arena, &parts.terms,
				 { group->field, group->mask, is_negated,
				   arena_copy(&c->arena, &word, sizeof(word)) });
		else
			vec_for_each(member, &group->members)
				vec_push(&c->arena, &parts.tests, *member);
	}
	return parts;
}

static bool add_junction(struct expansion *e, box_list *boxes, const struct test *test,
			 bool is_negated)
{
	const bool is_and = test->kind == TEST_AND;
	struct junction parts = { .is_negated = is_negated };
	bool fits;

	if (e->nesting == MAX_NESTING)
		return false;
	if (is_and)
		parts.tests =
			(test_list){ (const struct test **)test->parts, .count = test->count };
	else
		parts = split_or(e->c, test, is_negated);
	e->nesting++;
	fits = (is_and != is_negated ? add_all : add_any)(e, boxes, &parts);
	e->nesting--;
	return fits;
}

static bool add_test(struct expansion *e, box_list *boxes, const struct test *test, bool is_negated)
{
	switch (test->kind) {
	case TEST_NOT:
		return add_test(e, boxes, test->parts[0], !is_negated);
	case TEST_FIELD:
		return add_field_test(e, boxes, test, is_negated);
	case TEST_AND:
	case TEST_OR:
	case TEST_RANGE:
		return add_junction(e, boxes, test, is_negated);
	default:
		return (as_lazy_or(test) ? add_junction : add_whole_test)(e, boxes, test,
									  is_negated);
	}
}

bool boxes_of(struct compiler *c, const struct test *clause, box_list *boxes)
{
	boxes->count = 0;
	vec_push(&c->arena, boxes, NULL);
	return add_test(&(struct expansion){ .c = c }, boxes, clause, false);
}
