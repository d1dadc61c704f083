#include "bytecode/load/loader.h"

#include <string.h>

#include "bytecode/text.h"

struct load_job {
	struct loader loader;
	struct object_source source;
};

static void read_instructions(struct loader *loader, const u8 *bytes, size_t size)
{
	struct section *text = section_add(loader, ".text", true);

	if (size % sizeof(struct insn))
		load_fail(loader, "%zu bytes are not a whole number of 8-byte instructions", size);
	text->bytes = arena_copy(loader->arena, bytes, size);
	text->size = size;
}

static const char *licence_of(const struct loader *loader)
{
	const struct section *section = section_find(loader, "license");
	const char *text = section ? (const char *)section->bytes : NULL;

	if (text)
		return text_copy(loader->arena, text, strnlen(text, MIN(section->size, MAX_NAME)));
	return loader->object->format == FORMAT_ELF ? "" : NULL;
}

static int load(void *arg)
{
	static void (*const readers[])(struct loader *, const u8 *, size_t) = {
		[FORMAT_ELF] = read_elf,
		[FORMAT_ASSEMBLY] = read_assembly,
		[FORMAT_INSTRUCTIONS] = read_instructions,
		[FORMAT_CLASSIC] = read_classic,
		[FORMAT_COMPILED] = read_compiled,
	};
	struct load_job *job = arg;
	const struct object_source *source = &job->source;
	struct loader *loader = &job->loader;
	struct object *object = loader->object;

	object->name = text_copy(loader->arena, source->name, strlen(source->name));
	object->code = arena_new(loader->arena, struct code, 1);
	if (!source->size)
		load_fail(loader, "the file is empty");
	if (source->size > MAX_SOURCE_BYTES)
		load_limit(loader, "the file is larger than %d MiB", MAX_SOURCE_BYTES >> 20);
	section_add(loader, "", false);
	if (object->format == FORMAT_BUNDLE) {
		load_bundle(loader, source->bytes, source->size);
		return 0;
	}
	readers[object->format](loader, source->bytes, source->size);
	object->licence = licence_of(loader);
	symbols_index(loader);
	load_types(loader);
	load_target(loader, source->btf, source->btf_size);
	load_kconfig(loader);
	load_maps(loader);
	load_data(loader);
	load_btf_ext(loader);
	load_code(loader);
	load_classes(loader);
	load_entries(loader);
	load_slots(loader);
	load_unoptimised(loader);
	load_jump_tables(loader);
	load_arguments(loader);
	return 0;
}

static int guard_object(void *arg)
{
	struct load_job *job = arg;

	return arena_try(job->loader.arena, load, job, job->loader.error);
}

int object_load_source(struct object *object, const struct object_source *source,
		       struct kelp_error *error)
{
	struct arena scratch = { 0 };
	struct load_job job = {
		.loader = { .object = object,
			    .arena = &object->arena,
			    .scratch = &scratch,
			    .error = error },
		.source = *source,
	};
	int err;

	job.source.name = source->name ?: "program";
	*object = (struct object){ .format = source->format };
	if ((u32)source->format > FORMAT_BUNDLE)
		return error_input(error, "%s: unknown format", job.source.name);
	err = arena_try(&scratch, guard_object, &job, error);
	arena_release(&scratch);
	/* A failure of the scratch arena leaves the object's from within. */
	object->arena.escape = NULL;
	return err;
}

int object_load(struct object *object, enum source_format format, const char *name,
		const void *bytes, size_t size, struct kelp_error *error)
{
	const struct object_source source = {
		.format = format, .name = name, .bytes = bytes, .size = size
	};

	return object_load_source(object, &source, error);
}

void object_release(struct object *object)
{
	arena_release(&object->arena);
	*object = (struct object){ 0 };
}

struct setting_job {
	struct object *object;
	const struct kelp_setting *setting;
	struct kelp_error *error;
};

static int set_global(void *arg)
{
	const struct setting_job *job = arg;
	const struct kelp_setting *setting = job->setting;
	struct object *object = job->object;

	vec_for_each(global, &object->globals) {
		struct map_def *section = &object->maps.at[global->map];

		if (strcmp(global->name, setting->name) != 0)
			continue;
		if (setting->size != global->size)
			return error_input(job->error, "%s: global %s has %u bytes, not %zu",
					   object->name, global->name, global->size, setting->size);
		if (!section->initial)
			section->initial = arena_alloc(&object->arena, section->value_size, 1);
		memcpy(section->initial + global->offset, setting->value, global->size);
		global->lacks_value = false;
		return 0;
	}
	error_set(job->error, KELP_ERROR_INPUT, -ENOENT,
		  "%s has no global called %s; it has:", object->name, setting->name);
	vec_for_each(global, &object->globals)
		error_append(job->error, " %s", global->name);
	error_append(job->error, "%s", object->globals.count ? "" : " none");
	return -ENOENT;
}

static int resize_map(struct object *object, const struct kelp_setting *setting,
		      struct kelp_error *error)
{
	u32 resizable = 0;

	vec_for_each(map, &object->maps) {
		if (map->is_section || strcmp(map->name, setting->name) != 0)
			continue;
		if (!setting->size || setting->size > UINT32_MAX)
			return error_input(error, "%s: map %s cannot have %zu entries",
					   object->name, map->name, setting->size);
		map_def_resize(map, setting->size);
		return 0;
	}
	error_set(error, KELP_ERROR_INPUT, -ENOENT,
		  "%s has no map called %s; it has:", object->name, setting->name);
	vec_for_each(map, &object->maps) {
		if (!map->is_section) {
			error_append(error, " %s", map->name);
			resizable++;
		}
	}
	error_append(error, "%s", resizable ? "" : " none");
	return -ENOENT;
}

int object_apply(struct object *object, const struct kelp_setting *setting,
		 struct kelp_error *error)
{
	struct setting_job job = { object, setting, error };

	if (!setting->name)
		return error_input(error, "a setting has no name");
	if (!setting->value)
		return resize_map(object, setting, error);
	return arena_try(&object->arena, set_global, &job, error);
}

static bool is_named(const struct entry_point *entry, const char *name)
{
	return !name || !strcmp(entry->name, name);
}

static bool is_likely(const struct entry_point *entry, const char *section)
{
	return section ? !strcmp(entry->section, section) : !entry->in_slot && !entry->foreign_type;
}

static bool is_likely_and_global(const struct entry_point *entry, const char *section)
{
	return is_likely(entry, section) && !entry->is_static;
}

/* The only entry that matches, or -1. */
static int only_entry(const struct object *object, const char *name,
		      bool (*matches)(const struct entry_point *, const char *))
{
	int found = -1;

	vec_for_each(entry, &object->entries) {
		if (!matches(entry, name))
			continue;
		if (found >= 0)
			return -1;
		found = (int)(entry - object->entries.at);
	}
	return found;
}

int object_find_entry(const struct object *object, const char *name, struct kelp_error *error)
{
	int entry =
		!name && object->format == FORMAT_BUNDLE ? 0 : only_entry(object, name, is_named);

	if (entry < 0)
		entry = only_entry(object, name, is_likely);
	if (entry < 0)
		entry = only_entry(object, name, is_likely_and_global);
	if (entry >= 0)
		return entry;
	if (name)
		entry = error_set(error, KELP_ERROR_INPUT, -ENOENT,
				  "%s has no program called %s; it has:", object->name, name);
	else
		entry = error_input(error,
				    "%s has %u programs; choose one with --program:", object->name,
				    object->entries.count);
	vec_for_each(listed, &object->entries)
		error_append(error, " %s", listed->name);
	return entry;
}

const struct function *program_function(const struct program *program, s64 pc)
{
	const u32 at = vec_partition(function, &program->functions, function->start < pc);

	if (at == program->functions.count || program->functions.at[at].start != pc)
		return NULL;
	return &program->functions.at[at];
}

const struct source_line *program_line(const struct program *program, u32 pc)
{
	const u32 after = vec_partition(line, &program->lines, line->pc <= pc);
	const struct source_line *line = after ? &program->lines.at[after - 1] : NULL;

	return line && line->line ? line : NULL;
}

const struct unresolved *program_unresolved(const struct program *program, u32 pc)
{
	const u32 at = vec_partition(item, &program->unresolved, item->pc < pc);

	if (at == program->unresolved.count || program->unresolved.at[at].pc != pc)
		return NULL;
	return &program->unresolved.at[at];
}
