/*
 * Traps on paths. A call on one that the server stands in for is made here, on its own path. Those
 * that ask /proc about the server's descriptors get Linux's answers. All others pass.
 */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "cli/exec/traps.h"

/* Until then statfs() has no need of the server for other paths. */
static atomic_bool has_mounted;

static int folder_of(const struct trapped *call, struct path_args args)
{
	return args.folder ? (int)argument(call, args.folder - 1U) : AT_FDCWD;
}

/* mkdir -p goes down step by step, so the step into "bpf" is made absolute. Returns 1 for that. */
static int read_step(const struct trapped *call, struct path_args args, char path[PATH_BYTES])
{
	const int err =
		caller_read_text(&call->caller, argument(call, args.path - 1U), path, PATH_BYTES);
	char link[32], folder[sizeof("/sys/fs/")] = "";

	if (err || strcmp(path, "bpf") != 0 || folder_of(call, args) != AT_FDCWD)
		return err;
	snprintf(link, sizeof(link), "/proc/%d/cwd", call->caller.pid);
	if (readlink(link, folder, sizeof(folder) - 1) < 0 || strcmp(folder, "/sys/fs") != 0)
		return 0;
	snprintf(path, PATH_BYTES, "%s/bpf", folder);
	return 1;
}

static int read_path(const struct trapped *call, struct path_args args, char path[PATH_BYTES])
{
	const int result = read_step(call, args, path);

	return MIN(result, 0);
}

static int find_path(const struct trapped *call, struct path_args args, const char *path,
		     char found[PATH_BYTES])
{
	return server_find_path(call->server, &call->caller, folder_of(call, args), path, found);
}

/* Makes the call again with the server's paths, and its own room for what the call gives. */
static long redo(const struct trapped *call, const struct trap *trap, char paths[2][PATH_BYTES])
{
	char found[2][PATH_BYTES];
	u64 args[ARRAY_SIZE(call->notice.data.args)], output[sizeof(struct statx) / sizeof(u64)];
	long result;

	memcpy(args, call->notice.data.args, sizeof(args));
	for (size_t i = 0; i < ARRAY_SIZE(trap->paths) && trap->paths[i].path; i++) {
		const int err = find_path(call, trap->paths[i], paths[i], found[i]);

		if (err)
			return err;
		args[trap->paths[i].path - 1] = (uintptr_t)found[i];
	}
	if (trap->output)
		args[trap->output - 1] = (uintptr_t)output;
	result = syscall(trap->number, args[0], args[1], args[2], args[3], args[4]);
	if (result < 0 || !trap->output)
		return result < 0 ? -errno : result;
	return caller_write(&call->caller, argument(call, trap->output - 1U), output,
			    trap->output_size);
}

long trap_path(struct trapped *call, const struct trap *trap)
{
	char paths[2][PATH_BYTES];
	bool is_ours = false;

	for (size_t i = 0; i < ARRAY_SIZE(trap->paths) && trap->paths[i].path; i++) {
		if (read_path(call, trap->paths[i], paths[i]))
			return TRAP_PASSES;
		is_ours |= path_is_served(paths[i]);
	}
	if (!is_ours)
		return TRAP_PASSES;
	return call->server ? redo(call, trap, paths) : TRAP_WAITS;
}

/* mkdir -p opens a folder that it has made, where it would enter an old one by its name. */
long trap_mkdir(struct trapped *call, const struct trap *trap)
{
	char path[PATH_BYTES];

	return read_step(call, trap->paths[0], path) > 0 ? 0 : trap_path(call, trap);
}

long trap_attributes(struct trapped *call, const struct trap *trap)
{
	char path[PATH_BYTES];

	return !read_path(call, trap->paths[0], path) && path_is_served(path) ? -EOPNOTSUPP :
										TRAP_PASSES;
}

/* The descriptor that @path names in the @folder of a process in /proc, or -1. */
static int descriptor_in_proc(const struct trapped *call, const char *path, const char *folder,
			      pid_t *pid)
{
	char process[16], name[8], number[12];
	int end = 0;

	if (sscanf(path, "/proc/%15[^/]/%7[^/]/%9[0-9]%n", process, name, number, &end) != 3 ||
	    path[end] || strcmp(name, folder) != 0)
		return -1;
	*pid = (pid_t)strtol(process, NULL, 10) ?: call->caller.pid;
	return (int)strtol(number, NULL, 10);
}

static long give_and_close(const struct trapped *call, int fd)
{
	const int result = fd < 0 ? -errno : call->caller.give(&call->caller, fd, ANY_NUMBER);

	if (fd >= 0)
		close(fd);
	return result;
}

static long open_text(const struct trapped *call, const char *text)
{
	const int fd = memfd_create("fdinfo", MFD_CLOEXEC);

	if (fd >= 0)
		(void)!pwrite(fd, text, strlen(text), 0);
	return give_and_close(call, fd);
}

/* A descriptor of O_PATH cannot be given, and the server must not wait for a FIFO's writer. */
static long open_served(const struct trapped *call, const char *found, int flags)
{
	const int fd = open(found, (flags & ~O_PATH) | O_CLOEXEC | O_NONBLOCK, 0);

	if (fd >= 0)
		fcntl(fd, F_SETFL, flags & O_NONBLOCK);
	return give_and_close(call, fd);
}

long trap_open(struct trapped *call, const struct trap *trap)
{
	const int flags = (int)argument(call, trap->paths[0].path);
	char path[PATH_BYTES], found[PATH_BYTES];
	struct description description;
	int fd;
	pid_t pid;

	if (read_path(call, trap->paths[0], path))
		return TRAP_PASSES;
	fd = descriptor_in_proc(call, path, "fdinfo", &pid);
	if (fd < 0 && !path_is_served(path))
		return TRAP_PASSES;
	if (!call->server)
		return TRAP_WAITS;
	if (fd >= 0)
		return server_describe(call->server, pid, fd, &description) ?
			       open_text(call, description.info) :
			       TRAP_PASSES;
	if (flags & O_CREAT || (flags & O_ACCMODE) != O_RDONLY)
		return -EACCES;
	return find_path(call, trap->paths[0], path, found) ?: open_served(call, found, flags);
}

long trap_readlink(struct trapped *call, const struct trap *trap)
{
	const u32 first = trap->paths[0].path;
	const int room = (int)argument(call, first + 1);
	char path[PATH_BYTES], found[PATH_BYTES];
	struct description description;
	size_t size;
	int fd;
	pid_t pid;

	if (room <= 0 || read_path(call, trap->paths[0], path))
		return TRAP_PASSES;
	fd = descriptor_in_proc(call, path, "fd", &pid);
	if (fd < 0 && !path_is_served(path))
		return TRAP_PASSES;
	if (!call->server)
		return TRAP_WAITS;
	if (fd < 0)
		return find_path(call, trap->paths[0], path, found) ?:
			       (access(found, F_OK) ? -errno : -EINVAL);
	if (!server_describe(call->server, pid, fd, &description))
		return TRAP_PASSES;
	size = MIN(strlen(description.link), (size_t)room);
	return caller_write(&call->caller, argument(call, first), description.link, size) ?:
		       (long)size;
}

long trap_statfs(struct trapped *call, const struct trap *trap)
{
	char path[PATH_BYTES], found[PATH_BYTES];
	struct statfs status;

	if (read_path(call, trap->paths[0], path))
		return TRAP_PASSES;
	if (!call->server)
		return has_mounted || path_is_served(path) ? TRAP_WAITS : TRAP_PASSES;
	if (find_path(call, trap->paths[0], path, found))
		return TRAP_PASSES;
	if (!path_is_served(path) && !server_is_bpffs(call->server, found))
		return TRAP_PASSES;
	if (statfs(found, &status))
		return -errno;
	status.f_type = server_is_bpffs(call->server, found) ? BPF_FS_MAGIC : TRACEFS_MAGIC;
	return caller_write(&call->caller, argument(call, 1), &status, sizeof(status));
}

static bool shares_mounts(pid_t pid)
{
	struct stat own, other;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/ns/mnt", pid);
	return !stat("/proc/self/ns/mnt", &own) && !stat(path, &other) &&
	       own.st_ino == other.st_ino;
}

/* Before loaders mount one, they make the place private, which takes the same privilege. */
long trap_mount(struct trapped *call, const struct trap *trap)
{
	char type[sizeof("none")], path[PATH_BYTES], found[PATH_BYTES];

	if (caller_read_text(&call->caller, argument(call, 2), type, sizeof(type)) ||
	    read_path(call, trap->paths[0], path))
		return TRAP_PASSES;
	if (!strcmp(type, "none") && argument(call, 3) == (MS_PRIVATE | MS_REC))
		return shares_mounts(call->caller.pid) ? 0 : TRAP_PASSES;
	if (strcmp(type, "bpf") != 0)
		return TRAP_PASSES;
	if (!call->server)
		return TRAP_WAITS;
	has_mounted = true;
	return find_path(call, trap->paths[0], path, found) ?: server_mount(call->server, found);
}
