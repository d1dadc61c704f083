#include "verifier/linux/origin.h"

u32 origin_add(struct model *model, struct origin origin)
{
	vec_push(model->arena, &model->origins, origin);
	return model->origins.count - 1;
}

u32 origin_join(struct model *model, u32 a, u32 b)
{
	if (a == b || mark_of(model, b) == MARK_NEEDED)
		return a;
	if (mark_of(model, a) == MARK_NEEDED)
		return b;
	/* Being compared through a copy is not being read, so the first may be unmarked. */
	return origin_add(model, (struct origin){ .from = { a, b },
						  .mark = MIN(mark_of(model, a), MARK_READ) });
}

u32 origin_overlay(struct model *model, u32 written, u32 beneath)
{
	if (mark_of(model, beneath) != MARK_NONE)
		return written;
	return origin_add(model,
			  (struct origin){ .from = { written, beneath }, .is_overlay = true });
}

static void spread(struct model *model, u32 origin, enum mark mark)
{
	if (mark_of(model, origin) >= mark)
		return;
	vec_push(model->arena, &model->unmarked, origin);
	while (model->unmarked.count) {
		struct origin *next = &model->origins.at[vec_pop(&model->unmarked)];

		if (next->mark >= mark)
			continue;
		next->mark = mark;
		vec_push(model->arena, &model->unmarked, next->from[0]);
		if (mark == MARK_READ || !next->is_overlay)
			vec_push(model->arena, &model->unmarked, next->from[1]);
	}
}

void origin_mark(struct model *model, u32 origin, enum mark mark)
{
	spread(model, origin, MIN(mark, MARK_READ));
	spread(model, origin, mark);
}
