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
#include <sys/resource.h>
#include <time.h>

#include "sandbox/channel.h"
#include "sandbox/worker/policy.h"

enum { API_WITH_NOTIFY = 5 };

enum { START = 0, WORKER = 1 << RUNNING, TWIN = 1 << COMPILING, BOTH = WORKER | TWIN };

struct rule {
	u32 stages; /* a bit for each that follows loading, in which all rules hold */
	u32 action;
	int syscall;
	struct scmp_arg_cmp checks[3];
};

/* clang-format off */
#define ALLOW(stages, name, ...) { stages, SCMP_ACT_ALLOW, SCMP_SYS(name), { __VA_ARGS__ } }
#define ASK_HOST(name, ...) { START, SCMP_ACT_NOTIFY, SCMP_SYS(name), { __VA_ARGS__ } }
#define IS(arg, value) { arg, SCMP_CMP_EQ, value, 0 }
#define IS_NOT(arg, value) { arg, SCMP_CMP_NE, value, 0 }
#define HAS(arg, bits, optional) { arg, SCMP_CMP_MASKED_EQ, ~(u64)(optional), bits }

static const struct rule rules[] = {
	/* Private memory, never executable. A length of 0 would make mremap copy a mapping. */
	ALLOW(BOTH, brk),
	ALLOW(BOTH, mmap, IS(2, PROT_READ | PROT_WRITE),
			  HAS(3, MAP_PRIVATE | MAP_ANONYMOUS, MAP_NORESERVE | MAP_POPULATE)),
	ALLOW(BOTH, mremap, IS_NOT(1, 0), HAS(3, 0, MREMAP_MAYMOVE)),
	ALLOW(BOTH, munmap),
	ALLOW(BOTH, madvise, IS(2, MADV_HUGEPAGE)),

	/* Blocks of packet memory from the host, and files that it has opened for reading. */
	ALLOW(WORKER, mmap, HAS(2, PROT_READ, PROT_WRITE), IS(3, MAP_SHARED), IS(4, FD_BLOCK)),
	ALLOW(WORKER, pread64, IS(0, FD_BLOCK)),
	ALLOW(WORKER, close, IS(0, FD_BLOCK)),

	/* Zeros in place of what such a file has lost. */
	ALLOW(WORKER, mmap, IS(2, PROT_READ), IS(3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED)),
	ALLOW(WORKER, rt_sigreturn),

	/* Maps that are shared. The host passes their file only once loading is over. */
	ALLOW(WORKER, mmap, IS(2, PROT_READ | PROT_WRITE), HAS(3, MAP_SHARED, MAP_FIXED),
			    IS(4, FD_COMMONS)),
	ALLOW(WORKER, lseek, IS(0, FD_COMMONS)),
	ALLOW(WORKER, fallocate, IS(0, FD_COMMONS),
				 IS(1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)),

	/* Waiting for the host, and waking it. */
	ALLOW(WORKER, ppoll, IS(3, 0)),
	ALLOW(WORKER, recvmsg, IS(0, FD_SOCKET)),
	ALLOW(WORKER, sendto, IS(0, FD_SOCKET), IS(2, 1), IS(4, 0)),
	ALLOW(BOTH, clock_gettime, IS(0, CLOCK_MONOTONIC)),
	ALLOW(WORKER, getcpu),
	ALLOW(WORKER, sched_yield),
	ALLOW(BOTH, restart_syscall),
	ALLOW(BOTH, exit_group),

	/* swapcontext(), between slices of fuel. */
	ALLOW(WORKER, rt_sigprocmask),

	/* An order for the twin is ready, and then its code. */
	ALLOW(WORKER, sendto, IS(0, FD_TWIN), IS(2, 1), IS(4, 0)),
	ALLOW(WORKER, recvfrom, IS(0, FD_TWIN)),
	ALLOW(TWIN, sendto, IS(0, FD_WORKER), IS(2, 1), IS(4, 0)),
	ALLOW(TWIN, recvfrom, IS(0, FD_WORKER)),

	/* Compiling. */
	ALLOW(TWIN, sysinfo),			       /* qsort() asks how much memory there is */
	ALLOW(TWIN, futex, IS(1, FUTEX_WAKE_PRIVATE)), /* pthread_once(), with no one to wake */
	ALLOW(START, mprotect, HAS(2, PROT_READ, PROT_EXEC)),
	ALLOW(START, getrandom), /* the maps' hash keys */

	/* Forking the twin: the host gets the listener, and each side closes what is the other's. */
	ASK_HOST(clone, IS(0, TWIN_CLONE_FLAGS)),
	ALLOW(START, sendmsg, IS(0, FD_LIFELINE)),
	ALLOW(START, close, IS(0, FD_SOCKET)),
	ALLOW(START, close, IS(0, FD_TWIN)),
	ALLOW(START, close, IS(0, FD_WORKER)),

	/* The rest of the confinement. */
	ALLOW(START, prlimit64, IS(0, 0), IS(1, RLIMIT_NOFILE)),
	ALLOW(START, seccomp, IS(0, SECCOMP_SET_MODE_FILTER), IS(1, 0)),
};
/* clang-format on */

static int add_rule(scmp_filter_ctx filter, const struct rule *rule)
{
	unsigned count = 0;

	while (count < ARRAY_SIZE(rule->checks) && rule->checks[count].op)
		count++;
	return seccomp_rule_add_exact_array(filter, rule->action, rule->syscall, count,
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
		if (stage == LOADING || rules[i].stages & BIT(stage))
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
	/* What the kernel of the machine that builds can do is of no account. */
	must(seccomp_api_set(API_WITH_NOTIFY));
	puts("#include \"sandbox/worker/policy.h\"\n\n"
	     "const struct sock_fprog policy_filters[STAGE_COUNT] = {");
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		print_filter(architecture, stage);
	puts("};");
	return fflush(stdout) != 0;
}
