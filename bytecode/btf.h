/*
 * BTF, the type information in an object, decoded and validated once.
 *
 * After btf_parse() every type id and name in the result is in range, no type
 * contains itself, nesting is at most BTF_MAX_DEPTH deep, and the members of a
 * structure lie inside it. Only pointers and prototypes can form cycles.
 */
#pragma once

#include <linux/btf.h>

#include "base/arena.h"

enum { BTF_MAX_DEPTH = 64 };

/* A member, an enumerator, a parameter, or a variable of a data section. */
struct type_member {
	const char *name;
	u32 type;
	u32 bits;  /* of a bitfield; else 0 */
	u64 value; /* a member's offset in bits, or an enumerator's value */
};

struct type {
	const char *name; /* "" if it has none */
	u8 kind;	  /* BTF_KIND_*; BTF_KIND_ENUM stands for both widths */
	u8 encoding;	  /* an integer's or enum's BTF_INT_*; a FWD's kind; a FUNC's linkage */
	u8 depth;	  /* of the types nested in it by value */
	u32 size;	  /* in bytes; 0 for what has none */
	u32 target;	  /* what it names, qualifies, points at, holds or returns */
	u32 base;	  /* the type under its qualifiers and typedefs */
	u32 count;	  /* of an array's elements, or of members */
	u32 nodes;	  /* in its full expansion, saturating: what a walk over a value visits */
	s32 part;	  /* the member or parameter that a tag is on, or -1 */
	struct type_member *members;
	u64 layout; /* for btf_layout(), or 0 until it is known */
};

struct btf {
	VEC(struct type) types; /* by id; 0 is void */
	const char *strings;
	u32 strings_size;
};

/* Fills the zeroed @btf, inside arena_try(). Returns NULL, or what is wrong with the bytes. */
const char *btf_parse(struct btf *btf, struct arena *arena, const u8 *bytes, size_t size);

/* NULL if @offset is out of range. */
const char *btf_string(const struct btf *btf, u32 offset);

/* The id under any qualifiers of @id. Typedefs stay. */
u32 btf_unqualified(const struct btf *btf, u32 id);

/* The type under any qualifiers and typedefs of @id. */
const struct type *btf_resolve(const struct btf *btf, u32 id);

/*
 * A hash of what the bytes of a type mean, or 0 for the @id 0. Names of members count, as only
 * they tell two swapped integers apart. Those of types do not.
 */
u64 btf_layout(const struct btf *btf, u32 id);

/* Likewise, of a map's key and value. */
u64 btf_element_layout(const struct btf *btf, u32 key, u32 value);

/* "struct", "union" or "enum"; "type" for what C names without a keyword. */
const char *btf_keyword(const struct type *type);

static inline bool btf_is_composite(const struct type *type)
{
	return type->kind == BTF_KIND_STRUCT || type->kind == BTF_KIND_UNION;
}

static inline bool btf_is_signed(const struct type *type)
{
	return (type->kind == BTF_KIND_INT || type->kind == BTF_KIND_ENUM) &&
	       type->encoding & BTF_INT_SIGNED;
}
