/*
 * Tests to eBPF. Whether a packet matches only ever asks if a test is surely true, or under a
 * `not` surely false. So each test is emitted once with two ways out, and unknown takes the "no".
 */
#include "expr/emit/emit.h"
#include "expr/emit/hoist.h"

/* In a longer `or`, tests of one field are left for a lookup to gather. */
enum { MAX_MERGED = 16 };

/* Guard and any of the ranges, for each place with that guard. */
static const struct test *under_guard(struct compiler *c, const struct test *guard,
				      const struct test *const *tests, u32 count)
{
	const struct field *field = tests[0]->field;
	const struct test **options =
		arena_new(&c->arena, const struct test *, (size_t)field->place_count *count);
	u32 found = 0;

	for (const struct place *p = field->places; p < field->places + field->place_count; p++) {
		for (u32 i = 0; p->guard == guard && i < count; i++) {
			const struct test *words[MAX_FIELD_WORDS];

			for (u32 word = 0; word < field->word_count; word++)
				words[word] = test_range(c, p->words[word], tests[i]->ranges[word]);
			options[found++] = test_join(c, TEST_AND, words, field->word_count);
		}
	}
	return test_and(c, guard, test_join(c, TEST_OR, options, found));
}

/* The or of @tests, which are all of one field, in terms of its values. */
static const struct test *expand_field(struct compiler *c, const struct test *const *tests,
				       u32 count)
{
	const struct field *field = tests[0]->field;
	const struct test *any = &test_false;

	for (u32 i = 0; i < field->place_count; i++) {
		u32 first = 0;

		while (field->places[first].guard != field->places[i].guard)
			first++;
		if (first == i)
			any = test_or(c, any, under_guard(c, field->places[i].guard, tests, count));
	}
	return field->in_layers ? test_any_layer(c, any) : any;
}

static bool share_field(const struct test *a, const struct test *b)
{
	return a->kind == TEST_FIELD && b->kind == TEST_FIELD && a->field == b->field;
}

/* Stores the parts of a short `or`, with those that share a field as one. */
static u32 merge_fields(struct compiler *c, const struct test *any, const struct test **merged)
{
	u32 count = 0, taken = 0;

	for (u32 i = 0; i < any->count; i++) {
		const struct test *same[MAX_MERGED];
		u32 found = 0;

		if (taken & BIT(i))
			continue;
		for (u32 j = i; j < any->count; j++) {
			if (share_field(any->parts[i], any->parts[j])) {
				same[found++] = any->parts[j];
				taken |= BIT(j);
			}
		}
		merged[count++] = found > 1 ? expand_field(c, same, found) : any->parts[i];
	}
	return count;
}

static void postpone(struct compiler *c, struct emission e)
{
	vec_push(&c->arena, &c->postponed, e);
}

static void postpone_parts(struct compiler *c, struct emission e)
{
	const bool needs_all = (e.test->kind == TEST_AND) == e.wanted;
	const struct test *merged[MAX_MERGED], *const *parts = e.test->parts;
	u32 count = e.test->count, next = needs_all ? e.yes : e.no;

	if (e.test->kind == TEST_OR && count <= MAX_MERGED) {
		count = merge_fields(c, e.test, merged);
		parts = merged;
	}
	while (count--) {
		const u32 label = writer_label(&c->w);

		postpone(c, (struct emission){ parts[count], e.wanted, needs_all ? next : e.yes,
					       needs_all ? e.no : next, label });
		next = label;
	}
}

/* A test of values, which has three ways out at no cost. */
static void emit_leaf(struct compiler *c, const struct test *test, u32 if_true, u32 if_false,
		      u32 if_unknown)
{
	if (test->kind == TEST_RANGE) {
		emit_value(c, test->value, if_unknown);
		put_range(&c->w, test->range, if_false);
		put_goto(&c->w, if_true);
		return;
	}
	emit_value(c, test->left, if_unknown);
	if (test->right->kind == VALUE_CONSTANT) {
		put_if_imm(&c->w, R_VALUE, test->op, test->right->number, if_true);
	} else {
		emit_second_value(c, test->right, if_unknown);
		put_if_reg(&c->w, R_VALUE, test->op, R_INDEX, if_true);
	}
	put_goto(&c->w, if_false);
}

static void emit_any_layer(struct compiler *c, struct emission e)
{
	const struct test *test = e.test->parts[0];
	const struct layer_loop loop = emit_layers_begin(c);

	if (!e.wanted) {
		const u32 not_false = writer_label(&c->w), inner = writer_label(&c->w);

		emit_test(c, test, false, loop.next, not_false);
		writer_place(&c->w, not_false);
		emit_if_inner_layer(c, inner);
		put_goto(&c->w, e.no);
		writer_place(&c->w, inner);
	}
	emit_test(c, test, true, e.wanted ? e.yes : e.no, loop.next);
	emit_layers_end(c, loop);
	put_goto(&c->w, e.wanted ? e.no : e.yes);
}

static void emit_one(struct compiler *c, struct emission e)
{
	switch (e.test->kind) {
	case TEST_FALSE:
	case TEST_TRUE:
		put_goto(&c->w, (e.test->kind == TEST_TRUE) == e.wanted ? e.yes : e.no);
		break;
	case TEST_NOT:
		postpone(c, (struct emission){ e.test->parts[0], !e.wanted, e.yes, e.no, 0 });
		break;
	case TEST_AND:
	case TEST_OR:
		postpone_parts(c, e);
		break;
	case TEST_FIELD:
		if (!emit_hoisted_test(c, e))
			postpone(c, (struct emission){ expand_field(c, &e.test, 1), e.wanted, e.yes,
						       e.no, 0 });
		break;
	case TEST_RANGE:
	case TEST_COMPARE:
		emit_leaf(c, e.test, e.wanted ? e.yes : e.no, e.wanted ? e.no : e.yes, e.no);
		break;
	case TEST_ANY_LAYER:
		emit_any_layer(c, e);
		break;
	case TEST_LOOKUP:
		e.test->lookup->emit(c, e.test->lookup, e.wanted, e.yes, e.no);
		break;
	}
}

void emit_test(struct compiler *c, const struct test *test, bool wanted, u32 yes, u32 no)
{
	const u32 outer = c->postponed.count;

	postpone(c, (struct emission){ test, wanted, yes, no, 0 });
	while (c->postponed.count > outer) {
		const struct emission e = vec_pop(&c->postponed);

		if (e.label)
			writer_place(&c->w, e.label);
		emit_one(c, e);
	}
}

void emit_guard(struct compiler *c, const struct test *test, u32 if_false, u32 if_unknown)
{
	const u32 holds = writer_label(&c->w), not_true = writer_label(&c->w);

	if (test->kind == TEST_RANGE || test->kind == TEST_COMPARE) {
		emit_leaf(c, test, holds, if_false, if_unknown);
	} else if (if_false == if_unknown) {
		emit_test(c, test, true, holds, if_false);
	} else {
		emit_test(c, test, true, holds, not_true);
		writer_place(&c->w, not_true);
		emit_test(c, test, false, if_false, if_unknown);
	}
	writer_place(&c->w, holds);
}
