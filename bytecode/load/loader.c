/* What readers and passes share: failing, and finding sections and symbols. */
#include "bytecode/load/loader.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "bytecode/text.h"

void load_stop(struct loader *loader, int code, const char *format, ...)
{
	char cause[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	text_clean(cause, strlen(cause));
	error_set(loader->error, KELP_ERROR_INPUT, code, "%s", loader->object->name);
	if (loader->line)
		error_append(loader->error, ":%u", loader->line);
	error_append(loader->error, ": %s", cause);
	arena_fail(loader->arena, code);
}

bool names_data_section(const char *name)
{
	return text_has_stem(name, ".data", ".") || text_has_stem(name, ".rodata", ".") ||
	       text_has_stem(name, ".bss", ".") || !strcmp(name, KCONFIG_SECTION);
}

static enum section_role role_by_name(const char *name)
{
	if (names_data_section(name))
		return ROLE_DATA;
	if (text_has_stem(name, "maps", "/"))
		return ROLE_LEGACY_MAPS;
	return strcmp(name, ".maps") ? ROLE_OTHER : ROLE_BTF_MAPS;
}

struct section *section_add(struct loader *loader, const char *name, bool is_code)
{
	if (loader->sections.count == MAX_SECTIONS)
		load_limit(loader, "more than %d sections", MAX_SECTIONS - 1);
	vec_push(loader->arena, &loader->sections,
		 { .name = name,
		   .role = is_code ? ROLE_CODE : role_by_name(name),
		   .is_read_only =
			   text_starts_with(name, ".rodata") || !strcmp(name, KCONFIG_SECTION) });
	return &vec_last(&loader->sections);
}

bool may_hold_data(const struct section *section)
{
	/* These mean something else to libbpf. */
	static const char *const special[] = { ".BTF", ".addr_space", JUMP_TABLE_SECTION, ".ksyms",
					       ".struct_ops" };

	for (size_t i = 0; i < ARRAY_SIZE(special); i++)
		if (text_has_stem(section->name, special[i], "."))
			return false;
	return section->role == ROLE_DATA || (section->role == ROLE_OTHER && *section->name);
}

struct section *section_find(const struct loader *loader, const char *name)
{
	for (u32 i = SECTION_UNDEFINED + 1; i < loader->sections.count; i++)
		if (!strcmp(loader->sections.at[i].name, name))
			return &loader->sections.at[i];
	return NULL;
}

static u64 place(u32 section, u64 offset)
{
	return (u64)section << 33 | MIN(offset, BIT(32));
}

static int by_place(const void *left, const void *right)
{
	const struct symbol *a = *(struct symbol *const *)left, *b = *(struct symbol *const *)right;

	return ORDER(place(a->section, a->offset), place(b->section, b->offset)) ?:
		       ORDER(b->is_global, a->is_global)			 ?:
		       ORDER(b->is_function, a->is_function)			 ?:
		       ORDER(b->size, a->size)					 ?:
										   ORDER(a, b);
}

static int by_name(const void *left, const void *right)
{
	const struct symbol *a = *(struct symbol *const *)left, *b = *(struct symbol *const *)right;

	return strcmp(a->name, b->name) ?: ORDER(a, b);
}

void symbols_index(struct loader *loader)
{
	loader->placed.at = arena_new(loader->arena, struct symbol *, loader->symbols.count);
	loader->named.at = arena_new(loader->arena, struct symbol *, loader->symbols.count);
	loader->placed.count = loader->named.count = 0;
	vec_for_each(symbol, &loader->symbols) {
		if (symbol->section == SECTION_UNDEFINED || !*symbol->name)
			continue;
		loader->named.at[loader->named.count++] = symbol;
		if (!symbol->is_temporary)
			loader->placed.at[loader->placed.count++] = symbol;
	}
	vec_sort(&loader->placed, by_place);
	vec_sort(&loader->named, by_name);
}

struct symbol *symbol_named(const struct loader *loader, const char *name)
{
	const u32 at = vec_partition(symbol, &loader->named, strcmp((*symbol)->name, name) < 0);

	if (at == loader->named.count || strcmp(loader->named.at[at]->name, name) != 0)
		return NULL;
	return loader->named.at[at];
}

u32 symbols_from(const struct loader *loader, u32 section, u64 offset)
{
	return vec_partition(symbol, &loader->placed,
			     place((*symbol)->section, (*symbol)->offset) < place(section, offset));
}

struct symbol *symbol_at(const struct loader *loader, u32 section, u64 offset)
{
	const u32 at = symbols_from(loader, section, offset);
	struct symbol *symbol = at < loader->placed.count ? loader->placed.at[at] : NULL;

	return symbol && symbol->section == section && symbol->offset == offset ? symbol : NULL;
}

struct symbol *symbol_before(const struct loader *loader, u32 section, u64 offset)
{
	const u32 after = symbols_from(loader, section, MIN(offset, UINT32_MAX) + 1);
	const struct symbol *last = after ? loader->placed.at[after - 1] : NULL;

	return last && last->section == section ? symbol_at(loader, section, last->offset) : NULL;
}

u32 symbol_extent(struct loader *loader, const struct symbol *symbol)
{
	const struct section *section = &loader->sections.at[symbol->section];
	const u32 next = symbols_from(loader, symbol->section, symbol->offset + 1ULL);

	if ((u64)symbol->offset + symbol->size > section->size)
		load_fail(loader, "%s lies outside section %s", symbol->name, section->name);
	if (symbol->size)
		return symbol->size;
	if (next < loader->placed.count && loader->placed.at[next]->section == symbol->section)
		return MIN(loader->placed.at[next]->offset, section->size) - symbol->offset;
	return section->size - symbol->offset;
}
