#include "runtime/addresses.h"

#include "bytecode/abi/context.h"
#include "runtime/maps/impl.h"
#include "runtime/packet.h"

_Static_assert(2 * MAX_MAP_BYTES <= BIT(WINDOW_BITS + AREA_SHIFT - WINDOW_SHIFT),
	       "a map's memory fits the windows of its area");
_Static_assert(LOW_HALF_MARGIN <= BIT(WINDOW_BITS - 1), "no low half comes near 0");

static u64 packet_origin(const struct instance *instance)
{
	return (uintptr_t)instance->packet->data - (u64)(s64)instance->state.head_moved;
}

static u64 real_in_map(const struct map *map, u64 address)
{
	const u64 window = address % BIT(AREA_SHIFT) >> WINDOW_SHIFT;

	return (uintptr_t)map_memory(map).base + (window << WINDOW_BITS) + (u32)address -
	       BIT(WINDOW_BITS);
}

u64 real_address(const struct instance *instance, u64 address)
{
	const u32 area = (u32)((address ^ MADE_UP_BIT) >> AREA_SHIFT);
	const u64 offset = address - FIXED_BASE(area);

	if (!(address & MADE_UP_BIT))
		return address;
	switch (area) {
	case AREA_PACKET:
		return packet_origin(instance) + offset;
	case AREA_INSTANCE:
		return (uintptr_t)instance + offset;
	case AREA_KEYS:
		return instance->walk_keys[offset >> FRAME_SHIFT] + offset % BIT(FRAME_SHIFT);
	case AREA_STACK:
		return instance->frame_tops[made_up_depth(address)] + address -
		       made_up_frame(made_up_depth(address));
	case AREA_HANDLES:
		return (uintptr_t)instance->maps[offset / WORD_SIZE];
	default:
		return real_in_map(instance->maps[area - AREA_FIRST_MAP], address);
	}
}

u64 made_up_in_packet(const struct instance *instance, u64 real)
{
	return FIXED_BASE(AREA_PACKET) + real - packet_origin(instance);
}

u64 made_up_in_map(const struct map *map, u64 real)
{
	const u64 offset = real - (uintptr_t)map_memory(map).base;

	return made_up_memory(map) + (offset >> WINDOW_BITS << WINDOW_SHIFT) +
	       offset % BIT(WINDOW_BITS);
}

static bool is_in_map(const struct map *map, u64 real)
{
	const struct map_memory memory = map_memory(map);

	return real - (uintptr_t)memory.base < memory.size;
}

static bool is_in_packet(const struct instance *instance, u64 real)
{
	return real + instance->meta_len - (uintptr_t)instance->packet->data <
	       (u64)instance->meta_len + packet_full_len(instance);
}

u64 made_up_address(const struct instance *instance, u64 real, u64 depth)
{
	if (!real)
		return 0;
	if (real - (uintptr_t)instance < sizeof(*instance))
		return FIXED_BASE(AREA_INSTANCE) + real - (uintptr_t)instance;
	if (is_in_packet(instance, real))
		return made_up_in_packet(instance, real);
	for (u32 i = 0; i < instance->map_count; i++)
		if (instance->maps[i] && is_in_map(instance->maps[i], real))
			return made_up_in_map(instance->maps[i], real);
	/* Compiled code keeps only the used part of a frame, so a deeper one may lie within it. */
	for (u32 at = (u32)depth + 1; at--;)
		if (instance->frame_tops[at] - real - 1 < BIT(FRAME_SHIFT))
			return made_up_frame(at) + real - instance->frame_tops[at];
	__builtin_trap();
}

u64 made_up_found(const struct map *map, u64 real)
{
	if (!real)
		return 0;
	return map_def_holds_maps(map->def) ? made_up_handle(as_pointer(real)) :
					      made_up_in_map(map, real);
}

u64 made_up_key(const struct map *map, u64 real, u64 depth)
{
	if (is_in_map(map, real))
		return made_up_in_map(map, real);
	map->instance->walk_keys[depth] = real;
	return FIXED_BASE(AREA_KEYS) + (depth << FRAME_SHIFT);
}

u64 made_up_field(const struct instance *instance, u64 field, u64 loaded, u64 depth)
{
	const struct context_field *row =
		context_field(instance->type, (s64)(field - (uintptr_t)&instance->context));

	if (field_is_made(row))
		return made_up_in_packet(instance, loaded);
	return row->holds == VALUE_NUMBER ? loaded : made_up_address(instance, loaded, depth);
}
