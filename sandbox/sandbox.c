/* A worker's life as the host sees it: starting, waiting with a deadline, and loss. */
#include "sandbox/sandbox.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sandbox/answers.h"

enum {
	NAPS_PER_TIMEOUT = 8,
	TURNS_BEFORE_MOVE = 8,
	MAX_VAIN_MOVES = 12,
};

static int mark_birth(struct sandbox *sandbox)
{
	struct birthmark *mark = mmap(NULL, sizeof(*mark), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mark == MAP_FAILED)
		return error_no_memory(sandbox->error);
	sandbox->birthmark = mark;
	mark->is_host = true;
	if (madvise(mark, sizeof(*mark), MADV_WIPEONFORK))
		return error_errno(sandbox->error, "cannot guard the sandbox against fork");
	return 0;
}

static int start_worker(struct sandbox *sandbox, struct span image, int channel_fd)
{
	struct channel_end *end = &sandbox->end;
	int err;

	end->channel = memory_file_share(channel_fd, sizeof(*end->channel), false, sandbox->error);
	if (!end->channel)
		return sandbox->error->code;
	end->self = &end->channel->host;
	end->peer = &end->channel->worker;
	err = process_start(&sandbox->process, image, channel_fd, sandbox->error);
	end->socket = sandbox->process.socket;
	end->peer_pidfd = sandbox->process.pidfd;
	return err;
}

int sandbox_start(struct sandbox *sandbox, struct span image, struct kelp_error *error)
{
	int channel_fd, err;

	*sandbox = (struct sandbox){ .process = { -1, -1, -1, -1 }, .error = error };
	channel_fd = memory_file_create("kelp-channel", sizeof(struct channel), error);
	if (channel_fd < 0)
		return channel_fd;
	err = mark_birth(sandbox) ?: start_worker(sandbox, image, channel_fd);
	close(channel_fd);
	return err;
}

void sandbox_stop(struct sandbox *sandbox)
{
	siginfo_t end;

	if (sandbox->birthmark && sandbox->birthmark->is_host)
		process_end(&sandbox->process, &end);
	process_forget(&sandbox->process);
	if (sandbox->end.channel)
		munmap(sandbox->end.channel, sizeof(struct channel));
	if (sandbox->birthmark)
		munmap(sandbox->birthmark, sizeof(struct birthmark));
}

int sandbox_check(struct sandbox *sandbox)
{
	if (unlikely(!sandbox->birthmark->is_host))
		return error_set(sandbox->error, KELP_ERROR_INPUT, -ECHILD,
				 "this handle was opened before a fork, and belongs to the parent");
	return unlikely(sandbox->is_lost) ? -EPIPE : 0;
}

static int end_worker(struct sandbox *sandbox, siginfo_t *end)
{
	sandbox->is_lost = true;
	process_end(&sandbox->process, end);
	return error_set(sandbox->error, KELP_ERROR_SYSTEM, -EPIPE, "the sandbox's worker ");
}

int sandbox_lose(struct sandbox *sandbox, const char *did)
{
	siginfo_t end;

	end_worker(sandbox, &end);
	return error_append(sandbox->error, "%s, and was ended", did);
}

static int explain_death(struct sandbox *sandbox)
{
	struct kelp_error *error = sandbox->error;
	siginfo_t end;

	end_worker(sandbox, &end);
	if (!end.si_code)
		return error_append(error, "has died");
	if (end.si_code == CLD_EXITED) {
		errno = end.si_status;
		return error_append(error, "could not confine itself: %m");
	}
	if (end.si_status == SIGSYS)
		return error_append(error, "was killed for a system call that its policy forbids");
	return error_append(error, "was killed by signal %d (%s)%s", end.si_status,
			    sigdescr_np(end.si_status) ?: "unknown",
			    end.si_status == SIGKILL ? ", perhaps for lack of memory" : "");
}

struct patience sandbox_patience(const struct sandbox *sandbox, double work_ns)
{
	return (struct patience){
		.running_ns = sandbox->timeout_ns + (s64)MIN(work_ns, 0x1p62),
		.stopped_ns = sandbox->timeout_ns,
	};
}

u32 sandbox_post(struct sandbox *sandbox, const struct post *post)
{
	struct slot *slot = sandbox_next_slot(sandbox);

	slot->post = *post;
	atomic_store_explicit(&slot->posted, ++sandbox->posted, memory_order_release);
	return sandbox->posted;
}

/*
 * The scheduler often wakes the worker on the host's processor, and leaves both there for
 * milliseconds while another is idle. So a worker that is kept busy is moved. If it could
 * not go, or has since kept the host waiting, the next move comes twice as late.
 */
static void part_from_worker(struct sandbox *sandbox)
{
	struct channel_end *end = &sandbox->end;
	const bool has_moved = process_move_away(&sandbox->process);

	if (has_moved && !end->has_spun_in_vain)
		sandbox->vain_moves = 0;
	else if (sandbox->vain_moves < MAX_VAIN_MOVES)
		sandbox->vain_moves++;
	if (has_moved)
		end->peer->cpu = -1;
	end->shared_turns = end->long_waits = 0;
	end->has_spun_in_vain = false;
}

/* A nap costs at most its length, so time that the host was suspended is not held against it. */
static int await_answer(struct sandbox *sandbox, u32 number, struct patience *patience)
{
	const _Atomic u32 *answered = &channel_slot(&sandbox->end, number)->answered;
	const s64 nap_ns = sandbox->timeout_ns / NAPS_PER_TIMEOUT;

	if (unlikely(sandbox->end.shared_turns >> sandbox->vain_moves >= TURNS_BEFORE_MOVE))
		part_from_worker(sandbox);
	if (channel_has(answered, number) || channel_spin(&sandbox->end, answered, number))
		return 0;
	for (s64 before = monotonic_ns(), now;; before = now) {
		const bool is_alive = channel_sleep(&sandbox->end, answered, number, nap_ns);
		s64 spent;

		now = monotonic_ns();
		spent = MIN(now - before, nap_ns);
		patience->running_ns -= spent;
		if (channel_has(answered, number))
			return 0;
		if (!is_alive)
			return explain_death(sandbox);
		if (process_is_stopped(&sandbox->process))
			patience->stopped_ns -= spent;
		if (patience->stopped_ns <= 0)
			return sandbox_lose(sandbox, "was stopped for too long");
		if (patience->running_ns <= 0)
			return sandbox_lose(sandbox, "did not answer in time");
	}
}

/* A hostile worker may call without end and never let the host nap, so each wait is timed. */
static int answer_call(struct sandbox *sandbox, u32 number, struct patience *patience)
{
	struct channel *channel = sandbox->end.channel;
	const s64 left_ns = patience->running_ns;
	s64 start_ns, spent_ns;
	int err;

	if (left_ns <= 0)
		return sandbox_lose(sandbox, "did not answer in time");
	if (!answer_host_call(&channel->call, sandbox->helpers))
		return sandbox_lose_liar(sandbox);
	atomic_store(&channel_slot(&sandbox->end, number)->answered, number - 1);
	atomic_store(&channel->calls_answered, ++sandbox->calls_answered);
	start_ns = monotonic_ns();
	err = await_answer(sandbox, number, patience);
	spent_ns = monotonic_ns() - start_ns;
	spent_ns = MIN(spent_ns, sandbox->timeout_ns / NAPS_PER_TIMEOUT);
	patience->running_ns = MIN(patience->running_ns, left_ns - spent_ns);
	return err;
}

int sandbox_await(struct sandbox *sandbox, u32 number, struct patience *patience)
{
	const struct slot *slot = channel_slot(&sandbox->end, number);
	int err = await_answer(sandbox, number, patience);

	while (unlikely(sandbox->helpers) && !err && slot->is_calling)
		err = answer_call(sandbox, number, patience);
	return err;
}
