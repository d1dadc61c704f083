/* Map definitions, from BTF or in the legacy formats. */
#include "bytecode/abi/map_kinds.h"
#include "bytecode/load/loader.h"

#include <linux/bpf.h>
#include <string.h>

#include "bytecode/btf.h"

/* All legacy formats start alike, and the shortest ends before flags. */
struct legacy_map {
	u32 kind, key_size, value_size, max_entries, flags;
	u32 id; /* iproute2's; in the kernel's samples, the index of the inner map */
	u32 pinning;
	u32 inner_id, inner_key; /* iproute2's */
};

/* As cilium/ebpf does, on a machine with one CPU. */
static void default_sizes(struct map_def *def)
{
	if (def->kind == BPF_MAP_TYPE_PERF_EVENT_ARRAY)
		def->key_size = def->key_size ?: sizeof(u32);
	if (def->kind == BPF_MAP_TYPE_PERF_EVENT_ARRAY || map_def_holds_maps(def))
		def->value_size = def->value_size ?: sizeof(u32);
	if (def->kind == BPF_MAP_TYPE_CPUMAP)
		def->max_entries = def->max_entries ?: 1;
}

u32 map_add(struct loader *loader, struct map_def def)
{
	if (loader->object->maps.count == MAX_MAPS)
		load_limit(loader, "more than %d maps and data sections", MAX_MAPS);
	default_sizes(&def);
	map_def_resize(&def, def.max_entries);
	vec_push(loader->arena, &loader->object->maps, def);
	return loader->object->maps.count - 1;
}

/* __type(name, T) declares a pointer to T, and __uint(name, N) a pointer to an array of N. */
static u32 attribute_type(struct loader *loader, const char *map, const struct type_member *member)
{
	const struct type *pointer = btf_resolve(loader->object->btf, member->type);

	if (pointer->kind != BTF_KIND_PTR)
		load_fail(loader, "map %s: declare %s with __uint() or __type()", map,
			  member->name);
	return pointer->target;
}

static u32 attribute_number(struct loader *loader, const char *map,
			    const struct type_member *member)
{
	const struct type *array =
		btf_resolve(loader->object->btf, attribute_type(loader, map, member));

	if (array->kind != BTF_KIND_ARRAY)
		load_fail(loader, "map %s: declare %s with __uint()", map, member->name);
	return array->count;
}

/* libbpf's __ulong(name, N) declares an enum with the one value N. */
static u32 attribute_extra(struct loader *loader, const char *map, const struct type_member *member)
{
	const struct type *type = btf_resolve(loader->object->btf, member->type);

	if (type->kind == BTF_KIND_ENUM && type->count == 1)
		return (u32)MIN(type->members[0].value, UINT32_MAX);
	return attribute_number(loader, map, member);
}

static void settle_size(struct loader *loader, const char *map, const char *part, u32 type,
			u32 *size)
{
	const u32 of_type = loader->object->btf->types.at[type].size;

	if (type && *size && *size != of_type)
		load_fail(loader, "map %s: its %s type has %u bytes, but %s_size is %u", map, part,
			  of_type, part, *size);
	*size = *size ?: of_type;
}

static void read_attribute(struct loader *loader, struct map_def *def,
			   const struct type_member *member)
{
	static const char *const ignored[] = { "pinning", "numa_node", "values" };
	const struct {
		const char *name;
		u32 *field;
		u32 (*read)(struct loader *, const char *, const struct type_member *);
	} attributes[] = {
		{ "type", &def->kind, attribute_number },
		{ "max_entries", &def->max_entries, attribute_number },
		{ "map_flags", &def->flags, attribute_number },
		{ "map_extra", &def->extra, attribute_extra },
		{ "key_size", &def->key_size, attribute_number },
		{ "value_size", &def->value_size, attribute_number },
		{ "key", &def->key_type, attribute_type },
		{ "value", &def->value_type, attribute_type },
	};

	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		if (!strcmp(member->name, attributes[i].name)) {
			*attributes[i].field = attributes[i].read(loader, def->name, member);
			return;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		if (!strcmp(member->name, ignored[i]))
			return;
	load_fail(loader, "map %s has the unknown attribute %s", def->name, member->name);
}

/* The __array(values, ...) that ends a definition, or NULL. */
static const struct type_member *values_member(const struct type *definition)
{
	if (definition->kind != BTF_KIND_STRUCT || !definition->count ||
	    strcmp(definition->members[definition->count - 1].name, "values") != 0)
		return NULL;
	return &definition->members[definition->count - 1];
}

static struct map_def read_btf_shape(struct loader *loader, const char *name, u32 type)
{
	enum { MAX_ATTRIBUTES = 32 };
	const struct btf *btf = loader->object->btf;
	const struct type *definition = btf_resolve(btf, type);
	struct map_def def = { .name = name };

	if (definition->kind != BTF_KIND_STRUCT || definition->count > MAX_ATTRIBUTES)
		load_fail(loader, "map %s is not defined by a structure of attributes", name);
	for (u32 i = 0; i < definition->count; i++)
		read_attribute(loader, &def, &definition->members[i]);
	settle_size(loader, name, "key", def.key_type, &def.key_size);
	settle_size(loader, name, "value", def.value_type, &def.value_size);
	map_def_find_parts(&def, btf);
	if (values_member(definition) && !def.value_size)
		def.value_size = sizeof(u32);
	/* The value of such a map only describes its events. */
	if (def.value_type && map_kind_has(def.kind, MAP_OF_EVENTS))
		def.value_size = map_kind(def.kind)->value_size.min;
	map_def_resize(&def, def.max_entries);
	return def;
}

static void load_btf_map(struct loader *loader, struct symbol *symbol)
{
	const struct btf *btf = loader->object->btf;
	const struct type_member *values;
	struct map_def def;

	if (!symbol->type)
		load_fail(loader, "map %s is in .maps, which needs BTF; compile with -g",
			  symbol->name);
	def = read_btf_shape(loader, symbol->name, symbol->type);
	values = values_member(btf_resolve(btf, symbol->type));
	if (values && map_def_holds_maps(&def)) {
		const struct type *element =
			btf_resolve(btf, btf_resolve(btf, values->type)->target);
		const struct map_def inner = read_btf_shape(
			loader, arena_printf(loader->arena, "%s.inner", def.name), element->target);

		def.inner = arena_copy(loader->arena, &inner, sizeof(inner));
	}
	symbol->map = map_add(loader, def);
}

/* Each relocation in .maps is an element of the values of the map before it. */
static void collect_btf_slots(struct loader *loader, u32 index)
{
	const struct section *section = &loader->sections.at[index];

	vec_for_each(relocation, &section->relocations) {
		const struct symbol *map = symbol_before(loader, index, relocation->offset);
		const struct type_member *values =
			map ? values_member(btf_resolve(loader->object->btf, map->type)) : NULL;
		const s64 offset =
			values ? relocation->offset - map->offset - (s64)values->value / 8 : -1;
		s32 addend;

		if (offset < 0 || offset % 8 || relocation->offset + sizeof(u64) > section->size)
			load_fail(loader,
				  "section .maps has an address that is not in a map's values");
		memcpy(&addend, section->bytes + relocation->offset, sizeof(addend));
		slot_add(loader, (struct pending_slot){ map->map, offset / 8, relocation->symbol,
							(s64)addend + relocation->addend });
	}
}

static struct legacy_map read_legacy(struct loader *loader, const struct symbol *symbol)
{
	const u32 size = symbol_extent(loader, symbol);
	struct legacy_map legacy = { 0 };

	if (size < offsetof(struct legacy_map, flags))
		load_fail(loader, "map %s has a definition of only %u bytes", symbol->name, size);
	memcpy(&legacy, loader->sections.at[symbol->section].bytes + symbol->offset,
	       MIN(size, sizeof(legacy)));
	return legacy;
}

/* Each map may have a section of its own, so they are counted through all of them. */
static void link_legacy_inner(struct loader *loader, const struct symbol *outer)
{
	const struct legacy_map legacy = read_legacy(loader, outer);
	const bool by_id = symbol_extent(loader, outer) >= sizeof(legacy);
	struct map_def *maps = loader->object->maps.at;
	u32 position = 0;

	vec_for_each(listed, &loader->legacy_maps) {
		const struct symbol *symbol = *listed;
		const struct legacy_map inner = read_legacy(loader, symbol);

		if ((by_id ? !inner.id || inner.id != legacy.inner_id : position++ != legacy.id) ||
		    map_def_holds_maps(&maps[symbol->map]))
			continue;
		if (!maps[outer->map].inner)
			maps[outer->map].inner =
				arena_copy(loader->arena, &maps[symbol->map], sizeof(*maps));
		if (by_id && inner.inner_key < legacy.max_entries)
			slot_add(loader, (struct pending_slot){ outer->map, inner.inner_key,
								symbol - loader->symbols.at, 0 });
	}
}

static void load_legacy_maps(struct loader *loader, u32 index)
{
	for_each_symbol(symbol, loader, index) {
		const struct legacy_map legacy = read_legacy(loader, symbol);

		symbol->map = map_add(loader, (struct map_def){ .name = symbol->name,
								.kind = legacy.kind,
								.key_size = legacy.key_size,
								.value_size = legacy.value_size,
								.max_entries = legacy.max_entries,
								.flags = legacy.flags,
								.lock_offset = -1 });
		if (map_kind_has(legacy.kind, MAP_OF_PROGRAMS) && legacy.id)
			vec_push(loader->arena, &loader->numbered_arrays,
				 { legacy.id, symbol->map });
		vec_push(loader->arena, &loader->legacy_maps, symbol);
	}
}

void load_maps(struct loader *loader)
{
	for (u32 index = 0; index < loader->sections.count; index++) {
		if (loader->sections.at[index].role == ROLE_LEGACY_MAPS)
			load_legacy_maps(loader, index);
		if (loader->sections.at[index].role != ROLE_BTF_MAPS)
			continue;
		for_each_symbol(symbol, loader, index)
			load_btf_map(loader, symbol);
		collect_btf_slots(loader, index);
	}
	vec_for_each(symbol, &loader->legacy_maps)
		if (map_def_holds_maps(&loader->object->maps.at[(*symbol)->map]))
			link_legacy_inner(loader, *symbol);
}
