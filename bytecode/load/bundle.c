/* Loads FORMAT_BUNDLE. Another loader has relocated it, so it needs few of the passes. */
#include "bytecode/bundle.h"

#include <stdio.h>

#include "bytecode/btf.h"
#include "bytecode/load/loader.h"
#include "bytecode/text.h"

/* What is left of the bundle, or of one record. */
struct bytes {
	const u8 *at;
	size_t size;
};

struct part {
	u32 id;
	struct bytes bytes;
	/* Of types: their strings, and what their ids grow by among all of the object's. */
	const struct btf *btf;
	u32 shift;
};

struct unpacking {
	struct loader *loader;
	struct btf *merged;
	VEC(struct part) parts[BUNDLE_KINDS];
};

struct bundle_name bundle_name(u32 id)
{
	struct bundle_name name;

	snprintf(name.text, sizeof(name.text), "#%u", id);
	return name;
}

static void require(const struct unpacking *u, bool condition, const char *what)
{
	if (!condition)
		load_fail(u->loader, "%s", what);
}

static const u8 *skip(const struct unpacking *u, struct bytes *bytes, u64 size)
{
	require(u, size <= bytes->size, "the bundle is cut off");
	bytes->size -= size;
	bytes->at += size;
	return bytes->at - size;
}

#define TAKE(u, bytes, type, count)                                                          \
	((type *)arena_copy((u)->loader->arena, skip(u, bytes, (u64)(count) * sizeof(type)), \
			    (count) * sizeof(type)))

static const char *take_name(const struct unpacking *u, const char *name, size_t size)
{
	return text_copy(u->loader->arena, name, strnlen(name, size));
}

static void sort_records(struct unpacking *u, struct bytes bytes)
{
	while (bytes.size) {
		struct bundle_record record;

		memcpy(&record, skip(u, &bytes, sizeof(record)), sizeof(record));
		require(u, record.kind < BUNDLE_KINDS, "the bundle has a record of no kind");
		if (u->parts[record.kind].count == MAX_MAPS)
			load_limit(u->loader, "more than %d maps, programs or sets of types",
				   MAX_MAPS);
		vec_push(u->loader->scratch, &u->parts[record.kind],
			 { .id = record.id,
			   .bytes = { skip(u, &bytes, record.size), record.size } });
	}
}

static u32 index_of(const struct unpacking *u, enum bundle_kind kind, u32 id)
{
	vec_for_each(part, &u->parts[kind])
		if (part->id == id)
			return (u32)(part - u->parts[kind].at);
	load_fail(u->loader, "the bundle lacks record %u", id);
}

static u32 shifted(const struct part *types, u32 id)
{
	return id ? id + types->shift : 0;
}

static void merge_types(struct unpacking *u, struct part *part)
{
	struct arena *arena = u->loader->arena;
	struct btf *btf = arena_new(arena, struct btf, 1);
	const char *problem = btf_parse(btf, arena, part->bytes.at, part->bytes.size);

	if (problem)
		load_fail(u->loader, "damaged BTF: %s", problem);
	if (!u->merged) {
		u->loader->object->btf = u->merged = arena_new(arena, struct btf, 1);
		vec_push(arena, &u->merged->types, btf->types.at[0]);
	}
	part->btf = btf;
	part->shift = u->merged->types.count - 1;
	for (u32 id = 1; id < btf->types.count; id++) {
		struct type type = btf->types.at[id];

		type.target = shifted(part, type.target);
		type.base = shifted(part, type.base);
		for (u32 i = 0; type.members && i < type.count; i++)
			type.members[i].type = shifted(part, type.members[i].type);
		vec_push(arena, &u->merged->types, type);
	}
}

static const struct part *types_of(const struct unpacking *u, u32 id)
{
	return &u->parts[BUNDLE_TYPES].at[index_of(u, BUNDLE_TYPES, id)];
}

static u32 merged_type(const struct unpacking *u, u32 types, u32 id)
{
	require(u, id < types_of(u, types)->btf->types.count, "a type id is out of range");
	return shifted(types_of(u, types), id);
}

/* A data section describes no one type, and stands for none. */
static u32 element_type(const struct unpacking *u, const struct bundle_map *map, u32 id, u32 size)
{
	const u32 type = map->types ? merged_type(u, map->types, id) : 0;

	return type && u->merged->types.at[type].kind != BTF_KIND_DATASEC &&
			       u->merged->types.at[type].size == size ?
		       type :
		       0;
}

static void add_slots(const struct unpacking *u, struct map_def *def, struct map_slot *slots,
		      u32 count)
{
	require(u, !count || map_kind_has(def->kind, MAP_OF_PROGRAMS),
		"only a program array has slots");
	for (u32 i = 0; i < count; i++)
		slots[i].target = index_of(u, BUNDLE_PROGRAM, slots[i].target);
	def->slots.at = slots;
	def->slots.count = def->slots.capacity = count;
}

static bool may_be_section(const struct map_def *def)
{
	return def->kind == BPF_MAP_TYPE_ARRAY && def->max_entries == 1 &&
	       !map_def_check(def, NULL);
}

static void add_map(const struct unpacking *u, struct part part)
{
	struct arena *arena = u->loader->arena;
	const struct bundle_map *map = TAKE(u, &part.bytes, struct bundle_map, 1);
	struct map_def def =
		map_def_of_shape(&map->shape, take_name(u, map->name, sizeof(map->name)));

	def.shared_as = arena_printf(arena, "%s", bundle_name(part.id).text);
	def.name = *def.name ? def.name : def.shared_as;
	def.key_type = element_type(u, map, map->key_type, def.key_size);
	def.value_type = element_type(u, map, map->value_type, def.value_size);
	if (map_def_holds_maps(&def)) {
		const struct map_def inner =
			map_def_of_shape(&map->inner, arena_printf(arena, "%s.inner", def.name));

		def.inner = arena_copy(arena, &inner, sizeof(inner));
	}
	add_slots(u, &def, TAKE(u, &part.bytes, struct map_slot, map->slot_count), map->slot_count);
	if (map->is_constant) {
		require(u, may_be_section(&def) && def.flags & BPF_F_RDONLY_PROG,
			"a map that cannot be constant is");
		def.initial = TAKE(u, &part.bytes, u8, def.value_size);
		def.is_section = def.is_constant = true;
	}
	map_add(u->loader, def);
}

static void aim_at_maps(const struct unpacking *u, struct insn *insns, u32 count)
{
	for (u32 pc = 0; pc < count; pc += insn_slots(insns[pc])) {
		struct insn *insn = &insns[pc];
		struct map_def *def;

		if (insn->code != CODE_WIDE ||
		    (insn->src != BPF_PSEUDO_MAP_FD && insn->src != BPF_PSEUDO_MAP_VALUE))
			continue;
		insn->imm = (s32)index_of(u, BUNDLE_MAP, (u32)insn->imm);
		insn->src = insn->src == BPF_PSEUDO_MAP_FD ? WIDE_MAP : WIDE_MAP_VALUE;
		def = &u->loader->object->maps.at[insn->imm];
		def->is_section |= insn->src == WIDE_MAP_VALUE && may_be_section(def);
	}
}

static void add_symbol(struct loader *loader, struct symbol symbol)
{
	if (loader->symbols.count == MAX_SYMBOLS)
		load_limit(loader, "more than %d symbols", MAX_SYMBOLS);
	vec_push(loader->arena, &loader->symbols, symbol);
}

static void add_functions(const struct unpacking *u, const struct bundle_program *program,
			  const struct bpf_func_info *functions)
{
	const char *name = take_name(u, program->name, sizeof(program->name));
	struct symbol symbol = { .name = *name ? name : "main",
				 .section = u->loader->sections.count - 1,
				 .is_function = true };

	if (!program->function_count)
		add_symbol(u->loader, symbol);
	for (u32 i = 0; i < program->function_count; i++) {
		const u32 id = merged_type(u, program->types, functions[i].type_id);
		const struct type *type = &u->merged->types.at[id];

		require(u,
			type->kind == BTF_KIND_FUNC &&
				functions[i].insn_off < program->insn_count &&
				(i ? functions[i].insn_off > functions[i - 1].insn_off :
				     !functions[i].insn_off),
			"its func_info does not name its functions in order");
		symbol.name = type->name;
		symbol.offset = functions[i].insn_off * sizeof(struct insn);
		symbol.type = type->target;
		symbol.declaration = id;
		add_symbol(u->loader, symbol);
	}
}

static void add_lines(const struct unpacking *u, const struct bundle_program *program,
		      const struct bpf_line_info *lines)
{
	for (u32 i = 0; i < program->line_count; i++)
		require(u,
			lines[i].insn_off < program->insn_count &&
				section_add_line(u->loader, &vec_last(&u->loader->sections),
						 lines[i].insn_off,
						 types_of(u, program->types)->btf, &lines[i]),
			"its line_info lies outside its instructions or its strings");
}

/* Only a test of a symbol's address can matter, since no variable of the kernel's is there. */
static void add_externs(const struct unpacking *u, const struct bundle_program *program,
			const struct bundle_extern *externs)
{
	struct loader *loader = u->loader;
	struct section *section = &vec_last(&loader->sections);
	struct insn *insns = (struct insn *)section->bytes;

	for (const struct bundle_extern *each = externs; each < externs + program->extern_count;
	     each++) {
		require(u, each->pc < program->insn_count - 1, "a symbol is used past its end");
		if (insns[each->pc].code == CODE_WIDE) {
			insns[each->pc].src = WIDE_NUMBER;
			insns[each->pc].imm = insns[each->pc + 1].imm = 0;
		}
		vec_push(loader->arena, &section->relocations,
			 { .offset = each->pc * sizeof(*insns), .symbol = loader->symbols.count });
		add_symbol(loader,
			   (struct symbol){ .name = take_name(u, each->name, sizeof(each->name)),
					    .is_weak = true });
	}
}

static void add_program(const struct unpacking *u, struct part part)
{
	struct loader *loader = u->loader;
	const struct bundle_program *program = TAKE(u, &part.bytes, struct bundle_program, 1);
	struct section *section = section_add(loader, program->has_frags ? "xdp.frags" : "", true);

	require(u, program->insn_count, "there are no instructions");
	require(u, program->type >= KELP_TYPE_XDP && program->type <= KELP_TYPE_SOCKET,
		"a program is of no type that bpf(2) has");
	if (loader->object->entries.count == MAX_ENTRIES)
		load_limit(loader, "more than %d programs", MAX_ENTRIES);
	if (!loader->object->entries.count) {
		loader->object->licence = take_name(u, program->licence, sizeof(program->licence));
		loader->object->leads = program->leads;
	}
	vec_push(loader->arena, &loader->object->entries,
		 { .section = section->name, .type = program->type });
	section->bytes = (u8 *)TAKE(u, &part.bytes, struct insn, program->insn_count);
	section->size = program->insn_count * sizeof(struct insn);
	aim_at_maps(u, (struct insn *)section->bytes, program->insn_count);
	add_functions(u, program,
		      TAKE(u, &part.bytes, struct bpf_func_info, program->function_count));
	add_lines(u, program, TAKE(u, &part.bytes, struct bpf_line_info, program->line_count));
	add_externs(u, program, TAKE(u, &part.bytes, struct bundle_extern, program->extern_count));
}

/* Each program has a section, and is its first function. */
static void place_entries(struct loader *loader)
{
	const struct code *code = loader->object->code;
	const struct section *section = &loader->sections.at[SECTION_UNDEFINED];

	vec_for_each(entry, &loader->object->entries) {
		entry->function = code_function_at(code, (++section)->first);
		entry->name = code->functions.at[entry->function].name;
	}
}

void load_bundle(struct loader *loader, const u8 *bytes, size_t size)
{
	struct unpacking u = { .loader = loader };

	sort_records(&u, (struct bytes){ bytes, size });
	vec_for_each(part, &u.parts[BUNDLE_TYPES])
		merge_types(&u, part);
	vec_for_each(part, &u.parts[BUNDLE_MAP])
		add_map(&u, *part);
	vec_for_each(part, &u.parts[BUNDLE_PROGRAM])
		add_program(&u, *part);
	symbols_index(loader);
	load_code(loader);
	load_classes(loader);
	place_entries(loader);
}
