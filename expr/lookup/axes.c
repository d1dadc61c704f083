/* The classes of each word of a classifier, and its boxes' tests in terms of them. */
#include "expr/lookup/places.h"
#include "expr/lookup/shelves.h"

enum { DIRECT_BITS = 8 };

/* With up to so many boxes, a load is a large part of the work and other tables are small. */
enum { FEW_BOXES = 2048, CELLS_PER_BOX = 4096, MOST_SPARE_CELLS = 1 << 21 };

typedef VEC(u32) start_list;

static start_list find_starts(struct compiler *c, const struct axis *axis, u32 box_count, u32 bits)
{
	interval_list ends = { 0 };
	start_list starts = { 0 };

	for (const struct word_test *test = axis->tests; test < axis->tests + box_count; test++) {
		for (u32 i = 0; i < test->count; i++) {
			vec_push(&c->arena, &ends, { .first = test->intervals[i].first });
			vec_push(&c->arena, &ends,
				 { .first = (test->intervals[i].last + 1) & (u32)low_mask(bits) });
		}
	}
	intervals_sort(&c->arena, &ends);
	vec_push(&c->arena, &starts, 0);
	vec_for_each(end, &ends)
		if (end->first != vec_last(&starts))
			vec_push(&c->arena, &starts, end->first);
	return starts;
}

static u32 class_of(const start_list *starts, u32 value)
{
	return vec_partition(start, starts, *start <= value) - 1;
}

/* The class of @value on a minor axis, which is added if it is new, or 0 if there is no room. */
static u32 minor_class(struct axis *axis, u32 value)
{
	u32 class = 1;

	while (class < axis->value_classes && axis->values[class - 1] != value)
		class ++;
	if (class > MAX_MINOR_VALUES)
		return 0;
	axis->values[class - 1] = value;
	axis->value_classes = MAX(axis->value_classes, class + 1);
	return class;
}

/* An or may be asked whether it is surely false, for which an unknown value needs its own class. */
static bool make_minor(struct compiler *c, struct classifier *classifier, struct axis *axis)
{
	struct word_test *const end = axis->tests + classifier->box_count;
	struct interval *classes;

	if (!classifier->rules[0] || !is_simple(axis->column) || axis->column->axis_count > 1)
		return false;
	for (const struct word_test *test = axis->tests; test < end; test++)
		if (test->intervals &&
		    (test->count != 1 || test->intervals->first != test->intervals->last ||
		     !minor_class(axis, test->intervals->first)))
			return false;
	if (classifier->plane_count * axis->value_classes > MAX_PLANES)
		return false;
	classes = arena_new(&c->arena, struct interval, axis->value_classes);
	for (u32 class = 0; class < axis->value_classes; class ++)
		classes[class] = (struct interval){ class, class };
	for (struct word_test *test = axis->tests; test < end; test++)
		if (test->intervals)
			test->intervals = &classes[minor_class(axis, test->intervals->first)];
	axis->plane_step = classifier->plane_count;
	classifier->plane_count *= axis->value_classes;
	return true;
}

static u32 spare_cells(u32 box_count)
{
	return box_count <= FEW_BOXES ? MIN(box_count * CELLS_PER_BOX, MOST_SPARE_CELLS) : 0;
}

static void make_classes(struct compiler *c, struct axis *axis, u32 box_count)
{
	const u32 bits = field_bits(axis->column->field, axis->word);
	start_list starts;

	axis->is_direct = bits <= DIRECT_BITS;
	axis->value_classes = BIT(DIRECT_BITS);
	if (axis->is_direct)
		return;
	starts = find_starts(c, axis, box_count, bits);
	axis->value_classes = starts.count;
	ranks_build(c, &axis->ranks, starts.at, starts.count, bits, spare_cells(box_count));
	for (struct word_test *test = axis->tests; test < axis->tests + box_count; test++) {
		struct interval *classes = arena_new(&c->arena, struct interval, test->count);

		for (u32 i = 0; i < test->count; i++)
			classes[i] =
				(struct interval){ class_of(&starts, test->intervals[i].first),
						   class_of(&starts, test->intervals[i].last) };
		test->intervals = test->intervals ? classes : NULL;
	}
}

/* @terms has the column's term of each box, @stride apart. */
static void add_axes(struct compiler *c, struct classifier *classifier, struct column *column,
		     const struct term *const *terms, size_t stride)
{
	column->first_axis = classifier->axis_count;
	column->is_needed = !column->is_negated;
	for (u32 box = 0; box < classifier->box_count; box++) {
		const struct term *term = terms[box * stride];

		column->is_needed &= term && !term->words->is_unread;
		for (u32 word = column->axis_count; term && word < column->field->word_count;
		     word++)
			if (!word || !term->words[word].is_unread)
				column->axis_count = word + 1;
	}
	for (u32 word = 0; word < column->axis_count; word++) {
		struct axis *axis = &classifier->axes[classifier->axis_count++];

		*axis = (struct axis){ column, word,
				       .tests = arena_new(&c->arena, struct word_test,
							  classifier->box_count) };
		for (u32 box = 0; box < classifier->box_count; box++)
			if (terms[box * stride])
				axis->tests[box] = terms[box * stride]->words[word];
		if (!make_minor(c, classifier, axis))
			make_classes(c, axis, classifier->box_count);
	}
}

void axes_build(struct compiler *c, struct classifier *classifier, const struct term *const *terms)
{
	classifier->plane_count = 1;
	for (u32 i = 0; i < classifier->column_count; i++)
		add_axes(c, classifier, &classifier->columns[i], terms + i,
			 classifier->column_count);
}
