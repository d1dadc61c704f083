/*
 * The heap's checker. It finds a young reference on an unmarked card, so it also
 * shows that each barrier that an engine left out was needless.
 */
#include <string.h>

#include "base/bitset.h"
#include "runtime/heap/impl.h"

/* Between collections the marks are free, and say here where objects start. */
static bool mark_starts(struct heap *heap, u8 *begin, const u8 *end)
{
	struct header *object = (struct header *)begin;

	for (; (u8 *)object < end; object = object_after(object)) {
		if (object->class_id == CLS_VALUE || object->class_id >= heap->class_count)
			return false;
		bitset_add(heap->marks, place_of(heap, object));
		heap->checked++;
	}
	return (u8 *)object == end;
}

static void clear_starts(struct heap *heap, const u8 *begin, const u8 *end)
{
	const u32 first = place_of(heap, begin) / 64;

	memset(heap->marks + first, 0, (place_of(heap, end) / 64 + 1 - first) * sizeof(u64));
}

static bool is_allocated(const struct heap *heap, u64 pointer)
{
	return heap_is_old(heap, pointer) ||
	       (pointer > (uintptr_t)heap->young && pointer <= (uintptr_t)heap->next);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a slot_visitor */
static void check_word(struct heap *heap, u64 *slot, u32 class_id)
{
	const u64 word = *slot;

	heap->checked++;
	if (!word || (is_small_int(word) && class_id == CLS_VALUE))
		return;
	if (class_id == CLS_INTERIOR) {
		if (table_covers(&heap->table, word - 1) && !is_allocated(heap, word))
			heap->fault = "an interior pointer is stale";
	} else if (word % WORD_SIZE || !is_allocated(heap, word) ||
		   !bitset_has(heap->marks, place_of(heap, header_of(word)))) {
		heap->fault = "a reference leads to no object";
	} else if (class_id != CLS_VALUE && header_of(word)->class_id != class_id) {
		heap->fault = "a slot holds an object of another class";
	}
}

static void check_root(struct heap *heap, u64 *slot, u32 class_id)
{
	if (table_covers(&heap->table, *slot - 1))
		check_word(heap, slot, class_id);
}

static bool is_marked(const struct card_table *table, const u64 *slot)
{
	const size_t offset = (uintptr_t)slot - (uintptr_t)table->base;

	return offset < table->size && table->cards[offset >> CARD_SHIFT] &&
	       table->decks[offset >> DECK_SHIFT];
}

static void check_remembered(struct heap *heap, u64 *slot, u32 class_id)
{
	bool is_remembered = is_marked(&heap->table, slot);

	check_word(heap, slot, class_id);
	if (!heap_is_young(heap, *slot) || !may_point(*slot, class_id))
		return;
	for (const struct root_area *area = heap->areas; area; area = area->next)
		is_remembered |= is_marked(&area->table, slot);
	if (!is_remembered)
		heap->fault = "a young reference was stored without a barrier";
}

static void check_space(struct heap *heap, u8 *begin, const u8 *end, slot_visitor *check)
{
	for (struct header *object = (struct header *)begin; (u8 *)object < end;
	     object = object_after(object))
		visit_object(heap, object, check);
}

const char *heap_verify(struct heap *heap, struct roots roots)
{
	heap->fault = NULL;
	if (mark_starts(heap, heap->young, heap->next) &&
	    mark_starts(heap, heap->old, heap->old_top)) {
		visit_roots(heap, roots, check_root);
		visit_areas(heap, check_remembered);
		check_space(heap, heap->young, heap->next, check_word);
		check_space(heap, heap->old, heap->old_top, check_remembered);
	} else {
		heap->fault = "an object's header is damaged";
	}
	clear_starts(heap, heap->young, heap->next);
	clear_starts(heap, heap->old, heap->old_top);
	return heap->fault;
}
