/* The worker's confinement: limits on its resources, and filters on its system calls. */
#include "sandbox/worker/policy.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/capabilities.h"

/* Maps, and as much again as verifying, compiling and undrained events can need. */
#define PRIVATE_BYTES (((rlim_t)CONFIG_MAP_MEMORY_MB + 4096) << 20)

static const struct limit {
	int resource;
	rlim_t most;
} limits[] = {
	{ RLIMIT_CORE, 0 },
	{ RLIMIT_FSIZE, 0 },
	{ RLIMIT_MEMLOCK, 0 },
	{ RLIMIT_DATA, PRIVATE_BYTES },
	{ RLIMIT_AS,
	  PRIVATE_BYTES + COMMONS_FILE_BYTES + (rlim_t)BLOCK_COUNT *KELP_MAX_ALLOC_SIZE },
};

/* ppoll() takes no more entries than this. It also bounds a user's descriptors in transit. */
static const struct limit descriptors = { RLIMIT_NOFILE, 2 };

static int lower_limit(const struct limit *limit)
{
	struct rlimit now;

	if (getrlimit(limit->resource, &now))
		return -errno;
	now.rlim_cur = now.rlim_max = MIN(now.rlim_cur, limit->most);
	return setrlimit(limit->resource, &now) ? -errno : 0;
}

/* Filters stack, so the second can only take away from the first. */
static int load_filter(enum stage stage)
{
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &policy_filters[stage]) ? -errno :
											  0;
}

/* Where the system gives no listener, as in a container that has one itself, every fork fails. */
static int load_first_filter(bool *may_fork)
{
	const int listener = *may_fork ? (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
						      SECCOMP_FILTER_FLAG_NEW_LISTENER,
						      &policy_filters[LOADING]) :
					 -1;

	*may_fork = listener >= 0 && !send_with_descriptor(FD_LIFELINE, listener, 1);
	if (listener < 0)
		return load_filter(LOADING);
	return close(listener) ? -errno : 0;
}

int policy_enter_loading(_Atomic u32 *step, bool *may_fork)
{
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(limits); i++)
		err = lower_limit(&limits[i]);
	if (!err && !*may_fork)
		err = lower_limit(&(struct limit){ RLIMIT_NPROC, 0 });
	if (err)
		return err;
	/* A core handler that is a pipe ignores RLIMIT_CORE, but not this. */
	if (prctl(PR_SET_DUMPABLE, 0L, 0L, 0L, 0L) || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L))
		return -errno;
	*step = STEP_CAPABILITIES;
	err = drop_capabilities();
	if (err)
		return err;
	*step = STEP_SECCOMP;
	err = load_first_filter(may_fork) ?: lower_limit(&descriptors);
	if (!err)
		*step = STEP_CONFINED;
	return err;
}

int policy_enter_running(void)
{
	return load_filter(RUNNING);
}

int policy_enter_compiling(void)
{
	return load_filter(COMPILING);
}
