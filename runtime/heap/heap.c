/* A heap's barrier, its allocator's slow path, and when it collects. */
#include "base/clock.h"
#include "runtime/heap/impl.h"
#include "runtime/maps/impl.h"

enum {
	LARGE_OBJECT = 256 << 10, /* is born old */
	LEAST_GROWTH = 16 << 20,  /* of the old space between full collections */
	LEAST_WORK_AT_LIMIT = 32,
	SEARCHED_BYTES_PER_FUEL = 1 << 20, /* for marked decks */
	/* Under checks. */
	STRESS_BUDGET = 1 << 22, /* objects and slots checked */
	STRESSED_MAJOR_PERIOD = 4,
	POISON = 0xda,
};

_Static_assert((u32)MAX_CLASS_SIZE < (u32)LARGE_OBJECT,
	       "the verifier takes a new object to be young");

const struct card_table *heap_table_for(const struct heap *heap, const void *slot)
{
	if (table_covers(&heap->table, (uintptr_t)slot))
		return &heap->table;
	for (const struct root_area *area = heap->areas; area; area = area->next)
		if (table_covers(&area->table, (uintptr_t)slot))
			return &area->table;
	return NULL;
}

void heap_remember(struct heap *heap, const void *slot)
{
	const struct card_table *table = heap_table_for(heap, slot);

	if (table)
		card_mark(table, slot);
}

void heap_remember_record(const struct heap *heap, const struct root_area *area, const u8 *record)
{
	vec_for_each(run, area->refs)
		for (u32 at = run->offset; at < ref_run_end(run); at += WORD_SIZE)
			if (heap_is_young(heap, load_u64(record + at)))
				card_mark(&area->table, record + at);
}

/* These two are as they would be without the collections that checks add. */
static size_t old_size(const struct heap *heap)
{
	return (size_t)(heap->tenured - heap->old);
}

static size_t young_size(const struct heap *heap)
{
	return heap->hastened + (size_t)(heap->next - heap->young);
}

static bool is_stressed(const struct heap *heap)
{
	return heap->checks && heap->checked < STRESS_BUDGET;
}

static size_t nursery_room(const struct heap *heap)
{
	return (size_t)(heap->nursery + NURSERY_SIZE - heap->next);
}

/* Compiled code must not pass the capacity, nor a collection that is due. */
static void set_end(struct heap *heap)
{
	const size_t most = MIN(NURSERY_SIZE, heap->capacity - old_size(heap));

	heap->end = heap->next;
	if (!is_stressed(heap))
		heap->end += MIN(nursery_room(heap), most - young_size(heap));
}

static u64 running_ns(const struct heap *heap)
{
	return monotonic_ns() - heap->frozen_ns;
}

static void pause_for(struct heap *heap, void (*collect)(struct heap *, struct roots),
		      struct roots roots, struct heap_pauses *pauses)
{
	u64 time;

	if (heap->checks && heap_verify(heap, roots))
		__builtin_trap();
	time = running_ns(heap);
	collect(heap, roots);
	time = running_ns(heap) - time;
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

static void compact(struct heap *heap, void (*collect)(struct heap *, struct roots),
		    struct roots roots)
{
	u8 *const top = heap->old_top;

	pause_for(heap, collect, roots, &heap->major);
	if (heap->checks)
		memset(heap->old_top, POISON, (size_t)(top - heap->old_top));
}

/* Empties the nursery before its time, which only checks do. */
static void hasten(struct heap *heap, struct roots roots)
{
	heap->hastened = young_size(heap);
	empty_nursery(heap, roots);
}

void heap_stress(struct heap *heap, struct roots roots)
{
	const bool compacts = !(heap->minor.count % STRESSED_MAJOR_PERIOD);

	if (!is_stressed(heap))
		return;
	hasten(heap, roots);
	if (compacts)
		compact(heap, collect_hastened, roots);
	set_end(heap);
}

static void collect_young(struct heap *heap, struct roots roots)
{
	empty_nursery(heap, roots);
	if (heap->hastened)
		compact(heap, collect_hastened, roots);
	heap->hastened = 0;
	heap->tenured = heap->old_top;
}

static void collect_old(struct heap *heap, struct roots roots)
{
	heap->watch.size = 0;
	compact(heap, collect_major, roots);
	heap->tenured = heap->old_top;
	heap->last_live = old_size(heap);
}

void heap_collect(struct heap *heap, struct roots roots)
{
	collect_young(heap, roots);
	collect_old(heap, roots);
	set_end(heap);
}

static bool is_major_due(const struct heap *heap, size_t bytes)
{
	return old_size(heap) + bytes > heap->last_live + MAX(heap->last_live, LEAST_GROWTH);
}

static bool has_room(struct heap *heap, size_t bytes)
{
	return heap_can_hold(heap, old_size(heap) + young_size(heap) + bytes);
}

/* What a minor collection costs even if nothing survives. At the limit, each request may need one.
 */
static u64 work_at_limit(const struct heap *heap, struct roots roots)
{
	u64 work =
		LEAST_WORK_AT_LIMIT + root_count(roots) + old_size(heap) / SEARCHED_BYTES_PER_FUEL;

	for (const struct root_area *area = heap->areas; area; area = area->next)
		work += 1 + area->table.size / SEARCHED_BYTES_PER_FUEL;
	return work;
}

/* Whether no collection could make room for @bytes. */
static bool is_hopeless(struct heap *heap, size_t bytes, struct roots roots)
{
	const size_t live = heap_known_live(heap, roots);

	if (live && heap->next == heap->young && is_stressed(heap) &&
	    !watched_are_live(heap, roots))
		__builtin_trap();
	return !heap_can_hold(heap, live + bytes);
}

static bool make_room(struct heap *heap, size_t bytes, struct roots roots)
{
	heap_stress(heap, roots);
	if (!has_room(heap, bytes)) {
		heap->work[WORK_AT_LIMIT] += work_at_limit(heap, roots);
		if (is_hopeless(heap, bytes, roots))
			return false;
	} else if (bytes < LARGE_OBJECT && young_size(heap) + bytes <= NURSERY_SIZE) {
		if (nursery_room(heap) < bytes)
			hasten(heap, roots);
		return true;
	}
	collect_young(heap, roots);
	if (has_room(heap, bytes) && !is_major_due(heap, bytes))
		return true;
	collect_old(heap, roots);
	if (has_room(heap, bytes))
		return true;
	heap_start_watch(heap);
	return false;
}

static struct header *take(struct heap *heap, size_t bytes, struct roots roots)
{
	const bool is_large = bytes >= LARGE_OBJECT;
	const bool is_quick = !is_large && bytes <= (size_t)(heap->end - heap->next);
	struct header *object = NULL;

	if (is_quick || make_room(heap, bytes, roots)) {
		u8 **top = is_large ? &heap->old_top : &heap->next;

		object = (struct header *)*top;
		*top += bytes;
		if (is_large) {
			cover(heap, object, bytes);
			heap->tenured = heap->old_top;
		}
	}
	if (!is_quick)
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
