#include "cli/exec/listener.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>
#include <fcntl.h>

#include "cli/report.h"

/* Linux 6.6 can switch straight between the caller and the listener. */
#define SET_FLAGS SECCOMP_IOW(4, __u64)
enum { SYNC_WAKE_UP = 1 };

static bool copy(const struct caller *caller, enum copy_direction direction, void *own, u64 address,
		 size_t size)
{
	const struct iovec local = { own, size }, remote = { (void *)(uintptr_t)address, size };

	return (direction == FROM_CALLER ? process_vm_readv : process_vm_writev)(
		       caller->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

static int give(const struct caller *caller, int fd, int number)
{
	const struct trapped *call = (const struct trapped *)caller;
	const struct seccomp_notif_addfd addition = {
		.id = call->notice.id,
		.flags = number == ANY_NUMBER ? 0 : SECCOMP_ADDFD_FLAG_SETFD,
		.srcfd = (u32)fd,
		.newfd = (u32)MAX(number, 0),
		.newfd_flags = O_CLOEXEC,
	};
	const int given = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition);

	return given < 0 ? -errno : given;
}

static bool has_signal(pid_t pid)
{
	u64 pending = 0, blocked = 0;
	char line[256];
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/status", pid);
	status = fopen(line, "re");
	while (status && fgets(line, sizeof(line), status)) {
		const size_t label = strlen("SigPnd:");

		if (!strncmp(line, "SigPnd:", label) || !strncmp(line, "ShdPnd:", label))
			pending |= strtoull(line + label, NULL, 16);
		else if (!strncmp(line, "SigBlk:", label))
			blocked = strtoull(line + label, NULL, 16);
	}
	if (status)
		fclose(status);
	return pending & ~blocked;
}

static bool still_waits(const struct caller *caller)
{
	const struct trapped *call = (const struct trapped *)caller;

	return !ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->notice.id) &&
	       !has_signal(caller->pid);
}

static void answer(int fd, const struct seccomp_notif *notice, long result)
{
	struct seccomp_notif_resp response = { .id = notice->id };

	if (result == TRAP_PASSES)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	else if (result < 0)
		response.error = (s32)result;
	else
		response.val = result;
	ioctl(fd, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static long handle(int fd, struct server *server, const struct seccomp_notif *notice)
{
	struct trapped call = {
		{ (pid_t)notice->pid, copy, give, still_waits }, fd, *notice, server
	};
	const struct trap *trap = traps;

	while (trap->number != notice->data.nr)
		trap++;
	return trap->handle(&call, trap);
}

/* False if its caller has gone meanwhile. */
static bool take(int fd, struct seccomp_notif *notice)
{
	*notice = (struct seccomp_notif){ 0 };
	return !ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, notice);
}

/* False once @stop can be read, or no process has the traps. */
static bool await_call(int fd, int stop)
{
	struct pollfd fds[] = { { fd, POLLIN, 0 }, { stop, POLLIN, 0 } };

	return TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) > 0 && !fds[1].revents &&
	       fds[0].revents & POLLIN;
}

static void *relieve(void *arg)
{
	struct listener *listener = arg;
	struct seccomp_notif notice;

	while (await_call(listener->fd, listener->relief_stop)) {
		long result;

		if (!take(listener->fd, &notice))
			continue;
		result = handle(listener->fd, NULL, &notice);
		if (result != TRAP_WAITS) {
			answer(listener->fd, &notice, result);
			continue;
		}
		listener->waiting =
			must_resize(listener->waiting, listener->waiting_count + 1, sizeof(notice));
		listener->waiting[listener->waiting_count++] = notice;
	}
	return NULL;
}

void listener_relieve(struct listener *listener)
{
	if (!listener->is_relieved)
		listener->is_relieved = !pthread_create(&listener->relief, NULL, relieve, listener);
}

static void end_relief(struct listener *listener)
{
	eventfd_t count;

	if (!listener->is_relieved)
		return;
	eventfd_write(listener->relief_stop, 1);
	pthread_join(listener->relief, NULL);
	eventfd_read(listener->relief_stop, &count);
	listener->is_relieved = false;
}

static void serve(struct listener *listener, struct seccomp_notif notice)
{
	const long result = handle(listener->fd, listener->server, &notice);

	end_relief(listener);
	answer(listener->fd, &notice, result);
}

void listener_serve(struct listener *listener)
{
	struct seccomp_notif notice;

	if (take(listener->fd, &notice))
		serve(listener, notice);
	for (size_t i = 0; i < listener->waiting_count; i++)
		serve(listener, listener->waiting[i]);
	listener->waiting_count = 0;
}

int listener_open(struct listener *listener, int fd, struct server *server)
{
	*listener = (struct listener){ .fd = fd,
				       .server = server,
				       .relief_stop = eventfd(0, EFD_CLOEXEC) };
	ioctl(fd, SET_FLAGS, SYNC_WAKE_UP);
	return listener->relief_stop < 0 ? report_errno("eventfd") : STATUS_DONE;
}

static _Noreturn void linger(int fd)
{
	struct seccomp_notif notice;

	dup2(fd, STDIN_FILENO);
	syscall(SYS_close_range, STDIN_FILENO + 1, ~0U, 0);
	while (await_call(STDIN_FILENO, -1))
		if (take(STDIN_FILENO, &notice))
			answer(STDIN_FILENO, &notice,
			       notice.data.nr == SYS_bpf ? -ENOSYS : TRAP_PASSES);
	_exit(0);
}

void listener_close(struct listener *listener)
{
	struct pollfd state = { listener->fd, POLLIN, 0 };

	poll(&state, 1, 0);
	if (!(state.revents & POLLHUP) && !fork())
		linger(listener->fd);
	close(listener->fd);
	close(listener->relief_stop);
	free(listener->waiting);
}
