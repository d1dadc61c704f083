/*
 * Variables that libbpf fills from the kernel's configuration. They become a constant section,
 * with the values of a usual kernel and not of this machine, so that a run repeats anywhere.
 */
#include "bytecode/load/loader.h"

#include <string.h>

#include "bytecode/btf.h"

#define LINUX_VERSION(major, minor) ((major) << 16 | (minor) << 8)

enum { YES = -1, MAX_KCONFIG_BYTES = 1 << 20 };

static const struct option {
	const char *name;
	s32 value;
} usual_options[] = {
	{ "LINUX_KERNEL_VERSION", LINUX_VERSION(6, 12) },
	{ "LINUX_HAS_BPF_COOKIE", 1 },
	{ "LINUX_HAS_SYSCALL_WRAPPER", 1 },
	{ "CONFIG_HZ", 1000 }, /* as bpf_jiffies64 counts */
	{ "CONFIG_NR_CPUS", 8192 },
	{ "CONFIG_PAGE_SHIFT", 12 },
	{ "CONFIG_MAX_SKB_FRAGS", 17 },
	{ "CONFIG_64BIT", YES },
	{ "CONFIG_BPF", YES },
	{ "CONFIG_BPF_JIT", YES },
	{ "CONFIG_BPF_SYSCALL", YES },
	{ "CONFIG_CGROUP_BPF", YES },
	{ "CONFIG_CGROUPS", YES },
	{ "CONFIG_DEBUG_INFO_BTF", YES },
	{ "CONFIG_INET", YES },
	{ "CONFIG_IPV6", YES },
	{ "CONFIG_NET", YES },
	{ "CONFIG_NET_CLS_ACT", YES },
	{ "CONFIG_NETFILTER", YES },
	{ "CONFIG_NF_CONNTRACK", YES },
	{ "CONFIG_SMP", YES },
	{ "CONFIG_SYN_COOKIES", YES },
	{ "CONFIG_XDP_SOCKETS", YES },
};

static const struct option *usual_option(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(usual_options); i++)
		if (!strcmp(usual_options[i].name, name))
			return &usual_options[i];
	return NULL;
}

/* False if there is no usual value that fits. A char holds "y" as its letter, and all else as 1. */
static bool store_usual_value(const char *name, const struct type *type, u8 *to)
{
	const struct option *option = usual_option(name);
	const bool is_char =
		type->kind == BTF_KIND_INT && type->size == 1 && !(type->encoding & BTF_INT_BOOL);
	u64 value;

	if (!option || (type->kind != BTF_KIND_INT && type->kind != BTF_KIND_ENUM) ||
	    type->size > sizeof(value))
		return false;
	value = option->value != YES ? (u64)option->value : is_char ? 'y' : 1;
	if (value & ~low_mask(8 * type->size))
		return false;
	memcpy(to, &value, type->size);
	return true;
}

static int by_name(const void *a, const void *b)
{
	return strcmp((*(const struct type *const *)a)->name,
		      (*(const struct type *const *)b)->name);
}

typedef VEC(const struct type *) variable_list;

/* The variables that BTF puts in the section, by name. */
static variable_list list_variables(struct loader *loader, const struct btf *btf)
{
	variable_list variables = { 0 };

	vec_for_each(type, &btf->types) {
		if (type->kind != BTF_KIND_DATASEC || strcmp(type->name, KCONFIG_SECTION) != 0)
			continue;
		for (u32 i = 0; i < type->count; i++)
			if (btf->types.at[type->members[i].type].kind == BTF_KIND_VAR)
				vec_push(loader->scratch, &variables,
					 &btf->types.at[type->members[i].type]);
	}
	vec_sort(&variables, by_name);
	return variables;
}

static void place_symbol(struct loader *loader, struct symbol *symbol, u32 type)
{
	struct section *section = &vec_last(&loader->sections);
	const u32 size = loader->object->btf->types.at[type].size;

	if (!size || size > MAX_KCONFIG_BYTES - section->size)
		load_limit(loader, "%s does not fit in %s", symbol->name, KCONFIG_SECTION);
	symbol->section = loader->sections.count - 1;
	symbol->offset = section->size;
	symbol->size = size;
	symbol->type = type;
	section->size += ALIGN_UP(size, sizeof(u64));
}

static void fill_section(struct loader *loader)
{
	struct section *section = &vec_last(&loader->sections);

	symbols_index(loader);
	section->bytes = arena_alloc(loader->arena, section->size, 1);
	for_each_symbol(symbol, loader, loader->sections.count - 1) {
		const struct type *type = btf_resolve(loader->object->btf, symbol->type);

		symbol->lacks_value =
			!store_usual_value(symbol->name, type, section->bytes + symbol->offset) &&
			!symbol->is_weak;
	}
}

void load_kconfig(struct loader *loader)
{
	const variable_list variables = loader->object->btf ?
						list_variables(loader, loader->object->btf) :
						(variable_list){ 0 };

	if (!variables.count)
		return;
	section_add(loader, KCONFIG_SECTION, false);
	vec_for_each(symbol, &loader->symbols) {
		const u32 at = vec_partition(variable, &variables,
					     strcmp((*variable)->name, symbol->name) < 0);

		if (symbol->section == SECTION_UNDEFINED && at < variables.count &&
		    !strcmp(variables.at[at]->name, symbol->name))
			place_symbol(loader, symbol, variables.at[at]->target);
	}
	fill_section(loader);
}
