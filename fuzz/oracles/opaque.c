/* Dynptrs, judged by their bytes alone: each must lie in a held record or in one map's value. */
#include "fuzz/oracles/soundness.h"
#include "runtime/maps/pool.h"

static struct dynptr dynptr_at(const struct soundness *s, u32 reg)
{
	struct dynptr dynptr;

	memcpy(&dynptr, memory_at(s, running_frame(s)->regs[reg]), sizeof(dynptr));
	return dynptr;
}

const struct reservation *find_record(const struct instance *instance, const u8 *bytes)
{
	for (u32 i = 0; i < instance->state.reservation_count; i++)
		if (instance->reservations[i].bytes == bytes)
			return &instance->reservations[i];
	return NULL;
}

static bool lies_in_value(const struct map *map, struct dynptr dynptr)
{
	const struct pool *pool = &((const struct pooled_map *)map)->pool;
	const struct map_memory memory = map_memory(map);
	const u8 *start = dynptr.memory + dynptr.offset;
	s64 begin;

	if ((uintptr_t)start - (uintptr_t)memory.base >= memory.size ||
	    map_kind(map->def->kind)->content != CONTENT_WRITABLE)
		return false;
	begin = map->values ? (s64)((size_t)(start - map->values) % map->stride) :
			      (s64)((size_t)(start - pool->base) % pool->stride) -
				      (s64)pool->value_offset;
	return value_allows(map->def, begin, begin + dynptr.size, true);
}

static bool is_sound(const struct instance *instance, struct dynptr dynptr)
{
	const struct reservation *record = find_record(instance, dynptr.memory);

	if (dynptr.kind != DYNPTR_MEMORY)
		return dynptr.kind <= DYNPTR_PACKET && !dynptr.memory;
	if (record)
		return (u64)dynptr.offset + dynptr.size <= record->size;
	for (u32 i = 0; i < instance->map_count; i++)
		if (instance->maps[i] && lies_in_value(instance->maps[i], dynptr))
			return true;
	return !dynptr.size;
}

void check_dynptr_at(const struct soundness *s, u32 reg)
{
	if (!is_sound(s->instance, dynptr_at(s, reg)))
		unsound(s, "r%u points at a dynptr that is forged or has ended", reg);
}

struct origin slice_origin(const struct soundness *s, const struct helper *helper)
{
	const struct watched_frame *frame = running_frame(s);
	const struct dynptr dynptr = dynptr_at(s, helper_register(helper, ARG_DYNPTR));

	return (struct origin){
		.region = REGION_MEMORY,
		.size = (u32)frame->regs[helper_register(helper, ARG_CONSTANT_SIZE)],
		.base = frame->regs[0],
		.serial = dynptr.kind == DYNPTR_PACKET ? s->packet_serial : 0,
		.record = find_record(s->instance, dynptr.memory) ? dynptr.memory : NULL,
		.is_of_packet = dynptr.kind == DYNPTR_PACKET,
	};
}
