/* A heap's memory, its allocator's slow path, and when it collects. */
#include <stdlib.h>

#include "base/clock.h"
#include "runtime/heap_impl.h"
#include "runtime/map_impl.h"

enum {
	/* Nothing else is mapped this near, so no root outside the heap looks like one inside. */
	GUARD_SIZE = 2 * MAX_CLASS_SIZE,
	LARGE_OBJECT = 256 << 10, /* is born old */
	LEAST_GROWTH = 16 << 20,  /* of the old space between full collections */
	/*
	 * A heap that is full of live objects would be traced at every allocation. So it
	 * may be so only a few times in a row, and then as often as requests pay for.
	 */
	CREDIT_BURST = 4,
	CREDIT_PER_BYTE = 64,
	LEAST_REQUEST = 64,
	/* Under checks. */
	STRESS_BUDGET = 1 << 22, /* objects and slots checked */
	STRESSED_MAJOR_PERIOD = 4,
	POISON = 0xda,
};

_Static_assert((u32)MAX_CLASS_SIZE < (u32)LARGE_OBJECT,
	       "the verifier takes a new object to be young");

static size_t card_count(size_t size)
{
	/* Decks are searched a word at a time. */
	return ALIGN_UP(size + 1, (size_t)WORD_SIZE << DECK_SHIFT) >> CARD_SHIFT;
}

static size_t card_table_size(size_t size)
{
	return card_count(size) + card_count(size) / DECK_CARDS;
}

static void card_table_place(struct card_table *table, u8 *memory)
{
	table->cards = memory;
	table->decks = memory + card_count(table->size);
}

/* All parts lie in one mapping, which is committed as it is touched. Returns its size. */
static size_t lay_out(struct heap *heap, u8 *memory)
{
	const size_t size = NURSERY_SIZE + heap->limit, cards = card_count(size);
	enum { CLASSES, CARDS, COVERING, MARKS, RANKS, PENDING, SPACES, PART_COUNT };
	const size_t sizes[PART_COUNT] = {
		[CLASSES] = MAX_HEAP_CLASSES * sizeof(*heap->classes),
		[CARDS] = card_table_size(size),
		[COVERING] = cards * sizeof(*heap->covering),
		[MARKS] = cards * sizeof(*heap->marks),
		[RANKS] = cards * sizeof(*heap->ranks),
		[PENDING] = heap->limit / sizeof(struct header) * sizeof(*heap->pending),
		[SPACES] = size,
	};
	size_t starts[PART_COUNT + 1] = { 0 };

	for (int part = 0; part < PART_COUNT; part++)
		starts[part + 1] = starts[part] + ALIGN_UP(sizes[part], GUARD_SIZE) + GUARD_SIZE;
	if (memory) {
		heap->classes = (struct heap_class *)(memory + starts[CLASSES]);
		heap->covering = (u32 *)(memory + starts[COVERING]);
		heap->marks = (u64 *)(memory + starts[MARKS]);
		heap->ranks = (u32 *)(memory + starts[RANKS]);
		heap->pending = (u32 *)(memory + starts[PENDING]);
		heap->nursery = memory + starts[SPACES];
		heap->table = (struct card_table){ .base = heap->nursery, .size = size };
		card_table_place(&heap->table, memory + starts[CARDS]);
	}
	return starts[PART_COUNT];
}

static size_t old_size(const struct heap *heap)
{
	return (size_t)(heap->old_top - heap->old);
}

static u64 most_credit(const struct heap *heap)
{
	return CREDIT_BURST * MAX(heap->limit, NURSERY_SIZE);
}

static bool is_stressed(const struct heap *heap)
{
	return heap->checks && heap->checked < STRESS_BUDGET;
}

static size_t nursery_room(const struct heap *heap)
{
	return (size_t)(heap->nursery + NURSERY_SIZE - heap->next);
}

/* Compiled code must not pass the limit, nor a collection that is due. */
static void set_end(struct heap *heap)
{
	const size_t room = MIN(nursery_room(heap), heap->limit - heap_used(heap));

	heap->end = heap->next + (is_stressed(heap) ? 0 : room);
}

static struct heap_class make_class(u32 size, ref_layout refs)
{
	struct heap_class class = { .size = size, .refs = refs, .is_simple = true };

	vec_for_each(run, &refs) {
		class.is_simple &=
			run->class_id != CLS_INTERIOR && ref_run_end(run) <= 64 * WORD_SIZE;
		if (class.is_simple && run->count)
			class.slots |= low_mask(run->count) << run->offset / WORD_SIZE;
	}
	return class;
}

struct heap *heap_create(const struct object *object, size_t limit, bool checks)
{
	static const struct ref_run elements = { 0, MAX_ARRAY_BYTES / WORD_SIZE, CLS_VALUE };
	struct heap *heap = calloc(1, sizeof(*heap));
	u8 *memory;

	if (!heap)
		return NULL;
	heap->limit = limit;
	memory = pages_reserve(lay_out(heap, NULL));
	if (!memory) {
		free(heap);
		return NULL;
	}
	lay_out(heap, memory);
	heap->next = heap->young = heap->nursery;
	heap->old = heap->old_top = heap->nursery + NURSERY_SIZE;
	heap->next_major = LEAST_GROWTH;
	heap->credit = most_credit(heap);
	heap->checks = checks;
	set_end(heap);
	vec_for_each(def, &object->classes)
		heap_add_class(heap, def->size, def->refs);
	heap->classes[CLS_ARRAY] = make_class(0, (ref_layout){ (struct ref_run *)&elements, 1, 1 });
	heap->classes[CLS_BIG].size = BIG_WORDS * WORD_SIZE;
	heap->classes[CLS_DOUBLE].size = WORD_SIZE;
	return heap;
}

void heap_destroy(struct heap *heap)
{
	if (!heap)
		return;
	while (heap->areas) {
		struct root_area *area = heap->areas;

		heap->areas = area->next;
		pages_release(area->table.cards, card_table_size(area->table.size));
		free(area);
	}
	pages_release(heap->classes, lay_out(heap, NULL));
	free(heap);
}

int heap_add_class(struct heap *heap, u32 size, ref_layout refs)
{
	if (heap->class_count == MAX_HEAP_CLASSES)
		return -E2BIG;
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

static bool mark_if_covered(const struct card_table *table, const void *slot)
{
	if ((uintptr_t)slot - (uintptr_t)table->base >= table->size)
		return false;
	card_mark(table, slot);
	return true;
}

void heap_remember(struct heap *heap, const void *slot)
{
	if (mark_if_covered(&heap->table, slot))
		return;
	for (const struct root_area *area = heap->areas; area; area = area->next)
		if (mark_if_covered(&area->table, slot))
			return;
}

void heap_remember_record(const struct heap *heap, const struct root_area *area, const u8 *record)
{
	vec_for_each(run, area->refs)
		for (u32 at = run->offset; at < ref_run_end(run); at += WORD_SIZE)
			if (heap_is_young(heap, load_u64(record + at)))
				card_mark(&area->table, record + at);
}

static void pause_for(struct heap *heap, void (*collect)(struct heap *, struct roots),
		      struct roots roots, struct heap_pauses *pauses)
{
	u64 time;

	if (heap->checks && heap_verify(heap, roots))
		__builtin_trap();
	time = monotonic_ns();
	collect(heap, roots);
	time = monotonic_ns() - time;
	pauses->count++;
	pauses->total_ns += time;
	pauses->longest_ns = MAX(pauses->longest_ns, time);
}

/* Under checks an address is not soon used again, so that a stale pointer finds poison. */
static void empty_nursery(struct heap *heap, struct roots roots)
{
	heap->peak = MAX(heap->peak, heap_used(heap));
	if (heap->next != heap->young)
		pause_for(heap, collect_minor, roots, &heap->minor);
	if (heap->checks)
		memset(heap->young, POISON, (size_t)(heap->next - heap->young));
	if (!heap->checks || nursery_room(heap) < NURSERY_SIZE / 2)
		heap->next = heap->nursery;
	heap->young = heap->next;
}

static void compact(struct heap *heap, struct roots roots)
{
	u8 *const top = heap->old_top;

	pause_for(heap, collect_major, roots, &heap->major);
	if (heap->checks)
		memset(heap->old_top, POISON, (size_t)(top - heap->old_top));
	heap->next_major = old_size(heap) + MAX(old_size(heap), LEAST_GROWTH);
}

void heap_collect(struct heap *heap, struct roots roots)
{
	empty_nursery(heap, roots);
	compact(heap, roots);
	set_end(heap);
}

static bool fits_limit(const struct heap *heap, size_t bytes)
{
	return heap_used(heap) + bytes <= heap->limit;
}

static bool pay_for_tracing(struct heap *heap)
{
	if (heap->credit < old_size(heap))
		return false;
	heap->credit -= old_size(heap);
	return true;
}

static bool make_room(struct heap *heap, size_t bytes, struct roots roots)
{
	const u64 requested = MAX((size_t)(heap->next - heap->young) + bytes, LEAST_REQUEST);
	const bool is_due = is_stressed(heap) && !(heap->minor.count % STRESSED_MAJOR_PERIOD);

	heap->credit = MIN(heap->credit + requested * CREDIT_PER_BYTE, most_credit(heap));
	empty_nursery(heap, roots);
	if (fits_limit(heap, bytes) ? is_due || old_size(heap) + bytes > heap->next_major :
				      pay_for_tracing(heap))
		compact(heap, roots);
	return fits_limit(heap, bytes);
}

static struct header *take(struct heap *heap, size_t bytes, struct roots roots)
{
	const bool is_large = bytes >= LARGE_OBJECT;
	const bool has_room = !is_large && bytes <= (size_t)(heap->end - heap->next);
	struct header *object = NULL;

	if (has_room || make_room(heap, bytes, roots)) {
		u8 **top = is_large ? &heap->old_top : &heap->next;

		object = (struct header *)*top;
		*top += bytes;
		if (is_large)
			cover(heap, object, bytes);
	}
	if (!has_room)
		set_end(heap);
	return object;
}

u64 heap_allocate(struct heap *heap, u32 class_id, u64 size, struct roots roots)
{
	struct header *object = size <= MAX_ARRAY_BYTES ? take(heap, footprint(size), roots) : NULL;
	struct heap_class *class = &heap->classes[class_id];

	if (!object) {
		heap->refused++;
		return 0;
	}
	*object = (struct header){ class_id, (u32)size };
	memset(object + 1, 0, ALIGN_UP(size, WORD_SIZE));
	class->allocations++;
	if (!class->size)
		class->bytes += ALIGN_UP(size, WORD_SIZE);
	return (uintptr_t)(object + 1);
}
