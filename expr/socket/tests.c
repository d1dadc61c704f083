/*
 * Tests. Where @unsure is @yes, a test may pass more than it should, and so may each of its parts
 * on its own. The test of a choice, and a field's guard, must be exact or give up.
 */
#include "expr/lookup/clauses.h"
#include "expr/lookup/places.h"
#include "expr/lookup/set.h"
#include "expr/socket/code.h"

/* Comparisons in a row, below which a search gains nothing. */
enum { LEAST_SEARCH = 4 };

/* Of an or. No more could fit. */
enum { MAX_CLAUSES = BPF_MAXINSNS };

static struct exits part_exits(struct exits whole, label yes, label no)
{
	return (struct exits){ yes, no, whole.unsure == whole.yes ? yes : whole.unsure };
}

static label put_interval(struct socket_code *s, struct interval interval, label in, label out)
{
	if (interval.first == interval.last)
		return socket_branch(s, BPF_JEQ, interval.first, in, out);
	return socket_branch(s, BPF_JGE, interval.first,
			     socket_branch(s, BPF_JGT, interval.last, out, in), out);
}

static label put_search(struct socket_code *s, const struct interval *intervals, u32 count,
			label in, label out)
{
	const u32 half = count / 2;
	label upper;

	if (count <= LEAST_SEARCH) {
		while (count--)
			out = put_interval(s, intervals[count], in, out);
		return out;
	}
	upper = put_search(s, intervals + half, count - half, in, out);
	return socket_branch(s, BPF_JGE, intervals[half].first, upper,
			     put_search(s, intervals, half, in, out));
}

/* The word is in A. */
static label put_membership(struct socket_code *s, const struct set_part *part, bool wanted,
			    struct exits to)
{
	label next;

	if (!part->words || s->insns.count + 2 * part->count > s->limit)
		return to.unsure;
	next = put_search(s, part->words, part->count, wanted ? to.yes : to.no,
			  wanted ? to.no : to.yes);
	return part->mask == UINT32_MAX ? next : socket_put(s, BPF_ALU | BPF_AND, part->mask, next);
}

/* The places of one turn share their comparisons, since a packet has one of them at most. */
static label put_turn(struct socket_code *s, const struct set_part *part, u32 turn, bool wanted,
		      struct exits to)
{
	const struct field *field = part->field;
	const struct exits of_word = { put_membership(s, part, wanted, to), to.no, to.unsure };
	label next = wanted ? to.no : to.yes;

	for (const struct place *place = field->places + field->place_count;
	     place-- > field->places;) {
		label there;

		if (place->turn != turn)
			continue;
		there = of_word.yes == to.unsure ? to.unsure :
						   socket_put_value(s, place->words[0], of_word);
		next = socket_put_test(
			s, place->guard, wanted,
			(struct exits){ wanted ? there : next, wanted ? next : there, to.unsure });
	}
	return next;
}

static label put_set_part(struct socket_code *s, const struct set_part *part, bool wanted,
			  struct exits to)
{
	label next = wanted ? to.no : to.yes;

	/* An unknown guard hides the other places of its turn, so this way round is not exact. */
	if (!wanted && to.unsure != to.yes)
		return to.unsure;
	for (u32 turn = field_turns(part->field); turn--;)
		next = put_turn(s, part, turn, wanted,
				part_exits(to, wanted ? to.yes : next, wanted ? next : to.no));
	return next;
}

/* The exits of a part that comes before @next, in a join of which all or any must hold. */
static struct exits before(label next, bool needs_all, struct exits to)
{
	return part_exits(to, needs_all ? next : to.yes, needs_all ? to.no : next);
}

static label put_parts(struct socket_code *s, const struct test *const *parts, u32 count,
		       bool wanted, bool needs_all, struct exits to, label next)
{
	while (count--)
		next = socket_put_test(s, parts[count], wanted, before(next, needs_all, to));
	return next;
}

static label put_or(struct socket_code *s, const struct test *test, bool wanted, struct exits to)
{
	const struct lazy_or *lazy = as_lazy_or(test);
	label next = wanted ? to.no : to.yes;
	test_list clauses = { 0 };
	group_list groups;

	if ((lazy ? lazy->size : test->count) > MAX_CLAUSES)
		return to.unsure;
	clauses_add(s->c, &clauses, test);
	s->steps += clauses.count;
	groups = clauses_group(s->c, &clauses, 2);
	vec_for_each(group, &groups) {
		const struct set_part part = { group->field, group->mask, group->intervals.at,
					       group->intervals.count };

		if (part.field->word_count == 1 && (wanted || to.unsure == to.yes))
			next = put_set_part(s, &part, wanted, before(next, !wanted, to));
		else
			next = put_parts(s, group->members.at, group->members.count, wanted,
					 !wanted, to, next);
	}
	return put_parts(s, clauses.at, clauses.count, wanted, !wanted, to, next);
}

static label put_lookup(struct socket_code *s, const struct test *test, bool wanted,
			struct exits to)
{
	struct set_part parts[MAX_SET_PARTS];
	u32 count = set_parts(test, parts);
	label next = wanted ? to.no : to.yes;

	if (!count)
		return as_lazy_or(test) ? put_or(s, test, wanted, to) : to.unsure;
	while (count--)
		next = put_set_part(s, &parts[count], wanted, before(next, !wanted, to));
	return next;
}

static label put_field(struct socket_code *s, const struct test *test, bool wanted, struct exits to)
{
	const struct field *field = test->field;
	label next = wanted ? to.no : to.yes;

	for (const struct place *place = field->places + field->place_count;
	     place-- > field->places;) {
		const struct test *holds = place->guard;

		for (u32 word = 0; word < field->word_count; word++)
			holds = test_and(s->c, holds,
					 test_range(s->c, place->words[word], test->ranges[word]));
		next = socket_put_test(s, holds, wanted, before(next, !wanted, to));
	}
	return next;
}

static label put_range_test(struct socket_code *s, const struct test *test, bool wanted,
			    struct exits to)
{
	const struct range range = test->range;
	const label in = wanted ? to.yes : to.no, out = wanted ? to.no : to.yes;

	to.yes = put_interval(s, (struct interval){ range.low, range.high }, in, out);
	if (range.mask != UINT32_MAX)
		to.yes = socket_put(s, BPF_ALU | BPF_AND, range.mask, to.yes);
	return socket_put_value(s, test->value, to);
}

static label put_comparison(struct socket_code *s, const struct test *test, bool wanted,
			    struct exits to)
{
	const struct value *right = socket_fold(s, test->right);
	const bool is_constant = right->kind == VALUE_CONSTANT;
	u16 op = test->op;

	/* Classic BPF has only the opposites of these. */
	if (op == JMP_JNE || op == JMP_JLT || op == JMP_JLE) {
		op = op == JMP_JNE ? BPF_JEQ : op == JMP_JLT ? BPF_JGE : BPF_JGT;
		wanted = !wanted;
	}
	to.yes = socket_branch(s, op | (is_constant ? BPF_K : BPF_X),
			       is_constant ? right->number : 0, wanted ? to.yes : to.no,
			       wanted ? to.no : to.yes);
	return socket_put_operands(s, test->left, right, to);
}

static label put_kind(struct socket_code *s, const struct test *test, bool wanted, struct exits to)
{
	switch (test->kind) {
	case TEST_FALSE:
	case TEST_TRUE:
		return (test->kind == TEST_TRUE) == wanted ? to.yes : to.no;
	case TEST_NOT:
		return socket_put_test(s, test->parts[0], !wanted, to);
	case TEST_AND:
		return put_parts(s, test->parts, test->count, wanted, wanted, to,
				 wanted ? to.yes : to.no);
	case TEST_OR:
		return put_or(s, test, wanted, to);
	case TEST_FIELD:
		return put_field(s, test, wanted, to);
	case TEST_RANGE:
		return put_range_test(s, test, wanted, to);
	case TEST_COMPARE:
		return put_comparison(s, test, wanted, to);
	case TEST_LOOKUP:
		return put_lookup(s, test, wanted, to);
	case TEST_ANY_LAYER:
		break;
	}
	return to.unsure;
}

label socket_put_test(struct socket_code *s, const struct test *test, bool wanted, struct exits to)
{
	const label before_test = s->insns.count;
	label start;

	if (to.yes == to.no)
		return to.yes;
	if (!socket_enter(s))
		return to.unsure;
	start = put_kind(s, test, wanted, to);
	s->nesting--;
	if (s->insns.count > s->limit)
		start = to.unsure;
	if (start <= before_test)
		s->insns.count = before_test;
	return start;
}
