/* The heap as a host may see it: with positions in place of addresses. */
#include <string.h>

#include "runtime/heap/impl.h"

static void make_relative(struct heap *heap, u64 *slot, u32 class_id UNUSED)
{
	u64 word;

	memcpy(&word, slot, sizeof(word)); /* a host's buffer need not be aligned */
	if (word && !is_small_int(word))
		word -= (uintptr_t)heap->old;
	memcpy(slot, &word, sizeof(word));
}

void heap_write_image(struct heap *heap, u32 class_count, u8 *image)
{
	const size_t size = (size_t)(heap->old_top - heap->old);

	memcpy(image, heap->old, size);
	for (struct header *object = (struct header *)image; (u8 *)object < image + size;
	     object = object_after(object)) {
		if (object->class_id < class_count)
			visit_object(heap, object, make_relative);
		else
			memset(object + 1, 0, object->size);
	}
}

void heap_export(struct heap *heap, const ref_layout *refs, u8 *bytes, u32 offset, u32 size)
{
	const u32 begin = MIN(ALIGN_UP(offset, WORD_SIZE), offset + size);
	const u32 end = MAX((offset + size) / WORD_SIZE * WORD_SIZE, begin);

	refs_clear(refs, bytes, offset, begin - offset);
	visit_slots(heap, refs, bytes - offset, begin, end, make_relative);
	refs_clear(refs, bytes + (end - offset), end, offset + size - end);
}
