#include "tests/support/kfuncs.h"

#include "bytecode/abi/externs.h"
#include "bytecode/btf.h"
#include "bytecode/text.h"
#include "tests/support/test.h"

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

static struct arena arena;
static struct btf btf;

static int parse_types(void *unused UNUSED)
{
	size_t size;
	char *bytes = read_whole_file(KERNEL_TYPES, &size);

	assert_null(btf_parse(&btf, &arena, (const u8 *)bytes, size));
	free(bytes);
	return 0;
}

static s32 function_id(const struct helper *helper)
{
	require_path(KERNEL_TYPES);
	if (!btf.types.count)
		assert_int_equal(arena_try(&arena, parse_types, NULL, NULL), 0);
	vec_for_each(type, &btf.types)
		if (type->kind == BTF_KIND_FUNC && text_starts_with(type->name, helper->prefix) &&
		    !strcmp(type->name + strlen(helper->prefix), helper->name))
			return (s32)(type - btf.types.at);
	skip_because("the kernel lacks a function that the program calls");
	return 0;
}

struct insn *with_kernel_functions(const struct program *program)
{
	struct insn *insns = calloc(program->insns.count, sizeof(*insns));

	assert_non_null(insns);
	for (u32 pc = 0; pc < program->insns.count; pc++) {
		const struct helper *helper = helper_called_by(program->insns.at[pc]);

		insns[pc] = program->insns.at[pc];
		if (helper && helper_is_extern(helper))
			insns[pc].imm = function_id(helper);
	}
	return insns;
}
