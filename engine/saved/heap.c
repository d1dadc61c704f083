/*
 * The heap's image: both spaces as they lie, garbage included, since collections cost fuel and
 * kelp_heap_pressure() shows their effect.
 *
 * Frozen frames may hold addresses, so they leave the image. Those of a flow that has ended become
 * an array of what they refer to. Those of a sleeping flow become zeros of no class, which nothing
 * may refer to, and which exactly one flow must claim.
 */
#include "engine/saved/saved.h"
#include "runtime/heap/impl.h"
#include "runtime/maps/impl.h"

enum { CLS_UNCLAIMED = CLS_VALUE };

static size_t old_bytes(const struct heap *heap)
{
	return (size_t)(heap->old_top - heap->old);
}

u64 heap_position(const struct heap *heap, u64 pointer)
{
	if (heap_is_young(heap, pointer))
		return pointer - (uintptr_t)heap->young + old_bytes(heap);
	return heap_is_old(heap, pointer) ? pointer - (uintptr_t)heap->old : 0;
}

/* For a @position from 1 to heap_used(). */
static u64 address_at(const struct heap *heap, u64 position)
{
	return position > old_bytes(heap) ? (uintptr_t)heap->young + position - old_bytes(heap) :
					    (uintptr_t)heap->old + position;
}

static u64 saved_value(const struct heap *heap, u64 value)
{
	return is_small_int(value) ? value : heap_position(heap, value);
}

/* Visits the offset and the run of each slot in the first @size bytes of a record. */
#define for_each_slot(at, run, refs, size) \
	vec_for_each(run, refs)            \
		for (u32 at = run->offset; at < MIN(ref_run_end(run), size); at += WORD_SIZE)

void save_references(const struct heap *heap, const ref_layout *refs, const u8 *record, u8 *copy)
{
	for_each_slot(at, run, refs, UINT32_MAX)
		memcpy(copy + at, &(u64){ saved_value(heap, load_u64(record + at)) }, WORD_SIZE);
}

/* @copy is zeroed. */
static void save_object(const struct instance *instance, const struct header *object,
			struct header *copy)
{
	const bool is_frame = object->class_id >= instance->object->classes.count;
	const u64 *words = (const u64 *)(object + 1);
	struct heap *heap = instance->heap;

	*copy = (struct header){ is_frame ? CLS_ARRAY : object->class_id, object->size };
	if (!is_frame)
		memcpy(copy + 1, words, object->size);
	for_each_slot(at, run, &heap->classes[object->class_id].refs, object->size)
	{
		u64 value = words[at / WORD_SIZE];

		if (run->class_id == CLS_INTERIOR && value)
			value = (uintptr_t)(heap_object_holding(heap, value) + 1);
		((u64 *)(copy + 1))[at / WORD_SIZE] = saved_value(heap, value);
	}
}

static void save_space(struct saving *saving, u8 *begin, const u8 *end)
{
	u8 *image = put_room(&saving->out, (size_t)(end - begin));

	for (struct header *object = (struct header *)begin; image && (u8 *)object < end;
	     object = object_after(object))
		save_object(saving->instance, object,
			    (struct header *)(image + ((u8 *)object - begin)));
}

void save_heap(struct saving *saving)
{
	struct heap *heap = saving->instance->heap;
	struct word_writer *out = &saving->out;

	heap->nursery_is_covered = false;
	put_word(out, old_bytes(heap));
	put_word(out, (u64)(heap->next - heap->young));
	put_word(out, (u64)(heap->tenured - heap->old));
	put_word(out, heap->hastened);
	put_word(out, heap->last_live);
	saving->heap_image = out->bytes->size;
	save_space(saving, heap->old, heap->old_top);
	save_space(saving, heap->young, heap->next);
}

u64 save_frame_object(struct saving *saving, u64 frame)
{
	const u64 position = heap_position(saving->instance->heap, frame);
	struct header *copy;

	if (saving->out.err)
		return 0;
	copy = (struct header *)(saving->out.bytes->bytes + saving->heap_image + position) - 1;
	copy->class_id = CLS_UNCLAIMED;
	memset(copy + 1, 0, copy->size);
	return position;
}

/* The cards that stay marked only cost time. */
void empty_heap(struct heap *heap)
{
	heap->next = heap->end = heap->young = heap->nursery;
	heap->old_top = heap->tenured = heap->old;
	heap->hastened = heap->last_live = heap->watch.size = 0;
	heap->watch.state = NULL;
	heap->nursery_is_covered = false;
}

static bool is_possible(const struct instance *instance, struct header header)
{
	if (header.class_id >= instance->object->classes.count || header.size > MAX_ARRAY_BYTES)
		return false;
	if (header.class_id == CLS_ARRAY || header.class_id == CLS_UNCLAIMED)
		return !(header.size % WORD_SIZE);
	return header.class_id == CLS_BYTES ||
	       header.size == instance->heap->classes[header.class_id].size;
}

static void find_objects(struct restoring *restoring, u8 *begin, const u8 *end)
{
	struct heap *heap = restoring->instance->heap;

	for (struct header *object = (struct header *)begin; (u8 *)object < end;
	     object = object_after(object)) {
		const size_t bytes = footprint(object->size);
		const u8 *const start = (u8 *)object;

		if (!expect(&restoring->in,
			    is_possible(restoring->instance, *object) &&
				    bytes <= (size_t)(end - start) &&
				    !(start < heap->tenured && start + bytes > heap->tenured),
			    "an object's header is impossible"))
			return;
		if (begin == heap->old)
			cover(heap, object, bytes);
		if (object->class_id == CLS_UNCLAIMED)
			restoring->unclaimed_frames++;
		else
			bitset_add(restoring->referable,
				   heap_position(heap, (uintptr_t)(object + 1)) / WORD_SIZE);
	}
}

static bool is_referable(const struct restoring *restoring, u64 position)
{
	return !(position % WORD_SIZE) && position <= heap_used(restoring->instance->heap) &&
	       bitset_has(restoring->referable, position / WORD_SIZE);
}

u64 restore_value(struct restoring *restoring, u64 word, u32 class_id)
{
	u64 reference;

	if (!word || (is_small_int(word) && class_id == CLS_VALUE))
		return word;
	if (!expect(&restoring->in, is_referable(restoring, word),
		    "a reference leads to no object"))
		return 0;
	reference = address_at(restoring->instance->heap, word);
	if (!expect(&restoring->in, class_id == CLS_VALUE || has_class(reference, class_id),
		    "a reference leads to an object of another class"))
		return 0;
	return reference;
}

/* The object that @position lies in or just past, or NULL. */
static struct header *object_around(struct heap *heap, u64 position)
{
	return position - 1 < heap_used(heap) ?
		       heap_object_holding(heap, address_at(heap, position)) :
		       NULL;
}

u64 restore_interior(struct restoring *restoring, u64 word)
{
	struct heap *heap = restoring->instance->heap;
	const struct header *object = object_around(heap, word);
	const u64 start = object ? heap_position(heap, (uintptr_t)(object + 1)) : 0;

	if (!word || !expect(&restoring->in, is_referable(restoring, start) && word >= start,
			     "a pointer leads into no object"))
		return 0;
	return address_at(heap, word);
}

void restore_references(struct restoring *restoring, const ref_layout *refs, u8 *record)
{
	for_each_slot(at, run, refs, UINT32_MAX)
		memcpy(record + at,
		       &(u64){ restore_value(restoring, load_u64(record + at), run->class_id) },
		       WORD_SIZE);
}

static void link_objects(struct restoring *restoring, u8 *begin, const u8 *end)
{
	struct heap *heap = restoring->instance->heap;

	for (struct header *object = (struct header *)begin;
	     (u8 *)object < end && !restoring->in.err; object = object_after(object))
		for_each_slot(at, run, &heap->classes[object->class_id].refs, object->size)
		{
			u64 *slot = (u64 *)(object + 1) + at / WORD_SIZE;

			*slot = restore_value(restoring, *slot, run->class_id);
			heap_barrier(heap, slot, *slot);
		}
}

/* Says whether the spaces now hold the image, with all its sizes as the collectors need them. */
static bool fill_spaces(struct word_reader *in, struct heap *heap)
{
	const u64 old = take_at_most(in, KELP_MAX_SAVED, "the old space's size");
	const u64 young = take_at_most(in, NURSERY_SIZE, "the nursery's size");
	const u64 tenured = take_at_most(in, old, "the tenured size");
	const u64 hastened = take_at_most(in, NURSERY_SIZE - young, "the hastened size");
	const u64 last_live = take_at_most(in, tenured, "the live size");
	const u8 *image = take_bytes(in, old + young);

	if (!expect(in,
		    !((old | young | tenured | hastened) % WORD_SIZE) && old - tenured <= hastened,
		    "the heap's sizes do not add up"))
		return false;
	if (tenured + hastened + young > heap->limit) {
		words_fail(in, error_limit(in->error,
					   "the saved heap has %llu bytes, and the limit is %zu",
					   (unsigned long long)(tenured + hastened + young),
					   heap->limit));
		return false;
	}
	if (!heap_can_hold(heap, tenured + hastened + young)) {
		words_fail(in, error_no_space(in->error, "the heap"));
		return false;
	}
	heap->old_top = mempcpy(heap->old, image, old);
	heap->next = heap->end = mempcpy(heap->young, image + old, young);
	heap->tenured = heap->old + tenured;
	heap->hastened = hastened;
	heap->last_live = last_live;
	return true;
}

void restore_heap(struct restoring *restoring)
{
	struct heap *heap = restoring->instance->heap;

	if (!fill_spaces(&restoring->in, heap))
		return;
	restoring->referable = calloc(BITSET_WORDS(heap_used(heap) / WORD_SIZE + 1), sizeof(u64));
	if (!restoring->referable) {
		words_fail(&restoring->in, error_no_memory(restoring->in.error));
		return;
	}
	find_objects(restoring, heap->old, heap->old_top);
	find_objects(restoring, heap->young, heap->next);
	link_objects(restoring, heap->old, heap->old_top);
	link_objects(restoring, heap->young, heap->next);
}

u64 claim_frame_object(struct restoring *restoring, u64 position, u32 class_id, u32 size)
{
	struct heap *heap = restoring->instance->heap;
	struct header *object = object_around(heap, position);

	if (!expect(&restoring->in,
		    object && object->class_id == CLS_UNCLAIMED && object->size >= size &&
			    heap_position(heap, (uintptr_t)(object + 1)) == position,
		    "a flow has no frames of its own"))
		return 0;
	restoring->unclaimed_frames--;
	object->class_id = class_id;
	return (uintptr_t)memset(object + 1, 0, object->size);
}
