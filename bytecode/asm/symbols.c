/* Labels: jumps are patched here, and other references become relocations. */
#include "bytecode/asm/assembler.h"

#include <linux/bpf.h>
#include <string.h>

#include "base/bitset.h"
#include "bytecode/abi/externs.h"
#include "bytecode/text.h"

const char *copy_name(struct assembler *as, struct operand_value value)
{
	if (value.length >= MAX_NAME)
		load_limit(as->loader, "a name is longer than %d bytes", MAX_NAME - 1);
	return text_copy(as->arena, value.name, value.length);
}

void define_symbol(struct assembler *as, const char *name, u32 section, u32 offset)
{
	if (as->loader->symbols.count == MAX_SYMBOLS)
		load_limit(as->loader, "more than %d symbols", MAX_SYMBOLS);
	vec_push(as->arena, &as->loader->symbols,
		 { .name = name,
		   .section = section,
		   .offset = offset,
		   .is_temporary = text_starts_with(name, ".L") });
	vec_push(as->arena, &as->symbol_lines, as->loader->line);
}

void add_use(struct assembler *as, enum use_kind kind, struct operand_value value, u32 width)
{
	if (as->uses.count == MAX_SYMBOLS)
		load_limit(as->loader, "more than %d references to symbols", MAX_SYMBOLS);
	vec_push(as->arena, &as->uses,
		 { kind, copy_name(as, value), as->loader->line, as->section,
		   current_section(as)->size, width, value.number });
}

static void refuse_duplicates(struct assembler *as)
{
	struct loader *loader = as->loader;

	for (u32 i = 1; i < loader->named.count; i++) {
		const struct symbol *first = loader->named.at[i - 1], *again = loader->named.at[i];

		loader->line = as->symbol_lines.at[again - loader->symbols.at];
		if (!strcmp(first->name, again->name))
			asm_fail(as, "%s is already defined on line %u", again->name,
				 as->symbol_lines.at[first - loader->symbols.at]);
	}
}

/* 0 if there is no such helper. */
static u32 helper_called(const char *name)
{
	for (u32 id = 1; id < __BPF_FUNC_MAX_ID; id++) {
		const char *bare = name + (strncasecmp(name, "bpf_", 4) ? 0 : 4);

		if (helper_name(id) && scan_text(&bare, helper_name(id)) && !*bare)
			return id;
	}
	return 0;
}

static void patch_jump(struct assembler *as, const struct use *use, struct insn *insn,
		       const struct symbol *label)
{
	const s64 distance = ((s64)label->offset - use->offset) / (s64)sizeof(*insn) - 1;

	if (label->section != use->section || label->offset % sizeof(*insn))
		asm_fail(as, "%s is not an instruction of this section", use->name);
	if (insn->code == (CLASS_JMP32 | JMP_JA))
		insn->imm = (s32)distance;
	else if (distance == (s16)distance)
		insn->off = (s16)distance;
	else
		asm_fail(as, "%s is %lld slots away, which only gotol can reach", use->name,
			 (long long)distance);
}

static void add_relocation(struct assembler *as, const struct use *use, u32 symbol)
{
	vec_push(as->arena, &as->loader->sections.at[use->section].relocations,
		 { use->offset, symbol, 0 });
}

/* Returns the index that its symbol will have. Adding it now would move those already indexed. */
static u32 add_external(struct assembler *as, const char *name)
{
	vec_push(as->arena, &as->externals, name);
	return as->loader->symbols.count + as->externals.count - 1;
}

static void resolve_in_insn(struct assembler *as, const struct use *use,
			    const struct symbol *symbol)
{
	struct insn *insn = (void *)(as->loader->sections.at[use->section].bytes + use->offset);
	const bool is_call = insn->code == (CLASS_JMP | JMP_CALL);
	const u32 helper = is_call && !symbol ? helper_called(use->name) : 0;
	const bool may_be_class = !symbol && insn->code == CODE_WIDE;
	const int class_id = may_be_class ? class_named(as->loader->object, use->name) : -1;

	if (helper) {
		insn->src = CALL_HELPER;
		insn->imm = (s32)helper;
	} else if (is_call && !symbol && extern_by_name(use->name)) {
		insn->src = CALL_EXTERN;
		insn->imm = (s32)extern_by_name(use->name)->id;
	} else if (class_id >= 0) {
		insn->imm = class_id;
	} else if (!symbol && (!as->loader->is_compiled || insn_branches(*insn))) {
		asm_fail(as,
			 is_call ? "there is no label or helper called %s" : "%s is not defined",
			 use->name);
	} else if (insn_branches(*insn)) {
		patch_jump(as, use, insn, symbol);
	} else {
		insn->imm = is_call ? -1 : insn->imm;
		add_relocation(as, use,
			       symbol ? symbol - as->loader->symbols.at :
					add_external(as, use->name));
	}
}

/* Where ELF would have a relocation that nothing applies, as in BTF, the offset is stored. */
static void resolve_in_data(struct assembler *as, const struct use *use,
			    const struct symbol *symbol)
{
	const struct section *section = &as->loader->sections.at[use->section];
	const u64 value = use->number + (symbol ? symbol->offset : 0);

	if (section->role == ROLE_OTHER)
		memcpy(section->bytes + use->offset, &value, use->width);
	else if (!symbol || section->role == ROLE_CODE)
		asm_fail(as, "%s has no value to store here", use->name);
	else
		add_relocation(as, use, symbol - as->loader->symbols.at);
}

static void resolve_use(struct assembler *as, const struct use *use)
{
	struct loader *loader = as->loader;
	struct symbol *symbol = symbol_named(loader, use->name);

	loader->line = use->line;
	if (use->kind == USE_IN_INSN) {
		resolve_in_insn(as, use, symbol);
	} else if (use->kind == USE_IN_DATA) {
		resolve_in_data(as, use, symbol);
	} else if (use->kind == USE_IN_SLOT) {
		if (!symbol)
			asm_fail(as, "%s is not defined", use->name);
		loader->slots.at[use->offset].symbol = symbol - loader->symbols.at;
	} else if (symbol) {
		symbol->is_global |= use->kind == USE_GLOBAL;
		symbol->is_function |= use->kind == USE_FUNCTION;
		symbol->size = use->kind == USE_SIZE ? MIN(use->number, UINT32_MAX) : symbol->size;
	}
}

static const u64 *find_jump_targets(struct assembler *as, const struct section *section)
{
	const struct insn *insns = (const void *)section->bytes;
	const u32 count = section->role == ROLE_CODE ? section->size / sizeof(*insns) : 0;
	u64 *targets = arena_new(as->arena, u64, BITSET_WORDS(section->size / sizeof(*insns) + 1));

	for (u32 pc = 0; pc < count; pc++)
		if (insn_branches(insns[pc]) && (u64)insn_target(insns[pc], pc) < count)
			bitset_add(targets, insn_target(insns[pc], pc));
	return targets;
}

/* llvm-objdump heads functions and jump targets alike. */
static void classify_headings(struct assembler *as)
{
	const u64 **targets = arena_new(as->arena, const u64 *, as->loader->sections.count);

	vec_for_each(index, &as->headings) {
		struct symbol *symbol = &as->loader->symbols.at[*index];
		const u32 section = symbol->section;

		if (!targets[section])
			targets[section] = find_jump_targets(as, &as->loader->sections.at[section]);
		symbol->is_global =
			!symbol->offset ||
			!bitset_has(targets[section], symbol->offset / sizeof(struct insn));
	}
}

void resolve_symbols(struct assembler *as)
{
	symbols_index(as->loader);
	refuse_duplicates(as);
	vec_for_each(use, &as->uses)
		resolve_use(as, use);
	classify_headings(as);
	vec_for_each(name, &as->externals)
		define_symbol(as, *name, SECTION_UNDEFINED, 0);
}
