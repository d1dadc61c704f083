/* What the collectors and the checker share: walks over objects and their slots. */
#pragma once

#include "base/bitset.h"
#include "runtime/heap/heap.h"

enum {
	CARD_SIZE = 1 << CARD_SHIFT,
	CARD_WORDS = CARD_SIZE / WORD_SIZE,
	DECK_CARDS = 1 << (DECK_SHIFT - CARD_SHIFT),
	/* The class of a nursery object that has been copied. Its size is then the copy's place. */
	CLS_FORWARDED = CLS_INTERIOR + 1,
};

/* Walks are compiled anew for each visitor. */
#define WALK static inline __attribute__((always_inline))

/* @class_id is what the slot is declared to hold. */
typedef void slot_visitor(struct heap *heap, u64 *slot, u32 class_id);

static inline size_t footprint(u64 size)
{
	return sizeof(struct header) + ALIGN_UP(size, WORD_SIZE);
}

static inline struct header *object_after(struct header *object)
{
	return (struct header *)((u8 *)object + footprint(object->size));
}

static inline u32 root_count(struct roots roots)
{
	return roots.map ? roots.map->count : 0;
}

static inline size_t area_used_size(const struct root_area *area)
{
	return area->used ? *area->used * area->stride : area->table.size;
}

static inline u32 count_slots(const ref_layout *refs)
{
	u32 count = 0;

	vec_for_each(run, refs)
		count += run->count;
	return count;
}

static inline u32 place_of(const struct heap *heap, const void *address)
{
	return (u32)((size_t)((const u8 *)address - heap->nursery) / WORD_SIZE);
}

static inline struct header *object_at(const struct heap *heap, u32 place)
{
	return (struct header *)(heap->nursery + (size_t)place * WORD_SIZE);
}

static inline bool heap_is_old(const struct heap *heap, u64 pointer)
{
	return pointer - 1 - (uintptr_t)heap->old < (size_t)(heap->old_top - heap->old);
}

static inline bool heap_is_watched(const struct heap *heap, u64 pointer)
{
	return pointer - 1 - (uintptr_t)heap->old < heap->watch.size;
}

static inline bool table_covers(const struct card_table *table, u64 address)
{
	return address - (uintptr_t)table->base < table->size;
}

static inline void places_add(struct places *places, u32 place)
{
	if (places->count < MAX_PLACES)
		places->at[places->count] = place;
	places->count++;
}

/* Whether a slot of @class_id that holds @word may point to an object. */
static inline bool may_point(u64 word, u32 class_id)
{
	return !is_small_int(word) || class_id == CLS_INTERIOR;
}

/* Notes @object for the cards that start in its @bytes. */
static inline void cover(struct heap *heap, const struct header *object, size_t bytes)
{
	const u32 place = place_of(heap, object), end = place + (u32)(bytes / WORD_SIZE);

	for (u32 card = (place + CARD_WORDS - 1) / CARD_WORDS; card * CARD_WORDS < end; card++)
		heap->covering[card] = place;
}

/* Visits the slots among the bytes @begin..@end of @record. */
WALK void visit_slots(struct heap *heap, const ref_layout *refs, u8 *record, size_t begin,
		      size_t end, slot_visitor *visit)
{
	const struct ref_run *run = begin ? refs_within(refs, begin, end) : refs->at;

	for (; run && run < refs->at + refs->count && run->offset < end; run++) {
		const size_t stop = MIN(ref_run_end(run), end);

		for (size_t at = MAX(run->offset, begin); at < stop; at += WORD_SIZE)
			visit(heap, (u64 *)(record + at), run->class_id);
	}
}

WALK void visit_object(struct heap *heap, struct header *object, slot_visitor *visit)
{
	visit_slots(heap, &heap->classes[object->class_id].refs, (u8 *)(object + 1), 0,
		    object->size, visit);
}

/* The same, for a visitor that need not know which class a slot is declared to hold. */
WALK void trace_object(struct heap *heap, struct header *object, slot_visitor *visit)
{
	const struct heap_class *class = &heap->classes[object->class_id];

	if (unlikely(!class->is_simple)) {
		visit_object(heap, object, visit);
		return;
	}
	for_each_bit(word, class->slots)
		visit(heap, (u64 *)(object + 1) + word, CLS_VALUE);
}

/* Visits the slots among the bytes @begin..@end of @area. */
WALK void visit_area(struct heap *heap, const struct root_area *area, size_t begin, size_t end,
		     slot_visitor *visit)
{
	end = MIN(end, area_used_size(area));
	for (size_t at = begin - begin % area->stride; at < end; at += area->stride)
		visit_slots(heap, area->refs, area->table.base + at, begin > at ? begin - at : 0,
			    end - at, visit);
}

WALK void visit_areas(struct heap *heap, slot_visitor *visit)
{
	for (const struct root_area *area = heap->areas; area; area = area->next)
		visit_area(heap, area, 0, area->table.size, visit);
}

WALK void visit_roots(struct heap *heap, struct roots roots, slot_visitor *visit)
{
	for (u32 i = 0; i < root_count(roots); i++) {
		const struct root *root = &roots.map->roots[i];
		u64 word = roots.words[i] - (u64)(s64)root->offset;

		if (!roots.words[i])
			continue;
		visit(heap, &word, root->is_interior ? CLS_INTERIOR : CLS_VALUE);
		roots.words[i] = word + (u64)(s64)root->offset;
	}
}

/* The object, young or old, that @pointer points into or just past. */
struct header *heap_object_holding(struct heap *heap, u64 pointer);

/* The object that @word leads to, from a slot of @class_id. */
static inline struct header *object_of(struct heap *heap, u64 word, u32 class_id)
{
	return class_id == CLS_INTERIOR ? heap_object_holding(heap, word) : header_of(word);
}

/* The table that has a card for @slot, or NULL if it is on the stack. */
const struct card_table *heap_table_for(const struct heap *heap, const void *slot);

/* Moves all that is alive in the nursery to the old space, and clears all cards. */
void collect_minor(struct heap *heap, struct roots roots);

/* Compacts the old space. The nursery must be empty. */
void collect_major(struct heap *heap, struct roots roots);

/* The same, but keeps all that a minor collection would have: see struct heap's tenured. */
void collect_hastened(struct heap *heap, struct roots roots);

/* For checks: traces the heap, whose nursery must be empty, and moves nothing. */
bool watched_are_live(struct heap *heap, struct roots roots);

/* Makes nil of the slots of removed map values. False if it spared one that a root points to. */
bool clear_removed_values(const struct root_area *area, struct roots roots);

/* Starts to watch all objects, just after a major collection. */
void heap_start_watch(struct heap *heap);

/* How many bytes of objects are surely live. */
size_t heap_known_live(struct heap *heap, struct roots roots);

/* Whether the limit, and the memory that can be had, allow objects of @size bytes in all. */
bool heap_can_hold(struct heap *heap, size_t size);
