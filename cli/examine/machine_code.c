#include "cli/examine/machine_code.h"

#include <capstone/capstone.h>
#include <inttypes.h>

#include "cli/report.h"

#ifdef __aarch64__
#define HOST_TARGET KELP_TARGET_ARM64
#else
#define HOST_TARGET KELP_TARGET_X86_64
#endif

enum { BYTES_COLUMNS = 22 };

static void print_insn(const cs_insn *insn)
{
	int width = 0;

	printf("%6" PRIx64 ":  ", insn->address);
	for (u32 i = 0; i < insn->size; i++)
		width += printf("%02x", insn->bytes[i]);
	printf("%*s  %s%s%s\n", MAX(BYTES_COLUMNS - width, 0), "", insn->mnemonic,
	       *insn->op_str ? " " : "", insn->op_str);
}

int machine_code_list(const struct kelp_buffer *code, enum kelp_target target)
{
	const bool is_arm = (target ?: HOST_TARGET) == KELP_TARGET_ARM64;
	const u8 *next = (const u8 *)code->data;
	size_t left = code->size;
	u64 address = 0;
	cs_insn *insn;
	csh capstone;
	const cs_err err = is_arm ? cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone) :
				    cs_open(CS_ARCH_X86, CS_MODE_64, &capstone);

	if (err)
		return report_usage("cannot list machine code: %s", cs_strerror(err));
	/* What Capstone cannot decode is shown as data, so that nothing is left out. */
	cs_option(capstone, CS_OPT_SKIPDATA, CS_OPT_ON);
	insn = cs_malloc(capstone);
	while (insn && cs_disasm_iter(capstone, &next, &left, &address, insn))
		print_insn(insn);
	if (insn)
		cs_free(insn, 1);
	cs_close(&capstone);
	return left ? report_usage("cannot list the last %zu bytes of machine code", left) :
		      STATUS_DONE;
}
