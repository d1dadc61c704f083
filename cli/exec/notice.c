#include "cli/exec/notice.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

static bool copy(const struct caller *caller, enum copy_direction direction, void *own, u64 address,
		 size_t size)
{
	const struct iovec local = { own, size }, remote = { (void *)(uintptr_t)address, size };
	const ssize_t copied = (direction == FROM_CALLER ? process_vm_readv : process_vm_writev)(
		caller->pid, &local, 1, &remote, 1, 0);

	((struct trapped *)caller)->is_unreadable |= copied < 0 && errno == EPERM;
	return copied == (ssize_t)size;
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

bool notice_is_awaited(int fd, u64 id)
{
	return !ioctl(fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &id);
}

static bool still_waits(const struct caller *caller)
{
	const struct trapped *call = (const struct trapped *)caller;

	return notice_is_awaited(call->listener, call->notice.id) && !has_signal(caller->pid);
}

void notice_answer(int fd, const struct seccomp_notif *notice, long result)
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

long notice_handle(int fd, struct server *server, const struct seccomp_notif *notice)
{
	struct trapped call = {
		{ (pid_t)notice->pid, copy, give, still_waits }, fd, *notice, .server = server
	};
	const struct trap *trap = traps;

	while (trap->number != notice->data.nr)
		trap++;
	return trap->handle(&call, trap);
}

bool notice_take(int fd, struct seccomp_notif *notice)
{
	*notice = (struct seccomp_notif){ 0 };
	return !ioctl(fd, SECCOMP_IOCTL_NOTIF_RECV, notice);
}
