/*
 * The major collection: mark, then slide the live objects down in order.
 *
 * Every word of a live object is marked, so a word's new place is the count of marks
 * before it, and one pass both moves objects and corrects their slots (Kermany and
 * Petrank, "The Compressor"). The stack of marked objects has room for them all.
 */
#include <string.h>

#include "base/bitset.h"
#include "runtime/heap/impl.h"
#include "runtime/maps/pool.h"
#include "runtime/slices.h"

/* What a collection costs in fuel. A slot costs one unit. */
enum { OBJECT_FUEL = 3, MOVED_BYTES_PER_FUEL = 64 };

_Static_assert(CARD_WORDS == 64, "a card has one word of marks");

static inline void mark_words(u64 *marks, u32 first, u32 count)
{
	while (count) {
		const u32 some = MIN(count, 64 - first % 64);

		marks[first / 64] |= low_mask(some) << first % 64;
		first += some;
		count -= some;
	}
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a slot_visitor */
WALK void mark(struct heap *heap, u64 *slot, u32 class_id)
{
	u32 place;

	if (!heap_is_old(heap, *slot) || !may_point(*slot, class_id))
		return;
	place = place_of(heap, object_of(heap, *slot, class_id));
	if (bitset_has(heap->marks, place))
		return;
	bitset_add(heap->marks, place);
	heap->pending[heap->pending_count++] = place;
}

/* A host may read maps meanwhile, since it sees every reference as nil. */
static inline void report_work(const struct heap *heap, u64 work)
{
	if (unlikely(heap->sliced_run))
		run_wear_slice(heap->sliced_run, work);
}

/* Marks all that the pending objects reach, and returns the work of tracing them. */
static u64 drain(struct heap *heap)
{
	u64 work = 0;

	while (heap->pending_count) {
		const u32 place = heap->pending[--heap->pending_count];
		struct header *object = object_at(heap, place);
		const u64 cost = OBJECT_FUEL + MIN(heap->classes[object->class_id].slot_count,
						   object->size / WORD_SIZE);

		work += cost;
		report_work(heap, cost);
		mark_words(heap->marks, place, (u32)(footprint(object->size) / WORD_SIZE));
		trace_object(heap, object, mark);
	}
	return work;
}

static void mark_live(struct heap *heap, struct roots roots)
{
	visit_roots(heap, roots, mark);
	visit_areas(heap, mark);
	drain(heap);
}

/* For a root, once all that the areas reach is marked. Notes an object that needs it. */
static void mark_held(struct heap *heap, u64 *slot, u32 class_id)
{
	mark(heap, slot, class_id);
	if (heap->pending_count)
		places_add(&heap->watch.roots, heap->pending[0]);
	heap->work[WORK_TRACING] += drain(heap);
}

static inline u32 new_place(const struct heap *heap, u32 place)
{
	const u64 before = heap->marks[place / CARD_WORDS] & (BIT(place % CARD_WORDS) - 1);

	return heap->ranks[place / CARD_WORDS] + (u32)__builtin_popcountll(before);
}

WALK void correct(struct heap *heap, u64 *slot, u32 class_id)
{
	u32 place;

	if (!heap_is_old(heap, *slot) || !may_point(*slot, class_id))
		return;
	place = (u32)((*slot - 1 - (uintptr_t)heap->nursery) / WORD_SIZE);
	if (place >= heap->settled)
		*slot -= (u64)(place - new_place(heap, place)) * WORD_SIZE;
}

/* The first live object from @place on, or @end. */
static u32 next_live(const struct heap *heap, u32 place, u32 end)
{
	for (; place < end; place = (place / 64 + 1) * 64) {
		const u64 rest = heap->marks[place / 64] >> place % 64;

		if (rest)
			return place + (u32)__builtin_ctzll(rest);
	}
	return end;
}

/* Returns the new top of the old space. */
static u8 *slide(struct heap *heap, u32 first, u32 end)
{
	u8 *to = heap->old;

	for (u32 place = next_live(heap, first, end); place < end;) {
		struct header *object = object_at(heap, place);
		const size_t bytes = footprint(object->size);

		report_work(heap, OBJECT_FUEL + bytes / MOVED_BYTES_PER_FUEL);
		trace_object(heap, object, correct);
		if (to != (u8 *)object) {
			memmove(to, object, bytes);
			cover(heap, (struct header *)to, bytes);
		}
		to += bytes;
		place = next_live(heap, place + (u32)(bytes / WORD_SIZE), end);
	}
	return to;
}

static void clear_marks(struct heap *heap, u32 end)
{
	const u32 first_card = place_of(heap, heap->old) / CARD_WORDS;

	memset(heap->marks + first_card, 0,
	       ((end + CARD_WORDS - 1) / CARD_WORDS - first_card) * sizeof(*heap->marks));
}

static void compact_marked(struct heap *heap, struct roots roots)
{
	struct places *held = &heap->watch.roots;
	const u32 first = place_of(heap, heap->old), end = place_of(heap, heap->old_top);
	const u32 first_card = first / CARD_WORDS, end_card = (end + CARD_WORDS - 1) / CARD_WORDS;
	u32 rank = first;

	for (u32 card = first_card; card < end_card; card++) {
		if (rank == card * CARD_WORDS)
			heap->settled = rank;
		heap->ranks[card] = rank;
		rank += (u32)__builtin_popcountll(heap->marks[card]);
	}
	visit_roots(heap, roots, correct);
	visit_areas(heap, correct);
	for (u32 i = 0; i < MIN(held->count, MAX_PLACES); i++)
		held->at[i] = new_place(heap, held->at[i]);
	heap->old_top = slide(heap, first, end);
	clear_marks(heap, end);
}

/* Each record is visited, and each removed one is compared with the roots. */
static u64 area_work(const struct root_area *area, struct roots roots)
{
	const u64 removed = area->pool ? area->pool->tally->end - 1 - area->pool->tally->count : 0;

	return area_used_size(area) / area->stride * (1 + count_slots(area->refs)) +
	       removed * root_count(roots);
}

void collect_major(struct heap *heap, struct roots roots)
{
	u64 work = root_count(roots) + heap_used(heap) / CARD_SIZE;

	heap->watch.is_possible = true;
	heap->watch.roots.count = 0;
	for (const struct root_area *area = heap->areas; area; area = area->next) {
		work += area_work(area, roots);
		if (area->pool && !clear_removed_values(area, roots))
			heap->watch.is_possible = false;
	}
	visit_areas(heap, mark);
	work += drain(heap);
	visit_roots(heap, roots, mark_held);
	compact_marked(heap, roots);
	heap->work[WORK_TRACING] += work + heap_used(heap) / MOVED_BYTES_PER_FUEL;
}

void collect_hastened(struct heap *heap, struct roots roots)
{
	for (struct header *object = (struct header *)heap->old; (u8 *)object < heap->tenured;
	     object = object_after(object))
		mark(heap, &(u64){ (uintptr_t)(object + 1) }, CLS_VALUE);
	mark_live(heap, roots);
	compact_marked(heap, roots);
}

bool watched_are_live(struct heap *heap, struct roots roots)
{
	bool are_live = true;

	mark_live(heap, roots);
	for (struct header *object = (struct header *)heap->old;
	     (u8 *)object < heap->old + heap->watch.size; object = object_after(object))
		are_live &= bitset_has(heap->marks, place_of(heap, object));
	clear_marks(heap, place_of(heap, heap->old_top));
	return are_live;
}
