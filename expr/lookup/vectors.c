/* The tables of one shelf. */
#include "expr/lookup/shelves.h"

/* Vectors are stored with their repeats if all shelves' fit in this, or they have so few classes.
 */
enum { PLAIN_BYTES = 512 << 10, PLAIN_CLASSES = 512 };

/* From this class on, up to the next run, a page has this vector. */
struct run {
	u128 vector;
	u32 first;
};

typedef VEC(struct run) run_list;

static void add_edges(struct arena *arena, interval_list *edges, u32 first, u32 last, u32 bit)
{
	vec_push(arena, edges, { first, bit });
	vec_push(arena, edges, { last + 1, bit });
}

/* An edge is a class, with the bit that changes there. A box with no term has no say. */
static void add_box_edges(struct arena *arena, interval_list *edges, const struct axis *axis,
			  const struct word_test *test, u32 bit)
{
	const u32 open = axis->value_classes + CLASS_OPEN;

	if (!test->intervals) {
		if (!axis->column->is_negated)
			add_edges(arena, edges, 0, class_count(axis) - 1, bit);
	} else if (test->is_unread) {
		add_edges(arena, edges, 0, open, bit);
	} else {
		for (u32 i = 0; i < test->count; i++)
			add_edges(arena, edges, test->intervals[i].first, test->intervals[i].last,
				  bit);
		add_edges(arena, edges, open, open, bit);
	}
}

struct builder {
	struct compiler *c;
	const struct classifier *classifier;
	const struct shelf *shelf;
	const struct axis *axis;
	interval_list edges;
	run_list runs; /* of one page, and then one with no classes */
};

static void find_runs(struct builder *b, const struct page *page)
{
	struct arena *arena = &b->c->arena;

	b->edges.count = b->runs.count = 0;
	for (u32 bit = 0; bit < page->count; bit++)
		add_box_edges(arena, &b->edges, b->axis, &b->axis->tests[page->boxes[bit]], bit);
	intervals_sort(arena, &b->edges);
	vec_push(arena, &b->runs, { 0 });
	vec_for_each(edge, &b->edges) {
		if (edge->first != vec_last(&b->runs).first)
			vec_push(arena, &b->runs, { vec_last(&b->runs).vector, edge->first });
		vec_last(&b->runs).vector ^= (u128)1 << edge->last;
	}
	if (vec_last(&b->runs).first != class_count(b->axis))
		vec_push(arena, &b->runs, { .first = class_count(b->axis) });
}

/* The bits that the minor columns leave in @plane. */
static u128 plane_mask(const struct classifier *classifier, const struct page *page, u32 plane)
{
	u128 mask = ~(u128)0;

	for (const struct axis *axis = classifier->axes;
	     axis < classifier->axes + classifier->axis_count; axis++) {
		for (u32 bit = 0; axis->plane_step && bit < page->count; bit++) {
			const struct interval *class = axis->tests[page->boxes[bit]].intervals;

			if (class && class->first != plane / axis->plane_step % axis->value_classes)
				mask &= ~((u128)1 << bit);
		}
	}
	return mask;
}

static u32 plane_count(const struct builder *b)
{
	return b->axis == b->shelf->carrier ? b->classifier->plane_count : 1;
}

static u128 *add_rows(const struct builder *b, struct vectors *vectors, u32 count)
{
	vectors->plane_rows = count;
	return array_add(b->c, &vectors->rows, (u64)count * plane_count(b), sizeof(u128));
}

/* Takes the @count rows of @page that have been filled in from @rows on, in the first plane. */
static void fill_planes(const struct builder *b, const struct vectors *vectors,
			const struct page *page, u128 *rows, u32 count)
{
	for (size_t plane = plane_count(b); b->axis == b->shelf->carrier && plane--;) {
		const u128 mask = plane_mask(b->classifier, page, (u32)plane);

		for (u32 i = 0; i < count; i++)
			rows[plane * vectors->plane_rows + i] = rows[i] & mask;
	}
}

static void fill_rows(const struct builder *b, u128 *rows, u32 first, u32 end, u128 extra)
{
	for (const struct run *run = b->runs.at; run < &vec_last(&b->runs); run++)
		for (u32 class = MAX(run->first, first); class < MIN(run[1].first, end); class ++)
			rows[class] = run->vector | extra;
}

/* After the classes comes a row with all the boxes of each page, for when the anchor is open. */
static void add_anchor_rows(struct builder *b, struct vectors *vectors)
{
	const u32 classes = class_count(b->axis), page_count = b->shelf->pages.count;
	u128 *rows = add_rows(b, vectors, classes + page_count);

	for (u32 i = 0; i < page_count; i++) {
		const struct page *page = &b->shelf->pages.at[i];
		const u128 number = (u128)i << PAGE_BOXES;
		const u32 end = i + 1 < page_count ? page[1].first_class : b->axis->value_classes;

		find_runs(b, page);
		fill_rows(b, rows, page->first_class, end, number);
		fill_planes(b, vectors, page, rows + page->first_class, end - page->first_class);
		rows[classes + i] = number | (((u128)1 << page->count) - 1);
	}
}

static void add_plain_rows(struct builder *b, struct vectors *vectors)
{
	u128 *rows = add_rows(b, vectors, b->shelf->pages.count * vectors->stride);

	vec_for_each(page, &b->shelf->pages) {
		find_runs(b, page);
		fill_rows(b, rows, 0, vectors->stride, 0);
		fill_planes(b, vectors, page, rows, vectors->stride);
		rows += vectors->stride;
	}
}

/* An index is a byte if no page has too many runs, and then counts from the page's first row. */
static void add_indexed_rows(struct builder *b, struct vectors *vectors)
{
	const u32 page_count = b->shelf->pages.count;
	u32 most = 0, total = 0, row = 0;
	void *indexes;
	u128 *rows;

	vec_for_each(page, &b->shelf->pages) {
		find_runs(b, page);
		most = MAX(most, b->runs.count - 1);
		total += b->runs.count - 1;
	}
	indexes = array_add_numbers(b->c, &vectors->indexes, (u64)page_count * vectors->stride,
				    (most <= PAGE_ROWS ? most : total) - 1);
	rows = add_rows(b, vectors, most <= PAGE_ROWS ? page_count * PAGE_ROWS : total);
	for (size_t i = 0; i < page_count; i++) {
		find_runs(b, &b->shelf->pages.at[i]);
		row = most <= PAGE_ROWS ? (u32)i * PAGE_ROWS : row;
		for (const struct run *run = b->runs.at; run < &vec_last(&b->runs); run++, row++) {
			rows[row] = run->vector;
			array_fill(&vectors->indexes, indexes, i * vectors->stride + run->first,
				   i * vectors->stride + run[1].first, row);
		}
		fill_planes(b, vectors, &b->shelf->pages.at[i], rows + row - (b->runs.count - 1),
			    b->runs.count - 1);
	}
}

/* The first word also tells whether the packet has the field. */
static bool is_used(const struct shelf *shelf, const struct axis *axis)
{
	vec_for_each(page, &shelf->pages) {
		for (u32 i = 0; i < page->count; i++) {
			const struct word_test *test = &axis->tests[page->boxes[i]];

			if (test->intervals && (!test->is_unread || !axis->word))
				return true;
		}
	}
	return false;
}

static void add_priorities(struct compiler *c, const struct classifier *classifier,
			   struct shelf *shelf)
{
	u32 *priorities = array_add(c, &shelf->priorities, (u64)shelf->pages.count * VECTOR_BITS,
				    sizeof(u32));

	vec_for_each(page, &shelf->pages) {
		for (u32 bit = 0; bit < page->count; bit++)
			priorities[bit / 32 * 32 +
				   ((u32)DE_BRUIJN << bit % 32 >> DE_BRUIJN_SHIFT)] =
				PRIORITY_BASE - classifier->rules[page->boxes[bit]];
		priorities += VECTOR_BITS;
	}
}

static const struct axis *choose_carrier(const struct classifier *classifier,
					 const struct shelf *shelf)
{
	if (classifier->plane_count == 1)
		return NULL;
	if (shelf->anchor)
		return shelf->anchor;
	for (const struct axis *axis = classifier->axes;
	     axis < classifier->axes + classifier->axis_count; axis++)
		if (!axis->plane_step && is_simple(axis->column) && is_used(shelf, axis))
			return axis;
	return NULL;
}

void vectors_build(struct compiler *c, const struct classifier *classifier, struct shelf *shelf)
{
	struct builder b = { .c = c, .classifier = classifier, .shelf = shelf };

	shelf->carrier = choose_carrier(classifier, shelf);
	for (u32 i = 0; i < classifier->axis_count; i++) {
		struct vectors *vectors = &shelf->vectors[i];

		b.axis = &classifier->axes[i];
		vectors->is_used =
			b.axis == shelf->anchor ||
			(is_used(shelf, b.axis) && !(shelf->carrier && b.axis->plane_step));
		vectors->stride = class_count(b.axis);
		if (!vectors->is_used)
			continue;
		vectors->has_indexes = b.axis != shelf->anchor && vectors->stride > PLAIN_CLASSES &&
				       sizeof(u128) * vectors->stride * shelf->pages.count >
					       PLAIN_BYTES / classifier->shelves.count;
		if (b.axis == shelf->anchor)
			add_anchor_rows(&b, vectors);
		else
			(vectors->has_indexes ? add_indexed_rows : add_plain_rows)(&b, vectors);
	}
	if (classifier->rules[0])
		add_priorities(c, classifier, shelf);
}
