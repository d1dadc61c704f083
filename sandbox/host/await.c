/* Posting to the worker, and waiting for its answer with a deadline. */
#include "sandbox/host/answers.h"

enum {
	NAPS_PER_TIMEOUT = 8,
	TURNS_BEFORE_MOVE = 8,
	MAX_VAIN_MOVES = 12,
};

struct deadline sandbox_deadline(const struct sandbox *sandbox, double work_ns)
{
	return (struct deadline){
		.running_ns = sandbox->timeout_ns + (s64)MIN(work_ns, 0x1p62),
		.stopped_ns = sandbox->timeout_ns,
	};
}

u32 sandbox_post(struct sandbox *sandbox, const struct post *post)
{
	struct slot *slot = sandbox_next_slot(sandbox);

	if (unlikely(sandbox->process.follows) && process_follow(&sandbox->process))
		sandbox->end.peer->cpu = sandbox->process.place - 1;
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
static int await_answer(struct sandbox *sandbox, u32 number, struct deadline *deadline)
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
		deadline->running_ns -= spent;
		if (channel_has(answered, number))
			return 0;
		if (!is_alive)
			return sandbox_explain_death(sandbox);
		if (process_is_stopped(&sandbox->process))
			deadline->stopped_ns -= spent;
		if (deadline->stopped_ns <= 0)
			return sandbox_lose(sandbox, "was stopped for too long");
		if (deadline->running_ns <= 0)
			return sandbox_lose(sandbox, "did not answer in time");
	}
}

/* A hostile worker may call without end and never let the host nap, so each wait is timed. */
static int answer_call(struct sandbox *sandbox, u32 number, struct deadline *deadline)
{
	struct channel *channel = sandbox->end.channel;
	const s64 left_ns = deadline->running_ns;
	s64 start_ns, spent_ns;
	int err;

	if (left_ns <= 0)
		return sandbox_lose(sandbox, "did not answer in time");
	if (!answer_host_call(&channel->call, sandbox->helpers))
		return sandbox_lose_liar(sandbox);
	atomic_store(&channel_slot(&sandbox->end, number)->answered, number - 1);
	atomic_store(&channel->calls_answered, ++sandbox->calls_answered);
	start_ns = monotonic_ns();
	err = await_answer(sandbox, number, deadline);
	spent_ns = monotonic_ns() - start_ns;
	spent_ns = MIN(spent_ns, sandbox->timeout_ns / NAPS_PER_TIMEOUT);
	deadline->running_ns = MIN(deadline->running_ns, left_ns - spent_ns);
	return err;
}

int sandbox_await(struct sandbox *sandbox, u32 number, struct deadline *deadline)
{
	const struct slot *slot = channel_slot(&sandbox->end, number);
	int err = await_answer(sandbox, number, deadline);

	while (unlikely(sandbox->helpers) && !err && slot->is_calling)
		err = answer_call(sandbox, number, deadline);
	return err;
}
