/* kelp's own directives, which declare maps, classes and references. */
#include "bytecode/asm/assembler.h"

#include <string.h>

static u32 expect_map_kind(struct assembler *as)
{
	u64 number;

	for (u32 kind = map_kind_after(0); kind; kind = map_kind_after(kind))
		if (scan_text(&as->at, map_kind(kind)->name))
			return kind;
	if (!scan_digits(&as->at, &number) || number > UINT32_MAX)
		fail_expecting(as, "a map kind such as hash or array");
	return number;
}

static const struct map_def *expect_earlier_map(struct assembler *as)
{
	const char *name = copy_name(as, expect_name(as));

	vec_for_each(shape, &as->shapes)
		if (!strcmp(shape->name, name))
			return shape;
	asm_fail(as, "no map called %s is declared before this line", name);
}

static void scan_map_attribute(struct assembler *as, struct map_def *def)
{
	static const char *const names[] = { "key",  "value", "entries", "flags",
					     "lock", "timer", "extra",	 "inner" };
	u32 *const fields[] = { &def->key_size, &def->value_size,	  &def->max_entries,
				&def->flags,	(u32 *)&def->lock_offset, &def->timer_offset,
				&def->extra };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!scan_text(&as->at, names[i]))
			continue;
		if (!scan_text(&as->at, "="))
			fail_expecting(as, "=");
		if (i < ARRAY_SIZE(fields))
			*fields[i] = expect_count(as);
		else
			def->inner = expect_earlier_map(as);
		def->has_timer |= !strcmp(names[i], "timer");
		if (def->inner && def->inner->inner)
			asm_fail(as, "a map of maps cannot hold maps of maps");
		return;
	}
	fail_expecting(as, "key, value, entries, flags, lock, timer, extra or inner");
}

void declare_map(struct assembler *as, u32 is_made)
{
	struct map_def def = { .name = copy_name(as, expect_name(as)), .lock_offset = -1 };

	expect_comma(as);
	def.kind = expect_map_kind(as);
	while (scan_text(&as->at, ","))
		scan_map_attribute(as, &def);
	if (def.lock_offset != -1 &&
	    (def.lock_offset < 0 || def.lock_offset % 4 || def.lock_offset + 4ULL > def.value_size))
		asm_fail(as, "a lock takes 4 aligned bytes inside the value");
	if (as->shapes.count == 2 * MAX_MAPS)
		load_limit(as->loader, "more than %d maps", MAX_MAPS);
	map_def_resize(&def, def.max_entries);
	vec_push(as->arena, &as->shapes, def);
	if (is_made)
		define_symbol(as, def.name, SECTION_DECLARED_MAP, map_add(as->loader, def));
}

void declare_slot(struct assembler *as, u32 unused UNUSED)
{
	const char *name = copy_name(as, expect_name(as));
	const struct object *object = as->loader->object;
	struct pending_slot slot = { 0 };

	while (slot.map < object->maps.count && strcmp(object->maps.at[slot.map].name, name) != 0)
		slot.map++;
	if (slot.map == object->maps.count)
		asm_fail(as, "no map called %s is declared before this line", name);
	expect_comma(as);
	slot.key = expect_count(as);
	expect_comma(as);
	add_use(as, USE_IN_SLOT, expect_name(as), 0);
	vec_last(&as->uses).offset = as->loader->slots.count;
	slot_add(as->loader, slot);
}

void declare_class(struct assembler *as, u32 unused UNUSED)
{
	struct class_def def = { .name = copy_name(as, expect_name(as)) };

	if (class_named(as->loader->object, def.name) >= 0)
		asm_fail(as, "there is already a class called %s", def.name);
	expect_comma(as);
	def.size = expect_count(as);
	class_add(as->loader, def);
}

void declare_ref(struct assembler *as, u32 is_root)
{
	struct declared_ref ref = { .owner = copy_name(as, expect_name(as)),
				    .line = as->loader->line,
				    .is_root = is_root };

	expect_comma(as);
	ref.offset = expect_count(as);
	expect_comma(as);
	ref.class_name = copy_name(as, expect_name(as));
	ref.count = scan_text(&as->at, ",") ? expect_count(as) : 1;
	if (as->loader->declared_refs.count == MAX_REF_RUNS)
		load_limit(as->loader, "more than %d declarations of references", MAX_REF_RUNS);
	vec_push(as->arena, &as->loader->declared_refs, ref);
}
