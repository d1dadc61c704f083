#include "expr/lookup/clauses.h"

#include "expr/lookup/numbering.h"
#include "expr/lookup/places.h"

static const struct test *as_field_test(struct compiler *c, const struct test *test)
{
	const struct place place = { .guard = &test_true, .words = { test->value } };
	const struct field field = { FIELD_NUMBER, .word_count = 1, .place_count = 1,
				     .places = &place };

	return test_field(c, field_make(c, field), &test->range);
}

static void push_reversed(struct compiler *c, test_list *stack, const struct test *const *tests,
			  u32 count)
{
	while (count)
		vec_push(&c->arena, stack, tests[--count]);
}

void clauses_add(struct compiler *c, test_list *clauses, const struct test *test)
{
	for (test_list waiting = { 0 };; test = vec_pop(&waiting)) {
		const struct lazy_or *lazy = as_lazy_or(test);

		if (lazy)
			push_reversed(c, &waiting, lazy->clauses.at, lazy->clauses.count);
		else if (test->kind == TEST_OR)
			push_reversed(c, &waiting, test->parts, test->count);
		else if (test->kind != TEST_FALSE)
			vec_push(&c->arena, clauses,
				 test->kind == TEST_RANGE ? as_field_test(c, test) : test);
		if (!waiting.count)
			return;
	}
}

static struct clause_group *find_group(struct compiler *c, group_list *groups,
				       struct numbering *numbering, const struct field *field,
				       u32 mask)
{
	const u32 number = number_of(&c->arena, numbering, field, mask);

	if (number == groups->count)
		vec_push(&c->arena, groups, { .field = field, .mask = mask });
	return &groups->at[number];
}

static bool join_group(struct compiler *c, group_list *groups, struct numbering *numbering,
		       const struct test *test)
{
	struct masked_interval word;
	struct wide_interval prefix;
	struct clause_group *group;

	if (test->kind != TEST_FIELD || !test->ranges->mask)
		return false;
	if (test->field->word_count > 1) {
		if (!test_is_prefix(test, &prefix))
			return false;
		group = find_group(c, groups, numbering, test->field, UINT32_MAX);
		vec_push(&c->arena, &group->prefixes, prefix);
	} else {
		word = range_interval(test->field, 0, *test->ranges);
		if (word.interval.first > word.interval.last)
			return false;
		group = find_group(c, groups, numbering, test->field, word.mask);
		vec_push(&c->arena, &group->intervals, word.interval);
	}
	vec_push(&c->arena, &group->members, test);
	return true;
}

group_list clauses_group(struct compiler *c, test_list *clauses, u32 least)
{
	struct numbering numbering = { 0 };
	group_list groups = { 0 };
	u32 left = 0, kept = 0;

	vec_for_each(clause, clauses)
		if (!join_group(c, &groups, &numbering, *clause))
			clauses->at[left++] = *clause;
	vec_for_each(group, &groups) {
		intervals_merge(&c->arena, &group->intervals);
		wide_intervals_merge(&group->prefixes);
		if (group->members.count >= least)
			groups.at[kept++] = *group;
		else
			vec_for_each(member, &group->members)
				clauses->at[left++] = *member;
	}
	clauses->count = left;
	groups.count = kept;
	return groups;
}
