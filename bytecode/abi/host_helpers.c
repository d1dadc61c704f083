#include "bytecode/abi/host_helpers.h"

#include <string.h>

#include "base/error.h"
#include "bytecode/btf.h"
#include "bytecode/code.h"
#include "bytecode/abi/externs.h"

_Static_assert(KELP_HELPER_ARGS == ARG_COUNT, "a host's helper takes what any other does");

struct addition {
	struct object *object;
	struct helper helper;
};

static const struct type *find_prototype(const struct btf *btf, const char *name)
{
	if (!btf)
		return NULL;
	vec_for_each(type, &btf->types)
		if (type->kind == BTF_KIND_FUNC && !strcmp(type->name, name))
			return btf_resolve(btf, type->target);
	return NULL;
}

/* Safety rests on the verifier. This catches a program that was written for another signature. */
static int check_prototype(const struct object *object, const struct helper *helper,
			   struct kelp_error *error)
{
	const struct type *prototype = find_prototype(object->btf, helper->name);
	u32 count = 0;

	if (!prototype || prototype->kind != BTF_KIND_FUNC_PROTO)
		return 0;
	while (count < ARG_COUNT && helper->args[count] != ARG_NONE)
		count++;
	if (prototype->count != count)
		return error_input(error,
				   "%s declares %s() with %u arguments, and the host with %u",
				   object->name, helper->name, prototype->count, count);
	for (u32 i = 0; i < count; i++) {
		const bool is_pointer =
			btf_resolve(object->btf, prototype->members[i].type)->kind == BTF_KIND_PTR;

		if (is_pointer != !!(arg_traits(helper->args[i]) & (ARG_READS | ARG_WRITES)))
			return error_input(error,
					   "%s declares argument %u of %s() as %s, unlike the host",
					   object->name, i + 1, helper->name,
					   is_pointer ? "a pointer" : "a number");
	}
	return 0;
}

static int add_helper(void *context)
{
	struct addition *addition = context;
	struct object *object = addition->object;
	struct helper *helper = &addition->helper;

	helper->name = arena_copy(&object->arena, helper->name, strlen(helper->name) + 1);
	vec_push(&object->arena, &object->host_helpers, *helper);
	return 0;
}

/* Returns whether there were any. */
static bool meet_needs(struct code *code, const struct helper *helper)
{
	const u32 count = code->needs.count;

	code->needs.count = 0;
	for (u32 i = 0; i < count; i++) {
		struct need need = code->needs.at[i];
		struct insn *insn = &code->insns.at[need.pc];
		const bool names_helper = !strcmp(need.name, helper->name);

		/* The helper has no address to give, and 0 would say that it is absent. */
		need.is_avoidable &= !names_helper;
		if (insn_calls_extern(*insn) && names_helper)
			insn->imm = (s32)helper->id;
		else
			code->needs.at[code->needs.count++] = need;
	}
	return code->needs.count < count;
}

int object_add_helper(struct object *object, const char *name, const u8 kinds[KELP_HELPER_ARGS],
		      struct kelp_error *error)
{
	static const enum helper_arg args[] = {
		[KELP_ARG_NONE] = ARG_NONE,	    [KELP_ARG_NUMBER] = ARG_NUMBER,
		[KELP_ARG_IN] = ARG_READ,	    [KELP_ARG_OUT] = ARG_FILL,
		[KELP_ARG_SIZE] = ARG_SIZE_OR_ZERO,
	};
	struct addition addition = { object,
				     { .name = name,
				       .id = FIRST_HOST_HELPER + object->host_helpers.count,
				       .result = RESULT_NUMBER,
				       .types = EVERY_PROGRAM_TYPE,
				       .flags = HELPER_OF_HOST } };
	int err;

	if (extern_by_name(name))
		return error_input(error, "%s() is one of kelp's own functions", name);
	for (u32 i = 0; i < ARG_COUNT; i++)
		addition.helper.args[i] = args[kinds[i]];
	err = arena_try(&object->arena, add_helper, &addition, error);
	if (err || !meet_needs(object->code, &addition.helper))
		return err;
	return check_prototype(object, &addition.helper, error);
}

const struct helper *object_helper_called_by(const struct object *object, struct insn insn)
{
	const u32 index = (u32)insn.imm - FIRST_HOST_HELPER;

	if (insn_calls_extern(insn) && index < object->host_helpers.count)
		return &object->host_helpers.at[index];
	return helper_called_by(insn);
}
