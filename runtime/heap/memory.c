/* Making a heap, and its memory, which grows with its objects. */
#include <errno.h>
#include <stdlib.h>

#include "runtime/heap/impl.h"

enum {
	/* Nothing else is mapped this near, so no root outside the heap looks like one inside. */
	GUARD_SIZE = 2 * MAX_CLASS_SIZE,
	CAPACITY_STEP = 256 << 10,
};

static size_t card_count(size_t size)
{
	/* Decks are searched a word at a time. */
	return ALIGN_UP(size + 1, (size_t)WORD_SIZE << DECK_SHIFT) >> CARD_SHIFT;
}

static size_t deck_count(size_t size)
{
	return card_count(size) / DECK_CARDS;
}

static size_t card_table_size(size_t size)
{
	return deck_count(size) + card_count(size);
}

/* The cards come last, so that they can grow. */
static void card_table_place(struct card_table *table, u8 *memory)
{
	table->decks = memory;
	table->cards = memory + deck_count(table->size);
}

/* What @part needs, so that no collection of @capacity bytes of objects can lack memory. */
static size_t part_size(const struct heap *heap, enum heap_part part, size_t capacity)
{
	const size_t spaces = NURSERY_SIZE + capacity, cards = card_count(spaces);
	const size_t sizes[PART_COUNT] = {
		[PART_SPACES] = GUARD_SIZE + spaces + GUARD_SIZE,
		[PART_CARDS] = deck_count(NURSERY_SIZE + heap->limit) + cards,
		[PART_COVERING] = cards * sizeof(*heap->covering),
		[PART_MARKS] = cards * sizeof(*heap->marks),
		[PART_RANKS] = cards * sizeof(*heap->ranks),
		[PART_PENDING] = (capacity / sizeof(struct header) + 1) * sizeof(*heap->pending),
	};

	return sizes[part];
}

static size_t total_size(const struct heap *heap, size_t capacity)
{
	size_t size = 0;

	for (enum heap_part part = 0; part < PART_COUNT; part++)
		size += part_size(heap, part, capacity);
	return size;
}

static int open_parts(struct heap *heap)
{
	struct extent *parts = heap->parts;

	for (enum heap_part part = 0; part < PART_COUNT; part++)
		if (extent_open(&parts[part], part_size(heap, part, 0),
				part_size(heap, part, heap->limit)))
			return -ENOMEM;
	heap->covering = (u32 *)parts[PART_COVERING].base;
	heap->marks = (u64 *)parts[PART_MARKS].base;
	heap->ranks = (u32 *)parts[PART_RANKS].base;
	heap->pending = (u32 *)parts[PART_PENDING].base;
	heap->nursery = parts[PART_SPACES].base + GUARD_SIZE;
	heap->table =
		(struct card_table){ .base = heap->nursery, .size = NURSERY_SIZE + heap->limit };
	card_table_place(&heap->table, parts[PART_CARDS].base);
	return 0;
}

static bool grow_to(struct heap *heap, size_t capacity)
{
	const size_t cost = total_size(heap, capacity) - total_size(heap, heap->capacity);

	if (cost > budget_left(heap->budget))
		return false;
	for (enum heap_part part = 0; part < PART_COUNT; part++)
		if (extent_reach(&heap->parts[part], part_size(heap, part, capacity)))
			return false;
	heap->capacity = capacity;
	return !budget_pay(heap->budget, FOR_HEAP, cost);
}

/* The collectors' tables take a little more than half as much again as the objects. */
size_t heap_prospect(const struct heap *heap)
{
	return MAX(MIN(heap->limit, heap->capacity + budget_left(heap->budget) / 8 * 5), 1);
}

bool heap_can_hold(struct heap *heap, size_t size)
{
	if (size <= heap->capacity)
		return true;
	return size <= heap->limit &&
	       grow_to(heap, MIN(ALIGN_UP(size, CAPACITY_STEP), heap->limit));
}

static struct heap_class make_class(u32 size, ref_layout refs)
{
	struct heap_class class = {
		.size = size, .refs = refs, .slot_count = count_slots(&refs), .is_simple = true
	};

	vec_for_each(run, &refs) {
		class.is_simple &=
			run->class_id != CLS_INTERIOR && ref_run_end(run) <= 64 * WORD_SIZE;
		if (class.is_simple && run->count)
			class.slots |= low_mask(run->count) << run->offset / WORD_SIZE;
	}
	return class;
}

static int add_classes(struct heap *heap, const struct object *object)
{
	static const struct ref_run elements = { 0, MAX_ARRAY_BYTES / WORD_SIZE, CLS_VALUE };
	const size_t size = sizeof(*heap->classes);

	if (extent_open(&heap->class_memory, MAX(object->classes.count, CLS_FIRST_DECLARED) * size,
			MAX_HEAP_CLASSES * size))
		return -ENOMEM;
	heap->classes = (struct heap_class *)heap->class_memory.base;
	vec_for_each(def, &object->classes)
		heap_add_class(heap, def->size, def->refs);
	heap->classes[CLS_ARRAY] = make_class(0, (ref_layout){ (struct ref_run *)&elements, 1, 1 });
	heap->classes[CLS_BIG].size = BIG_WORDS * WORD_SIZE;
	heap->classes[CLS_DOUBLE].size = WORD_SIZE;
	return 0;
}

struct heap *heap_create(const struct object *object, size_t limit, bool checks,
			 struct budget *budget)
{
	struct heap *heap = calloc(1, sizeof(*heap));

	if (!heap)
		return NULL;
	heap->limit = limit;
	heap->budget = budget;
	if (budget_pay(budget, FOR_HEAP, total_size(heap, 0)) || open_parts(heap) ||
	    add_classes(heap, object)) {
		heap_destroy(heap);
		return NULL;
	}
	heap->next = heap->end = heap->young = heap->nursery;
	heap->old = heap->old_top = heap->tenured = heap->nursery + NURSERY_SIZE;
	heap->checks = checks;
	return heap;
}

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	while (heap->areas) {
		struct root_area *area = heap->areas;

		heap->areas = area->next;
		pages_release(area->table.decks, card_table_size(area->table.size));
		free(area);
	}
	for (enum heap_part part = 0; part < PART_COUNT; part++)
		extent_close(&heap->parts[part]);
	extent_close(&heap->class_memory);
	free(heap);
}

int heap_reserve_classes(struct heap *heap, u32 count)
{
	return extent_reach(&heap->class_memory,
			    ((size_t)heap->class_count + count) * sizeof(*heap->classes));
}

int heap_add_class(struct heap *heap, u32 size, ref_layout refs)
{
	heap->classes[heap->class_count] = make_class(size, refs);
	return (int)heap->class_count++;
}

struct root_area *heap_add_area(struct heap *heap, struct root_area area)
{
	struct root_area *added = malloc(sizeof(*added));
	u8 *cards = added ? pages_reserve(card_table_size(area.table.size)) : NULL;

	if (!cards) {
		free(added);
		return NULL;
	}
	card_table_place(&area.table, cards);
	area.next = heap->areas;
	*added = area;
	heap->areas = added;
	return added;
}
