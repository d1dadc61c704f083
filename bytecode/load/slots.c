/* The initial entries of program arrays and maps of maps. */
#include "bytecode/abi/map_kinds.h"
#include "bytecode/load/loader.h"

#include <linux/bpf.h>
#include <string.h>

#include "bytecode/btf.h"
#include "bytecode/text.h"

#define TAIL_TAG "tail:"

void slot_add(struct loader *loader, struct pending_slot slot)
{
	if (loader->slots.count == MAX_SLOTS)
		load_limit(loader, "more than %d initial slots", MAX_SLOTS);
	vec_push(loader->arena, &loader->slots, slot);
}

/* The index of the map at this place, or -1. */
static s64 map_at(const struct loader *loader, const struct symbol *symbol, u64 offset)
{
	enum section_role role;

	if (symbol->section == SECTION_DECLARED_MAP)
		return symbol->offset;
	role = loader->sections.at[symbol->section].role;
	symbol = symbol_at(loader, symbol->section, offset);
	return symbol && (role == ROLE_BTF_MAPS || role == ROLE_LEGACY_MAPS) ? (s64)symbol->map :
									       -1;
}

/* The index of the program at this place, or -1. */
static s64 entry_at(const struct loader *loader, const struct symbol *symbol, u64 offset)
{
	const struct object *object = loader->object;
	const struct section *section;
	u32 pc, at;

	if (symbol->section == SECTION_DECLARED_MAP)
		return -1;
	section = &loader->sections.at[symbol->section];
	if (section->role != ROLE_CODE || offset >= section->size)
		return -1;
	pc = section->first + offset / sizeof(struct insn);
	at = vec_partition(entry, &object->entries,
			   object->code->functions.at[entry->function].start < pc);
	if (at == object->entries.count ||
	    object->code->functions.at[object->entries.at[at].function].start != pc)
		return -1;
	return at;
}

static void fill_slot(struct loader *loader, u32 map, u32 key, u32 target)
{
	struct map_def *def = &loader->object->maps.at[map];

	vec_push(loader->arena, &def->slots, { key, target });
	if (!map_def_holds_maps(def))
		loader->object->entries.at[target].in_slot = true;
}

/* iproute2 puts the program of section "ID/KEY" into the program array with that id. */
static void fill_numbered_arrays(struct loader *loader, u32 entry)
{
	const char *section = loader->object->entries.at[entry].section;
	char *slash, *end;
	const u64 id = strtoul(section, &slash, 0);
	const u64 key = strtoul(slash + (*slash == '/'), &end, 0);

	if (*slash != '/' || end == slash + 1 || *end)
		return;
	vec_for_each(array, &loader->numbered_arrays) {
		if (array->id == id && key < loader->object->maps.at[array->map].max_entries) {
			fill_slot(loader, array->map, key, entry);
			return;
		}
	}
}

/* Cilium's loader puts a function with the tag "tail:MAP/KEY" into that slot. */
static void add_tagged_slot(struct loader *loader, const char *tag, const struct symbol *function)
{
	const char *name = tag + strlen(TAIL_TAG), *slash = strrchr(name, '/');
	const struct symbol *array =
		slash ? symbol_named(loader, text_copy(loader->scratch, name, slash - name)) : NULL;
	const s64 map = array ? map_at(loader, array, array->offset) : -1;
	char *end = NULL;
	const u64 key = map < 0 ? 0 : strtoull(slash + 1, &end, 0);

	if (map < 0 || end == slash + 1 || *end || key > UINT32_MAX)
		load_fail(loader, "%s has the tag '%s', which names no slot of a program array",
			  function->name, tag);
	slot_add(loader, (struct pending_slot){ map, key, function - loader->symbols.at, 0 });
}

static void add_tagged_slots(struct loader *loader, const struct btf *btf)
{
	vec_for_each(tag, &btf->types) {
		const struct type *tagged = &btf->types.at[tag->target];
		const struct symbol *function;

		if (tag->kind != BTF_KIND_DECL_TAG || tagged->kind != BTF_KIND_FUNC ||
		    !text_starts_with(tag->name, TAIL_TAG))
			continue;
		function = symbol_named(loader, tagged->name);
		if (function)
			add_tagged_slot(loader, tag->name, function);
	}
}

void load_slots(struct loader *loader)
{
	if (loader->object->btf)
		add_tagged_slots(loader, loader->object->btf);
	vec_for_each(slot, &loader->slots) {
		const struct map_def *def = &loader->object->maps.at[slot->map];
		const struct symbol *symbol = &loader->symbols.at[slot->symbol];
		const u64 offset = symbol->offset + slot->addend;
		s64 target;

		if (!map_def_holds_maps(def) && !map_kind_has(def->kind, MAP_OF_PROGRAMS))
			load_fail(loader,
				  "map %s has initial values, but holds neither maps nor programs",
				  def->name);
		target = map_def_holds_maps(def) ? map_at(loader, symbol, offset) :
						   entry_at(loader, symbol, offset);
		if (target < 0)
			load_fail(loader, "slot %u of map %s is not one of the object's %s",
				  slot->key, def->name,
				  map_def_holds_maps(def) ? "maps" : "programs");
		fill_slot(loader, slot->map, slot->key, target);
	}
	for (u32 entry = 0; entry < loader->object->entries.count; entry++)
		fill_numbered_arrays(loader, entry);
}
