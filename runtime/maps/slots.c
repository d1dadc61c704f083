/*
 * Arrays whose elements may be absent. In the kernel they hold programs, maps,
 * devices, CPUs, sockets or cgroups. Programs change only those of sockets.
 */
#include "runtime/maps/impl.h"
#include "runtime/sharing/words.h"

struct slot {
	_Alignas(8) u8 stored[sizeof(struct map_link)];
	bool is_filled;
};

_Static_assert(sizeof(struct slot) == SLOT_STRIDE, "compiled code indexes slots");

struct slots {
	struct map map;
	struct slot *at;
};

static u64 slots_footprint(const struct map *map)
{
	return (u64)map->def->max_entries * sizeof(struct slot);
}

const u8 *map_inner_slots(const struct map *map)
{
	return map->class == &slots_class && map_def_holds_maps(map->def) && !map->is_shared ?
		       (const u8 *)((const struct slots *)map)->at :
		       NULL;
}

static struct slot *slot_at(struct map *map, const void *key)
{
	const u32 index = load_u32(key);

	return index < map->def->max_entries ? &((struct slots *)map)->at[index] : NULL;
}

static void *slots_find(struct map *map, const void *key)
{
	struct slot *slot = slot_at(map, key);

	if (!slot)
		return NULL;
	return (map->is_shared ? LOAD_ACQUIRE(slot->is_filled) : slot->is_filled) ? slot->stored :
										    NULL;
}

/* Devices, CPUs and sockets follow other conventions than the kernel's descriptor arrays. */
static bool holds_ports(const struct map *map)
{
	return map_has(map, MAP_REDIRECT | MAP_OF_SOCKETS);
}

/* A reader that found the slot filled must not take a later value for that one. */
static void empty(const struct map *map, struct slot *slot)
{
	STORE_ONCE(slot->is_filled, false);
	ledger_note_reuse(map->ledger);
	if (map_inner_slots(map))
		memset(slot->stored, 0, sizeof(slot->stored));
}

static int slots_update(struct map *map, const void *key, const void *stored, u64 flags)
{
	struct slot *slot = slot_at(map, key);
	const bool holds_sockets = map_has(map, MAP_OF_XDP_SOCKETS | MAP_OF_SOCKETS);

	if (!holds_ports(map) && flags != BPF_ANY)
		return -EINVAL;
	if (!slot)
		return -E2BIG;
	if (holds_sockets && map_flags_allow(flags, slot->is_filled))
		return map_flags_allow(flags, slot->is_filled);
	if (!holds_sockets && flags == BPF_NOEXIST)
		return -EEXIST;
	/* Interface 0, or a CPU's queue of size 0, empties the slot. */
	if (holds_ports(map) && !holds_sockets && !load_u32(stored)) {
		empty(map, slot);
		return 0;
	}
	atomic_thread_fence(memory_order_release); /* a link's lot is pinned by now */
	words_store(slot->stored, stored, map->stored_size);
	STORE_RELEASE(slot->is_filled, true);
	return 0;
}

static int slots_remove(struct map *map, const void *key)
{
	struct slot *slot = slot_at(map, key);

	if (!slot)
		return holds_ports(map) ? -EINVAL : -E2BIG;
	if (!slot->is_filled && map_has(map, MAP_OF_SOCKETS))
		return -EINVAL;
	if (!slot->is_filled && !holds_ports(map))
		return -ENOENT;
	empty(map, slot);
	return 0;
}

static bool slots_next(struct map *map, struct map_walk *walk)
{
	while (walk_next_index(walk, map->def->max_entries)) {
		walk->value = slots_find(map, walk->key);
		if (walk->value)
			return true;
	}
	return false;
}

static void slots_release(struct map *map)
{
	map_release_pages(map, ((struct slots *)map)->at, slots_footprint(map));
}

static struct map_memory slots_memory(const struct map *map)
{
	return (struct map_memory){ (const u8 *)((const struct slots *)map)->at,
				    slots_footprint(map), slots_footprint(map) };
}

#define SLOTS_OPS(lookup) \
	{ lookup, slots_find, slots_update, slots_remove, slots_next, slots_release, slots_memory }

static int slots_init(struct map *map)
{
	static const struct map_ops plain = SLOTS_OPS(slots_find);
	static const struct map_ops of_maps = SLOTS_OPS(map_lookup_inner);
	struct slots *slots = (struct slots *)map;

	map->ops = map_def_holds_maps(map->def) ? &of_maps : &plain;
	slots->at = map_reserve_pages(map, slots_footprint(map));
	return slots->at ? 0 : -ENOMEM;
}

const struct map_class slots_class = { sizeof(struct slots), slots_footprint, slots_init,
				       .grows = false };
