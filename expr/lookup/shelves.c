/*
 * Boxes onto shelves. Each round finds, for every axis, the most boxes that overlap only so deeply
 * there, and the best axis anchors a shelf of them.
 */
#include "expr/lookup/shelves.h"

/* The rest of a page is for boxes that begin on it. With less, more would be on several pages. */
enum { MAX_OVERLAP = PAGE_BOXES * 3 / 4 };

/* A shelf must take this share of the boxes that are left, so that there are few rounds. */
enum { LEAST_SHARE = 48 };

/* A box's classes on one axis, from its first to its last. */
struct extent {
	u32 first, last, box;
};

typedef VEC(struct extent) extent_list;

struct planner {
	struct arena *arena;
	struct classifier *classifier;
	bool *is_shelved; /* by box */
	u32 left;
	extent_list extents[MAX_AXES]; /* of the boxes that are left, by their last class */
	extent_list best, trial;
};

static int by_last(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return ORDER(a->last, b->last) ?: ORDER(b->first, a->first) ?: ORDER(a->box, b->box);
}

static int by_first(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return ORDER(a->first, b->first) ?: ORDER(a->box, b->box);
}

static int by_number(const void *left, const void *right)
{
	return ORDER(*(const u32 *)left, *(const u32 *)right);
}

static extent_list extents_on(struct planner *p, const struct axis *axis)
{
	extent_list extents = { 0 };

	for (u32 box = 0; !axis->column->is_negated && box < p->classifier->box_count; box++) {
		const struct word_test *test = &axis->tests[box];

		if (test->count && !test->is_unread)
			vec_push(p->arena, &extents,
				 { test->intervals->first, test->intervals[test->count - 1].last,
				   box });
	}
	vec_sort(&extents, by_last);
	return extents;
}

/* As in scheduling jobs on machines: each takes the track that came free most lately, if any has.
 */
static void choose_extents(struct planner *p, extent_list *extents, extent_list *chosen)
{
	u32 free_from[MAX_OVERLAP] = { 0 }, kept = 0;
	const VEC(u32) tracks = { free_from, .count = MAX_OVERLAP };

	chosen->count = 0;
	vec_for_each(extent, extents) {
		u32 track;

		if (p->is_shelved[extent->box])
			continue;
		extents->at[kept++] = *extent;
		track = vec_partition(from, &tracks, *from <= extent->first);
		if (!track)
			continue;
		memmove(free_from + track - 1, free_from + track,
			(MAX_OVERLAP - track) * sizeof(u32));
		free_from[MAX_OVERLAP - 1] = extent->last + 1;
		vec_push(p->arena, chosen, *extent);
	}
	extents->count = kept;
}

/* Leaves its boxes in p->best. A shelf is looked at once for each turn of its anchor. */
static const struct axis *choose_anchor(struct planner *p)
{
	u32 most = MAX(PAGE_BOXES, p->left / LEAST_SHARE);
	const struct axis *anchor = NULL;

	for (u32 i = 0; i < p->classifier->axis_count; i++) {
		const struct axis *axis = &p->classifier->axes[i];

		choose_extents(p, &p->extents[i], &p->trial);
		if (p->trial.count / axis->column->turns > most) {
			most = p->trial.count / axis->column->turns;
			anchor = axis;
			SWAP(p->best, p->trial);
		}
	}
	return anchor;
}

static struct shelf *add_shelf(struct planner *p, const struct axis *anchor)
{
	vec_push(p->arena, &p->classifier->shelves, { .anchor = anchor });
	vec_push(p->arena, &vec_last(&p->classifier->shelves).pages, { 0 });
	return &vec_last(&p->classifier->shelves);
}

static void shelve(struct planner *p, struct shelf *shelf, u32 box)
{
	struct page *page = &vec_last(&shelf->pages);

	page->boxes[page->count++] = box;
	p->is_shelved[box] = true;
	p->left--;
}

/* The new page starts with the boxes that reach into it. */
static void turn_page(struct planner *p, struct shelf *shelf, u32 first_class)
{
	const struct page *full = &vec_last(&shelf->pages);
	struct page page = { .first_class = first_class };

	for (u32 i = 0; i < full->count; i++) {
		const struct word_test *test = &shelf->anchor->tests[full->boxes[i]];

		if (test->intervals[test->count - 1].last >= first_class)
			page.boxes[page.count++] = full->boxes[i];
	}
	vec_push(p->arena, &shelf->pages, page);
}

static void add_anchored(struct planner *p, const struct axis *anchor)
{
	struct shelf *shelf = add_shelf(p, anchor);
	const struct extent *extents = p->best.at;

	vec_sort(&p->best, by_first);
	for (u32 first = 0, end = 0; first < p->best.count;) {
		while (end < p->best.count && extents[end].first == extents[first].first)
			end++;
		if (vec_last(&shelf->pages).count + end - first > PAGE_BOXES)
			turn_page(p, shelf, extents[first].first);
		while (first < end)
			shelve(p, shelf, extents[first++].box);
	}
	vec_for_each(page, &shelf->pages)
		qsort(page->boxes, page->count, sizeof(u32), by_number);
}

void shelves_plan(struct compiler *c, struct classifier *classifier)
{
	struct planner p = { &c->arena, classifier,
			     arena_new(&c->arena, bool, classifier->box_count),
			     .left = classifier->box_count };
	const struct axis *anchor;
	struct shelf *shelf = NULL;

	for (u32 i = 0; i < classifier->axis_count; i++)
		p.extents[i] = extents_on(&p, &classifier->axes[i]);
	while ((anchor = choose_anchor(&p)))
		add_anchored(&p, anchor);
	for (u32 box = 0; box < classifier->box_count; box++) {
		if (p.is_shelved[box])
			continue;
		if (!shelf || shelf->pages.at->count == PAGE_BOXES)
			shelf = add_shelf(&p, NULL);
		shelve(&p, shelf, box);
	}
}
