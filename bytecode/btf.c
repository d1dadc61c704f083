#include "bytecode/btf.h"

#include <string.h>

#include "bytecode/object.h"
#include "bytecode/text.h"

enum { MAX_TYPES = 1 << 20 };

struct parser {
	struct btf *btf;
	struct arena *arena;
	const u8 *at, *end;
	const char *problem; /* the first one sticks */
	u32 id;		     /* of the type that has it */
};

static bool require(struct parser *parser, bool condition, const char *problem)
{
	if (!condition && !parser->problem)
		parser->problem = problem;
	return !parser->problem;
}

static u32 next_word(struct parser *parser)
{
	u32 word = 0;

	if (require(parser, parser->end - parser->at >= 4, "is cut off")) {
		memcpy(&word, parser->at, sizeof(word));
		parser->at += sizeof(word);
	}
	return word;
}

const char *btf_string(const struct btf *btf, u32 offset)
{
	return offset < btf->strings_size ? text_from(btf->strings, offset) : NULL;
}

static const char *next_name(struct parser *parser)
{
	const char *name = btf_string(parser->btf, next_word(parser));

	require(parser, name, "has a name outside the string table");
	return name ?: "";
}

static void read_member(struct parser *parser, struct type_member *member, u32 kind, bool flag)
{
	member->name = kind == BTF_KIND_DATASEC ? "" : next_name(parser);
	if (kind == BTF_KIND_ENUM || kind == BTF_KIND_ENUM64) {
		member->value = next_word(parser);
		if (kind == BTF_KIND_ENUM64)
			member->value |= (u64)next_word(parser) << 32;
		else if (flag)
			member->value = sign_extend(member->value, 32);
		return;
	}
	member->type = next_word(parser);
	if (kind == BTF_KIND_DATASEC) {
		member->value = next_word(parser) * 8ULL;
		next_word(parser);
	} else if (kind != BTF_KIND_FUNC_PROTO) {
		const u32 offset = next_word(parser);

		member->value = flag ? BTF_MEMBER_BIT_OFFSET(offset) : offset;
		member->bits = flag ? BTF_MEMBER_BITFIELD_SIZE(offset) : 0;
	}
}

static void read_members(struct parser *parser, struct type *type, u32 info)
{
	if (!require(parser, BTF_INFO_VLEN(info) <= (parser->end - parser->at) / 8, "is cut off"))
		return;
	type->count = BTF_INFO_VLEN(info);
	type->members = arena_new(parser->arena, struct type_member, type->count);
	for (u32 i = 0; i < type->count; i++)
		read_member(parser, &type->members[i], type->kind, BTF_INFO_KFLAG(info));
}

static bool is_scalar_size(u32 size)
{
	return size && size <= 16 && !(size & (size - 1));
}

static struct type read_type(struct parser *parser)
{
	struct type type = { .name = next_name(parser) };
	const u32 info = next_word(parser), size_or_target = next_word(parser);

	type.kind = BTF_INFO_KIND(info);
	switch (type.kind) {
	case BTF_KIND_INT:
		type.encoding = BTF_INT_ENCODING(next_word(parser));
		type.size = size_or_target;
		require(parser, is_scalar_size(type.size), "has an impossible size");
		break;
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		read_members(parser, &type, info);
		type.kind = BTF_KIND_ENUM;
		type.encoding = BTF_INFO_KFLAG(info) ? BTF_INT_SIGNED : 0;
		type.size = size_or_target;
		require(parser, !type.size || (is_scalar_size(type.size) && type.size <= 8),
			"has an impossible size");
		break;
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
		read_members(parser, &type, info);
		type.size = size_or_target;
		break;
	case BTF_KIND_FLOAT:
		type.size = size_or_target;
		break;
	case BTF_KIND_ARRAY:
		type.target = next_word(parser);
		next_word(parser); /* the index's type */
		type.count = next_word(parser);
		break;
	case BTF_KIND_FUNC_PROTO:
		read_members(parser, &type, info);
		type.target = size_or_target;
		break;
	case BTF_KIND_FUNC:
		type.encoding = BTF_INFO_VLEN(info);
		type.target = size_or_target;
		break;
	case BTF_KIND_VAR:
	case BTF_KIND_DECL_TAG:
		type.part = (s32)next_word(parser);
		type.target = size_or_target;
		break;
	case BTF_KIND_FWD:
		type.encoding = BTF_INFO_KFLAG(info) ? BTF_KIND_UNION : BTF_KIND_STRUCT;
		break;
	default:
		require(parser, type.kind && type.kind <= BTF_KIND_ENUM64, "is of an unknown kind");
		type.target = size_or_target;
	}
	return type;
}

static bool is_qualifier(const struct type *type)
{
	return type->kind == BTF_KIND_CONST || type->kind == BTF_KIND_VOLATILE ||
	       type->kind == BTF_KIND_RESTRICT || type->kind == BTF_KIND_TYPE_TAG;
}

static void check_references(struct parser *parser, const struct type *type)
{
	const u32 count = parser->btf->types.count;

	require(parser, type->target < count, "refers to a missing type");
	for (u32 i = 0; type->members && i < type->count; i++)
		require(parser, type->members[i].type < count, "refers to a missing type");
}

static const struct type *measure(struct parser *parser, u32 id, u32 level);

/* Measures a type that @whole holds @copies of, and adds it to the depth and nodes of @whole. */
static const struct type *include(struct parser *parser, struct type *whole, u32 part_id,
				  u64 copies, u32 level)
{
	const struct type *part = measure(parser, part_id, level + 1);

	whole->depth = MAX(whole->depth, part->depth + 1);
	whole->nodes = MIN(whole->nodes + MAX(copies, 1) * part->nodes, UINT32_MAX);
	return part;
}

static void measure_members(struct parser *parser, struct type *type, u32 level)
{
	for (u32 i = 0; i < type->count && !parser->problem; i++) {
		const struct type_member *member = &type->members[i];
		const u64 bits = include(parser, type, member->type, 1, level)->size * 8ULL;

		require(parser, member->value + (member->bits ?: bits) <= type->size * 8ULL,
			"has a member outside it");
		require(parser, member->bits ? member->bits <= bits : member->value % 8 == 0,
			"has a member with an impossible layout");
	}
}

/* A type that contains itself shows as too deep. A depth of 0 means not yet measured. */
static const struct type *measure(struct parser *parser, u32 id, u32 level)
{
	struct type *known = &parser->btf->types.at[id], type = *known;
	static const char too_deep[] = "contains itself, or is nested more than 64 deep";

	if (known->depth || !require(parser, level < BTF_MAX_DEPTH, too_deep))
		return known;
	type.depth = 1;
	type.nodes = 1;
	type.base = id;
	if (type.kind == BTF_KIND_PTR) {
		type.size = sizeof(u64);
	} else if (type.kind == BTF_KIND_ARRAY) {
		const u64 size = (u64)include(parser, &type, type.target, type.count, level)->size *
				 type.count;

		require(parser, size <= UINT32_MAX, "is larger than 4 GiB");
		type.size = size;
	} else if (btf_is_composite(&type)) {
		measure_members(parser, &type, level);
	} else if (type.kind == BTF_KIND_TYPEDEF || is_qualifier(&type)) {
		const struct type *named = include(parser, &type, type.target, 1, level);

		type.size = named->size;
		type.base = named->base;
	}
	require(parser, type.depth <= BTF_MAX_DEPTH, too_deep);
	*known = type;
	return known;
}

/* Cuts strings at MAX_NAME, so that no comparison or copy of one is slow. */
static void read_strings(struct parser *parser, const u8 *bytes, u32 size)
{
	char *strings = text_copy(parser->arena, (const char *)bytes, size);

	for (u32 at = 0, length = 0; at < size; at++) {
		length = strings[at] ? length + 1 : 0;
		if (length == MAX_NAME) {
			strings[at] = '\0';
			text_clean(strings + at - (MAX_NAME - 1), MAX_NAME - 1);
			length = 0;
		}
	}
	parser->btf->strings = strings;
	parser->btf->strings_size = size;
}

static void read_types(struct parser *parser)
{
	struct btf *btf = parser->btf;

	vec_push(parser->arena, &btf->types, { .name = "" });
	while (parser->at < parser->end && !parser->problem) {
		parser->id = btf->types.count;
		if (require(parser, parser->id < MAX_TYPES, "is past the limit on types"))
			vec_push(parser->arena, &btf->types, read_type(parser));
	}
	for (u32 id = 0; id < btf->types.count && !parser->problem; id++)
		check_references(parser, &btf->types.at[parser->id = id]);
	for (u32 id = 0; id < btf->types.count && !parser->problem; id++)
		measure(parser, parser->id = id, 0);
}

const char *btf_parse(struct btf *btf, struct arena *arena, const u8 *bytes, size_t size)
{
	struct parser parser = { .btf = btf, .arena = arena };
	struct btf_header header;

	if (size < sizeof(header))
		return "its header is cut off";
	memcpy(&header, bytes, sizeof(header));
	if (header.magic != BTF_MAGIC || header.version != BTF_VERSION)
		return "its magic number or version is unknown";
	if ((u64)header.hdr_len + header.type_off + header.type_len > size ||
	    (u64)header.hdr_len + header.str_off + header.str_len > size)
		return "it is cut off";
	read_strings(&parser, bytes + header.hdr_len + header.str_off, header.str_len);
	parser.at = bytes + header.hdr_len + header.type_off;
	parser.end = parser.at + header.type_len;
	read_types(&parser);
	return parser.problem ? arena_printf(arena, "type %u %s", parser.id, parser.problem) : NULL;
}

u32 btf_unqualified(const struct btf *btf, u32 id)
{
	while (is_qualifier(&btf->types.at[id]))
		id = btf->types.at[id].target;
	return id;
}

const struct type *btf_resolve(const struct btf *btf, u32 id)
{
	return &btf->types.at[btf->types.at[id].base];
}

const char *btf_keyword(const struct type *type)
{
	if (type->kind == BTF_KIND_ENUM)
		return "enum";
	if (btf_is_composite(type))
		return type->kind == BTF_KIND_UNION ? "union" : "struct";
	return "type";
}

static u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

u64 btf_layout(const struct btf *btf, u32 id)
{
	const struct type *type;
	u64 hash;

	if (!id || btf->types.at[id].layout)
		return id ? btf->types.at[id].layout : 0;
	type = btf_resolve(btf, id);
	hash = mix(mix(type->kind, type->size), type->kind == BTF_KIND_INT ? type->encoding : 0);
	if (type->kind == BTF_KIND_ARRAY)
		hash = mix(hash, btf_layout(btf, type->target));
	for (u32 i = 0; btf_is_composite(type) && i < type->count; i++) {
		const struct type_member *member = &type->members[i];

		for (const char *c = member->name; *c; c++)
			hash = mix(hash, (u8)*c);
		hash = mix(mix(hash, member->value), member->bits);
		hash = mix(hash, btf_layout(btf, member->type));
	}
	return btf->types.at[id].layout = hash | 1;
}

u64 btf_element_layout(const struct btf *btf, u32 key, u32 value)
{
	return value ? mix(btf_layout(btf, key), 2 * btf_layout(btf, value)) : 0;
}
