/*
 * Submitting and collecting. Packets go to the engine in order, as far as it has room, whenever
 * the host calls. In process they have then run; a worker gives them back a chunk at a time.
 */
#include "api/run.h"
#include "api/turn.h"

static struct kelp_batch *batch_at(struct batch_queue *queue, u32 number)
{
	return &queue->at[number % KELP_MAX_BATCHES];
}

/* Also passes over empty batches, so a spot is at a packet or at the end of the queue. */
static void move_on(struct batch_queue *queue, struct queue_spot *spot, size_t packets)
{
	spot->packet += packets;
	while (spot->batch != queue->submitted &&
	       spot->packet == batch_at(queue, spot->batch)->count)
		*spot = (struct queue_spot){ spot->batch + 1, 0 };
}

static struct kelp_batch rest_of_batch(struct batch_queue *queue, struct queue_spot spot)
{
	const struct kelp_batch *batch = batch_at(queue, spot.batch);

	return (struct kelp_batch){ .packets = batch->packets + spot.packet,
				    .count = batch->count - spot.packet,
				    .verdicts = batch->verdicts + spot.packet };
}

static bool has_work(const struct batch_queue *queue)
{
	return queue->done.batch != queue->submitted && queue->state != QUEUE_PAUSED;
}

static bool has_news(const struct batch_queue *queue)
{
	return queue->done.batch != queue->collected || queue->untold;
}

static void abandon(struct kelp *kelp)
{
	struct batch_queue *queue = &kelp->batches;

	while (queue->done.batch != queue->submitted) {
		const struct kelp_batch rest = rest_of_batch(queue, queue->done);

		leave_packets(rest.packets, rest.count, rest.verdicts, KELP_STATUS_WORKER_LOST,
			      kelp->info.drop_verdict);
		move_on(queue, &queue->done, rest.count);
	}
	queue->sent = queue->done;
	queue->state = QUEUE_RUNNING;
	queue->untold = 0;
}

/* The engine has given back the next @count packets. */
static void take_back(struct kelp *kelp, size_t count)
{
	struct batch_queue *queue = &kelp->batches;

	if (likely(!queue->is_cut)) {
		const size_t ran = count_run(rest_of_batch(queue, queue->done).packets, count);

		move_on(queue, &queue->done, ran);
		queue->is_cut = ran < count;
		queue->has_moved |= ran > 0;
	}
	if (unlikely(queue->is_cut || atomic_load_explicit(kelp->pause, memory_order_relaxed)))
		queue->state = QUEUE_HALTING;
}

/* A host may collect all that it can before it drains, but no more. */
static bool neglects_events(const struct kelp *kelp)
{
	return kelp->batches.collected - kelp->batches.drained > KELP_MAX_BATCHES &&
	       backlog_is_neglected(&kelp->events);
}

static __attribute__((noinline)) void finish_halting(struct kelp *kelp)
{
	struct batch_queue *queue = &kelp->batches;
	const bool has_stalled = queue->is_cut && !queue->has_moved;
	int result;

	queue->sent = queue->done;
	queue->is_cut = queue->has_moved = false;
	/* Asking for the events must not run anything. */
	queue->state = QUEUE_PAUSED;
	result = end_pause(kelp, has_stalled, neglects_events(kelp));
	if (result && queue->done.batch != queue->submitted)
		queue->untold = result > 0 ? -EINTR : result;
	else
		queue->state = QUEUE_RUNNING;
}

static void run_here(struct kelp *kelp)
{
	struct batch_queue *queue = &kelp->batches;

	while (has_work(queue)) {
		const struct kelp_batch rest = rest_of_batch(queue, queue->done);

		engine_run(&kelp->engine, rest.packets, rest.count, rest.verdicts);
		take_back(kelp, rest.count);
		if (unlikely(queue->state == QUEUE_HALTING))
			finish_halting(kelp);
	}
}

static void send(struct kelp *kelp)
{
	struct batch_queue *queue = &kelp->batches;

	while (queue->sent.batch != queue->submitted && queue->state == QUEUE_RUNNING) {
		const struct kelp_batch rest = rest_of_batch(queue, queue->sent);
		const size_t sent =
			sandbox_send(&kelp->sandbox, rest.packets, rest.count, rest.verdicts);

		move_on(queue, &queue->sent, sent);
		if (sent < rest.count)
			break;
	}
	channel_rouse(&kelp->sandbox.end);
}

static void start(struct kelp *kelp)
{
	if (kelp->is_sandboxed)
		send(kelp);
	else
		run_here(kelp);
}

/* Takes one answer from the worker, or returns false. Something must have been sent. */
static bool receive(struct kelp *kelp, enum kelp_wait wait)
{
	struct batch_queue *queue = &kelp->batches;
	const int count = sandbox_receive(&kelp->sandbox, wait);

	if (count <= 0)
		return false;
	take_back(kelp, count);
	if (unlikely(queue->state == QUEUE_HALTING) && !kelp->sandbox.flight.count)
		finish_halting(kelp);
	if (queue->sent.batch != queue->submitted)
		send(kelp);
	return true;
}

void batches_settle(struct kelp *kelp)
{
	struct batch_queue *queue = &kelp->batches;

	if (!has_work(queue) || handle_check(kelp))
		return;
	TURN(for_helpers, kelp, true);

	while (has_work(queue) && receive(kelp, KELP_WAIT))
		continue;
	doorbell_ring(&queue->doorbell);
}

bool batches_yield_events(struct kelp *kelp)
{
	if (has_work(&kelp->batches) && !kelp->sandbox.flight.has_events)
		return false;
	batches_settle(kelp);
	return true;
}

int batches_refuse(struct kelp *kelp)
{
	return handle_check(kelp) ?:
				    error_set(&kelp->error, KELP_ERROR_INPUT, -EBUSY,
					      "batches have been submitted: collect them first");
}

static bool is_lost(const struct kelp *kelp)
{
	return kelp->is_sandboxed && kelp->sandbox.is_lost;
}

/* Sees to it that the descriptor becomes readable when there is something to collect. */
static void watch(struct kelp *kelp)
{
	struct batch_queue *queue = &kelp->batches;

	if (has_news(queue) || queue->state == QUEUE_PAUSED || is_lost(kelp) ||
	    (has_work(queue) && !sandbox_watch(&kelp->sandbox)))
		doorbell_ring(&queue->doorbell);
	doorbell_tick(&queue->doorbell, has_work(queue) ? sandbox_nap_ns(&kelp->sandbox) : 0);
}

static void end_told_pause(struct kelp *kelp)
{
	struct batch_queue *queue = &kelp->batches;

	if (likely(queue->state != QUEUE_PAUSED) || queue->untold)
		return;
	queue->state = QUEUE_RUNNING;
	start(kelp);
}

int kelp_submit(struct kelp *kelp, const struct kelp_batch *batch)
{
	TURN(turn, kelp, true);
	struct batch_queue *queue = &kelp->batches;
	const int err = turn.is_refused	   ? -EBUSY :
			kelp->is_frozen	   ? slices_refuse(kelp) :
			handle_check(kelp) ?:
					     check_packets(kelp, batch->packets, batch->count);

	if (err)
		return err;
	if (queue->submitted - queue->collected == KELP_MAX_BATCHES)
		return error_set(&kelp->error, KELP_ERROR_INPUT, -EAGAIN,
				 "a handle holds up to %u batches: collect one first",
				 KELP_MAX_BATCHES);
	*batch_at(queue, queue->submitted++) = *batch;
	kelp->has_batches = true;
	if (unlikely(!batch->count)) {
		move_on(queue, &queue->done, 0);
		move_on(queue, &queue->sent, 0);
	}
	end_told_pause(kelp);
	start(kelp);
	if (queue->doorbell.is_open)
		watch(kelp);
	return 0;
}

static int tell_of_pause(struct kelp *kelp)
{
	const int err = kelp->batches.untold;

	kelp->batches.untold = 0;
	if (err == -EINTR)
		return error_set(
			&kelp->error, KELP_ERROR_INPUT, err,
			"the batches have paused, and go on at the next submit or collect");
	return backlog_explain(kelp, err);
}

static int collect(struct kelp *kelp, struct kelp_batch *batch, enum kelp_wait wait)
{
	struct batch_queue *queue = &kelp->batches;

	if (likely(!is_lost(kelp)))
		end_told_pause(kelp);
	while (!has_news(queue) && has_work(queue) && receive(kelp, wait))
		continue;
	if (unlikely(is_lost(kelp)))
		abandon(kelp);
	if (queue->done.batch == queue->collected)
		return queue->untold ? tell_of_pause(kelp) : handle_check(kelp);
	*batch = *batch_at(queue, queue->collected++);
	kelp->has_batches = queue->collected != queue->submitted;
	return 1;
}

/* Only a call that finds nothing quietens the descriptor, but one that waits may take its byte. */
static __attribute__((noinline)) int collect_watched(struct kelp *kelp, struct kelp_batch *batch,
						     enum kelp_wait wait)
{
	int result = collect(kelp, batch, wait);

	if (!result)
		doorbell_clear(&kelp->batches.doorbell);
	if (!result && kelp->is_sandboxed && sandbox_look(&kelp->sandbox))
		result = collect(kelp, batch, wait);
	if (result <= 0 || wait != KELP_NO_WAIT)
		watch(kelp);
	return result;
}

int kelp_collect(struct kelp *kelp, struct kelp_batch *batch, enum kelp_wait wait)
{
	TURN(turn, kelp, true);

	if (turn.is_refused)
		return -EBUSY;
	if (kelp->is_sandboxed && sandbox_check_parent(&kelp->sandbox, &kelp->error))
		return -ECHILD;
	return kelp->batches.doorbell.is_open ? collect_watched(kelp, batch, wait) :
						collect(kelp, batch, wait);
}

int kelp_get_descriptor(struct kelp *kelp)
{
	TAKE_TURN(kelp);
	struct doorbell *doorbell = &kelp->batches.doorbell;
	const int socket = kelp->is_sandboxed ? kelp->sandbox.end.socket : -1;
	int err;

	if (doorbell->is_open)
		return doorbell->poller;
	err = handle_check(kelp) ?: doorbell_open(doorbell, socket, &kelp->error);
	if (err)
		return err;
	kelp->sandbox.flight.is_watched = true;
	watch(kelp);
	return doorbell->poller;
}
