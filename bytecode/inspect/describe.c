/*
 * Jansson's constructors return NULL when memory runs out, and its containers
 * refuse a NULL item, so a failure anywhere surfaces where it is inserted.
 */
#include "bytecode/inspect/describe.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/bitset.h"
#include "base/error.h"
#include "bytecode/btf.h"
#include "bytecode/code.h"
#include "bytecode/abi/context.h"
#include "bytecode/abi/helpers.h"
#include "bytecode/abi/map_kinds.h"

enum {
	/* A type is opaque if a walk over one value would visit more nodes than these allow. */
	NODES_PER_BYTE = 64,
	EXTRA_NODES = 4096,
	MAX_ITEMS = 1 << 20,	     /* in all lists together */
	MAX_INITIAL_BYTES = 1 << 25, /* of all globals together, which may overlap */
};

struct describer {
	struct object *object;
	struct kelp_error *error;
	int err; /* the first failure sticks */
	u32 items;
	u64 initial_bytes;
	u64 *wanted; /* the types that have been referred to */
	u32 *pending, pending_count;
};

static void check(struct describer *d, int failed)
{
	if (failed && !d->err)
		d->err = error_no_memory(d->error);
	if ((++d->items > MAX_ITEMS || d->initial_bytes > MAX_INITIAL_BYTES) && !d->err)
		d->err = error_limit(
			d->error,
			"%s is too large to describe: over %d items or %d MiB of initial values",
			d->object->name, MAX_ITEMS, MAX_INITIAL_BYTES >> 20);
}

static void append(struct describer *d, json_t *list, json_t *item)
{
	check(d, json_array_append_new(list, item));
}

static void put(struct describer *d, json_t *object, const char *key, json_t *value)
{
	check(d, json_object_set_new(object, key, value));
}

static u32 want_type(struct describer *d, u32 id)
{
	id = btf_unqualified(d->object->btf, id);
	if (!bitset_has(d->wanted, id))
		d->pending[d->pending_count++] = id;
	bitset_add(d->wanted, id);
	return id;
}

static json_t *refer_to(struct describer *d, u32 id)
{
	return json_sprintf("%u", want_type(d, id));
}

static json_t *refer_or_null(struct describer *d, u32 id)
{
	return id ? refer_to(d, id) : json_null();
}

static const char *kind_of(const struct type *type)
{
	static const char *const names[] = {
		[BTF_KIND_INT] = "int",	    [BTF_KIND_PTR] = "pointer",
		[BTF_KIND_ARRAY] = "array", [BTF_KIND_STRUCT] = "struct",
		[BTF_KIND_UNION] = "union", [BTF_KIND_ENUM] = "enum",
		[BTF_KIND_FLOAT] = "float", [BTF_KIND_TYPEDEF] = "typedef",
	};

	if (type->kind >= ARRAY_SIZE(names) || type->nodes == UINT32_MAX ||
	    type->nodes > (u64)type->size * NODES_PER_BYTE + EXTRA_NODES ||
	    (type->kind == BTF_KIND_ENUM && !type->size))
		return NULL;
	for (u32 i = 0; type->members && i < type->count; i++)
		if (type->members[i].bits > 64)
			return NULL;
	return names[type->kind];
}

static json_t *describe_members(struct describer *d, const struct type *type)
{
	json_t *members = json_array();

	for (u32 i = 0; i < type->count && !d->err; i++) {
		const struct type_member *member = &type->members[i];

		if (type->kind == BTF_KIND_ENUM)
			append(d, members,
			       json_pack("{ss sI}", "name", member->name, "value",
					 (json_int_t)member->value));
		else
			append(d, members,
			       json_pack("{ss so sI si}", "name", member->name, "type",
					 refer_to(d, member->type), "bit_offset",
					 (json_int_t)member->value, "bits", (int)member->bits));
	}
	return members;
}

static json_t *describe_type(struct describer *d, const struct type *type)
{
	const bool is_reference = type->kind == BTF_KIND_PTR && d->object->classes.count;
	const char *kind = is_reference ? "reference" : kind_of(type);
	json_t *json = json_pack("{ss ss sI}", "kind", kind ?: "opaque", "name", type->name, "size",
				 (json_int_t)type->size);
	const char *encoding = type->encoding & BTF_INT_BOOL ? "bool" : "number";

	switch (kind ? type->kind : BTF_KIND_UNKN) {
	case BTF_KIND_INT:
		/* clang does not set BTF_INT_CHAR. */
		if (type->encoding & BTF_INT_CHAR || !strcmp(type->name, "char"))
			encoding = "char";
		put(d, json, "signed", json_boolean(type->encoding & BTF_INT_SIGNED));
		put(d, json, "encoding", json_string(encoding));
		break;
	case BTF_KIND_ENUM:
		put(d, json, "signed", json_boolean(type->encoding & BTF_INT_SIGNED));
		put(d, json, "values", describe_members(d, type));
		break;
	case BTF_KIND_ARRAY:
		put(d, json, "count", json_integer(type->count));
		put(d, json, "type", refer_to(d, type->target));
		break;
	case BTF_KIND_TYPEDEF:
		put(d, json, "type", refer_to(d, type->target));
		break;
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		put(d, json, "members", describe_members(d, type));
		break;
	default:
		break;
	}
	return json;
}

/* Those referred to so far, every named structure, since any may be an event, and their parts. */
static json_t *describe_types(struct describer *d)
{
	const struct btf *btf = d->object->btf;
	json_t *types = json_object();
	char key[16];

	for (u32 id = 1; btf && id < btf->types.count; id++)
		if (btf_resolve(btf, id)->kind == BTF_KIND_STRUCT && *btf->types.at[id].name)
			want_type(d, id);
	for (u32 i = 0; btf && i < d->pending_count && !d->err; i++) {
		snprintf(key, sizeof(key), "%u", d->pending[i]);
		put(d, types, key, describe_type(d, &btf->types.at[d->pending[i]]));
	}
	return types;
}

static json_t *describe_slots(struct describer *d, const struct map_def *def)
{
	json_t *slots = json_array();

	for (u32 i = 0; i < def->slots.count && !d->err; i++) {
		const struct map_slot slot = def->slots.at[i];

		append(d, slots,
		       json_pack("{sI ss}", "key", (json_int_t)slot.key,
				 map_def_holds_maps(def) ? "map" : "program",
				 map_def_holds_maps(def) ?
					 d->object->maps.at[slot.target].name :
					 d->object->entries.at[slot.target].name));
	}
	return slots;
}

static json_t *describe_map(struct describer *d, const struct map_def *def)
{
	json_t *map = json_object();

	put(d, map, "name", json_string(def->name));
	put(d, map, "kind", json_string(map_kind(def->kind)->name));
	put(d, map, "key_size", json_integer(def->key_size));
	put(d, map, "value_size", json_integer(def->value_size));
	put(d, map, "max_entries", json_integer(def->max_entries));
	put(d, map, "flags", json_integer(def->flags));
	put(d, map, "key_type", refer_or_null(d, def->key_type));
	put(d, map, "value_type", refer_or_null(d, def->value_type));
	put(d, map, "lock_offset",
	    def->lock_offset < 0 ? json_null() : json_integer(def->lock_offset));
	put(d, map, "section", json_boolean(def->is_section));
	put(d, map, "constant", json_boolean(def->is_constant));
	put(d, map, "inner", def->inner ? describe_map(d, def->inner) : json_null());
	put(d, map, "slots", describe_slots(d, def));
	return map;
}

static json_t *describe_initial(struct describer *d, const u8 *bytes, size_t size)
{
	json_t *hex;
	char *text;

	d->initial_bytes += size;
	if (d->initial_bytes > MAX_INITIAL_BYTES ||
	    (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1)))
		return json_null();
	text = malloc(2 * size);
	if (!text)
		return NULL;
	for (size_t i = 0; i < 2 * size; i++)
		text[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
	hex = json_stringn(text, 2 * size);
	free(text);
	return hex;
}

static json_t *describe_global(struct describer *d, const struct global *global)
{
	const struct map_def *section = &d->object->maps.at[global->map];
	const u8 *initial = section->initial ? section->initial + global->offset : NULL;
	json_t *json = json_object();

	put(d, json, "name", json_string(global->name));
	put(d, json, "map", json_string(section->name));
	put(d, json, "offset", json_integer(global->offset));
	put(d, json, "size", json_integer(global->size));
	put(d, json, "type", refer_or_null(d, global->type));
	put(d, json, "constant", json_boolean(section->is_constant));
	put(d, json, "initial", initial ? describe_initial(d, initial, global->size) : json_null());
	return json;
}

static json_t *describe_helpers(struct describer *d, const struct program *program)
{
	u64 called[BITSET_WORDS(__BPF_FUNC_MAX_ID)] = { 0 };
	json_t *helpers = json_array();

	vec_for_each(insn, &program->insns) {
		if (!insn_calls_helper(*insn) || !helper_name(insn->imm) ||
		    bitset_has(called, insn->imm))
			continue;
		bitset_add(called, insn->imm);
		append(d, helpers, json_string(helper_name(insn->imm)));
	}
	return helpers;
}

static json_t *describe_program(struct describer *d, const struct entry_point *entry,
				const struct program *program)
{
	json_t *functions = json_array(), *maps = json_array(), *missing = json_array();
	json_t *json = json_object();

	for (u32 i = 0; i < program->functions.count && !d->err; i++)
		append(d, functions, json_string(program->functions.at[i].name));
	vec_for_each(map, &program->maps)
		append(d, maps, json_string(d->object->maps.at[*map].name));
	if (entry->foreign_type)
		append(d, missing, json_sprintf("program type %s", entry->foreign_type));
	vec_for_each(text, &program->missing)
		append(d, missing, json_string(*text));
	put(d, json, "name", json_string(entry->name));
	put(d, json, "section", json_string(entry->section));
	put(d, json, "type",
	    entry->type ? json_string(program_type(entry->type)->name) : json_null());
	put(d, json, "instructions", json_integer(program->insns.count));
	put(d, json, "functions", functions);
	put(d, json, "helpers", describe_helpers(d, program));
	put(d, json, "maps", maps);
	put(d, json, "unsupported", missing);
	return json;
}

static json_t *describe_classes(struct describer *d)
{
	json_t *classes = json_array();

	vec_for_each(def, &d->object->classes)
		append(d, classes,
		       json_pack("{ss sI so}", "name", def->name, "size", (json_int_t)def->size,
				 "type", refer_or_null(d, def->type)));
	return classes;
}

static json_t *describe_object(struct describer *d)
{
	struct object *object = d->object;
	json_t *programs = json_array(), *maps = json_array(), *globals = json_array();
	json_t *classes = describe_classes(d);

	for (u32 i = 0; i < object->entries.count && !d->err; i++) {
		const struct program *program;

		d->err = object_link_unchecked(object, i, &program, d->error);
		if (!d->err)
			append(d, programs, describe_program(d, &object->entries.at[i], program));
	}
	vec_for_each(def, &object->maps)
		append(d, maps, describe_map(d, def));
	for (u32 i = 0; i < object->globals.count && !d->err; i++)
		append(d, globals, describe_global(d, &object->globals.at[i]));
	return json_pack("{ss so so so so so}", "object", object->name, "programs", programs,
			 "maps", maps, "globals", globals, "classes", classes, "types",
			 describe_types(d));
}

int object_describe(struct object *object, json_t **description, struct kelp_error *error)
{
	const u32 types = object->btf ? object->btf->types.count : 1;
	size_t seed;
	struct describer d = {
		.object = object,
		.error = error,
		.wanted = calloc(BITSET_WORDS(types), sizeof(u64)),
		.pending = calloc(types, sizeof(u32)),
	};

	/* Otherwise Jansson opens /dev/urandom for a seed, which a confined worker may not. */
	if (getrandom(&seed, sizeof(seed), 0) == sizeof(seed))
		json_object_seed(seed);
	*description = d.wanted && d.pending ? describe_object(&d) : NULL;
	check(&d, !*description);
	if (d.err)
		json_decref(*description);
	free(d.wanted);
	free(d.pending);
	return d.err;
}
