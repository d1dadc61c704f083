/* Sharing stack slots between spilled values whose spans do not meet. */
#include <stdlib.h>

#include "jit/backend/regalloc.h"

/* The start or the end of the span in which a value owns its slot. */
struct slot_event {
	u64 order; /* by position, and starts first */
	struct node *node;
};

static int compare_events(const void *left, const void *right)
{
	const struct slot_event *a = left, *b = right;

	return ORDER(a->order, b->order) ?: ORDER(a->node->id, b->node->id);
}

u32 assign_slots(struct allocator *a)
{
	const u32 sizes[CLASS_COUNT] = { sizeof(u64), a->target->vector_bytes };
	struct slot_event *events =
		arena_new(a->ir->arena, struct slot_event, 2 * a->spilled.count);
	VEC(u32) vacant[CLASS_COUNT] = { 0 };
	u32 count = 0, used = 0;

	vec_for_each(node, &a->spilled) {
		events[count++] = (struct slot_event){ 2ULL * value_of(a, *node)->start, *node };
		events[count++] = (struct slot_event){ 2ULL * value_of(a, *node)->end + 1, *node };
	}
	qsort(events, count, sizeof(*events), compare_events);
	for (const struct slot_event *event = events; event < events + count; event++) {
		const enum register_class class = class_of(event->node);

		if (event->order % 2) {
			vec_push(a->ir->arena, &vacant[class], event->node->slot);
		} else if (vacant[class].count) {
			event->node->slot = vec_pop(&vacant[class]);
		} else {
			event->node->slot = ALIGN_UP(used, sizes[class]);
			used = event->node->slot + sizes[class];
		}
	}
	return used;
}
