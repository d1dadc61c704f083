/* Makes the bundle from which an engine loads a program. */
#include "server/programs.h"

struct linker {
	struct server *server;
	enum reach reach;
	struct linkage *linkage;
	struct reply *bundle;
	bool has_failed; /* for lack of memory; the first failure sticks */
};

static void *put(struct linker *linker, const void *bytes, size_t size)
{
	void *room = linker->has_failed ? NULL : reply_extend(linker->bundle, size);

	linker->has_failed = !room;
	return room && bytes && size ? memcpy(room, bytes, size) : room;
}

static void put_record(struct linker *linker, enum bundle_kind kind, const struct asset *asset,
		       size_t size)
{
	const struct bundle_record record = { kind, asset->id, (u32)size };

	put(linker, &record, sizeof(record));
}

static void include_types(struct linker *linker, struct types *types)
{
	if (!types || list_has(&linker->linkage->types, types))
		return;
	linker->has_failed |= !list_add(&linker->linkage->types, types);
	put_record(linker, BUNDLE_TYPES, &types->asset, types->size);
	put(linker, types->bytes, types->size);
}

static int put_map(struct linker *linker, struct served_map *map)
{
	const bool has_slots =
		linker->reach == WITH_TAIL_CALLS && map_has_trait(map, MAP_OF_PROGRAMS);
	struct bundle_map record = map->record;
	u32 value_size;
	void *value;

	record.slot_count = has_slots ? map->slot_count : 0;
	record.is_constant = map_is_constant(map);
	value_size = record.is_constant ? record.shape.value_size : 0;
	include_types(linker, map->types);
	put_record(linker, BUNDLE_MAP, &map->asset,
		   sizeof(record) + record.slot_count * sizeof(struct map_slot) + value_size);
	put(linker, &record, sizeof(record));
	for (u32 i = 0; i < record.slot_count; i++) {
		struct served_program *target = (struct served_program *)map->slots[i].asset;

		put(linker, &(struct map_slot){ map->slots[i].key, target->asset.id },
		    sizeof(struct map_slot));
		linker->has_failed |= !list_include(&linker->linkage->programs, target);
	}
	value = put(linker, NULL, value_size);
	return value && value_size ? store_lookup(linker->server, map, &(u32){ 0 }, value) : 0;
}

static void put_program(struct linker *linker, const struct served_program *program)
{
	const struct bundle_program *record = &program->record;
	const struct span parts[] = {
		{ record, sizeof(*record) },
		{ program->insns, record->insn_count * sizeof(*program->insns) },
		{ program->functions, record->function_count * sizeof(*program->functions) },
		{ program->lines, record->line_count * sizeof(*program->lines) },
		{ program->externs, record->extern_count * sizeof(*program->externs) },
	};
	size_t size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		size += parts[i].size;
	include_types(linker, program->types);
	put_record(linker, BUNDLE_PROGRAM, &program->asset, size);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		put(linker, parts[i].bytes, parts[i].size);
}

static int include_maps(struct linker *linker, const struct served_program *program)
{
	int err = 0;

	for (u32 i = 0; !err && i < program->named_maps; i++) {
		struct served_map *map = program->maps.at[i];

		if (list_has(&linker->linkage->maps, map))
			continue;
		linker->has_failed |= !list_add(&linker->linkage->maps, map);
		slots_drop_if_abandoned(linker->server, map);
		err = put_map(linker, map);
	}
	return err;
}

int link_bundle(struct server *server, struct served_program *program, enum reach reach,
		struct linkage *linkage, struct reply *bundle)
{
	struct linker linker = { server, reach, linkage, bundle,
				 !list_add(&linkage->programs, program) };
	int err = 0;

	for (u32 i = 0; !err && !linker.has_failed && i < linkage->programs.count; i++) {
		put_program(&linker, linkage->programs.at[i]);
		err = include_maps(&linker, linkage->programs.at[i]);
	}
	return linker.has_failed ? -ENOMEM : err;
}

void linkage_release(const struct linkage *linkage)
{
	free((void *)linkage->programs.at);
	free((void *)linkage->maps.at);
	free((void *)linkage->types.at);
}
