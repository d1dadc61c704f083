#include "engine/tiers/host_maps.h"

#include <stdlib.h>

#include "bytecode/abi/map_kinds.h"
#include "engine/engine.h"
#include "engine/map_changes.h"

static u64 copy_size(const struct map *map)
{
	return map->values ? (u64)map->def->max_entries * map->stride : 0;
}

static bool is_left_to_host(const struct map_changes *changes, const struct map *map)
{
	const struct map_def *def = map->def;
	const struct map_kind *kind = map_kind(def->kind);
	const bool is_keyed = kind->storage == STORAGE_HASH || kind->storage == STORAGE_TRIE;

	if (kind->content != CONTENT_WRITABLE || !(map->values || is_keyed) ||
	    def->lock_offset >= 0 || def->has_timer || def->refs.count)
		return false;
	return !map_def_is_writable(def) ||
	       !((changes->elements | (map->values ? changes->values : 0)) & map_bit(map->index));
}

bool find_host_maps(const struct engine *engine, struct host_maps *found)
{
	const struct map_changes changes = find_map_changes(engine);

	*found = (struct host_maps){ .at = calloc(engine->program->maps.count + 1,
						  sizeof(*found->at)) };
	if (!found->at || engine->instance->member)
		return found->at;
	vec_for_each(index, &engine->program->maps) {
		const struct map *map = engine->instance->maps[*index];
		const u64 size = copy_size(map);

		if (!is_left_to_host(&changes, map) ||
		    size > MIN(MAX_KNOWN_ARRAY, MAX_KNOWN_BYTES - found->bytes))
			continue;
		found->at[found->count++] = (struct host_map){ *index, found->bytes, (u32)size };
		found->bytes += ALIGN_UP(size, sizeof(u64));
	}
	return true;
}
