/*
 * The system calls that the worker may make. Any other, and any call through another
 * architecture's ABI, kills it.
 *
 * This runs during the build: it prints the table's filters, for the architecture
 * that its argument names, as C.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include "sandbox/channel.h"
#include "sandbox/worker/policy.h"

struct rule {
	enum stage last_stage;
	int syscall;
	struct scmp_arg_cmp checks[3];
};

/* clang-format off */
#define ALLOW(last_stage, name, ...) { last_stage, SCMP_SYS(name), { __VA_ARGS__ } }
#define IS(arg, value) { arg, SCMP_CMP_EQ, value, 0 }
#define IS_NOT(arg, value) { arg, SCMP_CMP_NE, value, 0 }
#define HAS(arg, bits, optional) { arg, SCMP_CMP_MASKED_EQ, ~(u64)(optional), bits }

static const struct rule rules[] = {
	/* Private memory, never executable. A length of 0 would make mremap copy a mapping. */
	ALLOW(RUNNING, brk),
	ALLOW(RUNNING, mmap, IS(2, PROT_READ | PROT_WRITE),
			     HAS(3, MAP_PRIVATE | MAP_ANONYMOUS, MAP_NORESERVE | MAP_POPULATE)),
	ALLOW(RUNNING, mremap, IS_NOT(1, 0), HAS(3, 0, MREMAP_MAYMOVE)),
	ALLOW(RUNNING, munmap),
	ALLOW(RUNNING, madvise, IS(2, MADV_HUGEPAGE)),

	/* Blocks of packet memory from the host, and files that it has opened for reading. */
	ALLOW(RUNNING, mmap, HAS(2, PROT_READ, PROT_WRITE), IS(3, MAP_SHARED), IS(4, FD_BLOCK)),
	ALLOW(RUNNING, pread64, IS(0, FD_BLOCK)),
	ALLOW(RUNNING, close, IS(0, FD_BLOCK)),

	/* Zeros in place of what such a file has lost. */
	ALLOW(RUNNING, mmap, IS(2, PROT_READ), IS(3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)),
	ALLOW(RUNNING, rt_sigreturn),

	/* Maps that are shared. The host passes their file only once loading is over. */
	ALLOW(RUNNING, mmap, IS(2, PROT_READ | PROT_WRITE), HAS(3, MAP_SHARED, MAP_FIXED),
			     IS(4, FD_COMMONS)),
	ALLOW(RUNNING, lseek, IS(0, FD_COMMONS)),
	ALLOW(RUNNING, fallocate, IS(0, FD_COMMONS),
				  IS(1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)),

	/* Waiting for the host, and waking it. */
	ALLOW(RUNNING, ppoll, IS(3, 0)),
	ALLOW(RUNNING, recvmsg, IS(0, FD_SOCKET)),
	ALLOW(RUNNING, sendto, IS(0, FD_SOCKET), IS(2, 1), IS(4, 0)),
	ALLOW(RUNNING, clock_gettime, IS(0, CLOCK_MONOTONIC)),
	ALLOW(RUNNING, getcpu),
	ALLOW(RUNNING, sched_yield),
	ALLOW(RUNNING, restart_syscall),
	ALLOW(RUNNING, exit_group),

	/* swapcontext(), between slices of fuel. */
	ALLOW(RUNNING, rt_sigprocmask),

	ALLOW(LOADING, mprotect, HAS(2, PROT_READ, PROT_EXEC)),
	ALLOW(LOADING, getrandom), /* the maps' hash keys */
	ALLOW(LOADING, sysinfo),   /* qsort() asks how much memory there is */
	ALLOW(LOADING, futex, IS(1, FUTEX_WAKE_PRIVATE)), /* pthread_once(), with no one to wake */
	ALLOW(LOADING, seccomp, IS(0, SECCOMP_SET_MODE_FILTER), IS(1, 0)),
};
/* clang-format on */

static int add_rule(scmp_filter_ctx filter, const struct rule *rule)
{
	unsigned count = 0;

	while (count < ARRAY_SIZE(rule->checks) && rule->checks[count].op)
		count++;
	return seccomp_rule_add_exact_array(filter, SCMP_ACT_ALLOW, rule->syscall, count,
					    rule->checks);
}

static void must(int result)
{
	if (result < 0) {
		errno = -result;
		err(1, "libseccomp");
	}
}

static void export_filter(u32 architecture, enum stage stage, int fd)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);

	must(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
	must(seccomp_arch_remove(filter, SCMP_ARCH_NATIVE));
	must(seccomp_arch_add(filter, architecture));
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (rules[i].last_stage >= stage)
			must(add_rule(filter, &rules[i]));
	must(seccomp_export_bpf(filter, fd));
	seccomp_release(filter);
}

static void print_filter(u32 architecture, enum stage stage)
{
	FILE *code = tmpfile();
	struct sock_filter insn;
	unsigned count = 0;

	if (!code)
		err(1, "temporary file");
	export_filter(architecture, stage, fileno(code));
	if (fseek(code, 0, SEEK_SET))
		err(1, "temporary file");
	puts("{ .filter = (struct sock_filter[]){");
	for (; fread(&insn, sizeof(insn), 1, code); count++)
		printf("\t{ %#x, %u, %u, %#x },\n", insn.code, insn.jt, insn.jf, insn.k);
	printf("}, .len = %u },\n", count);
	fclose(code);
}

int main(int argc, char **argv)
{
	const u32 architecture = argc == 2 ? seccomp_arch_resolve_name(argv[1]) : 0;

	if (!architecture)
		errx(2, "usage: rules x86_64|aarch64");
	puts("#include \"sandbox/worker/policy.h\"\n\n"
	     "const struct sock_fprog policy_filters[STAGE_COUNT] = {");
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		print_filter(architecture, stage);
	puts("};");
	return fflush(stdout) != 0;
}
