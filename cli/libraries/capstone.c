#include <capstone/capstone.h>

#include "cli/libraries/forward.h"

#define CAPSTONE(...) FORWARD(SONAME_capstone, __VA_ARGS__)

/* clang-format off */
CAPSTONE(cs_err, cs_close, (csh *handle), handle)
CAPSTONE(bool, cs_disasm_iter,
	(csh handle, const uint8_t **code, size_t *size, uint64_t *address, cs_insn *insn),
	handle, code, size, address, insn)
CAPSTONE(void, cs_free, (cs_insn *insn, size_t count), insn, count)
CAPSTONE(cs_insn *, cs_malloc, (csh handle), handle)
CAPSTONE(cs_err, cs_open, (cs_arch arch, cs_mode mode, csh *handle), arch, mode, handle)
CAPSTONE(cs_err, cs_option, (csh handle, cs_opt_type type, size_t value), handle, type, value)
CAPSTONE(const char *, cs_strerror, (cs_err code), code)
/* clang-format on */
