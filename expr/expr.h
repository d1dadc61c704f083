/* Expressions to eBPF and tables. This runs in the host, to resolve names and read lists. */
#pragma once

#include "expr/compiler.h"

/* The verdict for a match, which is tcpdump's snap length. */
enum { EXPR_MATCH = 262144 };

/* With the system's resolver. @options may be NULL. */
struct expr_request expr_request_for(int dlt, const struct kelp_options *options);

/*
 * Gives a source of FORMAT_COMPILED. Fails with
 *   -EPROTONOSUPPORT  if the expression has no meaning for this link type,
 *   -EINVAL           for bad syntax or an unknown name,
 *   -ENOENT           for the name of a protocol, on a system that has no list of them,
 *   -E2BIG            past a limit.
 */
int expr_compile(const struct expr_request *request, const struct expr_text *text,
		 struct expr_code *code, struct kelp_error *error);

/* The same, but it gives libpcap's struct bpf_insn, for what libpcap itself can compile. */
int expr_compile_classic(const struct expr_request *request, const struct expr_text *text,
			 struct expr_code *code, struct kelp_error *error);

/* Emits the code that returns EXPR_MATCH if @test is true, and otherwise 0. */
void emit_verdict(struct compiler *c, const struct test *test);
