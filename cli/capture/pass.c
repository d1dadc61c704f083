/*
 * The pass. Each chunk is read, parsed, run and routed by one thread, so its bytes
 * stay in that core's cache. That thread writes it too, unless another is writing.
 *
 * Skimming needs no more than one thread. Where plain files cannot be skimmed,
 * several take alternate chunks for a stint. Reading and running on a twin need
 * no order. The other steps take chunks in the order of their tickets, and the
 * state of each belongs to the thread that is in its turnstile.
 *
 * A program with state has one worker, which then needs a core to itself. So in
 * its stints one thread reads the chunk of one hand while the other's runs.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "cli/capture/live.h"
#include "cli/output/output.h"
#include "cli/capture/router.h"
#include "cli/output/split.h"
#include "cli/capture/turnstile.h"
#include "cli/feed/feed.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/watch.h"

enum {
	MAX_THREADS = RELAY_SIZE / 2,
	WORTH_A_STINT = 8 << 20, /* less is done before threads and twins have started */
	CHUNKS_BEFORE_STINT = 3,
	STINT_CHUNKS = 256,
	/* How long after a signal an interface's backlog may still be run. */
	LIVE_GRACE_MS = 400,
};

struct hand {
	struct pass *pass;	   /* NULL until the hand is first used */
	const struct kelp *sharer; /* that has been asked for the chunk's memory */
	u8 *own_memory;		   /* the chunk's, unless a handle has given some */
	struct chunk chunk;
	u64 ticket; /* the chunk's number */

	/* What routing leaves for writing. */
	int status;
	bool may_create;
};

/* It goes on with its other hand while the chunk of one waits to be written. */
struct thread {
	pthread_t id;
	struct kelp *twin;
	struct hand hands[2];
};

struct pass {
	const struct capture_job *job;
	struct thread threads[MAX_THREADS]; /* the first is the caller's */
	struct hand *ahead; /* whose chunk may be read while another runs, or NULL */
	_Atomic u64 next_ticket;
	u64 stint_end; /* a ticket that some hand is the first to take, or to pass */

	struct turnstile parsing;
	struct feed feed;

	struct turnstile routing;
	struct router router;
	bool is_cut_short; /* by a signal */

	struct relay writing;
	struct outputs outputs;
	struct split split;
	int status;
	bool is_damaged;
	atomic_bool ended; /* nothing more is written */
};

/* Whether a worker runs the packets where they were read. */
static bool runs_in_place(const struct capture_job *job)
{
	return job->has_workers && !job->rewrites;
}

static void run_on_twin(struct hand *hand, struct kelp *twin)
{
	struct chunk *chunk = &hand->chunk;

	if (!twin || chunk->is_skimmed || !chunk->count || !chunk->one_link ||
	    chunk->links[0] != hand->pass->router.first_link)
		return;
	chunk->twin = twin;
	chunk->twin_result = kelp_run(twin, chunk->packets, chunk->count, chunk->verdicts);
}

static int write_split(struct pass *pass, const struct chunk *chunk, bool may_create)
{
	int status = chunk->changes_format ? split_convert(&pass->split) : STATUS_DONE;

	if (!status && may_create)
		status = split_create(&pass->split);
	/* There is no telling when the next chunk of a stream will come. */
	return status ?: split_write(&pass->split, chunk, pass->feed.has_stream);
}

static int write_outputs(struct pass *pass, struct chunk *chunk, bool may_create)
{
	int status = chunk->changes_format ? outputs_convert(&pass->outputs) : STATUS_DONE;

	if (!status && may_create)
		status = outputs_create(&pass->outputs);
	return status ?: outputs_write(&pass->outputs, chunk->output);
}

/* What is held back as pcap must be written before the outputs turn to pcapng. */
static int write_held(struct pass *pass, struct chunk *chunk, bool may_create)
{
	const struct capture_job *job = pass->job;
	int status = STATUS_DONE;

	chunk->output[0].size = 0;
	if (chunk->changes_format) {
		job->hold(job->context, NULL, chunk->output);
		status = outputs_write(&pass->outputs, chunk->output);
		chunk->output[0].size = 0;
	}
	job->hold(job->context, chunk, chunk->output);
	if (chunk->is_last)
		job->hold(job->context, NULL, chunk->output);
	return status ?: write_outputs(pass, chunk, may_create);
}

static void write_chunk(void *argument)
{
	struct hand *hand = argument;
	struct pass *pass = hand->pass;
	struct chunk *chunk = &hand->chunk;
	int status;

	if (pass->ended)
		return;
	status = pass->job->split_count ? write_split(pass, chunk, hand->may_create) :
		 pass->job->hold	? write_held(pass, chunk, hand->may_create) :
					  write_outputs(pass, chunk, hand->may_create);
	pass->status = hand->status ?: status;
	pass->is_damaged |= chunk->problem[0];
	if (chunk->problem[0] && !pass->status && !pass->job->is_repeat)
		report("%s: %s", chunk->problem_name, chunk->problem);
	pass->ended = pass->status || chunk->is_last || outputs_have_ended(&pass->outputs) ||
		      (!pass->job->runs_to_end && outputs_are_unread(&pass->outputs));
}

static void take_in(struct hand *hand)
{
	struct pass *pass = hand->pass;
	struct early_piece early;

	hand->ticket = pass->next_ticket++;
	early = feed_read_early(&pass->feed, &hand->chunk, hand->ticket);
	turnstile_enter(&pass->parsing, hand->ticket);
	feed_next(&pass->feed, &hand->chunk, hand->ticket, early);
	turnstile_leave(&pass->parsing);
}

/* Comes between batches. Returns whether the pass is to end here. */
static bool heed_signals(void *argument)
{
	struct pass *pass = argument;
	const struct capture_job *job = pass->job;

	progress_note_packets(pass->router.packet_count);
	if (job->between_batches)
		job->between_batches(job->context);
	if (job->report_statistics && watch_wants_statistics()) {
		job->report_statistics(job->context);
		if (job->live)
			live_report(job->live);
	}
	pass->is_cut_short |=
		watch_is_overdue(job->live	       ? live_delay_ms(job->live) + LIVE_GRACE_MS :
				 pass->feed.has_stream ? PIPE_GRACE_MS :
							 0);
	return pass->is_cut_short;
}

static int route_chunk(struct pass *pass, struct chunk *chunk)
{
	int status;

	pass->router.ended |= pass->ended;
	if (!pass->router.ended)
		progress_note_position(chunk->piece.position);
	status = router_route(&pass->router, chunk);
	/* The signal may have ended a pipe's writer too, so its end proves nothing. */
	if (chunk->ends_stream && watch_signal()) {
		pass->is_cut_short = pass->router.ended = chunk->is_last = true;
		chunk->problem[0] = '\0';
	}
	return status;
}

/* Takes a parsed chunk through the other steps. Returns false once the pass has ended. */
static bool give_out(struct hand *hand)
{
	struct pass *pass = hand->pass;

	turnstile_enter(&pass->routing, hand->ticket);
	hand->status = route_chunk(pass, &hand->chunk);
	hand->may_create = pass->router.first_link;
	turnstile_leave(&pass->routing);
	relay_leave(&pass->writing, hand->ticket, hand);
	return !pass->ended;
}

static bool handle_chunk(struct hand *hand, struct kelp *twin)
{
	take_in(hand);
	run_on_twin(hand, twin);
	return give_out(hand);
}

static struct hand *prepare_hand(struct pass *pass, struct hand *hand)
{
	if (hand->pass)
		return hand;
	hand->pass = pass;
	hand->chunk.memory = hand->own_memory = must_resize(NULL, CHUNK_MEMORY, 1);
	chunk_init(&hand->chunk);
	return hand;
}

static void release_thread(struct thread *thread)
{
	kelp_close(thread->twin);
	for (size_t i = 0; i < ARRAY_SIZE(thread->hands); i++) {
		chunk_release(&thread->hands[i].chunk);
		free(thread->hands[i].own_memory);
	}
}

/* From now on the hand reads into memory that @kelp's worker sees, if it can have some. */
static void share_memory(struct hand *hand, struct kelp *kelp)
{
	if (!kelp || kelp == hand->sharer || !runs_in_place(hand->pass->job))
		return;
	hand->sharer = kelp;
	hand->chunk.memory = kelp_alloc(kelp, CHUNK_MEMORY) ?: hand->own_memory;
}

static void *run_thread(void *argument)
{
	struct thread *thread = argument;
	struct hand *now = thread->hands, *other = now + 1;
	struct pass *pass = now->pass;
	u64 other_end = 0; /* that hand is free once the tickets below this are written */

	if (pass->job->open_twin && !thread->twin)
		thread->twin = pass->job->open_twin(pass->job->context, pass->router.first_link);
	share_memory(now, thread->twin);
	share_memory(prepare_hand(pass, other), thread->twin);
	while (pass->next_ticket < pass->stint_end && handle_chunk(now, thread->twin)) {
		relay_await(&pass->writing, other_end);
		other_end = now->ticket + 1;
		SWAP(now, other);
	}
	return NULL;
}

static void run_on_threads(struct pass *pass, int count)
{
	int started = 1;

	for (; started < count; started++) {
		struct thread *thread = &pass->threads[started];

		prepare_hand(pass, thread->hands);
		if (pthread_create(&thread->id, NULL, run_thread, thread))
			break;
	}
	run_thread(pass->threads);
	while (--started)
		pthread_join(pass->threads[started].id, NULL);
}

static void read_ahead(void *argument)
{
	struct pass *pass = argument;

	if (pass->ahead)
		take_in(pass->ahead);
	pass->ahead = NULL;
}

static void run_reading_ahead(struct pass *pass)
{
	struct hand *now = pass->threads->hands, *next = prepare_hand(pass, now + 1);

	share_memory(next, pass->router.first_link->kelp);
	take_in(now);
	while (pass->next_ticket < pass->stint_end) {
		pass->ahead = next;
		if (!give_out(now))
			return;
		read_ahead(pass);
		SWAP(now, next);
	}
	give_out(now);
}

static void run_stint(struct pass *pass, int cores)
{
	pass->stint_end = pass->next_ticket + STINT_CHUNKS;
	pass->feed.is_caught_up = false;
	if (runs_in_place(pass->job) && !pass->job->open_twin)
		run_reading_ahead(pass);
	else
		run_on_threads(pass, cores);
	pass->feed.is_caught_up = true;
	pass->feed.plain_streak = 0;
}

/* A pipe is not read ahead, which could hold back the packets that have come. */
static bool wants_stint(const struct feed *feed)
{
	return feed->plain_streak >= CHUNKS_BEFORE_STINT && !feed->has_stream &&
	       feed->position + WORTH_A_STINT <= feed->size;
}

static void handle_inputs(struct pass *pass)
{
	struct thread *own = pass->threads;
	struct hand *first = prepare_hand(pass, own->hands);
	const int cores = count_cores(MAX_THREADS);

	if (!pass->job->live)
		progress_start(pass->feed.has_stream ? 0 : pass->feed.size);
	pass->feed.is_caught_up = true;
	while (!pass->ended && handle_chunk(first, own->twin)) {
		if (!pass->router.first_link)
			continue;
		share_memory(first, own->twin ?: pass->router.first_link->kelp);
		if (cores > 1 && wants_stint(&pass->feed))
			run_stint(pass, cores);
	}
}

static int report_signal(const struct pass *pass)
{
	const char *name = sigabbrev_np(watch_signal());

	if (pass->job->live) {
		report("%s: packets were still waiting after SIG%s, and were left",
		       pass->job->live->name, name);
		return STATUS_DONE;
	}
	report("%s: stopped by SIG%s before its end", pass->job->inputs->name, name);
	return STATUS_SIGNAL + watch_signal();
}

static int finish(struct pass *pass)
{
	int close_status =
		pass->job->split_count ? split_close(&pass->split) : outputs_close(&pass->outputs);
	int status = pass->status ?: close_status;

	progress_end();
	if (pass->job->is_damaged)
		*pass->job->is_damaged = !status && !pass->is_cut_short && pass->is_damaged;
	if (!status && pass->is_cut_short)
		status = report_signal(pass);
	if (!status && pass->is_damaged)
		status = STATUS_BAD_INPUT;
	feed_stop(&pass->feed);
	router_close(&pass->router);
	for (int i = 0; i < MAX_THREADS; i++)
		release_thread(&pass->threads[i]);
	feed_close(&pass->feed);
	return status;
}

int capture_pass(const struct capture_job *job)
{
	struct pass *pass;
	int status = watch_start();

	if (status)
		return status;
	pass = calloc(1, sizeof(*pass));
	if (!pass)
		return report_usage("out of memory");
	pass->job = pass->router.job = pass->split.job = job;
	pass->router.links = pass->feed.blend.links;
	pass->router.meanwhile = read_ahead;
	pass->router.must_end = heed_signals;
	pass->router.pass = pass;
	pass->parsing = (struct turnstile)TURNSTILE_INIT;
	pass->routing = (struct turnstile)TURNSTILE_INIT;
	pass->writing = (struct relay){ TURNSTILE_INIT, .step = write_chunk };
	outputs_init(&pass->outputs, job);
	feed_open(&pass->feed, job, false);
	handle_inputs(pass);
	status = finish(pass);
	free(pass);
	return status;
}
