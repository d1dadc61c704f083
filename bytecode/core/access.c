/* An access is read by position in the object's types, and followed by name in the target's. */
#include "bytecode/core/core.h"

#include <stdio.h>
#include <string.h>

static void enter_member(struct place *place, const struct type *whole, u32 index)
{
	place->member = &whole->members[index];
	place->type = place->member->type;
	place->bit_offset += place->member->value;
	place->is_last = index == whole->count - 1;
}

/* Steps over @index values of the place's type. Offsets stay far below 2^64. */
static bool step_over(struct place *place, u32 index)
{
	const u64 bytes = (u64)index * place->btf->types.at[place->type].size;

	place->bit_offset += bytes * 8;
	place->member = NULL;
	place->is_last = false;
	return bytes <= UINT32_MAX;
}

static bool enter_element(struct place *place, u32 index)
{
	const struct type *array = btf_resolve(place->btf, place->type);

	if (array->kind != BTF_KIND_ARRAY ||
	    (index >= array->count && (array->count || !place->is_last)))
		return false;
	place->type = array->target;
	return step_over(place, index);
}

static bool read_index(const char **text, u32 *index)
{
	char *end;
	const unsigned long number = strtoul(*text, &end, 10);

	if (end == *text || number > INT32_MAX || (*end && *end != ':'))
		return false;
	*index = number;
	*text = end;
	return true;
}

static bool read_step(struct access *access, struct place *place, u32 index)
{
	const struct type *type = btf_resolve(place->btf, place->type);

	if (btf_is_composite(type) && index < type->count)
		enter_member(place, type, index);
	else if (!enter_element(place, index))
		return false;
	if (place->member && !*place->member->name)
		return true;
	if (access->count == ARRAY_SIZE(access->steps))
		return false;
	access->steps[access->count++] = (struct access_step){ place->member, index };
	return true;
}

bool core_read_access(const struct btf *btf, const char *text, struct access *access,
		      struct place *local)
{
	const struct type *root = btf_resolve(btf, access->root);
	u32 index;

	*local = (struct place){ .btf = btf, .type = access->root };
	if (!read_index(&text, &index))
		return false;
	access->steps[0] = (struct access_step){ .index = index };
	access->count = 1;
	if (core_asks_of_enumerator(access->kind)) {
		if (root->kind != BTF_KIND_ENUM || index >= root->count)
			return false;
		access->steps[0].member = &root->members[index];
	}
	if (!core_asks_of_member(access->kind))
		return !*text;
	if (!step_over(local, index))
		return false;
	while (*text++)
		if (!read_index(&text, &index) || !read_step(access, local, index))
			return false;
	return true;
}

/* Looks inside anonymous members too. */
static bool find_member(const struct comparison *types, const struct type_member *wanted,
			struct place *place)
{
	const struct type *whole = btf_resolve(place->btf, place->type);
	const size_t cost = 1 + strlen(wanted->name) / 32;

	for (u32 i = 0; btf_is_composite(whole) && i < whole->count; i++) {
		const struct type_member *member = &whole->members[i];
		struct place inner = *place;

		core_spend(types->core, cost);
		enter_member(&inner, whole, i);
		if (*member->name ? !strcmp(member->name, wanted->name) &&
					    core_members_agree(types, wanted->type, member->type) :
				    find_member(types, wanted, &inner)) {
			*place = inner;
			return true;
		}
	}
	return false;
}

static bool find_enumerator(struct core *core, const char *name, struct place *place)
{
	const struct type *type = btf_resolve(place->btf, place->type);

	for (u32 i = 0; type->kind == BTF_KIND_ENUM && i < type->count; i++) {
		place->member = &type->members[i];
		if (core_names_agree(core, name, place->member->name))
			return true;
	}
	return false;
}

bool core_follow(struct core *core, const struct access *access, struct candidate candidate,
		 struct place *place)
{
	const struct comparison types = { core, core->local, candidate.btf };

	core_spend(core, access->count);
	*place = (struct place){ .btf = candidate.btf, .type = candidate.id };
	if (access->kind == BPF_CORE_TYPE_MATCHES)
		return core_types_match(&types, access->root, candidate.id);
	if (core_asks_of_enumerator(access->kind))
		return find_enumerator(core, access->steps[0].member->name, place);
	if (!core_asks_of_member(access->kind))
		return core_types_agree(&types, access->root, candidate.id);
	if (!step_over(place, access->steps[0].index))
		return false;
	for (const struct access_step *step = access->steps + 1;
	     step < access->steps + access->count; step++)
		if (step->member ? !find_member(&types, step->member, place) :
				   !enter_element(place, step->index))
			return false;
	return true;
}

const char *core_describe(const struct core *core, const struct access *access)
{
	enum { MOST = 120 };
	const struct type *root = &core->local->types.at[access->root];
	const char *name = *root->name ? root->name : "(anonymous)";
	char path[MOST + 1] = "";

	for (u32 i = 0; i < access->count; i++) {
		const struct access_step *step = &access->steps[i];
		const size_t used = strlen(path);

		if (step->member)
			snprintf(path + used, sizeof(path) - used, "%s%s", used ? "." : "",
				 step->member->name);
		else if (i)
			snprintf(path + used, sizeof(path) - used, "[%u]", step->index);
	}
	return arena_printf(core->loader->arena, "%s%s%s %.*s", path, *path ? " in " : "",
			    btf_keyword(root), MOST, name);
}
