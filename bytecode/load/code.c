/* Code sections to the object's one array of relocated instructions, split into functions. */
#include "bytecode/load/loader.h"

#include <string.h>

#include "base/bitset.h"
#include "bytecode/abi/externs.h"
#include "bytecode/btf.h"

static u32 slots_of(const struct section *section)
{
	return section->role == ROLE_CODE ? section->size / sizeof(struct insn) : 0;
}

static void join_sections(struct loader *loader, struct code *code)
{
	vec_for_each(section, &loader->sections) {
		if (section->role != ROLE_CODE)
			continue;
		if (section->size % sizeof(struct insn) || (section->size && !section->bytes))
			load_fail(loader, "section %s does not hold whole instructions",
				  section->name);
		section->first = code->insns.count;
		code->insns.count += slots_of(section);
		if (code->insns.count > MAX_INSNS)
			load_limit(loader, "more than %d instructions", MAX_INSNS);
	}
	if (!code->insns.count)
		load_fail(loader, "there are no instructions");
	code->insns.at = arena_new(loader->arena, struct insn, code->insns.count);
	vec_for_each(section, &loader->sections) {
		if (!slots_of(section))
			continue;
		code->is_one_program = slots_of(section) == code->insns.count;
		memcpy(code->insns.at + section->first, section->bytes, section->size);
		vec_for_each(line, &section->lines) {
			line->pc += section->first;
			vec_push(loader->arena, &code->lines, *line);
		}
		vec_for_each(item, &section->unresolved) {
			item->pc += section->first;
			vec_push(loader->arena, &code->unresolved, *item);
		}
	}
}

static void add_need(struct loader *loader, u32 pc, const char *what, const char *name,
		     bool is_avoidable)
{
	vec_push(loader->arena, &loader->object->code->needs,
		 { .pc = pc, .what = what, .name = name, .is_avoidable = is_avoidable });
}

static void aim_at_function(struct loader *loader, u32 pc, const struct symbol *symbol, s64 offset)
{
	const struct section *section = &loader->sections.at[symbol->section];
	struct insn *insn = &loader->object->code->insns.at[pc];

	if (offset < 0 || offset % 8 || offset / 8 >= slots_of(section))
		load_fail(loader, "a reference to %s leads to no instruction",
			  *symbol->name ? symbol->name : section->name);
	insn->src = insn->code == CODE_WIDE ? WIDE_FUNCTION : CALL_LOCAL;
	insn->imm = (s32)(section->first + offset / 8 - pc - 1);
}

static void aim_at_map(struct insn *insn, enum wide_kind kind, u32 map, s64 offset)
{
	insn[0].src = kind;
	insn[0].imm = (s32)map;
	insn[1].imm = (s32)offset;
}

static void relocate_call(struct loader *loader, u32 pc, const struct symbol *symbol, s32 addend)
{
	struct insn *insn = &loader->object->code->insns.at[pc];

	if (symbol->section == SECTION_DECLARED_MAP)
		load_fail(loader, "map %s is called as a function", symbol->name);
	if (symbol->section == SECTION_UNDEFINED) {
		const struct helper *known = extern_by_name(symbol->name);

		*insn = (struct insn){ .code = insn->code,
				       .src = CALL_EXTERN,
				       .imm = known ? (s32)known->id : 0 };
		/* Newer clangs call this in unreachable code, which the verifier proves so. */
		if (!known && strcmp(symbol->name, "__bpf_trap") != 0)
			add_need(loader, pc, "external function ", symbol->name, true);
		return;
	}
	aim_at_function(loader, pc, symbol,
			(s64)symbol->offset + addend + ((s64)insn->imm + 1) * 8);
}

static bool has_relocation_in(const struct section *section, u32 begin, u32 end)
{
	const u32 first =
		vec_partition(relocation, &section->relocations, relocation->offset < begin);

	return first < section->relocations.count && section->relocations.at[first].offset < end;
}

/* Data cannot hold an address. A place that no global covers is judged by its whole section. */
static void check_for_addresses(struct loader *loader, u32 pc, u32 index, s64 offset)
{
	static const char what[] = "an address as an initial value, in ";
	const struct section *section = &loader->sections.at[index];
	const struct symbol *global = symbol_before(loader, index, offset);
	const u32 end = global ? global->offset + symbol_extent(loader, global) : 0;

	if (!global || offset >= end) {
		if (section->relocations.count)
			add_need(loader, pc, what, section->name, false);
	} else if (has_relocation_in(section, global->offset, end)) {
		add_need(loader, pc, what, global->name, false);
	}
}

/*
 * A function's address is only tested, so its id will do. A weak symbol that nothing defines has
 * the address 0, which the code holds.
 */
static void relocate_external(struct loader *loader, u32 pc, const struct symbol *symbol)
{
	const struct helper *known = extern_by_name(symbol->name);

	if (known)
		loader->object->code->insns.at[pc].imm = (s32)known->id;
	else
		add_need(loader, pc, "external symbol ", symbol->name, symbol->is_weak);
}

/* If the global there turns out to be a table of labels, the need that it has is lifted. */
static void note_table_use(struct loader *loader, u32 pc, const struct section *code, u32 index,
			   s64 offset)
{
	const struct section *section = &loader->sections.at[index];
	const struct symbol *table;

	if (!section->relocations.count && strcmp(section->name, JUMP_TABLE_SECTION) != 0)
		return;
	table = symbol_before(loader, index, offset);
	if (table && offset >= 0 && offset - table->offset < symbol_extent(loader, table))
		vec_push(loader->scratch, &loader->table_uses,
			 { pc, (u32)(code - loader->sections.at), index, table->offset,
			   symbol_extent(loader, table), (u32)offset - table->offset });
}

static void relocate_address(struct loader *loader, u32 pc, const struct section *code,
			     const struct symbol *symbol, s32 addend)
{
	struct insn *insn = &loader->object->code->insns.at[pc];
	const s64 offset = (s64)symbol->offset + addend + insn->imm;
	const struct section *section;
	const struct symbol *map;

	if (symbol->section == SECTION_DECLARED_MAP) {
		if (offset != symbol->offset)
			load_fail(loader, "map %s takes no offset", symbol->name);
		aim_at_map(insn, WIDE_MAP, symbol->offset, 0);
		return;
	}
	section = &loader->sections.at[symbol->section];
	if (section->role == ROLE_DATA || section->role == ROLE_OTHER)
		note_table_use(loader, pc, code, symbol->section, offset);
	switch (section->role) {
	case ROLE_CODE:
		insn[1].imm = 0;
		aim_at_function(loader, pc, symbol, offset);
		break;
	case ROLE_DATA:
		if (!section->size)
			load_fail(loader, "an instruction refers to %s, which is empty",
				  section->name);
		if (symbol->lacks_value) {
			add_need(loader, pc, "a setting (--maps) for the kernel option ",
				 symbol->name, false);
			vec_last(&loader->object->code->needs).is_setting = true;
		}
		check_for_addresses(loader, pc, symbol->section, offset);
		aim_at_map(insn, WIDE_MAP_VALUE, section->first, offset);
		break;
	case ROLE_LEGACY_MAPS:
	case ROLE_BTF_MAPS:
		map = symbol_at(loader, symbol->section, offset);
		if (!map)
			load_fail(loader, "an instruction refers to no map in section %s",
				  section->name);
		aim_at_map(insn, WIDE_MAP, map->map, 0);
		break;
	default:
		if (symbol->section == SECTION_UNDEFINED)
			relocate_external(loader, pc, symbol);
		else
			add_need(loader, pc, "variables in section ", section->name, false);
	}
}

/* A call that leaves its section without a relocation must not land in the next one. */
static void confine_calls(struct code *code, const struct section *section, const u64 *relocated)
{
	const u32 slots = slots_of(section);

	for (u32 slot = 0; slot < slots; slot++) {
		struct insn *insn = &code->insns.at[section->first + slot];
		const s64 target = insn_target(*insn, slot);

		if (slots != code->insns.count && insn_names_function(*insn) &&
		    !bitset_has(relocated, section->first + slot) &&
		    (target < 0 || target >= slots))
			insn->imm = (s32)(code->insns.count - (section->first + slot) - 1);
	}
}

static void relocate_section(struct loader *loader, const struct section *section, u64 *relocated)
{
	struct code *code = loader->object->code;

	vec_for_each(relocation, &section->relocations) {
		const struct symbol *symbol = &loader->symbols.at[relocation->symbol];
		const u32 slot = relocation->offset / sizeof(struct insn);
		const u32 pc = section->first + slot;

		if (relocation->offset % sizeof(struct insn) || slot >= slots_of(section) ||
		    bitset_has(relocated, pc))
			load_fail(loader, "section %s has a bad relocation at offset %u",
				  section->name, relocation->offset);
		bitset_add(relocated, pc);
		if (code->insns.at[pc].code == (CLASS_JMP | JMP_CALL))
			relocate_call(loader, pc, symbol, relocation->addend);
		else if (code->insns.at[pc].code == CODE_WIDE && slot + 1 < slots_of(section))
			relocate_address(loader, pc, section, symbol, relocation->addend);
		else
			load_fail(loader, "instruction %u of section %s cannot be relocated", slot,
				  section->name);
	}
	confine_calls(code, section, relocated);
}

/* Functions start at sections, at function symbols, and wherever a call leads. */
static const u64 *find_function_starts(struct loader *loader, struct code *code)
{
	u64 *starts = arena_new(loader->arena, u64, BITSET_WORDS(code->insns.count));

	for (u32 pc = 0; pc < code->insns.count; pc += insn_slots(code->insns.at[pc])) {
		const s64 target = insn_target(code->insns.at[pc], pc);

		if (insn_names_function(code->insns.at[pc]) && (u64)target < code->insns.count)
			bitset_add(starts, target);
	}
	vec_for_each(symbol, &loader->symbols) {
		const struct section *section;

		if (!(symbol->is_function || symbol->is_global) ||
		    symbol->section == SECTION_DECLARED_MAP)
			continue;
		section = &loader->sections.at[symbol->section];
		if (symbol->offset / sizeof(struct insn) >= slots_of(section))
			continue;
		bitset_add(starts, section->first + symbol->offset / sizeof(struct insn));
		code->is_one_program = false;
	}
	return starts;
}

static void add_function(struct loader *loader, u32 section, u32 slot)
{
	const struct symbol *symbol = symbol_at(loader, section, slot * sizeof(struct insn));
	const u32 pc = loader->sections.at[section].first + slot;
	const u32 declaration = symbol ? symbol->declaration : 0;
	const char *name = "main";

	if (symbol)
		name = symbol->name;
	else if (!slot && strcmp(loader->sections.at[section].name, ".text") != 0)
		name = loader->sections.at[section].name;
	else if (pc)
		name = arena_printf(loader->arena, "function_%u", pc);
	vec_push(loader->arena, &loader->object->code->functions,
		 { .name = name,
		   .start = pc,
		   .declaration = declaration,
		   .is_global = declaration && !symbol->is_hidden &&
				loader->object->btf->types.at[declaration].encoding ==
					BTF_FUNC_GLOBAL });
}

/* No function starts in the second slot of a load; the verifier refuses a call that leads there. */
static void split_functions(struct loader *loader, struct code *code)
{
	const u64 *starts = find_function_starts(loader, code);

	vec_for_each(section, &loader->sections) {
		const u32 slots = slots_of(section);

		for (u32 slot = 0, step; slot < slots; slot += step) {
			step = MIN(insn_slots(code->insns.at[section->first + slot]), slots - slot);
			if (!slot || bitset_has(starts, section->first + slot))
				add_function(loader, section - loader->sections.at, slot);
			vec_last(&code->functions).count += step;
		}
	}
}

/* Before version 19, clang put the register of a callx in imm. */
static void update_callx(struct loader *loader, struct code *code)
{
	vec_for_each(insn, &code->insns) {
		if (insn->code != CODE_CALLX)
			continue;
		loader->has_callx = true;
		if (loader->object->format == FORMAT_ELF && !insn->dst &&
		    (u32)insn->imm < REG_COUNT) {
			insn->dst = insn->imm;
			insn->imm = 0;
		}
	}
}

static int by_pc(const void *a, const void *b)
{
	return ORDER(((const struct need *)a)->pc, ((const struct need *)b)->pc);
}

static int unresolved_by_pc(const void *a, const void *b)
{
	return ORDER(((const struct unresolved *)a)->pc, ((const struct unresolved *)b)->pc);
}

void load_code(struct loader *loader)
{
	struct code *code = loader->object->code;
	u64 *relocated;

	join_sections(loader, code);
	if (loader->is_compiled)
		update_callx(loader, code);
	relocated = arena_new(loader->arena, u64, BITSET_WORDS(code->insns.count));
	vec_for_each(section, &loader->sections)
		if (section->role == ROLE_CODE)
			relocate_section(loader, section, relocated);
	vec_sort(&code->needs, by_pc);
	vec_sort(&code->unresolved, unresolved_by_pc);
	split_functions(loader, code);
}

u32 code_function_at(const struct code *code, u32 pc)
{
	return vec_partition(function, &code->functions, function->start <= pc) - 1;
}
