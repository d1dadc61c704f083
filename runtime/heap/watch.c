/*
 * Knowing, without tracing, that a heap is still full.
 *
 * After a major collection every object is live. Each stays so until a reference on some
 * path to it is lost, so the watch ends when a reference to any of them is overwritten or
 * removed. Stores and maps report that as it happens. Registers, stack slots and frozen
 * frames change too often for that, so they are compared with a copy when the answer is
 * needed. What newer objects are linked to or from makes no difference.
 *
 * A watch that ends needlessly costs fuel, so it must end at the same point in every engine.
 */
#include "runtime/heap/impl.h"
#include "runtime/maps/impl.h"

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a slot_visitor */
static void collect_slots(struct heap *heap, u64 *slot, u32 class_id)
{
	if (heap_is_watched(heap, *slot) && may_point(*slot, class_id))
		places_add(&heap->watch.found, place_of(heap, object_of(heap, *slot, class_id)));
}

/* The search goes on from the last match, since the order seldom changes. */
static bool includes(const struct places *found, const struct places *wanted)
{
	if (MAX(found->count, wanted->count) > MAX_PLACES)
		return false;
	for (u32 i = 0, next = 0; i < wanted->count; i++) {
		u32 left = found->count;

		for (; left && found->at[next] != wanted->at[i]; left--)
			next = (next + 1) % found->count;
		if (!left)
			return false;
	}
	return true;
}

/* A newer frame is no part of the paths that were traced. */
static const struct places *held_by_frame(struct heap *heap, u64 state)
{
	heap->watch.found.count = 0;
	collect_slots(heap, &state, CLS_VALUE);
	if (heap->watch.found.count)
		visit_object(heap, header_of(state), collect_slots);
	return &heap->watch.found;
}

static void check_frame(struct heap *heap)
{
	struct heap_watch *watch = &heap->watch;

	if (watch->state && !includes(held_by_frame(heap, *watch->state), &watch->frame))
		watch->size = 0;
}

void heap_watch_frame(struct heap *heap, const u64 *state)
{
	struct heap_watch *watch = &heap->watch;
	const struct places *held;

	check_frame(heap);
	held = held_by_frame(heap, *state);
	watch->state = state;
	watch->frame.count = held->count;
	memcpy(watch->frame.at, held->at, MIN(held->count, MAX_PLACES) * sizeof(u32));
}

void heap_start_watch(struct heap *heap)
{
	heap->watch.size = heap->watch.is_possible ? heap_used(heap) : 0;
	heap->watch.state = NULL;
}

size_t heap_known_live(struct heap *heap, struct roots roots)
{
	struct heap_watch *watch = &heap->watch;

	check_frame(heap);
	watch->found.count = 0;
	visit_roots(heap, roots, collect_slots);
	if (!includes(&watch->found, &watch->roots))
		watch->size = 0;
	return watch->size;
}

static void note_overwrite(struct heap *heap, u64 old, u64 value)
{
	if (old != value && !is_small_int(old) && heap_is_watched(heap, old))
		heap->watch.size = 0;
}

void heap_note_store(struct heap *heap, const u64 *slot, u64 value)
{
	if (heap_table_for(heap, slot))
		note_overwrite(heap, *slot, value);
}

void heap_note_record(struct heap *heap, const ref_layout *refs, const u8 *record,
		      const u8 *successor, u32 begin, u32 end)
{
	if (!heap->watch.size)
		return;
	vec_for_each(run, refs)
		for (u32 at = run->offset; at < ref_run_end(run); at += WORD_SIZE)
			if (at + WORD_SIZE > begin && at < end)
				note_overwrite(heap, load_u64(record + at),
					       successor ? load_u64(successor + at) : 0);
}
