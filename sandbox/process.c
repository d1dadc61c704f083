#include "sandbox/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/channel.h"

/* From Linux 6.3, and so missing in older headers. */
#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

#define WORKER_NAME "kelp-worker"

enum {
	LAUNCH_STACK = 16 << 10,
	FIXED_SIZE = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL,
};

/* clone() under glibc's other name, which ThreadSanitizer does not take for a fork. */
int __clone(int (*function)(void *), void *stack, int flags, void *arg, ...);

struct launch {
	int fds[FD_LIMIT]; /* the host's descriptor for each of the worker's, from FD_SOCKET on */
	int failure;	   /* the errno that kept the child from its exec */
};

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static int create_memfd(const char *name, size_t size, unsigned flags, struct kelp_error *error)
{
	struct rlimit limit;
	int fd;

	/* The limit binds files in memory too, and passing it would raise SIGXFSZ in the host. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur)
		return error_set(error, KELP_ERROR_SYSTEM, -EFBIG,
				 "the sandbox needs a file of %zu KB in memory, "
				 "which is over the limit on file size (ulimit -f)",
				 size >> 10);
	fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | flags);
	if (fd < 0 && errno == EINVAL)
		fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	return fd < 0 ? error_errno(error, "cannot make the sandbox's memory") : fd;
}

int memory_file_create(const char *name, size_t size, struct kelp_error *error)
{
	const int fd = create_memfd(name, size, 0, error);
	int err;

	if (fd < 0 || !ftruncate(fd, (off_t)size))
		return fd;
	err = error_errno(error, "cannot size the sandbox's memory");
	close(fd);
	return err;
}

void *memory_file_share(int fd, size_t size, bool is_read_only, struct kelp_error *error)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (bytes != MAP_FAILED &&
	    !fcntl(fd, F_ADD_SEALS, FIXED_SIZE | (is_read_only ? F_SEAL_FUTURE_WRITE : 0)))
		return bytes;
	error_errno(error, "cannot map the sandbox's memory");
	if (bytes != MAP_FAILED)
		munmap(bytes, size);
	return NULL;
}

static int create_image_file(struct span image, int *fd, struct kelp_error *error)
{
	*fd = create_memfd(WORKER_NAME, image.size, MFD_EXEC, error);
	if (*fd < 0)
		return *fd;
	errno = ENOMEM; /* the cause of a short write */
	if (write(*fd, image.bytes, image.size) != (ssize_t)image.size ||
	    fcntl(*fd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_WRITE))
		return error_errno(error, "cannot store the sandbox's worker");
	return 0;
}

/*
 * This borrows the host's memory until the exec, so it makes bare system calls
 * only. Every signal is blocked, and stays so in the worker: the host's handlers
 * cannot run here, and a terminal's Ctrl-C leaves the worker to the host.
 */
__attribute__((no_sanitize("address", "thread"))) static int become_worker(void *arg)
{
	static const char *const argv[] = { WORKER_NAME, NULL }, *const no_environment[] = { NULL };
	struct launch *launch = arg;
	long moved[FD_LIMIT];
	bool ok = true;

	for (int fd = FD_SOCKET; ok && fd < FD_LIMIT; fd++) {
		moved[fd] = syscall(SYS_fcntl, launch->fds[fd], F_DUPFD, FD_LIMIT);
		ok = moved[fd] >= 0;
	}
	for (int fd = FD_SOCKET; ok && fd < FD_LIMIT; fd++)
		ok = syscall(SYS_dup3, moved[fd], fd, fd == FD_IMAGE ? O_CLOEXEC : 0) >= 0;
	if (ok && !syscall(SYS_close_range, 0, FD_SOCKET - 1, 0) &&
	    !syscall(SYS_close_range, FD_LIMIT, ~0U, 0))
		syscall(SYS_execveat, FD_IMAGE, "", argv, no_environment, AT_EMPTY_PATH);
	launch->failure = errno;
	return 1;
}

static int launch_worker(struct process *process, struct launch *launch, struct kelp_error *error)
{
	_Alignas(16) u8 stack[LAUNCH_STACK];
	sigset_t all, old;
	int pidfd;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	process->pid = __clone(become_worker, stack + sizeof(stack),
			       CLONE_VM | CLONE_VFORK | CLONE_PIDFD | SIGCHLD, launch, &pidfd);
	if (process->pid < 0)
		launch->failure = errno;
	else
		process->pidfd = pidfd;
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	errno = launch->failure;
	return launch->failure ? error_errno(error, "cannot start the sandbox's worker") : 0;
}

static int connect_ends(struct process *process, struct launch *launch, struct kelp_error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(error, "cannot make the sandbox's socket");
	launch->fds[FD_SOCKET] = ends[0];
	process->socket = ends[1];
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(error, "cannot make the sandbox's pipe");
	launch->fds[FD_LIFELINE] = ends[0];
	process->lifeline = ends[1];
	/* A forked child can keep the other two open after the host has died. */
	launch->fds[FD_HOST] = (int)syscall(SYS_pidfd_open, getpid(), 0);
	return launch->fds[FD_HOST] < 0 ? error_errno(error, "cannot open a pidfd") : 0;
}

int process_start(struct process *process, struct span image, int channel_fd,
		  struct kelp_error *error)
{
	struct launch launch = { .fds = { [0 ... FD_LIMIT - 1] = -1 } };
	int err;

	launch.fds[FD_CHANNEL] = channel_fd;
	err = create_image_file(image, &launch.fds[FD_IMAGE], error) ?:
		      connect_ends(process, &launch, error);
	if (!err)
		err = launch_worker(process, &launch, error);
	for (int fd = FD_SOCKET; fd < FD_LIMIT; fd++)
		if (fd != FD_CHANNEL)
			close_fd(&launch.fds[fd]);
	return err;
}

bool process_is_stopped(const struct process *process)
{
	siginfo_t state = { 0 };

	waitid(P_PIDFD, process->pidfd, &state, WSTOPPED | WNOHANG | WNOWAIT);
	return state.si_code == CLD_STOPPED;
}

bool process_move_away(const struct process *process)
{
	cpu_set_t allowed, others;
	bool has_moved;

	if (sched_getaffinity(process->pid, sizeof(allowed), &allowed))
		return false;
	others = allowed;
	CPU_CLR(sched_getcpu(), &others);
	has_moved = !sched_setaffinity(process->pid, sizeof(others), &others);
	if (has_moved)
		sched_setaffinity(process->pid, sizeof(allowed), &allowed);
	return has_moved;
}

void process_end(struct process *process, siginfo_t *end)
{
	*end = (siginfo_t){ 0 };
	if (process->pidfd < 0)
		return;
	syscall(SYS_pidfd_send_signal, process->pidfd, SIGKILL, NULL, 0);
	/* This kills it as well, should the host have given up the right to send signals. */
	close_fd(&process->lifeline);
	close_fd(&process->socket);
	while (waitid(P_PIDFD, process->pidfd, end, WEXITED) && errno == EINTR)
		continue;
	close_fd(&process->pidfd);
}

void process_forget(struct process *process)
{
	close_fd(&process->pidfd);
	close_fd(&process->socket);
	close_fd(&process->lifeline);
}
