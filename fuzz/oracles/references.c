/*
 * The heap, for the Soundness oracle. A pointer's origin follows it through a
 * collection, so one that the collector missed is then found to lead nowhere.
 */
#include "bytecode/abi/externs.h"
#include "fuzz/oracles/soundness.h"

struct origin value_origin_of(u64 word)
{
	return (struct origin){ .region = word ? REGION_HEAP : 0, .base = word };
}

struct origin heap_result_origin(const struct watched_frame *frame, const struct helper *helper)
{
	struct origin origin = value_origin_of(frame->regs[0]);

	origin.is_slice = helper->result == RESULT_SLICE;
	origin.is_element = helper->id == EXTERN_ARRAY_AT;
	origin.size = origin.is_element ? WORD_SIZE : (u32)frame->regs[3];
	return origin;
}

bool heap_origin_is_alive(const struct soundness *s, const struct origin *origin)
{
	const struct heap *heap = s->instance->heap;
	const u8 *base = as_pointer(origin->base);

	return (!origin->is_slice && is_small_int(origin->base)) ||
	       (base > heap->young && base <= heap->next) ||
	       (base > heap->old && base <= heap->old_top);
}

static const struct class_def *class_at(const struct soundness *s, const struct origin *origin)
{
	const u32 id = is_small_int(origin->base) ? CLS_VALUE : header_of(origin->base)->class_id;

	if (id >= s->instance->object->classes.count)
		unsound(s, "a pointer leads to no object");
	return &s->instance->object->classes.at[id];
}

u32 heap_origin_size(const struct soundness *s, const struct origin *origin)
{
	return origin->is_slice ? origin->size : class_at(s, origin)->size;
}

bool touches_reference(const struct soundness *s, const struct origin *origin, u64 begin, u64 end)
{
	if (origin->region == REGION_MAP_VALUE)
		return refs_within(&origin->map->def->refs, begin, end);
	if (origin->region != REGION_HEAP)
		return false;
	return origin->is_slice ? origin->is_element && begin < end :
				  refs_within(&class_at(s, origin)->refs, begin, end) != NULL;
}

void origins_shift(struct soundness *s, bool is_after)
{
	const u64 sign = is_after ? 1 : UINT64_MAX;

	for (struct watched_frame *frame = s->frames; frame <= running_frame(s); frame++) {
		for (u32 reg = 1; reg < REG_FP; reg++)
			if (frame->origins[reg].region == REGION_HEAP)
				frame->origins[reg].base += sign * frame->regs[reg];
		for (u32 slot = 0; slot < SLOT_COUNT; slot++) {
			if (!is_after && !slot_origin(frame, slot)->region)
				frame->spilled_slots &= ~BIT(slot);
			if (!(frame->spilled_slots & BIT(slot)) ||
			    frame->spilled[slot].region != REGION_HEAP)
				continue;
			frame->spilled_values[slot] = slot_contents(frame, slot);
			frame->spilled[slot].base += sign * slot_contents(frame, slot);
		}
	}
}
