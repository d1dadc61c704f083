/*
 * Classes and roots, for an object that calls the heap: from BTF, or as assembly
 * declares them. In any other object a pointer member stays a plain number.
 */
#include "bytecode/load/loader.h"

#include <linux/bpf.h>
#include <string.h>

#include "bytecode/btf.h"
#include "bytecode/abi/externs.h"

enum { MAX_VISITS = 1 << 24 };

struct survey {
	struct loader *loader;
	const struct btf *btf;
	u32 *class_of; /* by BTF id, or 0 */
	u32 visits, runs;
	/* What is being laid out. */
	const char *owner;
	ref_layout *refs;
};

static void classes_begin(struct loader *loader)
{
	struct object *object = loader->object;

	for (u32 id = object->classes.count; id < CLS_FIRST_DECLARED; id++)
		vec_push(loader->arena, &object->classes, { .name = builtin_class_name(id) });
}

int class_named(const struct object *object, const char *name)
{
	for (u32 id = 0; id < MAX(object->classes.count, CLS_FIRST_DECLARED); id++)
		if (!strcmp(name, id < CLS_FIRST_DECLARED ? builtin_class_name(id) :
							    object->classes.at[id].name))
			return (int)id;
	return -1;
}

u32 class_add(struct loader *loader, struct class_def def)
{
	struct object *object = loader->object;

	classes_begin(loader);
	if (object->classes.count == MAX_CLASSES)
		load_limit(loader, "more than %d classes", MAX_CLASSES - CLS_FIRST_DECLARED);
	if (def.size > MAX_CLASS_SIZE)
		load_limit(loader, "class %s has %u bytes; the limit is %d, so use an array",
			   def.name, def.size, MAX_CLASS_SIZE);
	vec_push(loader->arena, &object->classes, def);
	return object->classes.count - 1;
}

/* What a pointer to the type @id may hold. Only a structure makes a class. */
static u32 class_for(struct survey *survey, u32 id)
{
	struct loader *loader = survey->loader;
	const u32 base = survey->btf->types.at[id].base;
	const struct type *type = &survey->btf->types.at[base];
	const char *name = type->name;
	int namesake;

	if (survey->class_of[base])
		return survey->class_of[base];
	if (type->kind != BTF_KIND_STRUCT && type->kind != BTF_KIND_FWD)
		return CLS_VALUE;
	namesake = class_named(loader->object, name);
	survey->visits += loader->object->classes.count / 16;
	if (namesake >= 0 && namesake < CLS_FIRST_DECLARED)
		return (u32)namesake;
	if (type->kind == BTF_KIND_FWD)
		return CLS_VALUE;
	if (namesake >= 0 || !*name)
		name = arena_printf(loader->arena, "%s.%u", *name ? name : "struct", base);
	survey->class_of[base] = class_add(
		loader, (struct class_def){ .name = name, .size = type->size, .type = base });
	return survey->class_of[base];
}

static void add_run(struct survey *survey, struct ref_run run)
{
	ref_layout *refs = survey->refs;

	if (run.offset % WORD_SIZE)
		load_fail(survey->loader,
			  "%s has a reference at offset %u, which is not a multiple of %d",
			  survey->owner, run.offset, WORD_SIZE);
	if (refs->count && ref_run_end(&vec_last(refs)) == run.offset &&
	    vec_last(refs).class_id == run.class_id) {
		vec_last(refs).count += run.count;
		return;
	}
	if (++survey->runs > MAX_REF_RUNS)
		load_limit(survey->loader, "more than %d separate groups of references",
			   MAX_REF_RUNS);
	vec_push(survey->loader->arena, refs, run);
}

/* Adds the references of a value of type @id at @offset, and says whether it has any. */
static bool lay_out(struct survey *survey, u32 id, u32 offset)
{
	const struct type *type = btf_resolve(survey->btf, id), *element;
	bool has_refs = false;

	if (++survey->visits > MAX_VISITS)
		load_limit(survey->loader, "the type of %s has too many members", survey->owner);
	switch (type->kind) {
	case BTF_KIND_PTR:
		add_run(survey, (struct ref_run){ offset, 1, class_for(survey, type->target) });
		return true;
	case BTF_KIND_ARRAY:
		element = btf_resolve(survey->btf, type->target);
		for (u32 i = 0; i < type->count && (!i || has_refs); i++)
			has_refs = lay_out(survey, type->target, offset + i * element->size);
		return has_refs;
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		for (const struct type_member *member = type->members;
		     member && member < type->members + type->count; member++)
			has_refs |= !member->bits && lay_out(survey, member->type,
							     offset + (u32)(member->value / 8));
		if (has_refs && type->kind == BTF_KIND_UNION)
			load_fail(
				survey->loader,
				"%s has a reference in a union; make it a member of its own, or a kelp_value",
				survey->owner);
		return has_refs;
	default:
		return false;
	}
}

static void start(struct survey *survey, const char *kind, const char *name, ref_layout *refs)
{
	survey->owner = arena_printf(survey->loader->arena, "%s %s", kind, name);
	survey->refs = refs;
}

/* clang gives kelp_new() a BTF id, which becomes the number of the class. */
static void name_classes(struct survey *survey)
{
	struct code *code = survey->loader->object->code;

	vec_for_each(use, &survey->loader->type_uses) {
		struct insn *insn =
			&code->insns
				 .at[survey->loader->sections.at[use->section].first + use->slot];

		insn->imm = (s32)class_for(survey, use->type);
	}
}

static void lay_out_roots(struct survey *survey)
{
	struct object *object = survey->loader->object;

	vec_for_each(map, &object->maps) {
		start(survey, "a value of map", map->name, &map->refs);
		/* The value type of these describes events. */
		if (map->value_type && !map_kind_has(map->kind, MAP_OF_EVENTS))
			lay_out(survey, map->value_type, 0);
	}
	vec_for_each(global, &object->globals) {
		struct map_def *section = &object->maps.at[global->map];

		start(survey, "global", global->name, &section->refs);
		if (global->type && !section->is_constant)
			lay_out(survey, global->type, global->offset);
	}
}

/* Laying out one class may add others, which moves them all. */
static void lay_out_classes(struct survey *survey)
{
	struct object *object = survey->loader->object;

	for (u32 id = CLS_FIRST_DECLARED; id < object->classes.count; id++) {
		const struct class_def def = object->classes.at[id];
		ref_layout *refs = arena_new(survey->loader->arena, ref_layout, 1);

		start(survey, "class", def.name, refs);
		if (def.type)
			lay_out(survey, def.type, 0);
		object->classes.at[id].refs = *refs;
	}
}

/* Finds what a .ref or a .root names, and the bytes @begin..@end that it has there. */
static void start_declared(struct survey *survey, const struct declared_ref *ref, u32 *begin,
			   u32 *end)
{
	struct object *object = survey->loader->object;
	const int id = ref->is_root ? -1 : class_named(object, ref->owner);

	survey->visits += (object->classes.count + object->maps.count + object->globals.count) / 16;
	if (survey->visits > MAX_VISITS)
		load_limit(survey->loader, "too many references are declared");
	*begin = 0;
	if (id >= CLS_FIRST_DECLARED) {
		*end = object->classes.at[id].size;
		start(survey, "class", ref->owner, &object->classes.at[id].refs);
		return;
	}
	vec_for_each(map, &object->maps) {
		if (ref->is_root && !strcmp(map->name, ref->owner)) {
			*end = map->value_size;
			start(survey, "a value of map", ref->owner, &map->refs);
			return;
		}
	}
	vec_for_each(global, &object->globals) {
		if (ref->is_root && !strcmp(global->name, ref->owner)) {
			*begin = global->offset;
			*end = global->offset + global->size;
			start(survey, "global", ref->owner, &object->maps.at[global->map].refs);
			return;
		}
	}
	load_fail(survey->loader, "there is no %s called %s",
		  ref->is_root ? "map or global" : "class", ref->owner);
}

static void add_declared(struct survey *survey)
{
	struct loader *loader = survey->loader;

	vec_for_each(ref, &loader->declared_refs) {
		const int id = class_named(loader->object, ref->class_name);
		u32 begin, end;

		loader->line = ref->line;
		start_declared(survey, ref, &begin, &end);
		if (id < 0)
			load_fail(loader, "there is no class called %s", ref->class_name);
		if (!ref->count || ref->offset + (u64)ref->count * WORD_SIZE > end - begin)
			load_fail(loader, "the references do not fit in %s", survey->owner);
		add_run(survey, (struct ref_run){ begin + ref->offset, ref->count, (u32)id });
	}
	loader->line = 0;
}

static int by_offset(const void *a, const void *b)
{
	return ORDER(((const struct ref_run *)a)->offset, ((const struct ref_run *)b)->offset);
}

static void settle(struct loader *loader, const char *name, ref_layout *refs, u32 size)
{
	u64 end = 0;

	vec_sort(refs, by_offset);
	vec_for_each(run, refs) {
		if (run->offset < end)
			load_fail(loader, "two references overlap at offset %u of %s", run->offset,
				  name);
		end = run->offset + (u64)run->count * WORD_SIZE;
	}
	if (end > size)
		load_fail(loader, "a reference lies outside %s", name);
}

static void settle_map(struct loader *loader, struct map_def *map)
{
	settle(loader, map->name, &map->refs, map->value_size);
	if (!map->refs.count)
		return;
	if (map->is_constant || map_kind(map->kind)->content != CONTENT_WRITABLE || !map->key_size)
		load_fail(loader,
			  "%s cannot hold references; globals, arrays, hash maps and tries can",
			  map->name);
	if (map->lock_offset >= 0 && refs_within(&map->refs, (u64)map->lock_offset,
						 map->lock_offset + sizeof(struct bpf_spin_lock)))
		load_fail(loader, "the lock of %s overlaps a reference", map->name);
}

static bool calls_heap(const struct code *code)
{
	vec_for_each(insn, &code->insns) {
		const struct helper *helper = helper_called_by(*insn);

		if (helper && helper->flags & HELPER_USES_HEAP)
			return true;
	}
	return false;
}

void load_classes(struct loader *loader)
{
	struct object *object = loader->object;
	struct survey survey = { .loader = loader, .btf = object->btf };

	if (!calls_heap(object->code) && !object->classes.count && !loader->declared_refs.count)
		return;
	classes_begin(loader);
	if (object->btf) {
		survey.class_of = arena_new(loader->arena, u32, object->btf->types.count);
		name_classes(&survey);
		lay_out_roots(&survey);
		lay_out_classes(&survey);
	}
	add_declared(&survey);
	vec_for_each(def, &object->classes)
		settle(loader, def->name, &def->refs, def->size);
	vec_for_each(map, &object->maps)
		settle_map(loader, map);
}
