/* Which clauses go into classifiers, and with which columns. */
#include "expr/lookup/numbering.h"
#include "expr/lookup/places.h"
#include "expr/lookup/shelves.h"

/* With fewer clauses than these, a classifier or one of its columns costs more than plain code. */
enum { LEAST_CLAUSES = 8, LEAST_USES = 4 };

/* Of the clauses that are left, a further classifier must take this share, so that few are tried.
 */
enum { LEAST_SHARE = 32 };

/* A packet's classes wait in the stack. This much is left for a probe, or for a guard's code. */
enum { STACK_RESERVE = 200 };

/*
 * An axis needs an index for each page and class, so one classifier takes only so many boxes
 * times intervals. Time and memory then grow with the number of classifiers.
 */
enum { MAX_AREA = 1 << 28, MAX_BOXES = 1 << 18 };

struct candidate {
	struct clause clause;
	u32 first_box, box_count;
	bool has_boxes, is_taken;
};

struct column_use {
	const struct term *term; /* any of its terms */
	u32 number, uses;
	u32 place; /* from 1 among the chosen, or 0 */
};

struct selection {
	struct compiler *c;
	VEC(struct candidate) candidates;
	box_list boxes;
	struct numbering numbering;
	VEC(struct column_use) uses; /* by number */
	struct classifier columns;   /* the chosen ones, and nothing else */
	classifier_list classifiers;
};

/* A box's second term of one field, as in `host a and host b`, is in a column of its own. */
static struct column_use *column_of(struct selection *s, const struct term_chain *link)
{
	const struct term *term = link->term;
	u64 repeats = 0;
	u32 number;

	while ((link = link->earlier))
		repeats += link->term->field == term->field && link->term->mask == term->mask &&
			   link->term->is_negated == term->is_negated;
	number = number_of(&s->c->arena, &s->numbering, term->field,
			   (repeats * 2 + term->is_negated) << 32 | term->mask);
	if (number == s->uses.count)
		vec_push(&s->c->arena, &s->uses, { term, .number = number });
	return &s->uses.at[number];
}

#define for_each_link(link, s, candidate)                                                          \
	for (u32 box_ = 0; box_ < (candidate)->box_count; box_++)                                  \
		for (const struct term_chain *link = (s)->boxes.at[(candidate)->first_box + box_]; \
		     link; link = link->earlier)

static void add_candidates(struct selection *s, const clause_list *clauses)
{
	struct arena *arena = &s->c->arena;
	box_list boxes = { 0 };

	vec_for_each(clause, clauses) {
		const bool has_boxes = !clause->is_list && boxes_of(s->c, clause->test, &boxes);

		vec_push(arena, &s->candidates,
			 { *clause, s->boxes.count, has_boxes ? boxes.count : 0,
			   .has_boxes = has_boxes });
		for (u32 i = 0; has_boxes && i < boxes.count; i++)
			vec_push(arena, &s->boxes, boxes.at[i]);
		if (s->boxes.count > MAX_BOXES)
			compiler_limit(s->c,
				       "the rules or clauses come to more than %d alternatives",
				       MAX_BOXES);
	}
}

static int by_uses(const void *left, const void *right)
{
	const struct column_use *a = left, *b = right;

	return ORDER(b->uses, a->uses) ?: ORDER(a->number, b->number);
}

static void count_uses(struct selection *s)
{
	vec_for_each(use, &s->uses)
		use->uses = use->place = 0;
	vec_for_each(candidate, &s->candidates)
		if (!candidate->is_taken)
			for_each_link(link, s, candidate)
				column_of(s, link)->uses++;
}

static void choose_columns(struct selection *s)
{
	struct classifier *chosen = &s->columns;
	struct column_use *ranked;
	u32 stack = s->c->stack_bytes + STACK_RESERVE, axes = 0;

	count_uses(s);
	ranked = arena_copy(&s->c->arena, s->uses.at, s->uses.count * sizeof(*ranked));
	qsort(ranked, s->uses.count, sizeof(*ranked), by_uses);
	chosen->column_count = 0;
	for (u32 i = 0; i < s->uses.count && ranked[i].uses >= LEAST_USES; i++) {
		const struct term *term = ranked[i].term;

		axes += term->field->word_count;
		stack += ALIGN_UP(stored_turns(term->field) * term->field->word_count * sizeof(u32),
				  sizeof(u64));
		if (stack > FRAME_SIZE || axes > MAX_AXES || chosen->column_count == MAX_COLUMNS)
			break;
		chosen->columns[chosen->column_count++] =
			(struct column){ term->field, term->mask, term->is_negated,
					 .turns = field_turns(term->field) };
		s->uses.at[ranked[i].number].place = chosen->column_count;
	}
}

static bool fits(struct selection *s, const struct candidate *candidate)
{
	if (!candidate->has_boxes || candidate->is_taken)
		return false;
	for_each_link(link, s, candidate)
		if (!column_of(s, link)->place)
			return false;
	return true;
}

/* The boxes that one classifier is to have. */
struct batch {
	VEC(u32) rules;
	VEC(const struct term *) terms; /* a row for each box */
	u64 intervals;			/* in its largest term, summed over the boxes */
};

static void build(struct selection *s, struct batch *batch)
{
	struct compiler *c = s->c;
	struct classifier *classifier = arena_copy(&c->arena, &s->columns, sizeof(s->columns));

	classifier->box_count = batch->rules.count;
	classifier->rules = batch->rules.at;
	columns_prune(c, classifier, batch->terms.at);
	axes_build(c, classifier, batch->terms.at);
	shelves_plan(c, classifier);
	vec_for_each(shelf, &classifier->shelves)
		vectors_build(c, classifier, shelf);
	vec_push(&c->arena, &s->classifiers, classifier);
	*batch = (struct batch){ 0 };
}

static void add_box(struct selection *s, struct batch *batch, const struct term_chain *box,
		    u32 rule)
{
	const u32 row = batch->terms.count;
	u32 intervals = 1;

	vec_push(&s->c->arena, &batch->rules, rule);
	for (u32 i = 0; i < s->columns.column_count; i++)
		vec_push(&s->c->arena, &batch->terms, NULL);
	for (; box; box = box->earlier) {
		batch->terms.at[row + column_of(s, box)->place - 1] = box->term;
		intervals = MAX(intervals, box->term->words->count);
	}
	batch->intervals += intervals;
	if (batch->intervals * batch->rules.count >= MAX_AREA)
		build(s, batch);
}

/* Returns how many of the @left clauses it has taken. */
static u32 take_fitting(struct selection *s, u32 left)
{
	struct batch batch = { 0 };
	u32 fitting = 0;

	choose_columns(s);
	vec_for_each(candidate, &s->candidates)
		fitting += fits(s, candidate);
	if (fitting < MAX(LEAST_CLAUSES, s->classifiers.count ? left / LEAST_SHARE : 0))
		return 0;
	vec_for_each(candidate, &s->candidates) {
		if (!fits(s, candidate))
			continue;
		candidate->is_taken = true;
		for (u32 i = 0; i < candidate->box_count; i++)
			add_box(s, &batch, s->boxes.at[candidate->first_box + i],
				candidate->clause.rule);
	}
	if (batch.rules.count)
		build(s, &batch);
	return fitting;
}

classifier_list classifiers_build(struct compiler *c, clause_list *clauses)
{
	struct selection s = { .c = c };
	u32 left = 0;

	if (clauses->count < LEAST_CLAUSES)
		return s.classifiers;
	add_candidates(&s, clauses);
	vec_for_each(candidate, &s.candidates)
		left += candidate->has_boxes;
	for (u32 taken = 1; taken && left; left -= taken)
		taken = take_fitting(&s, left);
	arrays_finish(c);
	clauses->count = 0;
	vec_for_each(candidate, &s.candidates)
		if (!candidate->is_taken)
			clauses->at[clauses->count++] = candidate->clause;
	return s.classifiers;
}
