/* Posting to the worker, and waiting for its answer with a deadline. */
#include "sandbox/host/answers.h"

enum {
	NAPS_PER_TIMEOUT = 8,
	TURNS_BEFORE_MOVE = 8,
	MAX_VAIN_MOVES = 12,
	LOOK_NS = 1000000, /* how often a host that polls asks whether the worker lives */
	CALL_NS = 1000, /* a round trip, which is what such a host holds against a helper's call */
};

struct deadline sandbox_deadline(const struct sandbox *sandbox, double work_ns)
{
	return (struct deadline){
		.running_ns = sandbox->timeout_ns + (s64)MIN(work_ns, 0x1p62),
		.stopped_ns = sandbox->timeout_ns,
	};
}

struct deadline sandbox_oldest_deadline(const struct sandbox *sandbox)
{
	const struct flight *flight = &sandbox->flight;
	const u32 packets = flight->chunks[sandbox_oldest(sandbox) % SLOT_COUNT].count;

	if (flight->is_overdue)
		return flight->deadline;
	return sandbox_deadline(sandbox, (double)sandbox->crossing.fuel * NS_PER_FUEL * packets);
}

s64 sandbox_nap_ns(const struct sandbox *sandbox)
{
	return sandbox->timeout_ns / NAPS_PER_TIMEOUT;
}

u32 sandbox_post(struct sandbox *sandbox, const struct post *post)
{
	struct slot *slot = sandbox_next_slot(sandbox);

	if (unlikely(sandbox->process.follows) && sandbox_follow(sandbox))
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
	bool has_moved;

	if (likely(end->shared_turns >> sandbox->vain_moves < TURNS_BEFORE_MOVE))
		return;
	has_moved = sandbox_move_away(sandbox);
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
static s64 cost_of_wait(const struct sandbox *sandbox, s64 waited_ns)
{
	return MIN(waited_ns, sandbox_nap_ns(sandbox));
}

static int check_deadline(struct sandbox *sandbox, struct deadline *deadline, s64 spent_ns)
{
	if (process_is_stopped(&sandbox->process))
		deadline->stopped_ns -= spent_ns;
	if (deadline->stopped_ns <= 0)
		return sandbox_lose(sandbox, "was stopped for too long");
	return deadline->running_ns <= 0 ? sandbox_lose(sandbox, "did not answer in time") : 0;
}

static int await_answer(struct sandbox *sandbox, u32 number, struct deadline *deadline)
{
	const _Atomic u32 *answered = &channel_slot(&sandbox->end, number)->answered;
	int err = 0;

	part_from_worker(sandbox);
	if (channel_has(answered, number) || channel_spin(&sandbox->end, answered, number))
		return 0;
	for (s64 before = monotonic_ns(), now; !err; before = now) {
		const bool is_alive =
			channel_sleep(&sandbox->end, answered, number, sandbox_nap_ns(sandbox));
		s64 spent_ns;

		now = monotonic_ns();
		spent_ns = cost_of_wait(sandbox, now - before);
		deadline->running_ns -= spent_ns;
		if (channel_has(answered, number))
			return 0;
		err = is_alive ? check_deadline(sandbox, deadline, spent_ns) :
				 sandbox_explain_death(sandbox);
	}
	return err;
}

static int run_helper(struct sandbox *sandbox, u32 number, const struct deadline *deadline)
{
	struct channel *channel = sandbox->end.channel;

	if (deadline->running_ns <= 0)
		return sandbox_lose(sandbox, "did not answer in time");
	if (!answer_host_call(&channel->call, sandbox->helpers))
		return sandbox_lose_liar(sandbox);
	atomic_store(&channel_slot(&sandbox->end, number)->answered, number - 1);
	atomic_store(&channel->calls_answered, ++sandbox->calls_answered);
	return 0;
}

/* A hostile worker may call without end and never let the host nap, so each wait is timed. */
static int answer_call(struct sandbox *sandbox, u32 number, struct deadline *deadline)
{
	const s64 left_ns = deadline->running_ns;
	int err = run_helper(sandbox, number, deadline);
	const s64 start_ns = monotonic_ns();
	s64 spent_ns;

	err = err ?: await_answer(sandbox, number, deadline);
	spent_ns = cost_of_wait(sandbox, monotonic_ns() - start_ns);
	deadline->running_ns = MIN(deadline->running_ns, left_ns - spent_ns);
	return err;
}

static bool is_calling(const struct sandbox *sandbox, const struct slot *slot)
{
	return unlikely(sandbox->helpers) && slot->is_calling;
}

int sandbox_await(struct sandbox *sandbox, u32 number, struct deadline *deadline)
{
	const struct slot *slot = channel_slot(&sandbox->end, number);
	int err = await_answer(sandbox, number, deadline);

	while (!err && is_calling(sandbox, slot))
		err = answer_call(sandbox, number, deadline);
	return err;
}

/* What a worker answered before it died is still taken. */
int sandbox_look(struct sandbox *sandbox)
{
	const u32 number = sandbox_oldest(sandbox);

	if (channel_look(&sandbox->end) ||
	    (sandbox->flight.count &&
	     channel_has(&channel_slot(&sandbox->end, number)->answered, number)))
		return 0;
	return sandbox_explain_death(sandbox);
}

/* Only time between two misses is the worker's: otherwise it may have been waiting for us. */
static int note_miss(struct sandbox *sandbox)
{
	struct flight *flight = &sandbox->flight;
	const s64 now = monotonic_ns();
	const s64 spent_ns = cost_of_wait(sandbox, now - flight->missed_ns);

	if (!flight->missed_ns) {
		flight->missed_ns = now;
		return 0;
	}
	if (spent_ns < MIN(LOOK_NS, sandbox_nap_ns(sandbox)))
		return 0;
	flight->missed_ns = now;
	flight->deadline.running_ns -= spent_ns;
	return sandbox_look(sandbox) ?: check_deadline(sandbox, &flight->deadline, spent_ns);
}

int sandbox_poll(struct sandbox *sandbox)
{
	struct flight *flight = &sandbox->flight;
	const u32 number = sandbox_oldest(sandbox);
	const struct slot *slot = channel_slot(&sandbox->end, number);
	const bool is_answered = channel_has(&slot->answered, number);
	int err;

	if (is_answered && !is_calling(sandbox, slot))
		return 1;
	if (!flight->is_overdue || is_answered)
		flight->missed_ns = 0;
	flight->deadline = sandbox_oldest_deadline(sandbox);
	flight->is_overdue = true;
	if (is_answered)
		flight->deadline.running_ns -= CALL_NS;
	err = is_answered ? run_helper(sandbox, number, &flight->deadline) : note_miss(sandbox);
	if (err)
		return err;
	part_from_worker(sandbox);
	channel_give_way(&sandbox->end);
	return 0;
}

bool sandbox_watch(struct sandbox *sandbox)
{
	const u32 number = sandbox_oldest(sandbox);
	const bool is_due =
		channel_doze(&sandbox->end, &channel_slot(&sandbox->end, number)->answered, number);

	channel_rouse(&sandbox->end);
	return is_due;
}
