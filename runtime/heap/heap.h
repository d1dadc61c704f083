/*
 * runtime/heap/: objects, their collectors, and the heap's external functions. It may include
 * bytecode/, the verifier's stack maps and all of runtime/.
 *
 * The managed heap of one run: a nursery that is emptied by copying, and an old
 * space that is compacted by sliding. Objects move only inside heap_allocate().
 *
 * A minor collection never walks the old space or the maps. So a slot outside the
 * nursery that holds a young reference must have its card, and that card's deck,
 * marked before the next allocation. A spare mark only costs time.
 *
 * Collections cost fuel, so when they happen must not depend on the engine or on checks.
 * The extra ones that checks make therefore only move and free objects that would
 * otherwise still be young, and every decision goes by the sizes without them.
 *
 * Only the thread that uses the run touches its heap.
 */
#pragma once

#include "bytecode/object.h"
#include "runtime/budget.h"
#include "runtime/pages.h"
#include "verifier/stack_map.h"

enum {
	DEFAULT_HEAP_MB = 256,
	NURSERY_SIZE = 4 << 20,
	CARD_SHIFT = 9,
	DECK_SHIFT = 17,
	MAX_HEAP_CLASSES = 1 << 16, /* with those of heap_add_class() */
	/* For a slot of such a class: it holds what an interior root does. */
	CLS_INTERIOR = MAX_HEAP_CLASSES,
};

/* The word before an object. */
struct header {
	u32 class_id;
	u32 size; /* in bytes, before padding to a whole word */
};

struct heap_class {
	u64 allocations;
	u64 bytes; /* of arrays only: compiled code does not count what the size implies */
	u32 size;
	ref_layout refs;
	u32 slot_count;
	/* For the collectors: a bit for each slot, if those are all plain values in 64 words. */
	bool is_simple;
	u64 slots;
};

/* A byte for each card and each deck of the memory from @base on. */
struct card_table {
	u8 *base;
	size_t size;
	u8 *cards, *decks;
};

struct pool;

/* Records outside the heap whose reference slots are roots, such as a map's values. */
struct root_area {
	struct card_table table; /* its base is the first record */
	size_t stride;
	const ref_layout *refs;
	const u32 *used;	 /* how many records have ever been written, or NULL for all */
	const struct pool *pool; /* that the records are the values of, or NULL */
	struct root_area *next;
};

struct heap_pauses {
	u64 count, total_ns, longest_ns;
};

/* Work that no instruction's fuel stands for, in units of fuel. */
enum heap_work {
	WORK_AT_LIMIT, /* the minor collection or the refusal that a full heap causes */
	WORK_TRACING,  /* a major collection */
	WORK_KINDS,
};

/* These grow with the old space. */
enum heap_part {
	PART_SPACES,
	PART_CARDS,
	PART_COVERING,
	PART_MARKS,
	PART_RANKS,
	PART_PENDING,
	PART_COUNT,
};

enum { MAX_PLACES = MAX_FRAMES * (REG_COUNT + FRAME_SIZE / WORD_SIZE) };

/* The objects that some frames refer to. The count goes on past MAX_PLACES. */
struct places {
	u32 count;
	u32 at[MAX_PLACES];
};

/* heap_watch.c explains it. */
struct heap_watch {
	size_t size;	     /* the objects in the old space's first so many bytes are all live */
	bool is_possible;    /* after the last major collection */
	struct places roots; /* those that the collection found through the running frames alone */
	const u64 *state;    /* of the flow that ran last, or NULL */
	struct places frame; /* what that held before */
	struct places found; /* scratch */
};

struct heap {
	/* Compiled code allocates small objects by moving next up to end. */
	u8 *next, *end;
	u8 *nursery;
	struct card_table table; /* of the nursery, and the old space that follows it */
	struct heap_class *classes;
	u32 class_count;

	u8 *young; /* the nursery's first object */
	u8 *old, *old_top;
	size_t limit;	  /* on the bytes of all objects, with their headers */
	size_t last_live; /* what the last major collection left */
	size_t capacity;  /* what of the limit there is memory for, so far */
	struct budget *budget;
	struct root_area *areas;
	struct extent parts[PART_COUNT], class_memory;

	bool checks;
	u64 checked;	 /* objects and slots, by heap_verify() */
	u8 *tenured;	 /* what old_top would be without the extra collections */
	size_t hastened; /* the bytes that those have taken out of the nursery */

	u64 work[WORK_KINDS];	    /* ever */
	u64 free_turns[WORK_KINDS]; /* one more than the last turn that had some for free */

	/* The collectors' tables. Places in them are counts of words from the nursery. */
	u32 *covering; /* by card: the object that holds its first byte */
	u64 *marks;    /* a bit for each word of a live object */
	u32 *ranks;    /* by card: the live words before it */
	u32 *pending;  /* live objects that are still to be scanned */
	u32 pending_count;
	u32 settled; /* nothing is dead before this place, so nothing there moves */
	bool nursery_is_covered;
	const char *fault; /* that heap_verify() found */

	u64 refused; /* allocations */
	u64 peak;
	struct heap_pauses minor, major;
	struct heap_watch watch;

	/* Unless NULL, a major collection reports its work to this, and may be frozen there. */
	struct instance *sliced_run;
	u64 frozen_ns; /* which is no part of any pause */
};

/* The words of a stack map, or nothing if map is NULL. */
struct roots {
	u64 *words;
	const struct stack_map *map;
};

/*
 * A heap for @object's classes, or NULL. With @checks it verifies itself at each
 * collection and traps on a fault, and it collects at each allocation until
 * the checks have visited a few million objects and slots.
 */
struct heap *heap_create(const struct object *object, size_t limit, bool checks,
			 struct budget *budget);
void heap_destroy(struct heap *heap); /* NULL is allowed */

/* About how many bytes of objects its limit and its budget would allow. Never 0. */
size_t heap_prospect(const struct heap *heap);

/* Makes room for @count further classes. Returns 0 or -ENOMEM. */
int heap_reserve_classes(struct heap *heap, u32 count);

/* Adds a class that only the runtime knows; its refs must last. Returns its id. */
int heap_add_class(struct heap *heap, u32 size, ref_layout refs);

/* Makes roots of the records in table.base and table.size of @area. NULL for lack of memory. */
struct root_area *heap_add_area(struct heap *heap, struct root_area area);

/* A reference to @size zeroed bytes, or 0 if the live objects leave no room. Updates @roots. */
u64 heap_allocate(struct heap *heap, u32 class_id, u64 size, struct roots roots);

/* Makes the extra collection that checks want of each allocation, if they still do. */
void heap_stress(struct heap *heap, struct roots roots);

/* Collects both spaces now. */
void heap_collect(struct heap *heap, struct roots roots);

/*
 * Copies the old space, with each reference as an offset in the copy. The objects of
 * classes from @class_count on, which may hold other addresses, are left as zeros.
 */
void heap_write_image(struct heap *heap, u32 class_count, u8 *image);

/* Does the same to a copy of @size bytes of a record, from @offset on. */
void heap_export(struct heap *heap, const ref_layout *refs, u8 *bytes, u32 offset, u32 size);

/* NULL, or the first broken invariant. */
const char *heap_verify(struct heap *heap, struct roots roots);

static inline struct header *header_of(u64 reference)
{
	return (struct header *)(uintptr_t)reference - 1;
}

static inline bool is_small_int(u64 value)
{
	return value & 1;
}

static inline bool has_class(u64 value, u32 class_id)
{
	return value && !is_small_int(value) && header_of(value)->class_id == class_id;
}

/* A pointer to or into an object has the byte before it in that object or its header. */
static inline bool heap_is_young(const struct heap *heap, u64 pointer)
{
	return pointer - 1 - (uintptr_t)heap->nursery < NURSERY_SIZE;
}

static inline size_t heap_used(const struct heap *heap)
{
	return (size_t)(heap->old_top - heap->old) + (size_t)(heap->next - heap->young);
}

static inline void card_mark(const struct card_table *table, const void *slot)
{
	const size_t offset = (size_t)((const u8 *)slot - table->base);

	table->cards[offset >> CARD_SHIFT] = 1;
	table->decks[offset >> DECK_SHIFT] = 1;
}

/* Marks the card of @slot, wherever it is. One on the stack has none. */
void heap_remember(struct heap *heap, const void *slot);

/* The write barrier, for after a store of @value. */
static inline void heap_barrier(struct heap *heap, const void *slot, u64 value)
{
	if (heap_is_young(heap, value) && !heap_is_young(heap, (uintptr_t)slot))
		heap_remember(heap, slot);
}

/* The barrier for all slots of one of @area's records. */
void heap_remember_record(const struct heap *heap, const struct root_area *area, const u8 *record);

/* Comes before a store of @value to @slot, wherever that is, while watch.size is not 0. */
void heap_note_store(struct heap *heap, const u64 *slot, u64 value);

/* Comes before the bytes @begin..@end of @record give way to @successor's, or for NULL to none. */
void heap_note_record(struct heap *heap, const ref_layout *refs, const u8 *record,
		      const u8 *successor, u32 begin, u32 end);

/* Comes before a flow's @state or its frozen frames change, while watch.size is not 0. */
void heap_watch_frame(struct heap *heap, const u64 *state);
