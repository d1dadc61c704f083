#include "jit/rules/boxes.h"

enum { MAX_TERMS = 32, MAX_BOXES = 128 };

const struct box whole_box;
static const struct box *const only_whole_box[] = { &whole_box };
const struct boxes everywhere = { 1, only_whole_box }, nowhere;

const struct term *box_term(const struct box *box, u32 field)
{
	for (const struct term *term = box->terms; term < box->terms + box->count; term++)
		if (term->field == field)
			return term;
	return NULL;
}

bool boxes_are_equal(const struct box *a, const struct box *b)
{
	if (a->count != b->count)
		return false;
	for (const struct term *x = a->terms, *y = b->terms; x < a->terms + a->count; x++, y++)
		if (x->field != y->field || x->min != y->min || x->max != y->max ||
		    x->mask != y->mask || x->bits != y->bits)
			return false;
	return true;
}

/* False if they have no value in common. */
static bool narrow_term(struct term *term, const struct term *other)
{
	if ((term->bits ^ other->bits) & term->mask & other->mask)
		return false;
	term->mask |= other->mask;
	term->bits |= other->bits;
	term->min = MAX(term->min, other->min);
	term->max = MIN(term->max, other->max);
	return term->min <= term->max;
}

const struct box *box_with(struct arena *arena, const struct box *box, struct term term)
{
	const struct term *old = box ? box_term(box, term.field) : NULL;
	struct box *result;
	u32 place = 0;

	if (!box || (old && !narrow_term(&term, old)))
		return NULL;
	if (!old && box->count == MAX_TERMS)
		return box;
	result = arena_alloc(arena, 1, box_size(box->count + !old));
	result->count = box->count + !old;
	while (place < box->count && box->terms[place].field < term.field)
		place++;
	for (u32 i = 0; i < box->count; i++)
		result->terms[i + (!old && i >= place)] = box->terms[i];
	result->terms[place] = term;
	return result;
}

static const struct box *intersect(struct arena *arena, const struct box *box,
				   const struct box *other)
{
	if (!other)
		return NULL;
	for (u32 i = 0; i < other->count; i++)
		box = box_with(arena, box, other->terms[i]);
	return box;
}

static bool has_box(const struct boxes *boxes, const struct box *box)
{
	for (u32 i = 0; i < boxes->count; i++)
		if (boxes->at[i] == box)
			return true;
	return false;
}

/*
 * A box that counts after either outcome stays as it is. So the rules of a round that tries several
 * in turn do not gather the ways in which the earlier ones can fail.
 */
const struct boxes *boxes_of_fork(struct arena *arena, const struct box *const sides[2],
				  const struct boxes *const ends[2])
{
	VEC(const struct box *) list = { 0 };

	if (ends[0] == ends[1])
		return ends[0];
	for (u32 side = 0; side < 2; side++) {
		for (u32 i = 0; i < ends[side]->count; i++) {
			const struct box *box = ends[side]->at[i];
			const bool is_common = has_box(ends[!side], box);

			if (is_common && side)
				continue;
			if (!is_common && ends[!side] != &everywhere)
				box = intersect(arena, box, sides[side]);
			if (box && (!box->count || list.count == MAX_BOXES))
				return &everywhere;
			if (box)
				vec_push(arena, &list, box);
		}
	}
	if (!list.count)
		return &nowhere;
	return arena_copy(arena, &(struct boxes){ list.count, list.at }, sizeof(struct boxes));
}
