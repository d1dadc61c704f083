/* The text report is drawn from the JSON one, so that they agree. */
#include "bytecode/inspect/inspect.h"

#include <string.h>

#include "base/error.h"
#include "bytecode/inspect/describe.h"

static const char *string_of(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static long long number_of(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

/* Prints the type that @key of @owner refers to, in brackets, if there is one. */
static void print_type(FILE *out, const json_t *types, const json_t *owner, const char *key)
{
	const json_t *outer = json_object_get(types, string_of(owner, key)), *type = outer;
	const char *kind, *name;

	if (!outer)
		return;
	while (json_object_get(type, "count"))
		type = json_object_get(types, string_of(type, "type"));
	kind = string_of(type, "kind");
	name = string_of(type, "name");
	if (!*name)
		fprintf(out, " (%s", kind);
	else if (json_object_get(type, "members") || json_object_get(type, "values"))
		fprintf(out, " (%s %s", kind, name);
	else
		fprintf(out, " (%s", name);
	for (; outer != type; outer = json_object_get(types, string_of(outer, "type")))
		fprintf(out, "[%lld]", number_of(outer, "count"));
	fputc(')', out);
}

static void print_names(FILE *out, const json_t *program, const char *key, size_t first)
{
	const json_t *names = json_object_get(program, key);

	if (json_array_size(names) <= first)
		return;
	fprintf(out, "    %s:", key);
	for (size_t i = first; i < json_array_size(names); i++)
		fprintf(out, "%s %s", i > first ? "," : "",
			json_string_value(json_array_get(names, i)));
	fputc('\n', out);
}

static void print_program(FILE *out, const json_t *types UNUSED, const json_t *program)
{
	fprintf(out, "  %s: %s, section %s, %lld instructions\n", string_of(program, "name"),
		string_of(program, "type") ?: "no known type", string_of(program, "section"),
		number_of(program, "instructions"));
	print_names(out, program, "functions", 1);
	print_names(out, program, "helpers", 0);
	print_names(out, program, "maps", 0);
	print_names(out, program, "unsupported", 0);
}

static void print_shape(FILE *out, const json_t *types, const json_t *map)
{
	fprintf(out, "%s, ", string_of(map, "kind"));
	if (number_of(map, "max_entries"))
		fprintf(out, "max_entries %lld", number_of(map, "max_entries"));
	else
		fputs("max_entries not set", out);
	fprintf(out, ", %lld-byte key", number_of(map, "key_size"));
	print_type(out, types, map, "key_type");
	fprintf(out, ", %lld-byte value", number_of(map, "value_size"));
	print_type(out, types, map, "value_type");
	if (number_of(map, "flags"))
		fprintf(out, ", flags %#llx", number_of(map, "flags"));
	fputc('\n', out);
}

static void print_map(FILE *out, const json_t *types, const json_t *map)
{
	const json_t *inner = json_object_get(map, "inner"), *slots = json_object_get(map, "slots");

	fprintf(out, "  %s: ", string_of(map, "name"));
	if (json_is_true(json_object_get(map, "section")))
		fprintf(out, "data section, %lld bytes\n", number_of(map, "value_size"));
	else
		print_shape(out, types, map);
	if (json_is_object(inner)) {
		fputs("    holds: ", out);
		print_shape(out, types, inner);
	}
	for (size_t i = 0; i < json_array_size(slots); i++) {
		const json_t *slot = json_array_get(slots, i);

		fprintf(out, "    [%lld] = %s\n", number_of(slot, "key"),
			string_of(slot, "map") ?: string_of(slot, "program"));
	}
}

static void print_global(FILE *out, const json_t *types, const json_t *global)
{
	fprintf(out, "  %s: %lld-byte %s", string_of(global, "name"), number_of(global, "size"),
		json_is_true(json_object_get(global, "constant")) ? "constant" : "variable");
	print_type(out, types, global, "type");
	fprintf(out, " at %s+%lld\n", string_of(global, "map"), number_of(global, "offset"));
}

static void print_list(FILE *out, const json_t *description, const char *key,
		       void (*print)(FILE *out, const json_t *types, const json_t *item))
{
	const json_t *items = json_object_get(description, key);

	fprintf(out, "%s:%s\n", key, json_array_size(items) ? "" : " none");
	for (size_t i = 0; i < json_array_size(items); i++)
		print(out, json_object_get(description, "types"), json_array_get(items, i));
}

int object_inspect(struct object *object, bool as_json, FILE *out, struct kelp_error *error)
{
	json_t *description;
	int err = object_describe(object, &description, error);

	if (err)
		return err;
	if (!as_json) {
		print_list(out, description, "programs", print_program);
		print_list(out, description, "maps", print_map);
		print_list(out, description, "globals", print_global);
	} else if (json_dumpf(description, out, JSON_INDENT(2)) || fputc('\n', out) == EOF) {
		err = error_set(error, KELP_ERROR_SYSTEM, -EIO, "cannot write the report");
	}
	json_decref(description);
	return err;
}
