/* Requests about the heap. */
#include <stdio.h>

#include "engine/operations.h"

_Static_assert((u32)KELP_CLASS_DOUBLE == (u32)CLS_DOUBLE &&
		       sizeof(struct kelp_object) == sizeof(struct header),
	       "a snapshot is a copy");

static struct kelp_pauses pauses_of(struct heap_pauses pauses)
{
	return (struct kelp_pauses){ pauses.count, pauses.total_ns, pauses.longest_ns };
}

int serve_heap_stats(const struct call *call)
{
	const struct heap *heap = call->engine->instance->heap;
	struct kelp_heap_stats stats = { 0 };

	if (heap)
		stats = (struct kelp_heap_stats){
			.limit = heap->limit,
			.used = heap_used(heap),
			.peak = MAX(heap->peak, heap_used(heap)),
			.refused = heap->refused,
			.minor = pauses_of(heap->minor),
			.major = pauses_of(heap->major),
			.class_count = call->engine->object.classes.count,
		};
	return reply_add(call->reply, &stats, sizeof(stats), call->error);
}

int serve_class_stats(const struct call *call)
{
	const struct object *object = &call->engine->object;
	const u64 id = call->args->count;
	struct kelp_class_stats stats = { 0 };
	const struct heap_class *class;

	if (id >= object->classes.count)
		return error_set(call->error, KELP_ERROR_INPUT, -ESRCH, "%s has no class %llu",
				 object->name, (unsigned long long)id);
	class = &call->engine->instance->heap->classes[id];
	stats.allocations = class->allocations;
	stats.bytes = class->bytes + class->allocations * (sizeof(struct header) +
							   ALIGN_UP(class->size, WORD_SIZE));
	snprintf(stats.name, sizeof(stats.name), "%s", object->classes.at[id].name);
	return reply_add(call->reply, &stats, sizeof(stats), call->error);
}

int serve_heap_snapshot(const struct call *call)
{
	struct instance *instance = call->engine->instance;
	u8 *image;

	if (!instance->heap)
		return 0;
	heap_collect(instance->heap, (struct roots){ 0 });
	if (heap_used(instance->heap) > MAX_REPLY_BYTES)
		return error_limit(call->error, "a snapshot of the heap holds at most %d MiB",
				   MAX_REPLY_BYTES >> 20);
	image = reply_extend(call->reply, heap_used(instance->heap));
	if (!image)
		return error_no_memory(call->error);
	heap_write_image(instance->heap, call->engine->object.classes.count, image);
	instance->snapshot_before = instance->batch_end + 1;
	return 0;
}
