/*
 * The minor collection: a copy from the nursery to the top of the old space. All
 * survivors are promoted, so no card stays marked. It goes depth first, which reads
 * the nursery nearly in order and keeps neighbours together.
 */
#include <string.h>

#include "runtime/heap/impl.h"

/* Also for an object that has been copied already. */
static size_t footprint_of(const struct heap *heap, const struct header *object)
{
	if (object->class_id == CLS_FORWARDED)
		object = object_at(heap, object->size);
	return footprint(object->size);
}

/* Allocation keeps no table for the nursery, since few collections meet an interior pointer. */
static void cover_nursery(struct heap *heap)
{
	heap->covering[place_of(heap, heap->young) / CARD_WORDS] = place_of(heap, heap->young);
	for (u8 *at = heap->young; at < heap->next;) {
		const size_t bytes = footprint_of(heap, (struct header *)at);

		cover(heap, (struct header *)at, bytes);
		at += bytes;
	}
	heap->nursery_is_covered = true;
}

struct header *heap_object_holding(struct heap *heap, u64 pointer)
{
	const size_t card = (pointer - 1 - (uintptr_t)heap->nursery) >> CARD_SHIFT;
	u8 *at;

	if (heap_is_young(heap, pointer) && !heap->nursery_is_covered)
		cover_nursery(heap);
	at = (u8 *)object_at(heap, heap->covering[card]);
	while ((uintptr_t)at + footprint_of(heap, (struct header *)at) < pointer)
		at += footprint_of(heap, (struct header *)at);
	return (struct header *)at;
}

static inline struct header *promote(struct heap *heap, struct header *object)
{
	enum { SHORT_COPY = 48 };
	struct header *copy = (struct header *)heap->old_top;
	size_t bytes;

	if (object->class_id == CLS_FORWARDED)
		return object_at(heap, object->size);
	bytes = footprint(object->size);
	/* Most copies have a constant length: the heap goes on past the end of both spaces. */
	memcpy(copy, memcpy((u8[SHORT_COPY]){ 0 }, object, SHORT_COPY), SHORT_COPY);
	if (unlikely(bytes > SHORT_COPY))
		memcpy(copy, object, bytes);
	heap->old_top += bytes;
	cover(heap, copy, bytes);
	*object = (struct header){ CLS_FORWARDED, place_of(heap, copy) };
	heap->pending[heap->pending_count++] = place_of(heap, copy);
	return copy;
}

WALK void evacuate(struct heap *heap, u64 *slot, u32 class_id)
{
	const u64 word = *slot;
	struct header *object;

	if (!heap_is_young(heap, word) || !may_point(word, class_id))
		return;
	object = object_of(heap, word, class_id);
	*slot = word - (uintptr_t)object + (uintptr_t)promote(heap, object);
}

/* Objects from @top on are survivors, which are scanned whole. */
static void scan_old_card(struct heap *heap, size_t card, const u8 *top)
{
	const u8 *begin = heap->nursery + card * CARD_SIZE, *end = MIN(begin + CARD_SIZE, top);

	if (begin < heap->old || begin >= top)
		return;
	for (struct header *object = object_at(heap, heap->covering[card]);
	     (u8 *)(object + 1) < end; object = object_after(object)) {
		u8 *record = (u8 *)(object + 1);

		visit_slots(heap, &heap->classes[object->class_id].refs, record,
			    begin > record ? (size_t)(begin - record) : 0,
			    MIN((size_t)(end - record), object->size), evacuate);
	}
}

/* Finds the first marked byte from *@index on and before @end, and clears it. */
static bool take_mark(u8 *marks, size_t *index, size_t end)
{
	u8 *found = *index < end ? memchr(marks + *index, 1, end - *index) : NULL;

	if (!found)
		return false;
	*found = 0;
	*index = (size_t)(found - marks);
	return true;
}

/* Scans the marked cards of @area, or for NULL of the old space up to @top. */
static void scan_cards(struct heap *heap, const struct root_area *area, const u8 *top)
{
	const struct card_table *table = area ? &area->table : &heap->table;
	const size_t size = area ? table->size : (size_t)(top - table->base);

	for (size_t deck = 0; take_mark(table->decks, &deck, (size >> DECK_SHIFT) + 1); deck++) {
		const size_t end = (deck + 1) * DECK_CARDS;

		for (size_t card = deck * DECK_CARDS; take_mark(table->cards, &card, end); card++) {
			if (area)
				visit_area(heap, area, card * CARD_SIZE, (card + 1) * CARD_SIZE,
					   evacuate);
			else
				scan_old_card(heap, card, top);
		}
	}
}

void collect_minor(struct heap *heap, struct roots roots)
{
	u8 *const top = heap->old_top;

	heap->nursery_is_covered = false;
	visit_roots(heap, roots, evacuate);
	scan_cards(heap, NULL, top);
	for (const struct root_area *area = heap->areas; area; area = area->next)
		scan_cards(heap, area, top);
	while (heap->pending_count)
		trace_object(heap, object_at(heap, heap->pending[--heap->pending_count]), evacuate);
}
