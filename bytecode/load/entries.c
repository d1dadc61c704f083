/* Which functions are programs, and of what type. */
#include "bytecode/load/loader.h"

#include <string.h>

#include "base/bitset.h"
#include "bytecode/btf.h"
#include "bytecode/text.h"

static const struct {
	const char *stem;
	enum kelp_type type;
} section_types[] = {
	{ "xdp", KELP_TYPE_XDP },	{ "tc", KELP_TYPE_TC },		 { "tcx", KELP_TYPE_TC },
	{ "netkit", KELP_TYPE_TC },	{ "classifier", KELP_TYPE_TC },	 { "action", KELP_TYPE_TC },
	{ "socket", KELP_TYPE_SOCKET }, { FLOW_SECTION, KELP_TYPE_XDP },
};

/* The sections of the kernel's other program types. */
static const char *const foreign_sections[] = {
	"cgroup",     "cgroup_skb",   "fentry",	    "fexit",	 "flow_dissector", "fmod_ret",
	"freplace",   "iter",	      "kprobe",	    "kretprobe", "kretsyscall",	   "ksyscall",
	"lirc_mode2", "lsm",	      "lsm_cgroup", "lwt_in",	 "lwt_out",	   "lwt_seg6local",
	"lwt_xmit",   "netfilter",    "perf_event", "raw_tp",	 "raw_tracepoint", "sk_lookup",
	"sk_msg",     "sk_reuseport", "sk_skb",	    "sockops",	 "struct_ops",	   "syscall",
	"tp",	      "tp_btf",	      "tracepoint", "uprobe",	 "uretprobe",	   "usdt",
};

static enum kelp_type type_by_section(const char *name, const char *separators)
{
	for (size_t i = 0; i < ARRAY_SIZE(section_types); i++)
		if (text_has_stem(name, section_types[i].stem, separators))
			return section_types[i].type;
	return KELP_TYPE_AUTO;
}

static const char *foreign_type(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(foreign_sections); i++)
		if (text_has_stem(name, foreign_sections[i], "/."))
			return foreign_sections[i];
	return NULL;
}

/* The name of the structure that the first argument of @function points at, or "". */
static const char *context_name(const struct btf *btf, const struct symbol *function)
{
	const struct type *type;

	if (!function || !function->type)
		return "";
	type = btf_resolve(btf, function->type);
	if (type->kind != BTF_KIND_FUNC_PROTO || !type->count)
		return "";
	type = btf_resolve(btf, type->members[0].type);
	return type->kind == BTF_KIND_PTR ? btf_resolve(btf, type->target)->name : "";
}

static void choose_type(const struct object *object, struct entry_point *entry,
			const struct symbol *symbol)
{
	const char *section = entry->section + (entry->section[0] == '?'); /* libbpf's "optional" */
	const enum kelp_type hint = type_by_section(section, "_-0123456789");
	const char *context = context_name(object->btf, symbol);

	entry->type = type_by_section(section, "/.");
	entry->is_flow = text_has_stem(section, FLOW_SECTION, "/.");
	entry->foreign_type = foreign_type(section);
	if (entry->type != KELP_TYPE_AUTO || entry->foreign_type)
		return;
	if (text_has_stem(context, "xdp_md", "_"))
		entry->type = KELP_TYPE_XDP;
	else if (text_has_stem(context, "__sk_buff", "_"))
		entry->type = hint == KELP_TYPE_SOCKET ? hint : KELP_TYPE_TC;
	else if (hint != KELP_TYPE_AUTO || object->format == FORMAT_ELF)
		entry->type = hint;
	else
		entry->type = format_is_filter(object->format) ? KELP_TYPE_CLASSIC : KELP_TYPE_RAW;
}

static void add_entry(struct loader *loader, const struct section *section, u32 function,
		      const struct symbol *symbol)
{
	struct object *object = loader->object;
	struct entry_point entry = {
		.name = object->code->functions.at[function].name,
		.section = section->name,
		.function = function,
		.is_static = symbol && !symbol->is_global,
	};

	if (object->entries.count == MAX_ENTRIES)
		load_limit(loader, "more than %d programs", MAX_ENTRIES);
	choose_type(object, &entry, symbol);
	vec_push(loader->arena, &object->entries, entry);
}

/* The functions that another function calls or takes the address of. */
static const u64 *find_callees(struct loader *loader, const struct code *code)
{
	u64 *callees = arena_new(loader->arena, u64, BITSET_WORDS(code->functions.count));

	for (u32 pc = 0; pc < code->insns.count; pc++) {
		const u64 target = insn_target(code->insns.at[pc], pc);

		if (insn_names_function(code->insns.at[pc]) && target < code->insns.count &&
		    code_function_at(code, target) != code_function_at(code, pc))
			bitset_add(callees, code_function_at(code, target));
	}
	return callees;
}

static bool is_text(const struct section *section)
{
	return text_has_stem(section->name, ".text", ".");
}

/* In a program's section, a static function that nothing calls can only be a program too. */
static bool is_program(const struct section *section, const struct symbol *symbol, bool is_called)
{
	if (!symbol)
		return false;
	if (is_text(section))
		return symbol->is_global && !is_called;
	return symbol->is_global || (symbol->is_function && !is_called);
}

/* A section with no such function has its first as its program. */
static void add_entries(struct loader *loader, const struct section *section, const u64 *callees)
{
	const struct code *code = loader->object->code;
	const u32 index = section - loader->sections.at;
	const u32 before = loader->object->entries.count;
	const u32 first = code_function_at(code, section->first);
	const u32 last =
		code_function_at(code, section->first + section->size / sizeof(struct insn) - 1);

	for (u32 function = first; function <= last; function++) {
		const u32 slot = code->functions.at[function].start - section->first;
		const struct symbol *symbol = symbol_at(loader, index, slot * sizeof(struct insn));

		if (is_program(section, symbol, bitset_has(callees, function)))
			add_entry(loader, section, function, symbol);
	}
	if (loader->object->entries.count == before)
		add_entry(loader, section, first, symbol_at(loader, index, 0));
}

static bool has_code(const struct section *section)
{
	return section->role == ROLE_CODE && section->size;
}

/* .text holds the programs' subroutines, and programs only where there are no others. */
void load_entries(struct loader *loader)
{
	const u64 *callees = find_callees(loader, loader->object->code);

	vec_for_each(section, &loader->sections)
		if (has_code(section) && !is_text(section))
			add_entries(loader, section, callees);
	if (loader->object->entries.count)
		return;
	vec_for_each(section, &loader->sections)
		if (has_code(section))
			add_entries(loader, section, callees);
}
