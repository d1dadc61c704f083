/* When a name or a type of the object counts as one of the target's. */
#include "bytecode/core/core.h"

#include <string.h>

/* Pointers and prototypes can form cycles. */
enum { MAX_LEVEL = 32 };

void core_spend(struct core *core, u64 work)
{
	core->work_left -= (s64)work;
	if (core->work_left < 0)
		load_limit(core->loader, "its CO-RE relocations take too long to resolve");
}

size_t core_name_length(const char *name)
{
	const size_t length = strlen(name);

	for (size_t at = length < 5 ? 0 : length - 4; at > 0; at--)
		if (name[at] == '_' && name[at + 1] == '_' && name[at + 2] == '_' &&
		    name[at - 1] != '_' && name[at + 3] != '_')
			return at;
	return length;
}

bool core_names_agree(struct core *core, const char *a, const char *b)
{
	size_t length;

	core_spend(core, 1);
	if (*a != *b)
		return false;
	core_spend(core, (strlen(a) + strlen(b)) / 8);
	length = core_name_length(a);
	return !strncmp(a, b, length) && core_name_length(b) == length;
}

bool core_members_agree(const struct comparison *types, u32 local, u32 target)
{
	const struct type *a = btf_resolve(types->local, local);
	const struct type *b = btf_resolve(types->target, target);

	core_spend(types->core, 1);
	if (a->kind != b->kind)
		return btf_is_composite(a) && btf_is_composite(b);
	switch (a->kind) {
	case BTF_KIND_ARRAY:
		return core_members_agree(types, a->target, b->target);
	case BTF_KIND_ENUM:
	case BTF_KIND_FWD:
		return !*a->name || !*b->name || core_names_agree(types->core, a->name, b->name);
	default:
		return btf_is_composite(a) || a->kind == BTF_KIND_INT || a->kind == BTF_KIND_PTR ||
		       a->kind == BTF_KIND_FLOAT;
	}
}

/* How deep a comparison is, and whether it has passed through a pointer. */
struct depth {
	u32 level;
	bool is_behind_pointer;
};

typedef bool relation(const struct comparison *types, u32 local, u32 target, struct depth depth);

static struct depth descend(const struct comparison *types, struct depth depth)
{
	core_spend(types->core, 1);
	if (++depth.level > MAX_LEVEL)
		load_limit(types->core->loader,
			   "a CO-RE relocation compares types that are more than %d deep",
			   MAX_LEVEL);
	return depth;
}

static bool prototypes_relate(const struct comparison *types, const struct type *a,
			      const struct type *b, struct depth depth, relation *holds)
{
	if (a->count != b->count)
		return false;
	for (u32 i = 0; i < a->count; i++)
		if (!holds(types, a->members[i].type, b->members[i].type, depth))
			return false;
	return holds(types, a->target, b->target, depth);
}

static bool agree(const struct comparison *types, u32 local, u32 target, struct depth depth)
{
	const struct type *a = btf_resolve(types->local, local);
	const struct type *b = btf_resolve(types->target, target);

	depth = descend(types, depth);
	if (a->kind != b->kind)
		return false;
	switch (a->kind) {
	case BTF_KIND_PTR:
	case BTF_KIND_ARRAY:
		return agree(types, a->target, b->target, depth);
	case BTF_KIND_FUNC_PROTO:
		return prototypes_relate(types, a, b, depth, agree);
	default:
		return btf_is_composite(a) || a->kind == BTF_KIND_UNKN || a->kind == BTF_KIND_INT ||
		       a->kind == BTF_KIND_ENUM || a->kind == BTF_KIND_FWD;
	}
}

bool core_types_agree(const struct comparison *types, u32 local, u32 target)
{
	return agree(types, local, target, (struct depth){ 0 });
}

static relation match;

static bool has_match_for(const struct comparison *types, const struct type_member *wanted,
			  const struct type *type, struct depth depth)
{
	for (u32 i = 0; i < type->count; i++)
		if (core_names_agree(types->core, wanted->name, type->members[i].name) &&
		    (type->kind == BTF_KIND_ENUM ||
		     match(types, wanted->type, type->members[i].type, depth)))
			return true;
	return false;
}

static bool members_match(const struct comparison *types, const struct type *a,
			  const struct type *b, struct depth depth)
{
	if (a->count > b->count)
		return false;
	for (u32 i = 0; i < a->count; i++)
		if (!has_match_for(types, &a->members[i], b, depth))
			return false;
	return true;
}

static u8 declared_kind(const struct type *type)
{
	return type->kind == BTF_KIND_FWD ? type->encoding : type->kind;
}

static bool match(const struct comparison *types, u32 local, u32 target, struct depth depth)
{
	const struct type *a = btf_resolve(types->local, local);
	const struct type *b = btf_resolve(types->target, target);

	depth = descend(types, depth);
	/* Compilers spell the same integer in different ways, so its name does not count. */
	if (a->kind == BTF_KIND_INT)
		return b->kind == BTF_KIND_INT && a->size == b->size &&
		       btf_is_signed(a) == btf_is_signed(b);
	if (!core_names_agree(types->core, a->name, b->name) ||
	    declared_kind(a) != declared_kind(b) ||
	    (a->kind != b->kind && !depth.is_behind_pointer))
		return false;
	switch (a->kind) {
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		return depth.is_behind_pointer || members_match(types, a, b, depth);
	case BTF_KIND_ENUM:
		return a->size == b->size && members_match(types, a, b, depth);
	case BTF_KIND_PTR:
		return match(types, a->target, b->target, (struct depth){ depth.level, true });
	case BTF_KIND_ARRAY:
		return a->count == b->count && match(types, a->target, b->target, depth);
	case BTF_KIND_FUNC_PROTO:
		return prototypes_relate(types, a, b, depth, match);
	default:
		return a->kind == BTF_KIND_UNKN || a->kind == BTF_KIND_FWD;
	}
}

bool core_types_match(const struct comparison *types, u32 local, u32 target)
{
	return match(types, local, target, (struct depth){ 0 });
}
