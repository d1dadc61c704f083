#include "verifier/linux/cover.h"

/* Cells that shared an id must still share one and be as far apart, and no others may. */
struct renaming {
	u32 count;
	struct renamed {
		u32 old, now;
		s64 shift;
	} at[LINUX_FRAMES * FRAME_CELLS];
};

static bool keeps_links(struct renaming *renaming, const struct cell *old, const struct cell *now)
{
	const struct renamed link = { old->id, now->id, (s64)now->offset - old->offset };

	if (!old->id)
		return true;
	for (const struct renamed *known = renaming->at; known < renaming->at + renaming->count;
	     known++) {
		if (known->old == link.old)
			return link.now && known->now == link.now && known->shift == link.shift;
		if (link.now && known->now == link.now)
			return false;
	}
	renaming->at[renaming->count++] = link;
	return true;
}

static bool have_same_base(const struct cell *a, const struct cell *b)
{
	return a->type == b->type && a->target == b->target && a->offset == b->offset &&
	       a->may_be_null == b->may_be_null && a->is_inner == b->is_inner && !a->id == !b->id;
}

static bool is_identical(const struct cell *a, const struct cell *b)
{
	return have_same_base(a, b) && a->reach == b->reach && a->zeros == b->zeros &&
	       !memcmp(&a->scalar, &b->scalar, sizeof(a->scalar));
}

static bool number_covers(const struct cell *old, const struct cell *now)
{
	const struct scalar any = scalar_any(64);

	return scalar_covers(&old->scalar, now->type == CELL_NUMBER ? &now->scalar : &any);
}

static bool pointer_covers(const struct cell *old, const struct cell *now)
{
	if (!have_same_base(old, now) || old->reach > now->reach)
		return false;
	if (old->type == CELL_STACK)
		return is_identical(old, now);
	return scalar_covers(&old->scalar, &now->scalar);
}

/* A slot of unknown bytes passes for a number that fills it. */
static bool is_number_like(const struct cell *number, const struct cell *cell)
{
	if (cell->type == CELL_NUMBER)
		return cell->bytes >= number->bytes;
	return cell->type == CELL_UNSET && !cell->zeros && number->bytes == LINUX_SLOT;
}

static bool cell_covers(const struct model *model, const struct cell *old, const struct cell *now,
			enum likeness likeness, struct renaming *renaming)
{
	const enum mark mark = old->origin ? mark_of(model, old->origin) : MARK_NONE;

	if (likeness == LIKE_EXACTLY)
		return is_identical(old, now) && keeps_links(renaming, old, now);
	if (mark == MARK_NONE && old->type != CELL_ITERATOR)
		return true;
	if (plain_zeros(old) & ~plain_zeros(now))
		return false;
	if (old->type == CELL_UNSET)
		return true;
	if (old->type != CELL_NUMBER)
		return pointer_covers(old, now) && keeps_links(renaming, old, now);
	if (!is_number_like(old, now))
		return false;
	if (mark == MARK_READ && likeness == LIKE_WHERE_NEEDED)
		return true;
	return number_covers(old, now) && keeps_links(renaming, old, now);
}

bool have_same_callers(const struct position *a, const struct position *b)
{
	if (a->depth != b->depth)
		return false;
	for (u32 depth = 0; depth <= a->depth; depth++)
		if (a->frames[depth].call_pc != b->frames[depth].call_pc)
			return false;
	return true;
}

bool snapshot_covers(struct model *model, const struct snapshot *snapshot, enum likeness likeness)
{
	const struct position *at = &snapshot->at;
	struct renaming renaming;

	if (!have_same_callers(at, &model->at) ||
	    memcmp(&at->held, &model->at.held, sizeof(at->held)) != 0)
		return false;
	for (u32 depth = 0; depth <= at->depth; depth++)
		if (at->frames[depth].callbacks > model->at.frames[depth].callbacks)
			return false;
	renaming.count = 0;
	for_each_pair(old, now, snapshot, model) {
		model->work += 1 + renaming.count / 16;
		if (!cell_covers(model, old, now, likeness, &renaming))
			return false;
	}
	return true;
}
