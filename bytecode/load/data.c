/* Data sections, each an array map with one value, and the globals in them. */
#include "bytecode/load/loader.h"

#include <linux/bpf.h>
#include <string.h>

#include "bytecode/btf.h"

static void load_globals(struct loader *loader, u32 index)
{
	struct object *object = loader->object;
	const u32 map = loader->sections.at[index].first;

	for_each_symbol(symbol, loader, index) {
		const u32 size = symbol_extent(loader, symbol);
		const bool typed = symbol->type && object->btf->types.at[symbol->type].size == size;

		if (!size || symbol_named(loader, symbol->name) != symbol)
			continue;
		vec_push(loader->arena, &object->globals,
			 { .name = symbol->name,
			   .map = map,
			   .offset = symbol->offset,
			   .size = size,
			   .type = typed ? symbol->type : 0,
			   .lacks_value = symbol->lacks_value });
		if (typed && symbol->offset % sizeof(u32) == 0 &&
		    is_spin_lock(object->btf, symbol->type))
			object->maps.at[map].lock_offset = (s32)symbol->offset;
	}
}

static int by_offset(const void *a, const void *b)
{
	return ORDER(((const struct relocation *)a)->offset,
		     ((const struct relocation *)b)->offset);
}

/* Sections such as "license" hold variables too, so only use makes one a map. */
static void claim_sections_used_by(struct loader *loader, const struct section *code)
{
	vec_for_each(relocation, &code->relocations) {
		const u32 index = loader->symbols.at[relocation->symbol].section;
		struct section *used;

		if (index == SECTION_DECLARED_MAP)
			continue;
		used = &loader->sections.at[index];
		if (used->role == ROLE_OTHER && used->size && may_hold_data(used))
			used->role = ROLE_DATA;
	}
}

u32 section_map_add(struct loader *loader, const char *name, u8 *bytes, u32 size, bool is_constant)
{
	return map_add(loader, (struct map_def){
				       .name = name,
				       .kind = BPF_MAP_TYPE_ARRAY,
				       .key_size = sizeof(u32),
				       .value_size = size,
				       .max_entries = 1,
				       .flags = is_constant ? BPF_F_RDONLY_PROG : 0,
				       .lock_offset = -1,
				       .is_section = true,
				       .is_constant = is_constant,
				       .holds_labels = is_constant && bytes &&
						       !strcmp(name, JUMP_TABLE_SECTION),
				       .initial = bytes,
			       });
}

void load_data(struct loader *loader)
{
	u64 total = 0;

	vec_for_each(section, &loader->sections)
		if (section->role == ROLE_CODE)
			claim_sections_used_by(loader, section);
	vec_for_each(section, &loader->sections) {
		if (section->role != ROLE_DATA || !section->size)
			continue;
		total += section->size;
		if (total > MAX_DATA_BYTES)
			load_limit(loader, "more than %d MiB of global data", MAX_DATA_BYTES >> 20);
		section->first = section_map_add(loader, section->name, section->bytes,
						 section->size, section->is_read_only);
		vec_sort(&section->relocations, by_offset);
		load_globals(loader, section - loader->sections.at);
	}
}
