/* Reads linux_definitions, and lays its structures out as a compiler would. The text is trusted. */
#include "bytecode/core/linux_types.h"

#include <string.h>

struct reader {
	struct btf *btf;
	struct arena *arena;
	const char *at;
	VEC(u8) alignments; /* by id, in bytes */
};

typedef VEC(struct type_member) member_list;

/* A structure or union that is being read. */
struct layout {
	member_list members;
	bool is_union, is_packed;
	u32 end; /* in bits */
	u8 alignment;
};

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (text[length] == '_' || (u8)((text[length] | 0x20) - 'a') < 26 ||
	       (u8)(text[length] - '0') < 10)
		length++;
	return length;
}

static const char *advance(struct reader *reader, size_t length)
{
	const char *start = reader->at;

	reader->at += length + (start[length] == ' ');
	return start;
}

/* Passes over the next word or sign if that is @token. */
static bool take(struct reader *reader, const char *token)
{
	const size_t length = word_length(reader->at) ?: 1;

	return !strncmp(reader->at, token, length) && !token[length] && advance(reader, length);
}

/* With no word next, the name is just @prefix. */
static const char *take_name(struct reader *reader, const char *prefix)
{
	const size_t length = word_length(reader->at);
	char *name = arena_alloc(reader->arena, strlen(prefix) + length + 1, 1);

	memcpy(stpcpy(name, prefix), advance(reader, length), length);
	return name;
}

static s64 take_number(struct reader *reader)
{
	char *end;
	const s64 number = strtol(reader->at, &end, 10);

	advance(reader, end - reader->at);
	return number;
}

static u32 add_type(struct reader *reader, struct type type, u8 alignment)
{
	const u32 id = reader->btf->types.count;

	type.name = type.name ?: "";
	type.base = type.base ?: id;
	vec_push(reader->arena, &reader->btf->types, type);
	vec_push(reader->arena, &reader->alignments, alignment);
	return id;
}

static void add_typedef(struct reader *reader, const char *name, u32 id)
{
	const struct type named = reader->btf->types.at[id];

	add_type(reader,
		 (struct type){ .name = name,
				.kind = BTF_KIND_TYPEDEF,
				.size = named.size,
				.target = id,
				.base = named.base },
		 reader->alignments.at[id]);
}

static void add_integers(struct reader *reader)
{
	static const struct {
		char name[sizeof("unsigned long long")], short_name[sizeof("size_t")];
		u8 size, encoding;
	} integers[] = {
		{ "unsigned char", "u8", 1, 0 },
		{ "unsigned short", "u16", 2, 0 },
		{ "unsigned int", "u32", 4, 0 },
		{ "unsigned long long", "u64", 8, 0 },
		{ "unsigned long", "size_t", 8, 0 },
		{ "signed char", "s8", 1, BTF_INT_SIGNED },
		{ "short", "s16", 2, BTF_INT_SIGNED },
		{ "int", "s32", 4, BTF_INT_SIGNED },
		{ "long long", "s64", 8, BTF_INT_SIGNED },
		{ "long", "", 8, BTF_INT_SIGNED },
		{ "char", "", 1, 0 },
		{ "_Bool", "bool", 1, BTF_INT_BOOL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(integers); i++) {
		const struct type type = { .name = integers[i].name,
					   .kind = BTF_KIND_INT,
					   .size = integers[i].size,
					   .encoding = integers[i].encoding };
		const u32 id = add_type(reader, type, type.size);

		if (*integers[i].short_name)
			add_typedef(reader, integers[i].short_name, id);
	}
}

static u32 read_type(struct reader *reader);

static void place_member(struct reader *reader, struct layout *layout, struct type_member member)
{
	const u32 unit = reader->btf->types.at[member.type].size * 8;
	const u32 alignment = layout->is_packed ? 1 : reader->alignments.at[member.type];

	member.value = layout->is_union ? 0 : layout->end;
	if (!member.bits || member.value % unit + member.bits > unit)
		member.value = ALIGN_UP(member.value, alignment * 8ULL);
	layout->end = MAX(layout->end, member.value + (member.bits ?: unit));
	layout->alignment = MAX(layout->alignment, alignment);
	vec_push(reader->arena, &layout->members, member);
}

static struct type_member read_member(struct reader *reader, u32 id)
{
	struct type_member member = { .type = id };
	struct type pointer = { .kind = BTF_KIND_PTR, .size = sizeof(u64), .target = id };
	struct type array = { .kind = BTF_KIND_ARRAY, .target = id };

	if (take(reader, "*"))
		member.type = add_type(reader, pointer, sizeof(u64));
	member.name = take_name(reader, "");
	if (take(reader, "[")) {
		array.count = take_number(reader);
		array.size = array.count * reader->btf->types.at[id].size;
		member.type = add_type(reader, array, reader->alignments.at[id]);
		take(reader, "]");
	}
	if (take(reader, ":"))
		member.bits = take_number(reader);
	return member;
}

static u32 read_composite(struct reader *reader, u8 kind)
{
	struct type type = { .name = take_name(reader, ""), .kind = kind };
	struct layout layout = { .is_union = kind == BTF_KIND_UNION,
				 .is_packed = take(reader, "packed"),
				 .alignment = 1 };

	if (take(reader, ";"))
		return add_type(reader, type, 1);
	for (take(reader, "{"); !take(reader, "}");) {
		const u32 id = read_type(reader);

		do
			place_member(reader, &layout, read_member(reader, id));
		while (!take(reader, ";"));
	}
	type.members = layout.members.at;
	type.count = layout.members.count;
	type.size = ALIGN_UP(layout.end, layout.alignment * 8U) / 8;
	return add_type(reader, type, layout.alignment);
}

static u32 read_type(struct reader *reader)
{
	const struct btf *btf = reader->btf;
	const char *name = take_name(reader, "");
	u32 id = 1;

	if (!strcmp(name, "struct"))
		return read_composite(reader, BTF_KIND_STRUCT);
	if (!strcmp(name, "union"))
		return read_composite(reader, BTF_KIND_UNION);
	while (*btf->types.at[id].name != *name || strcmp(btf->types.at[id].name, name) != 0)
		id++;
	return id;
}

static void read_enum(struct reader *reader)
{
	struct type type = { .name = take_name(reader, ""), .kind = BTF_KIND_ENUM, .size = 4 };
	const char *prefix = take_name(reader, "");
	member_list members = { 0 };

	take(reader, "{");
	for (s64 value = 0; !take(reader, "}"); value++) {
		const char *name = take_name(reader, take(reader, "^") ? "" : prefix);

		if (take(reader, "="))
			value = take_number(reader);
		if (value < 0)
			type.encoding = BTF_INT_SIGNED;
		vec_push(reader->arena, &members, { .name = name, .value = value });
	}
	type.members = members.at;
	type.count = members.count;
	add_type(reader, type, type.size);
}

static void read_typedefs(struct reader *reader)
{
	const u32 id = read_type(reader);

	while (!take(reader, ";"))
		add_typedef(reader, take_name(reader, ""), id);
}

void linux_types_read(struct btf *btf, struct arena *arena)
{
	struct reader reader = { .btf = btf, .arena = arena, .at = linux_definitions };

	add_type(&reader, (struct type){ 0 }, 1);
	add_integers(&reader);
	while (*reader.at) {
		if (take(&reader, "enum"))
			read_enum(&reader);
		else if (take(&reader, "typedef"))
			read_typedefs(&reader);
		else
			read_type(&reader);
	}
}
