#include "tests/support/kernel_types.h"

#include "bytecode/btf.h"

static size_t words_after(const struct btf_type *type)
{
	static const u8 fixed[NR_BTF_KINDS] = { [BTF_KIND_INT] = 1,
						[BTF_KIND_ARRAY] = 3,
						[BTF_KIND_VAR] = 1,
						[BTF_KIND_DECL_TAG] = 1 };
	static const u8 each[NR_BTF_KINDS] = {
		[BTF_KIND_STRUCT] = 3, [BTF_KIND_UNION] = 3,	  [BTF_KIND_ENUM] = 2,
		[BTF_KIND_ENUM64] = 3, [BTF_KIND_FUNC_PROTO] = 2, [BTF_KIND_DATASEC] = 3,
	};
	const u32 kind = BTF_INFO_KIND(type->info);

	return fixed[kind] + (size_t)each[kind] * BTF_INFO_VLEN(type->info);
}

static bool is_hidden(const struct program *program, u32 id)
{
	vec_for_each(function, &program->functions)
		if (function->declaration == id)
			return !function->is_global;
	return false;
}

/* Sections and externs are the loader's business, so they become types that mean nothing. */
static void prepare_type(const struct program *program, struct btf_type *type, u32 id, u32 integer)
{
	const u32 kind = BTF_INFO_KIND(type->info), count = BTF_INFO_VLEN(type->info);

	if (kind == BTF_KIND_FUNC && count == BTF_FUNC_EXTERN)
		*type = (struct btf_type){ .info = BTF_KIND_PTR << 24 };
	else if (kind == BTF_KIND_FUNC && is_hidden(program, id))
		type->info = BTF_KIND_FUNC << 24 | BTF_FUNC_STATIC;
	else if (kind == BTF_KIND_VAR)
		((struct btf_var *)(type + 1))->linkage = BTF_VAR_STATIC;
	if (kind != BTF_KIND_DATASEC)
		return;
	*type = (struct btf_type){ .info = BTF_KIND_UNION << 24 | count, .size = 16 };
	for (u32 i = 0; i < count; i++)
		((struct btf_member *)(type + 1))[i] = (struct btf_member){ .type = integer };
}

static u32 any_integer(const struct btf *btf)
{
	vec_for_each(type, &btf->types)
		if (type->kind == BTF_KIND_INT)
			return (u32)(type - btf->types.at);
	return 0;
}

void *prepare_types(const struct program *program, void *elf, size_t *size)
{
	const struct btf *btf = program->object->btf;
	const struct btf_header start = { BTF_MAGIC, BTF_VERSION, .hdr_len = sizeof(start) };
	const u8 *found = memmem(elf, *size, &start, offsetof(struct btf_header, type_len));
	struct btf_header *header = elf;
	u32 *words = (u32 *)(header + 1), integer;

	if (!btf || !found)
		return NULL;
	memmove(elf, found, *size - (size_t)(found - (u8 *)elf));
	*size = sizeof(*header) + header->str_off + header->str_len;
	integer = any_integer(btf);
	for (u32 id = 1; id < btf->types.count; id++) {
		struct btf_type *type = (struct btf_type *)words;

		words = (u32 *)(type + 1) + words_after(type);
		prepare_type(program, type, id, integer);
	}
	return elf;
}
