/* tcpdump expressions to classic BPF, by libpcap. It runs in the host, to resolve names. */
#pragma once

#include "base/types.h"
#include "kelp.h"

/* libpcap's struct bpf_insn and the sets of bytecode/classic/classic.h, to load as FORMAT_CLASSIC.
 */
struct expr_code {
	void *bytes;
	size_t size;
};

/*
 * Compiles @expr as tcpdump does for a capture file of link type @dlt, reading
 * netmask and KELP_EXPR_SWAPPED from @options, which may be NULL. On success
 * the caller frees code->bytes. Fails with
 *   -EPROTONOSUPPORT  if the expression has no meaning for this link type,
 *   -EINVAL           for bad syntax or an unknown name,
 *   -ENOENT           for the name of a protocol, on a system that has no list of them,
 *   -E2BIG            past the limit on its length.
 */
int expr_compile(const char *expr, int dlt, const struct kelp_options *options,
		 struct expr_code *code, struct kelp_error *error);
