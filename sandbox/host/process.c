#include "sandbox/host/process.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/channel.h"

#define WORKER_NAME "kelp-worker"

enum { LAUNCH_STACK = 16 << 10 };

/* P_PIDFD, which glibc names only from 2.36 on. */
#define BY_PIDFD ((idtype_t)3)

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

	/* The exec then grants no capability. If these fail, the worker drops what it gets. */
	syscall(SYS_prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0L, 0L, 0L);
	syscall(SYS_prctl, PR_SET_SECUREBITS, (long)SECBIT_NOROOT, 0L, 0L, 0L);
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
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(error, "cannot make the sandbox's lifeline");
	launch->fds[FD_LIFELINE] = ends[0];
	process->lifeline = ends[1];
	/* A forked child can keep the other two open after the host has died. */
	launch->fds[FD_HOST] = (int)syscall(SYS_pidfd_open, getpid(), 0);
	return launch->fds[FD_HOST] < 0 ? error_errno(error, "cannot open a pidfd") : 0;
}

/* Only a denial has a setting that mends it. */
static int explain_denial(int err, struct kelp_error *error)
{
	if (err != -EACCES && err != -EPERM && err != -ENOSYS)
		return err;
	return error_append(
		error,
		". It runs from a memfd, which takes Linux 5.9, sysctl vm.memfd_noexec "
		"below 2, and the calls memfd_create, clone, pidfd_open, close_range "
		"and execveat (systemd's SystemCallFilter=@system-service). " SANDBOX_WAY_OUT);
}

int process_start(struct process *process, struct span image, int channel_fd,
		  struct kelp_error *error)
{
	struct launch launch = { .fds = { [0 ... FD_LIMIT - 1] = -1 } };
	int err;

	launch.fds[FD_CHANNEL] = channel_fd;
	process->image = image_file_hold(WORKER_NAME, image, error);
	if (!process->image)
		return explain_denial(error->code, error);
	launch.fds[FD_IMAGE] = process->image->fd;
	err = connect_ends(process, &launch, error) ?: launch_worker(process, &launch, error);
	for (int fd = FD_SOCKET; fd < FD_LIMIT; fd++)
		if (fd != FD_CHANNEL && fd != FD_IMAGE)
			close_fd(&launch.fds[fd]);
	return explain_denial(err, error);
}

bool process_is_stopped(const struct process *process)
{
	siginfo_t state = { 0 };

	waitid(BY_PIDFD, process->pidfd, &state, WSTOPPED | WNOHANG | WNOWAIT);
	return state.si_code == CLD_STOPPED;
}

void process_end(struct process *process, siginfo_t *end)
{
	*end = (siginfo_t){ 0 };
	if (process->pidfd < 0)
		return;
	syscall(SYS_pidfd_send_signal, process->pidfd, SIGKILL, NULL, 0);
	/* This kills both, even if the host may send no signal, or a forked child has a copy. */
	shutdown(process->lifeline, SHUT_RDWR);
	close_fd(&process->lifeline);
	close_fd(&process->socket);
	while (waitid(BY_PIDFD, process->pidfd, end, WEXITED) && errno == EINTR)
		continue;
	/* If the host has reaped the worker itself, the group's number may be another's by now. */
	while (process->has_twin && end->si_pid &&
	       waitid(P_PGID, process->pid, &(siginfo_t){ 0 }, WEXITED) && errno == EINTR)
		continue;
	close_fd(&process->pidfd);
}

void process_forget(struct process *process)
{
	close_fd(&process->pidfd);
	close_fd(&process->socket);
	close_fd(&process->lifeline);
	image_file_release(process->image);
	process->image = NULL;
}
