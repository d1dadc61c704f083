/* The worker: it confines itself and serves, or exits with the errno that kept it from that. */
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/shrinking.h"
#include "sandbox/worker/policy.h"
#include "sandbox/worker/worker.h"

/*
 * The kernel sends SIGKILL to the whole group when the host's end of the lifeline closes, whatever
 * worker and twin are doing then. The parent-death signal would come when a thread exits.
 */
static bool tie_to_host(void)
{
	return !setpgid(0, 0) && !fcntl(FD_LIFELINE, F_SETOWN, -getpid()) &&
	       !fcntl(FD_LIFELINE, F_SETSIG, SIGKILL) && !fcntl(FD_LIFELINE, F_SETFL, O_ASYNC);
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

static int set_up(struct worker *worker, const char *name)
{
	struct channel *channel =
		mmap(NULL, sizeof(*channel), PROT_READ | PROT_WRITE, MAP_SHARED, FD_CHANNEL, 0);
	struct recompiler *recompiler;
	bool may_fork;
	int err;

	if (channel == MAP_FAILED || close(FD_CHANNEL) || !tie_to_host() || chdir("/") ||
	    prctl(PR_SET_NAME, name) || !prepare_libraries() || !outlive_shrinking_files())
		return -errno;
	worker->end = (struct channel_end){
		.channel = channel,
		.self = &channel->worker,
		.peer = &channel->host,
		.socket = FD_SOCKET,
		.peer_pidfd = FD_HOST,
		.takes_descriptors = true,
	};
	recompiler = channel->may_have_twin ? twin_prepare(&worker->twin, channel) : NULL;
	may_fork = recompiler;
	err = policy_enter_loading(&channel->start_step, &may_fork);
	worker->engine.recompiler = may_fork ? recompiler : NULL;
	return err;
}

/* Exits once the host is gone. */
static void await_host(struct channel_end *end, const _Atomic u32 *word, u32 number)
{
	if (channel_has(word, number) || channel_spin(end, word, number))
		return;
	while (!channel_has(word, number))
		if (!channel_sleep(end, word, number, NO_TIMEOUT))
			_exit(0);
}

static void call_host(void *owner)
{
	struct worker *worker = owner;
	struct slot *slot = channel_slot(&worker->end, worker->number);

	slot->is_calling = true;
	atomic_store_explicit(&slot->answered, worker->number, memory_order_release);
	await_host(&worker->end, &worker->end.channel->calls_answered, ++worker->calls);
	slot->is_calling = false;
}

/* The open does not wait for this. No post is looked at until it is done. */
static void fork_and_end_loading(struct worker *worker)
{
	int err;

	channel_announce(&worker->end);
	twin_fork(&worker->twin, &worker->engine);
	worker->end.channel->wants_twin = worker->must_fork = false;
	err = policy_enter_running();
	if (err)
		_exit(-err);
}

int main(UNUSED int argc, char **argv)
{
	static struct worker worker;
	struct channel_end *end = &worker.end;
	const int err = set_up(&worker, argv[0]);

	if (err)
		_exit(-err);
	worker.engine.host = (struct host_line){ .message = &end->channel->call,
						 .ring = call_host,
						 .owner = &worker,
						 .pause = &end->channel->pause,
						 .meter = &end->channel->meter,
						 .meta_lengths = worker.meta_lengths };
	for (;;) {
		const u32 number = ++worker.number;
		struct slot *slot = channel_slot(end, number);
		u32 flags;

		await_host(end, &slot->posted, number);
		worker_serve(&worker, slot);
		end->stays += slot->post.kind != POST_PACKETS;
		flags = slot->post.flags;
		atomic_store_explicit(&slot->answered, number, memory_order_release);
		if (unlikely(worker.must_fork))
			fork_and_end_loading(&worker);
		else if (flags & POST_IS_WATCHED)
			channel_announce(end);
		else
			channel_nudge(end);
		if (flags & POST_IS_DEEP && !worker.slots_fetched)
			channel_stand_back(end);
	}
}
