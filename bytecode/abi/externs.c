#include "bytecode/abi/externs.h"

#include <string.h>

#include "bytecode/text.h"
#include "kelp.h"

enum { HEAP = HELPER_USES_HEAP, MAKES = HEAP | HELPER_ALLOCATES | HELPER_SPENDS_FUEL };
enum { FLOW = HELPER_OF_FLOWS, SLEEPS = FLOW | MAKES };

#define NUM ARG_NUMBER
#define ANY ARG_TAGGED
#define SIZE ARG_SIZE_OR_ZERO

#define AS_SIGNATURE(id_, name_, flags_, result_, ...)               \
	[EXTERN_##id_ - EXTERN_NONE] = { .name = #name_,             \
					 .id = EXTERN_##id_,         \
					 .result = RESULT_##result_, \
					 .args = { __VA_ARGS__ },    \
					 .flags = (flags_),          \
					 .types = ~(u32)BIT(KELP_TYPE_CLASSIC) },

static const struct helper externs[] = { EXTERNS(AS_SIGNATURE) };

const struct helper *extern_by_id(u64 id)
{
	return id > EXTERN_NONE && id < EXTERN_END ? &externs[id - EXTERN_NONE] : NULL;
}

const struct helper *extern_by_name(const char *name)
{
	static const char prefix[] = "kelp_";

	for (u32 i = 1; text_starts_with(name, prefix) && i < ARRAY_SIZE(externs); i++)
		if (!strcmp(name + strlen(prefix), externs[i].name))
			return &externs[i];
	return NULL;
}

const struct helper *helper_called_by(struct insn insn)
{
	if (insn.code != (CLASS_JMP | JMP_CALL) || insn.src == CALL_LOCAL)
		return NULL;
	return insn.src == CALL_EXTERN ? extern_by_id((u32)insn.imm) : helper_by_id((u32)insn.imm);
}
