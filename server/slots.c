/* The slots of program arrays and of perf event arrays. */
#include "server/maps.h"
#include "server/programs.h"

static u32 place_of(const struct served_map *map, u32 key)
{
	const struct {
		const struct slot_of_asset *at;
		u32 count;
	} slots = { map->slots, map->slot_count };

	return vec_partition(slot, &slots, slot->key < key);
}

struct asset *slots_find(const struct served_map *map, u32 key)
{
	const u32 at = place_of(map, key);

	return at < map->slot_count && map->slots[at].key == key ? map->slots[at].asset : NULL;
}

bool slots_admit(struct served_map *map, const struct served_program *program)
{
	const u32 owner = program->linux_type << 1 | program->record.has_frags;

	map->owner = map->owner ?: owner;
	return map->owner == owner;
}

int slots_update(const struct bpf_call *call, struct served_map *map, u32 key, int fd, u64 flags)
{
	const bool holds_programs = map_has_trait(map, MAP_OF_PROGRAMS);
	const u32 at = place_of(map, key);
	struct asset *asset;

	if (flags != BPF_ANY)
		return -EINVAL;
	if (key >= shape_of_map(map)->max_entries)
		return -E2BIG;
	asset = asset_of(call->server, call->caller, fd,
			 holds_programs ? ASSET_PROGRAM : ASSET_PERF);
	if (!asset)
		return holds_programs ? -errno : -EBADF;
	if (holds_programs && !slots_admit(map, (struct served_program *)asset))
		return -EINVAL;
	if (slots_find(map, key) == asset)
		return 0;
	if (!slots_find(map, key)) {
		if (!array_grow((void *)&map->slots, map->slot_count, sizeof(*map->slots)))
			return -ENOMEM;
		memmove(map->slots + at + 1, map->slots + at,
			(map->slot_count++ - at) * sizeof(*map->slots));
	}
	map->slots[at] = (struct slot_of_asset){ key, asset };
	map->slot_changes++;
	return 0;
}

int slots_delete(struct served_map *map, u32 key)
{
	const u32 at = place_of(map, key);

	if (key >= shape_of_map(map)->max_entries)
		return -E2BIG;
	if (!slots_find(map, key))
		return -ENOENT;
	memmove(map->slots + at, map->slots + at + 1,
		(--map->slot_count - at) * sizeof(*map->slots));
	map->slot_changes++;
	return 0;
}

void slots_drop_if_abandoned(const struct server *server, struct served_map *map)
{
	if (!map->slot_count || !map_has_trait(map, MAP_OF_PROGRAMS) ||
	    asset_is_held(server, &map->asset))
		return;
	map->slot_count = 0;
	map->slot_changes++;
}
