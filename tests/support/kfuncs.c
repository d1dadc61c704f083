#include "tests/support/kfuncs.h"

#include <stdio.h>

#include "bytecode/abi/externs.h"
#include "bytecode/btf.h"
#include "bytecode/text.h"

static struct arena arena;
static struct btf btf;

/* The kernel's types stay empty if it does not publish them. */
static int parse_types(void *unused UNUSED)
{
	static u8 bytes[1 << 25];
	FILE *file = fopen("/sys/kernel/btf/vmlinux", "rb");
	size_t size;

	if (!file)
		return 0;
	size = fread(bytes, 1, sizeof(bytes), file);
	fclose(file);
	return btf_parse(&btf, &arena, bytes, size) != NULL;
}

/* Returns 0, which is the number of void, if the kernel has no such function. */
static s32 function_id(const struct helper *helper)
{
	if (!btf.types.count && arena_try(&arena, parse_types, NULL, NULL))
		return 0;
	vec_for_each(type, &btf.types)
		if (type->kind == BTF_KIND_FUNC && text_starts_with(type->name, helper->prefix) &&
		    !strcmp(type->name + strlen(helper->prefix), helper->name))
			return (s32)(type - btf.types.at);
	return 0;
}

bool copy_with_kernel_functions(struct insn *insns, const struct program *program)
{
	for (u32 pc = 0; pc < program->insns.count; pc++) {
		const struct helper *helper = helper_called_by(program->insns.at[pc]);

		insns[pc] = program->insns.at[pc];
		if (!helper || !helper_is_extern(helper))
			continue;
		insns[pc].imm = function_id(helper);
		if (!insns[pc].imm)
			return false;
	}
	return true;
}
