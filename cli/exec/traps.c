/* The table of traps, and the handlers of those on descriptors. */
#include "cli/exec/traps.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

static long trap_bpf(struct trapped *call, const struct trap *trap UNUSED)
{
	if (!call->server)
		return TRAP_WAITS;
	return server_bpf(call->server, &call->caller, (u32)argument(call, 0), argument(call, 1),
			  (u32)argument(call, 2));
}

static long trap_mmap(struct trapped *call, const struct trap *trap UNUSED)
{
	if (!call->server)
		return TRAP_WAITS;
	return unless_passed(server_mmap(call->server, &call->caller, (int)argument(call, 4),
					 argument(call, 5), argument(call, 1),
					 argument(call, 2) & PROT_WRITE));
}

static long trap_epoll_ctl(struct trapped *call, const struct trap *trap UNUSED)
{
	if (!call->server)
		return TRAP_WAITS;
	return unless_passed(server_epoll_ctl(call->server, &call->caller, (int)argument(call, 2)));
}

/* At worst, one that passes early finds a stream readable that is not. */
static long trap_epoll_wait(struct trapped *call, const struct trap *trap UNUSED)
{
	return call->server ? unless_passed(server_epoll_wait(call->server)) : TRAP_PASSES;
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

#define IS(index, value) { index, UINT32_MAX, (u32)(value) }
#define TRAP(name, handler, ...)                                          \
	{                                                                 \
		SYS_##name, trap_##handler, .conditions = { __VA_ARGS__ } \
	}
#define ON_PATH(name, handler, ...) { SYS_##name, trap_##handler, .paths = __VA_ARGS__ }
#define GIVING(number, type) .output = (number), .output_size = sizeof(struct type)

/* clang-format off */
#define PLAIN { { 0, 1 } }
#define AT { { 1, 2 } }
/* That is fstat(), which needs no help. */
#define UNLESS_EMPTY(index) .conditions = { { index, AT_EMPTY_PATH, 0 } }

const struct trap traps[] = {
	TRAP(bpf, bpf, { 0 }),
	TRAP(mmap, mmap, { 3, MAP_SHARED | MAP_ANONYMOUS, MAP_SHARED }),
	TRAP(epoll_ctl, epoll_ctl, { 0 }),
	TRAP(epoll_pwait, epoll_wait, { 0 }),
	TRAP(epoll_pwait2, epoll_wait, { 0 }),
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
	ON_PATH(fchmodat, path, AT),
	ON_PATH(mkdirat, path, AT),
	ON_PATH(unlinkat, path, AT),
	ON_PATH(renameat, path, { { 1, 2 }, { 3, 4 } }),
	ON_PATH(renameat2, path, { { 1, 2 }, { 3, 4 } }),
#ifdef __x86_64__
	TRAP(epoll_wait, epoll_wait, { 0 }),
	ON_PATH(open, open, PLAIN),
	ON_PATH(readlink, readlink, PLAIN),
	ON_PATH(stat, path, PLAIN, GIVING(2, stat)),
	ON_PATH(lstat, path, PLAIN, GIVING(2, stat)),
	ON_PATH(access, path, PLAIN),
	ON_PATH(chmod, path, PLAIN),
	ON_PATH(mkdir, path, PLAIN),
	ON_PATH(rmdir, path, PLAIN),
	ON_PATH(unlink, path, PLAIN),
	ON_PATH(rename, path, { { 0, 1 }, { 0, 2 } }),
#endif
};
/* clang-format on */

const size_t trap_count = ARRAY_SIZE(traps);
