#include "api/doorbell.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"

static bool listen_to(const struct doorbell *doorbell, int fd)
{
	return fd >= 0 && !epoll_ctl(doorbell->poller, EPOLL_CTL_ADD, fd,
				     &(struct epoll_event){ .events = EPOLLIN });
}

int doorbell_open(struct doorbell *doorbell, int socket, struct kelp_error *error)
{
	int err;

	*doorbell = (struct doorbell){
		.is_open = true,
		.poller = epoll_create1(EPOLL_CLOEXEC),
		.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
	};
	if (doorbell->poller >= 0 && listen_to(doorbell, doorbell->timer) &&
	    listen_to(doorbell, doorbell->bell) && (socket < 0 || listen_to(doorbell, socket)))
		return 0;
	err = error_errno(error, "cannot make a descriptor for the batches");
	doorbell_close(doorbell);
	return err;
}

void doorbell_close(struct doorbell *doorbell)
{
	const int fds[] = { doorbell->poller, doorbell->bell, doorbell->timer };

	for (size_t i = 0; doorbell->is_open && i < ARRAY_SIZE(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	*doorbell = (struct doorbell){ 0 };
}

void doorbell_ring(struct doorbell *doorbell)
{
	if (doorbell->is_open && !doorbell->is_ringing)
		doorbell->is_ringing = !eventfd_write(doorbell->bell, 1);
}

void doorbell_tick(struct doorbell *doorbell, s64 tick_ns)
{
	const struct timespec tick = timespec_of(tick_ns);

	if (tick_ns != doorbell->tick_ns)
		timerfd_settime(doorbell->timer, 0, &(struct itimerspec){ tick, tick }, NULL);
	doorbell->tick_ns = tick_ns;
}

void doorbell_clear(struct doorbell *doorbell)
{
	eventfd_t count;

	if (doorbell->is_ringing)
		eventfd_read(doorbell->bell, &count);
	doorbell->is_ringing = false;
	/* A timer is read in the same way. */
	if (doorbell->tick_ns)
		eventfd_read(doorbell->timer, &count);
}
