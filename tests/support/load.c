#include "tests/support/load.h"

#include "bytecode/inspect/listing.h"
#include "tests/support/test.h"

void load_bytes(struct object *object, enum source_format format, const void *bytes, size_t size)
{
	struct kelp_error error;

	if (object_load(object, format, "test", bytes, size, &error))
		fail_msg("%s", error.message);
}

void load_text(struct object *object, const char *assembly)
{
	load_bytes(object, FORMAT_ASSEMBLY, assembly, strlen(assembly));
}

void load_path(struct object *object, enum source_format format, const char *path)
{
	size_t size;
	char *bytes = read_whole_file(path, &size);

	load_bytes(object, format, bytes, size);
	free(bytes);
}

const struct program *link_named(struct object *object, const char *name)
{
	const struct program *program = NULL;
	struct kelp_error error;
	const int entry = object_find_entry(object, name, &error);

	if (entry < 0 || object_link_unchecked(object, entry, &program, &error))
		fail_msg("%s", error.message);
	return program;
}

const struct map_def *map_named(const struct object *object, const char *name)
{
	vec_for_each(map, &object->maps)
		if (!strcmp(map->name, name))
			return map;
	fail_msg("no map called %s", name);
	return NULL;
}

const struct global *global_named(const struct object *object, const char *name)
{
	vec_for_each(global, &object->globals)
		if (!strcmp(global->name, name))
			return global;
	fail_msg("no global called %s", name);
	return NULL;
}

void assert_load_fails(enum source_format format, const void *bytes, size_t size, const char *cause)
{
	struct kelp_error error;
	struct object object;

	if (!object_load(&object, format, "test", bytes, size, &error))
		fail_msg("it loads, but should fail with \"%s\"", cause);
	object_release(&object);
	assert_int_equal(error.kind, KELP_ERROR_INPUT);
	assert_contains(error.message, cause);
}

void assert_same_insns(const struct program *a, const struct program *b)
{
	assert_int_equal(a->insns.count, b->insns.count);
	assert_memory_equal(a->insns.at, b->insns.at, a->insns.count * sizeof(struct insn));
}

char *listing_of(const struct program *program)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_non_null(out);
	assert_int_equal(program_list(program, out, NULL), 0);
	assert_int_equal(fclose(out), 0);
	return text;
}

void assert_listing_reads_back(const struct program *program)
{
	char *text = listing_of(program);
	struct object again;

	load_text(&again, text);
	assert_same_insns(link_named(&again, NULL), program);
	assert_int_equal(again.entries.at[0].type, program->type);
	assert_int_equal(again.maps.count, program->object->maps.count);
	for (u32 i = 0; i < again.maps.count; i++) {
		const struct map_def *a = &again.maps.at[i], *b = &program->object->maps.at[i];

		assert_string_equal(a->name, b->name);
		assert_memory_equal(&a->kind, &b->kind,
				    offsetof(struct map_def, key_type) -
					    offsetof(struct map_def, kind));
		assert_int_equal(a->lock_offset == b->lock_offset || a->is_section, true);
		for (u32 at = 0; a->is_section && at < a->value_size; at++)
			assert_int_equal(a->initial ? a->initial[at] : 0,
					 b->initial ? b->initial[at] : 0);
	}
	object_release(&again);
	free(text);
}
