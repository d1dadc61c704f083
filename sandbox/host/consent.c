#include "sandbox/host/consent.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"

/* The worker has sent it, if at all, before it looked at its program. */
static int receive_listener(int lifeline)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	struct iovec byte = { &(u8){ 0 }, 1 };
	struct msghdr message = { .msg_iov = &byte,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	int listener = -1;

	if (recvmsg(lifeline, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) == 1 &&
	    CMSG_FIRSTHDR(&message))
		memcpy(&listener, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof(listener));
	return listener;
}

/* A worker whose fork has failed without a question says so on the lifeline. */
static bool await_question(const struct process *process, int listener, s64 timeout_ns)
{
	const s64 deadline = (s64)monotonic_ns() + timeout_ns;
	struct pollfd watched[] = { { listener, POLLIN, 0 },
				    { process->pidfd, POLLIN, 0 },
				    { process->lifeline, POLLIN, 0 } };

	for (s64 left = timeout_ns; left > 0; left = deadline - (s64)monotonic_ns()) {
		const struct timespec timeout = timespec_of(left);

		if (ppoll(watched, ARRAY_SIZE(watched), &timeout, NULL) >= 0 || errno != EINTR)
			break;
	}
	return watched[0].revents & POLLIN;
}

/* The filter has checked the call's flags, and its other arguments then mean nothing. */
static bool say_yes(int listener)
{
	struct seccomp_notif question = { 0 };

	return !ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &question) &&
	       !ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND,
		      &(struct seccomp_notif_resp){ .id = question.id,
						    .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

void consent_to_twin(struct process *process, bool is_wanted, s64 timeout_ns)
{
	const int listener = process->may_have_twin ? receive_listener(process->lifeline) : -1;

	if (listener < 0)
		return;
	process->has_twin =
		is_wanted && await_question(process, listener, timeout_ns) && say_yes(listener);
	close(listener);
}
