/*
 * The worker's confinement: limits, and an allow table of system calls. Any
 * other call, and any call through another architecture's ABI, kills it.
 */
#include "sandbox/worker/policy.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "sandbox/channel.h"

/* Maps, and as much again as verifying, compiling and undrained events can need. */
#define PRIVATE_BYTES (((rlim_t)CONFIG_MAP_MEMORY_MB + 4096) << 20)

static const struct limit {
	int resource;
	rlim_t most;
} limits[] = {
	{ RLIMIT_CORE, 0 },
	{ RLIMIT_FSIZE, 0 },
	{ RLIMIT_NPROC, 0 },
	{ RLIMIT_MEMLOCK, 0 },
	{ RLIMIT_NOFILE, 2 }, /* ppoll() takes no more entries than this */
	{ RLIMIT_DATA, PRIVATE_BYTES },
	{ RLIMIT_AS, PRIVATE_BYTES + (rlim_t)BLOCK_COUNT *KELP_MAX_ALLOC_SIZE },
};

enum stage { LOADING, RUNNING };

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

	/* Blocks of packet memory from the host. */
	ALLOW(RUNNING, mmap, HAS(2, PROT_READ, PROT_WRITE), IS(3, MAP_SHARED), IS(4, FD_BLOCK)),
	ALLOW(RUNNING, close, IS(0, FD_BLOCK)),

	/* Waiting for the host, and waking it. */
	ALLOW(RUNNING, ppoll, IS(3, 0)),
	ALLOW(RUNNING, recvmsg, IS(0, FD_SOCKET)),
	ALLOW(RUNNING, sendto, IS(0, FD_SOCKET), IS(2, 1), IS(4, 0)),
	ALLOW(RUNNING, clock_gettime, IS(0, CLOCK_MONOTONIC)),
	ALLOW(RUNNING, getcpu),
	ALLOW(RUNNING, sched_yield),
	ALLOW(RUNNING, restart_syscall),
	ALLOW(RUNNING, exit_group),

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

/* Filters stack, so the second can only take away from the first. */
static int load_filter(enum stage stage)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
	int err;

	if (!filter)
		return -ENOSYS;
	err = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) ?:
		      seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, false);
	if (!err)
		err = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, true);
	for (size_t i = 0; !err && i < ARRAY_SIZE(rules); i++)
		if (rules[i].last_stage >= stage)
			err = add_rule(filter, &rules[i]);
	if (!err)
		err = seccomp_load(filter);
	seccomp_release(filter);
	return err;
}

static int lower_limit(const struct limit *limit)
{
	struct rlimit now;

	if (getrlimit(limit->resource, &now))
		return -errno;
	now.rlim_cur = now.rlim_max = MIN(now.rlim_cur, limit->most);
	return setrlimit(limit->resource, &now) ? -errno : 0;
}

int policy_enter_loading(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		const int err = lower_limit(&limits[i]);

		if (err)
			return err;
	}
	/* A core handler that is a pipe ignores RLIMIT_CORE, but not this. */
	if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L))
		return -errno;
	return load_filter(LOADING);
}

int policy_enter_running(void)
{
	return load_filter(RUNNING);
}
