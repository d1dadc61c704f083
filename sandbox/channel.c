#include "sandbox/channel.h"

#include <poll.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>

enum {
	/* Covers a host's read() between two batches, and costs about what a few wake-ups do. */
	SPIN_NS = 200000,
	STAND_BACK_NS = 700,
	MAX_HALVINGS = 6,
	SPINS_PER_CLOCK = 16,
	MAX_YIELDS = 4,
	LONG_TURN_NS = 500000,
	PROBATION = 16,
	YIELD_BAN = 1000,
};

void block_unmap(struct shared_block *block)
{
	if (block->bytes)
		munmap(block->bytes, block->size);
	*block = (struct shared_block){ 0 };
}

static bool shares_cpu(struct channel_end *end)
{
	const int cpu = sched_getcpu();

	if (atomic_load_explicit(&end->self->cpu, memory_order_relaxed) != cpu)
		atomic_store_explicit(&end->self->cpu, cpu, memory_order_relaxed);
	return atomic_load_explicit(&end->peer->cpu, memory_order_relaxed) == cpu;
}

static bool peer_sleeps(const struct channel_end *end)
{
	return atomic_load(&end->peer->is_asleep);
}

/* If the send fails, the peer has bytes enough to wake it, or is gone. */
void channel_wake(struct channel_end *end)
{
	if (atomic_exchange(&end->peer->is_asleep, false))
		send(end->socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void channel_nudge(struct channel_end *end)
{
	if (unlikely(peer_sleeps(end)) && !end->channel->never_spins && !shares_cpu(end))
		channel_wake(end);
}

static s64 time_waited(const struct channel_end *end)
{
	return monotonic_ns() - end->wait_start;
}

static bool spin(struct channel_end *end, const _Atomic u32 *word, u32 number)
{
	do {
		for (int i = 0; i < SPINS_PER_CLOCK; i++) {
			if (channel_has(word, number)) {
				end->long_waits = 0;
				return true;
			}
			cpu_relax();
		}
	} while (time_waited(end) < SPIN_NS >> end->long_waits);
	end->has_spun_in_vain = true;
	return false;
}

/*
 * A peer on our own processor cannot move until we stop. Yielding to it costs a
 * fraction of a sleep. But a third task may take a whole turn instead, so two
 * long turns close together stop the yielding for a while.
 */
static bool take_turns(struct channel_end *end, const _Atomic u32 *word, u32 number)
{
	if (end->yield_ban) {
		end->yield_ban--;
		return channel_has(word, number);
	}
	for (int i = 0; i < MAX_YIELDS && !channel_has(word, number); i++) {
		sched_yield();
		if (time_waited(end) > LONG_TURN_NS) {
			end->yield_ban = end->probation ? YIELD_BAN : 0;
			end->probation = PROBATION;
			return channel_has(word, number);
		}
	}
	if (end->probation)
		end->probation--;
	return channel_has(word, number);
}

/* With the fence in channel_doze(), the peer sees our number or we see it asleep. */
void channel_announce(struct channel_end *end)
{
	atomic_thread_fence(memory_order_seq_cst);
	channel_rouse(end);
}

/* Returns whether the peer has a processor of its own. */
static bool begin_wait(struct channel_end *end)
{
	const bool is_alone = !shares_cpu(end);

	end->shared_turns = is_alone || peer_sleeps(end) ? 0 : end->shared_turns + 1;
	channel_announce(end);
	return is_alone;
}

void channel_give_way(struct channel_end *end)
{
	if (!begin_wait(end) && !end->channel->never_spins)
		sched_yield();
}

bool channel_spin(struct channel_end *end, const _Atomic u32 *word, u32 number)
{
	const bool is_alone = begin_wait(end);

	end->wait_start = monotonic_ns();
	if (end->channel->never_spins)
		return channel_has(word, number);
	return is_alone ? spin(end, word, number) : take_turns(end, word, number);
}

void channel_stand_back(struct channel_end *end)
{
	if (end->channel->never_spins || shares_cpu(end))
		return;
	end->wait_start = monotonic_ns();
	while (time_waited(end) < STAND_BACK_NS)
		cpu_relax();
}

int send_with_descriptor(int socket, int fd, u32 copies)
{
	const int fds[] = { fd, fd };
	const size_t size = copies * sizeof(fd);
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fds))] = { 0 };
	struct iovec byte = { "", 1 };
	const struct msghdr message = { .msg_iov = &byte,
					.msg_iovlen = 1,
					.msg_control = control,
					.msg_controllen = CMSG_SPACE(size) };
	struct cmsghdr *header = CMSG_FIRSTHDR(&message);

	header->cmsg_len = CMSG_LEN(size);
	header->cmsg_level = SOL_SOCKET;
	header->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(header), fds, size);
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0 ? 0 : -1;
}

bool channel_drain(struct channel_end *end)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
	char bytes[64];
	struct iovec piece = { bytes, sizeof(bytes) };
	struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1 };

	if (end->takes_descriptors) {
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}
	return recvmsg(end->socket, &message, MSG_DONTWAIT) > 0;
}

static bool await_socket(struct channel_end *end, s64 timeout_ns)
{
	const struct timespec timeout = timespec_of(timeout_ns);
	struct pollfd socket_and_peer[] = { { end->socket, POLLIN, 0 },
					    { end->peer_pidfd, POLLIN, 0 } };

	ppoll(socket_and_peer, 2, timeout_ns == NO_TIMEOUT ? NULL : &timeout, NULL);
	atomic_store(&end->self->is_asleep, false);
	if (socket_and_peer[0].revents & POLLIN)
		channel_drain(end);
	return !(socket_and_peer[0].revents & ~POLLIN) && !socket_and_peer[1].revents;
}

bool channel_look(struct channel_end *end)
{
	return await_socket(end, 0);
}

bool channel_doze(struct channel_end *end, const _Atomic u32 *word, u32 number)
{
	atomic_store(&end->self->is_asleep, true);
	atomic_thread_fence(memory_order_seq_cst);
	return !channel_has(word, number);
}

bool channel_sleep(struct channel_end *end, const _Atomic u32 *word, u32 number, s64 timeout_ns)
{
	bool is_alive = true;

	if (channel_doze(end, word, number))
		is_alive = await_socket(end, timeout_ns);
	else
		atomic_store(&end->self->is_asleep, false);
	if (time_waited(end) < 2 * SPIN_NS)
		end->long_waits = 0;
	else if (end->long_waits < MAX_HALVINGS)
		end->long_waits++;
	return is_alive;
}
