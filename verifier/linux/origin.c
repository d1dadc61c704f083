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
	return origin_add(model, (struct origin){ { a, b }, MIN(mark_of(model, a), MARK_READ) });
}

void origin_mark(struct model *model, u32 origin, enum mark mark)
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
		vec_push(model->arena, &model->unmarked, next->from[1]);
	}
}
