/* An or of many clauses: sets for those of one field, classifiers for others, and code for the
 * rest. */
#include "expr/hooks.h"
#include "expr/lookup/classifier.h"
#include "expr/lookup/clauses.h"
#include "expr/lookup/set.h"

/* Fewer comparisons than this cost no more than a lookup. */
enum { LEAST_SET = 8 };

/* A clause that is deeper, with any lazy ors within it, stays outside. So does one that is larger.
 */
enum { MAX_DEPTH = 12, MAX_VISITS = 512 };

struct classifier_lookup {
	struct lookup lookup;
	const struct classifier *classifier;
};

static void emit_classifier(struct compiler *c, const struct lookup *lookup, bool wanted, u32 yes,
			    u32 no)
{
	const struct outcome outcome = { OUTCOME_ANY, .is_hopeful = !wanted,
					 .found = wanted ? yes : no };

	classifier_emit(c, ((const struct classifier_lookup *)lookup)->classifier, &outcome);
	put_goto(&c->w, wanted ? no : yes);
}

static struct clause_group *first_of_kind(const group_list *groups, enum field_kind kind)
{
	vec_for_each(group, groups)
		if (group->field->kind == kind)
			return group;
	return NULL;
}

/* A list of both kinds of address is one set. */
static void add_sets(struct compiler *c, test_list *parts, test_list *clauses)
{
	const group_list groups = clauses_group(c, clauses, LEAST_SET);
	const struct clause_group *ipv4 = first_of_kind(&groups, FIELD_IPV4);
	const struct clause_group *ipv6 = ipv4 ? first_of_kind(&groups, FIELD_IPV6) : NULL;

	vec_for_each(group, &groups) {
		const struct clause_group *wide = ipv6 && group == ipv4 ? ipv6 : group;

		if (group != ipv6)
			vec_push(&c->arena, parts,
				 set_test(c, set_new(c, group->intervals, wide->prefixes),
					  group->field, group->mask, wide->field));
	}
}

static const struct test *plan(struct compiler *c, const struct lazy_or *lazy)
{
	test_list clauses = { 0 }, parts = { 0 };
	classifier_list classifiers;
	clause_list rest = { 0 };

	vec_for_each(clause, &lazy->clauses)
		clauses_add(c, &clauses, *clause);
	add_sets(c, &parts, &clauses);
	vec_for_each(clause, &clauses)
		vec_push(&c->arena, &rest, { *clause, .rule = 0 });
	classifiers = classifiers_build(c, &rest);
	vec_for_each(classifier, &classifiers) {
		const struct classifier_lookup lookup = { { emit_classifier }, *classifier };

		vec_push(&c->arena, &parts,
			 test_lookup(c, arena_copy(&c->arena, &lookup, sizeof(lookup))));
	}
	vec_for_each(clause, &rest)
		vec_push(&c->arena, &parts, clause->test);
	return test_join(c, TEST_OR, parts.at, parts.count);
}

static void emit_lazy_or(struct compiler *c, const struct lookup *lookup, bool wanted, u32 yes,
			 u32 no)
{
	struct lazy_or *lazy = (struct lazy_or *)lookup;

	lazy->planned = lazy->planned ?: plan(c, lazy);
	emit_test(c, lazy->planned, wanted, yes, no);
}

const struct lazy_or *as_lazy_or(const struct test *test)
{
	return test->kind == TEST_LOOKUP && test->lookup->emit == emit_lazy_or ?
		       (const struct lazy_or *)test->lookup :
		       NULL;
}

/* Gives more than MAX_DEPTH as soon as @test proves too deep or too large. */
static u32 depth_of(const struct test *test, u32 above, u32 *visits)
{
	const struct lazy_or *lazy = as_lazy_or(test);
	const bool has_parts = test->kind == TEST_NOT || test->kind == TEST_AND ||
			       test->kind == TEST_OR || test->kind == TEST_ANY_LAYER;
	u32 deepest = above + (lazy ? lazy->depth : 0);

	if (++*visits > MAX_VISITS)
		return MAX_DEPTH + 1;
	for (u32 i = 0; has_parts && i < test->count && deepest <= MAX_DEPTH; i++) {
		const u32 depth = depth_of(test->parts[i], above + 1, visits);

		deepest = MAX(deepest, depth);
	}
	return deepest;
}

static void take_clause(struct compiler *c, struct lazy_or *lazy, test_list *outside,
			const struct test *clause)
{
	const struct lazy_or *inner = as_lazy_or(clause);
	const u32 depth = depth_of(clause, 0, &(u32){ 0 });

	if (depth > MAX_DEPTH) {
		vec_push(&c->arena, outside, clause);
		return;
	}
	vec_push(&c->arena, &lazy->clauses, clause);
	lazy->depth = MAX(lazy->depth, depth);
	lazy->size += inner ? inner->size : clause->kind == TEST_OR ? clause->count : 1;
}

const struct test *lookup_or(struct compiler *c, const struct test *const *clauses, u32 count)
{
	struct lazy_or lazy = { .lookup = { emit_lazy_or } };
	test_list parts = { 0 };

	for (u32 i = 0; i < count; i++)
		take_clause(c, &lazy, &parts, clauses[i]);
	if (lazy.size < LEAST_SET)
		return test_join(c, TEST_OR, clauses, count);
	vec_push(&c->arena, &parts, test_lookup(c, arena_copy(&c->arena, &lazy, sizeof(lazy))));
	return test_join(c, TEST_OR, parts.at, parts.count);
}
