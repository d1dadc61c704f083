/* Objects, arrays of values and arrays of bytes. */
#include "runtime/heap/externs.h"
#include "runtime/flows/flows.h"

/* A packet's first work of each kind is free, since earlier packets made it necessary. */
static void charge(struct instance *instance, enum heap_work kind, u64 work)
{
	u64 *free_turn = &instance->heap->free_turns[kind];

	if (*free_turn == run_turn(instance) + 1)
		run_charge(instance, work);
	*free_turn = run_turn(instance) + 1;
}

u64 run_allocate(struct instance *instance, u32 class_id, u64 size, struct roots roots)
{
	struct heap *heap = instance->heap;
	u64 before[WORK_KINDS], reference;

	memcpy(before, heap->work, sizeof(before));
	reference = heap_allocate(heap, class_id, size, roots);
	for (enum heap_work kind = 0; kind < WORK_KINDS; kind++)
		if (unlikely(heap->work[kind] != before[kind]))
			charge(instance, kind, heap->work[kind] - before[kind]);
	/* A watch may have begun in the middle of a flow's turn. */
	if (unlikely(!reference) && heap->watch.size && instance->flows)
		heap_watch_frame(heap, &instance->flows->current->state);
	return reference;
}

DEFINE_EXTERN(new_object, class_id, r2, r3, words, map)
{
	return run_allocate(instance, (u32)class_id, instance->heap->classes[class_id].size,
			    passed_roots(words, map));
}

/* By what the old space would be without checks, so that they change no result. */
DEFINE_EXTERN(heap_pressure, unused)
{
	const struct heap *heap = instance->heap;

	return MIN((u64)(heap->tenured - heap->old) * 100 / heap_prospect(heap), 100);
}

DEFINE_EXTERN(as_class, value, class_id)
{
	return has_class(value, (u32)class_id) ? value : 0;
}

DEFINE_EXTERN(new_array, length, r2, r3, words, map)
{
	return run_allocate(instance, CLS_ARRAY, MIN(length, MAX_ARRAY_BYTES) * WORD_SIZE,
			    passed_roots(words, map));
}

DEFINE_EXTERN(array_length, array)
{
	return header_of(array)->size / WORD_SIZE;
}

DEFINE_EXTERN(array_at, array, index)
{
	return index < header_of(array)->size / WORD_SIZE ? array + index * WORD_SIZE : 0;
}

DEFINE_EXTERN(new_bytes, length, r2, r3, words, map)
{
	return run_allocate(instance, CLS_BYTES, length, passed_roots(words, map));
}

DEFINE_EXTERN(bytes_length, bytes)
{
	return header_of(bytes)->size;
}

static bool has_range(u64 bytes, u64 offset, u64 size)
{
	return offset <= header_of(bytes)->size && size <= header_of(bytes)->size - offset;
}

DEFINE_EXTERN(bytes_at, bytes, offset, size)
{
	return has_range(bytes, offset, size) ? bytes + offset : 0;
}

DEFINE_EXTERN(bytes_read, bytes, offset, to, size)
{
	if (!has_range(bytes, offset, size))
		return size ? fail_to_fill(to, (u32)size, -ERANGE) : (u64)-ERANGE;
	if (size)
		memmove(as_pointer(to), as_pointer(bytes + offset), size);
	return 0;
}

DEFINE_EXTERN(bytes_write, bytes, offset, from, size)
{
	if (!has_range(bytes, offset, size))
		return -ERANGE;
	if (size)
		memmove(as_pointer(bytes + offset), as_pointer(from), size);
	return 0;
}

DEFINE_EXTERN(bytes_copy, to, to_offset, from, from_offset, size)
{
	if (!has_range(from, from_offset, size))
		return -ERANGE;
	return helper_kelp_bytes_write(to, to_offset, from + from_offset, size, 0, instance);
}
