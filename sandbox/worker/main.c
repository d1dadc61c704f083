/* The worker: it confines itself, or exits with the errno that kept it from that, and then serves.
 */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "sandbox/worker/policy.h"
#include "sandbox/worker/worker.h"

/*
 * The kernel sends SIGKILL when the host's end of the pipe closes, whatever the
 * worker is doing then. The parent-death signal would come when a thread exits.
 */
static bool tie_to_host(void)
{
	return !fcntl(FD_LIFELINE, F_SETOWN, getpid()) && !fcntl(FD_LIFELINE, F_SETSIG, SIGKILL) &&
	       !fcntl(FD_LIFELINE, F_SETFL, O_ASYNC);
}

/* On first use Jansson opens /dev/urandom, and getrandom() maps memory in a way of its own. */
static bool prepare_libraries(void)
{
	u32 seed;

	if (getrandom(&seed, sizeof(seed), 0) < 0)
		return false;
	json_object_seed(seed | 1);
	return true;
}

static int set_up(struct channel_end *end, const char *name)
{
	struct channel *channel =
		mmap(NULL, sizeof(*channel), PROT_READ | PROT_WRITE, MAP_SHARED, FD_CHANNEL, 0);

	if (channel == MAP_FAILED || close(FD_CHANNEL) || !tie_to_host() || chdir("/") ||
	    prctl(PR_SET_NAME, name) || !prepare_libraries())
		return -errno;
	*end = (struct channel_end){
		.channel = channel,
		.self = &channel->worker,
		.peer = &channel->host,
		.socket = FD_SOCKET,
		.peer_pidfd = FD_HOST,
		.takes_descriptors = true,
	};
	return policy_enter_loading();
}

/* False once the host is gone. */
static bool await_post(struct channel_end *end, const _Atomic u32 *posted, u32 number)
{
	if (channel_has(posted, number) || channel_spin(end, posted, number))
		return true;
	while (!channel_has(posted, number))
		if (!channel_sleep(end, posted, number, NO_TIMEOUT))
			return false;
	return true;
}

int main(UNUSED int argc, char **argv)
{
	static struct worker worker;
	struct channel_end *end = &worker.end;
	const int err = set_up(end, argv[0]);

	if (err)
		_exit(-err);
	for (u32 number = 1;; number++) {
		struct slot *slot = channel_slot(end, number);

		if (!await_post(end, &slot->posted, number))
			_exit(0);
		worker_serve(&worker, slot);
		atomic_store_explicit(&slot->answered, number, memory_order_release);
		channel_nudge(end);
	}
}
