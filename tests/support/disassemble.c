#include "tests/support/disassemble.h"

#include <capstone/capstone.h>

#include "tests/support/test.h"

const char *disassemble(enum kelp_target target, const void *bytes, size_t size, u64 address)
{
	static csh handles[KELP_TARGET_ARM64 + 1];
	static char text[1 << 16];
	const bool is_arm = target == KELP_TARGET_ARM64;
	const u8 *next = bytes;
	size_t used = 0;
	cs_insn *insn;

	if (!handles[target])
		assert_int_equal(cs_open(is_arm ? CS_ARCH_ARM64 : CS_ARCH_X86,
					 is_arm ? CS_MODE_ARM : CS_MODE_64, &handles[target]),
				 CS_ERR_OK);
	insn = cs_malloc(handles[target]);
	text[0] = '\0';
	while (used < sizeof(text) && cs_disasm_iter(handles[target], &next, &size, &address, insn))
		used += (size_t)snprintf(text + used, sizeof(text) - used, "%s%s%s%s",
					 used ? "; " : "", insn->mnemonic,
					 insn->op_str[0] ? " " : "", insn->op_str);
	cs_free(insn, 1);
	assert_true(used < sizeof(text));
	if (size)
		fail_msg("%zu bytes cannot be decoded after \"%s\"", size, text);
	return text;
}

const char *spelt(const char *by_4, const char *by_5)
{
	return CS_API_MAJOR < 5 ? by_4 : by_5;
}
