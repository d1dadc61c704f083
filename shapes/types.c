/*
 * The report comes from the sandbox, so every size and offset in it is checked
 * here, and the rest of the codec may rely on them.
 *
 * Names choose among notations that show the same bytes in the same order. They
 * never decide a byte order: only a type such as __be16 or the user does that.
 */
#include "shapes/types.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_DEPTH = 64, MAX_NODES = 1 << 18 };

struct shape_maker {
	const json_t *types;
	u32 depth, nodes;
	bool out_of_memory;
};

const char *string_at(const json_t *object, const char *name)
{
	const char *string = json_string_value(json_object_get(object, name));

	return string ? string : "";
}

u32 number_at(const json_t *object, const char *name)
{
	return json_integer_value(json_object_get(object, name));
}

const json_t *type_at(const json_t *types, const json_t *object, const char *name)
{
	return json_object_get(types, string_at(object, name));
}

/* Whether one of the runs of letters in @name is among @words, which ends with NULL. */
static bool has_word(const char *name, const char *const *words)
{
	while (name && *name) {
		size_t len = 0;

		while (isalpha((u8)name[len]))
			len++;
		for (const char *const *word = words; *word; word++) {
			if (strlen(*word) == len && !strncasecmp(name, *word, len))
				return true;
		}
		name += MAX(len, 1);
	}
	return false;
}

#define HAS_WORD(name, ...) has_word(name, (const char *const[]){ __VA_ARGS__, NULL })

static bool is_named_like_address(const char *name)
{
	return HAS_WORD(name, "ip", "ipv", "addr", "addrv", "address", "saddr", "daddr", "src",
			"dst", "vip", "prefix");
}

static enum notation bytes_notation(const struct shape *shape, const char *hint)
{
	if (notation_fits(NOTATION_MAC, shape) && (!shape->is_char || HAS_WORD(hint, "mac")))
		return NOTATION_MAC;
	if (shape->is_char)
		return NOTATION_TEXT;
	if (notation_fits(NOTATION_IPV4, shape) && is_named_like_address(hint))
		return NOTATION_IPV4;
	if (notation_fits(NOTATION_IPV6, shape) && is_named_like_address(hint))
		return NOTATION_IPV6;
	return NOTATION_HEX;
}

static enum notation usual_notation(const struct shape *shape, const char *type, const char *hint)
{
	if (shape->kind == SHAPE_OPAQUE)
		return NOTATION_HEX;
	if (shape_is_bytes(shape))
		return bytes_notation(shape, hint);
	if (notation_fits(NOTATION_IPV4, shape)) {
		bool is_number = HAS_WORD(hint, "seq", "ack", "id", "spi", "vni", "teid", "label",
					  "len", "mark", "cookie", "ports", "flags");

		if ((shape->is_big_endian && !is_number) || !strcmp(type, "in_addr"))
			return NOTATION_IPV4;
	}
	if (notation_fits(NOTATION_IPV6, shape)) {
		bool is_words = shape->kind == SHAPE_ARRAY && shape->parts->size == sizeof(u32);

		if (!strcmp(type, "in6_addr") || (is_words && shape->parts->is_big_endian) ||
		    ((is_words || shape->kind == SHAPE_INTEGER) && is_named_like_address(hint)))
			return NOTATION_IPV6;
	}
	/* A struct that only wraps the six bytes, such as ether_addr. */
	if (shape->kind == SHAPE_STRUCT && shape->count == 1 &&
	    notation_fits(NOTATION_MAC, shape) && shape->parts->notation == NOTATION_MAC &&
	    HAS_WORD(type, "ethaddr", "addr", "mac"))
		return NOTATION_MAC;
	return NOTATION_NUMBER;
}

static void *allocate(struct shape_maker *shape_maker, size_t count, size_t size)
{
	void *memory = calloc(MAX(count, 1), size);

	shape_maker->out_of_memory |= !memory;
	return memory;
}

static void build(struct shape_maker *shape_maker, struct shape *shape, const json_t *type,
		  const char *hint);

static bool is_integer_size(u32 size)
{
	return size <= sizeof(u128) && __builtin_popcount(size) == 1;
}

static bool build_integer(struct shape *shape, const json_t *type, const char *hint)
{
	bool is_bool = !strcmp(string_at(type, "encoding"), "bool");

	shape->kind = is_bool ? SHAPE_BOOL : SHAPE_INTEGER;
	shape->is_signed = json_is_true(json_object_get(type, "signed"));
	shape->is_char = !strcmp(string_at(type, "name"), "char");
	shape->may_be_port =
		!shape->is_big_endian && !shape->is_signed && !shape->width &&
		(shape->size == sizeof(u16) || shape->size == sizeof(u32)) &&
		HAS_WORD(hint, "port", "ports", "sport", "dport", "srcport", "dstport");
	return is_integer_size(shape->size);
}

static bool build_enum(struct shape_maker *shape_maker, struct shape *shape, const json_t *type)
{
	const json_t *values = json_object_get(type, "values");

	shape->kind = SHAPE_ENUM;
	shape->is_signed = json_is_true(json_object_get(type, "signed"));
	shape->count = json_array_size(values);
	shape->enumerators = allocate(shape_maker, shape->count, sizeof(*shape->enumerators));
	shape_maker->nodes += shape->count / 8;
	for (u32 i = 0; shape->enumerators && i < shape->count; i++) {
		const json_t *value = json_array_get(values, i);

		shape->enumerators[i].name = string_at(value, "name");
		shape->enumerators[i].value = json_integer_value(json_object_get(value, "value"));
	}
	return shape->enumerators && is_integer_size(shape->size) && shape->size <= sizeof(u64);
}

static bool build_array(struct shape_maker *shape_maker, struct shape *shape, const json_t *type,
			const char *hint)
{
	shape->kind = SHAPE_ARRAY;
	shape->count = number_at(type, "count");
	if (!shape->count || !shape->size || shape->size % shape->count)
		return false;
	shape->parts = allocate(shape_maker, 1, sizeof(*shape->parts));
	if (!shape->parts)
		return false;
	*shape->parts = (struct shape){ .label = shape->label, .size = shape->size / shape->count };
	build(shape_maker, shape->parts, type_at(shape_maker->types, type, "type"), hint);
	shape->is_char = shape->parts->is_char && shape_is_bytes(shape);
	return true;
}

/* Counts the members of an anonymous struct or union from its named parent. */
static void rebase_members(struct shape *shape, u32 offset)
{
	for (u32 i = 0; i < shape->count; i++) {
		shape->parts[i].offset += offset;
		if (!shape->parts[i].name)
			rebase_members(&shape->parts[i], offset);
	}
}

static bool add_member(struct shape_maker *shape_maker, struct shape *parent,
		       const json_t *description)
{
	const json_t *type = type_at(shape_maker->types, description, "type");
	const char *name = string_at(description, "name");
	u64 start = json_integer_value(json_object_get(description, "bit_offset"));
	u64 room = shape_bits(parent);
	struct shape *member = &parent->parts[parent->count];

	*member = (struct shape){
		.name = *name ? name : NULL,
		.label = *name ? name : parent->label,
		.offset = start / 8,
		.size = number_at(type, "size"),
		.shift = start % 8,
		.width = number_at(description, "bits"),
	};
	if (!member->size)
		return true;
	if (start > room || shape_bits(member) > room - start ||
	    (member->shift && !member->width) || member->width > (u64)member->size * 8)
		return false;
	build(shape_maker, member, type, member->name);
	if (member->name ? member->width && member->kind == SHAPE_OPAQUE :
			   !shape_has_members(member)) {
		shape_release(member); /* it has no way to be written, so it counts as padding */
		return true;
	}
	member->name_len = strlen(name);
	if (!member->name)
		rebase_members(member, member->offset);
	parent->count++;
	return true;
}

static bool build_members(struct shape_maker *shape_maker, struct shape *shape, const json_t *type,
			  enum shape_kind kind)
{
	const json_t *members = json_object_get(type, "members");

	shape->kind = kind;
	shape->parts = allocate(shape_maker, json_array_size(members), sizeof(*shape->parts));
	shape->scratch = allocate(shape_maker, shape->size, 1);
	if (shape_maker->out_of_memory)
		return false;
	for (size_t i = 0; i < json_array_size(members); i++) {
		if (!add_member(shape_maker, shape, json_array_get(members, i)))
			return false;
	}
	return shape->count > 0;
}

static bool build_kind(struct shape_maker *shape_maker, struct shape *shape, const json_t *type,
		       const char *hint)
{
	const char *kind = string_at(type, "kind");

	if (!strcmp(kind, "int"))
		return build_integer(shape, type, hint);
	if (!strcmp(kind, "enum"))
		return build_enum(shape_maker, shape, type);
	if (shape->width)
		return false;
	if (!strcmp(kind, "array"))
		return build_array(shape_maker, shape, type, hint);
	if (!strcmp(kind, "struct"))
		return build_members(shape_maker, shape, type, SHAPE_STRUCT);
	if (!strcmp(kind, "union"))
		return build_members(shape_maker, shape, type, SHAPE_UNION);
	if (!strcmp(kind, "reference")) {
		shape->kind = SHAPE_REFERENCE;
		return shape->size == sizeof(u64);
	}
	shape->kind = SHAPE_FLOAT;
	return !strcmp(kind, "float") &&
	       (shape->size == sizeof(float) || shape->size == sizeof(double));
}

static bool is_big_endian_name(const char *name)
{
	static const char *const names[] = { "be16",  "be32",	   "be64",
					     "sum16", "in_port_t", "in_addr_t" };

	name += strspn(name, "_");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcmp(name, names[i]))
			return true;
	}
	return false;
}

static void make_opaque(struct shape *shape)
{
	struct shape opaque = { .name = shape->name,
				.label = shape->label,
				.offset = shape->offset,
				.size = shape->size,
				.width = shape->width };

	shape_release(shape);
	*shape = opaque;
}

/* @shape comes with its names, position and size. */
static void build(struct shape_maker *shape_maker, struct shape *shape, const json_t *type,
		  const char *hint)
{
	for (u32 i = 0; i < MAX_DEPTH && !strcmp(string_at(type, "kind"), "typedef"); i++) {
		shape->is_big_endian |=
			!shape->width && is_big_endian_name(string_at(type, "name"));
		type = type_at(shape_maker->types, type, "type");
	}
	if (++shape_maker->depth > MAX_DEPTH || ++shape_maker->nodes > MAX_NODES ||
	    number_at(type, "size") != shape->size || !build_kind(shape_maker, shape, type, hint))
		make_opaque(shape);
	shape_maker->depth--;
	shape->is_big_endian &= shape->kind == SHAPE_INTEGER;
	shape->notation = usual_notation(shape, string_at(type, "name"), hint);
}

bool shape_build(struct shape *shape, const json_t *types, const json_t *type, struct place place)
{
	struct shape_maker shape_maker = { .types = types };

	*shape = (struct shape){ .label = place.label, .size = place.size };
	build(&shape_maker, shape, type, place.hint);
	return !shape_maker.out_of_memory;
}
