/* The table of traps, and the handlers of those on descriptors. */
#include "cli/exec/traps.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "cli/report.h"

static long trap_bpf(struct trapped *call, const struct trap *trap UNUSED)
{
	static bool has_told;
	long result;

	if (!call->server)
		return TRAP_WAITS;
	result = server_bpf(call->server, &call->caller, (u32)argument(call, 0), argument(call, 1),
			    (u32)argument(call, 2));
	if (call->is_unreadable && !has_told)
		report("cannot read the memory of process %d, and so cannot serve its bpf(2): it is "
		       "not dumpable, or the system forbids that",
		       call->caller.pid);
	has_told |= call->is_unreadable;
	return result;
}

static long trap_mmap(struct trapped *call, const struct trap *trap UNUSED)
{
	const int fd = (int)argument(call, 4);

	if (!call->server)
		return descriptor_guess(call->caller.pid, fd) != GUESS_OTHER ? TRAP_WAITS :
									       TRAP_PASSES;
	return unless_passed(server_mmap(call->server, &call->caller, fd, argument(call, 5),
					 argument(call, 1), argument(call, 2) & PROT_WRITE));
}

static long trap_epoll_ctl(struct trapped *call, const struct trap *trap UNUSED)
{
	const int fd = (int)argument(call, 2);

	if (!call->server)
		return descriptor_guess(call->caller.pid, fd) == GUESS_FILE ? TRAP_WAITS :
									      TRAP_PASSES;
	return unless_passed(server_make_pollable(call->server, &call->caller, fd));
}

/* At worst, one that passes early finds a stream readable that is not. */
static long trap_wait(struct trapped *call, const struct trap *trap UNUSED)
{
	if (call->server)
		server_settle_streams(call->server);
	return TRAP_PASSES;
}

static long trap_poll(struct trapped *call, const struct trap *trap)
{
	enum { MOST_LOOKED_AT = 512 };
	const u32 count = MIN((u32)argument(call, 1), MOST_LOOKED_AT);
	struct pollfd fds[MOST_LOOKED_AT];

	if (!call->server || !server_has_streams(call->server) ||
	    caller_read(&call->caller, fds, argument(call, 0), count * sizeof(*fds)))
		return TRAP_PASSES;
	for (u32 i = 0; i < count; i++)
		server_make_pollable(call->server, &call->caller, fds[i].fd);
	return trap_wait(call, trap);
}

/*
 * A trapped call can be interrupted, and fails with EINTR unless the handler has SA_RESTART. Shells
 * would then take a file for missing whenever a job ended. So handlers get that flag, for the
 * signals that only bring news. The C library passes a copy of what the program gave it.
 */
static long trap_sigaction(struct trapped *call, const struct trap *trap UNUSED)
{
	struct {
		u64 handler, flags;
	} action;

	if (!caller_read(&call->caller, &action, argument(call, 1), sizeof(action)) &&
	    action.handler > (uintptr_t)SIG_IGN && !(action.flags & SA_RESTART)) {
		action.flags |= SA_RESTART;
		caller_write(&call->caller, argument(call, 1), &action, sizeof(action));
	}
	return TRAP_PASSES;
}

static long trap_perf_open(struct trapped *call, const struct trap *trap UNUSED)
{
	struct perf_event_attr attr = { 0 };

	if (caller_read(&call->caller, &attr, argument(call, 0), PERF_ATTR_SIZE_VER0) ||
	    attr.type != PERF_TYPE_SOFTWARE || attr.config != PERF_COUNT_SW_BPF_OUTPUT)
		return TRAP_PASSES;
	return call->server ? server_perf_open(call->server, &call->caller, &attr) : TRAP_WAITS;
}

static long trap_ioctl(struct trapped *call, const struct trap *trap UNUSED)
{
	const u32 request = (u32)argument(call, 1);

	if (!call->server)
		return TRAP_WAITS;
	if (request == PERF_EVENT_IOC_SET_BPF)
		return unless_passed(server_attach(call->server, &call->caller,
						   (int)argument(call, 2), "a perf event"));
	return unless_passed(
		server_perf_ioctl(call->server, &call->caller, (int)argument(call, 0), request));
}

static long trap_setsockopt(struct trapped *call, const struct trap *trap UNUSED)
{
	int fd;

	if (caller_read(&call->caller, &fd, argument(call, 3), sizeof(fd)))
		return TRAP_PASSES;
	if (!call->server)
		return TRAP_WAITS;
	return unless_passed(server_attach(call->server, &call->caller, fd, "a socket"));
}

/* Loaders raise the limit for maps' sake, and those here take no locked memory. */
static long raise_memlock(const struct trapped *call, pid_t pid, u64 wanted, u64 old)
{
	struct rlimit asked, limit;

	if (pid || !wanted || caller_read(&call->caller, &asked, wanted, sizeof(asked)) ||
	    prlimit(call->caller.pid, RLIMIT_MEMLOCK, NULL, &limit) ||
	    asked.rlim_max <= limit.rlim_max || asked.rlim_cur > asked.rlim_max ||
	    !prlimit(call->caller.pid, RLIMIT_MEMLOCK, &asked, NULL))
		return TRAP_PASSES;
	return old ? caller_write(&call->caller, old, &limit, sizeof(limit)) : 0;
}

static long trap_prlimit(struct trapped *call, const struct trap *trap UNUSED)
{
	return raise_memlock(call, (pid_t)argument(call, 0), argument(call, 2), argument(call, 3));
}

static long trap_setrlimit(struct trapped *call, const struct trap *trap UNUSED)
{
	return raise_memlock(call, 0, argument(call, 1), 0);
}

/* clang-format off */
#define IS(index, value) { index, UINT32_MAX, (u32)(value), false }
#define IS_GIVEN(index) { index, UINT32_MAX, 0, true }
#define TRAP(name, handler, ...) { SYS_##name, trap_##handler, .conditions = { __VA_ARGS__ } }
#define ON_PATH(name, handler, ...) { SYS_##name, trap_##handler, .paths = __VA_ARGS__ }
#define GIVING(number, type) .output = (number), .output_size = sizeof(struct type)
#define PLAIN { { 0, 1 } }
#define AT { { 1, 2 } }
/* That is fstat(), which needs no help. */
#define UNLESS_EMPTY(index) .conditions = { { index, AT_EMPTY_PATH, 0, false } }

const struct trap traps[] = {
	TRAP(bpf, bpf, { 0 }),
	TRAP(mmap, mmap, { 3, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED, false }),
	TRAP(epoll_ctl, epoll_ctl, { 0 }),
	TRAP(epoll_pwait, wait, { 0 }),
	TRAP(epoll_pwait2, wait, { 0 }),
	TRAP(pselect6, wait, { 0 }),
	TRAP(ppoll, poll, { 0 }),
	TRAP(rt_sigaction, sigaction, IS(0, SIGCHLD), IS_GIVEN(1)),
	TRAP(rt_sigaction, sigaction, IS(0, SIGWINCH), IS_GIVEN(1)),
	TRAP(rt_sigaction, sigaction, IS(0, SIGURG), IS_GIVEN(1)),
	TRAP(rt_sigaction, sigaction, IS(0, SIGPROF), IS_GIVEN(1)),
	TRAP(perf_event_open, perf_open, { 0 }),
	TRAP(ioctl, ioctl, IS(1, PERF_EVENT_IOC_ENABLE)),
	TRAP(ioctl, ioctl, IS(1, PERF_EVENT_IOC_DISABLE)),
	TRAP(ioctl, ioctl, IS(1, PERF_EVENT_IOC_SET_BPF)),
	TRAP(setsockopt, setsockopt, IS(1, SOL_SOCKET), IS(2, SO_ATTACH_BPF)),
	TRAP(setsockopt, setsockopt, IS(1, SOL_SOCKET), IS(2, SO_ATTACH_REUSEPORT_EBPF)),
	TRAP(sendto, sendto, { 0 }),
	TRAP(sendmsg, sendmsg, { 0 }),
	TRAP(prlimit64, prlimit, IS(1, RLIMIT_MEMLOCK)),
	TRAP(setrlimit, setrlimit, IS(0, RLIMIT_MEMLOCK)),

	ON_PATH(mount, mount, { { 0, 2 } }),
	ON_PATH(statfs, statfs, PLAIN, GIVING(2, statfs)),
	ON_PATH(openat, open, AT),
	ON_PATH(readlinkat, readlink, AT),
	ON_PATH(newfstatat, path, AT, GIVING(3, stat), UNLESS_EMPTY(3)),
	ON_PATH(statx, path, AT, GIVING(5, statx), UNLESS_EMPTY(2)),
	ON_PATH(faccessat, path, AT),
	ON_PATH(faccessat2, path, AT),
	ON_PATH(getxattr, attributes, PLAIN),
	ON_PATH(lgetxattr, attributes, PLAIN),
	ON_PATH(listxattr, attributes, PLAIN),
	ON_PATH(llistxattr, attributes, PLAIN),
	ON_PATH(fchmodat, path, AT),
	ON_PATH(mkdirat, mkdir, AT),
	ON_PATH(unlinkat, path, AT),
	ON_PATH(renameat, path, { { 1, 2 }, { 3, 4 } }),
	ON_PATH(renameat2, path, { { 1, 2 }, { 3, 4 } }),
#ifdef __x86_64__
	TRAP(epoll_wait, wait, { 0 }),
	TRAP(select, wait, { 0 }),
	TRAP(poll, poll, { 0 }),
	ON_PATH(open, open, PLAIN),
	ON_PATH(readlink, readlink, PLAIN),
	ON_PATH(stat, path, PLAIN, GIVING(2, stat)),
	ON_PATH(lstat, path, PLAIN, GIVING(2, stat)),
	ON_PATH(access, path, PLAIN),
	ON_PATH(chmod, path, PLAIN),
	ON_PATH(mkdir, mkdir, PLAIN),
	ON_PATH(rmdir, path, PLAIN),
	ON_PATH(unlink, path, PLAIN),
	ON_PATH(rename, path, { { 0, 1 }, { 0, 2 } }),
#endif
};
/* clang-format on */

const size_t trap_count = ARRAY_SIZE(traps);
