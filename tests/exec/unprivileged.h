/* Running `kelp exec` in the scratch folder, as a user without privilege. */
#pragma once

#include <unistd.h>

#include "tests/support/shell_checks.h"

#define CLIENTS SOURCE_DIR "/tests/exec/clients/"

/* The build may lie where that user cannot look, so what it needs is copied. */
#define EXEC "PATH=$PATH:/usr/sbin; $(cat demote) ./kelp exec "

static inline void prepare_exec(void)
{
	static bool is_ready;

	require_real_kernel("seccomp");
	if (is_ready)
		return;
	assert_prints("", "cp %s " TEST_PROG("served") " . && chmod 777 . && echo '%s' >demote",
		      KELP_COMMAND,
		      geteuid() ? "" : "setpriv --reuid=nobody --regid=nogroup --clear-groups");
	is_ready = true;
}

/* Builds a client on libbpf, unless it is there. */
static inline void build_client(const char *name)
{
	prepare_exec();
	require_package("libbpf-dev", !access("/usr/include/bpf/libbpf.h", R_OK));
	require_package("bpftool", !run_shell("PATH=$PATH:/usr/sbin; command -v bpftool").status);
	assert_prints("",
		      "[ -e %s ] || { PATH=$PATH:/usr/sbin; "
		      "bpftool gen skeleton served.bpf.o name served >served.skel.h && "
		      "cc -D_GNU_SOURCE -I. -I" SOURCE_DIR " -o %s " CLIENTS "%s.c -lbpf; }",
		      name, name, name);
}
