/*
 * The pass. Each chunk is read, parsed, run, routed and written by one thread,
 * so its bytes stay in that core's cache. Over a long plain file, several
 * threads do so with alternate chunks. Reading and running on a twin need no
 * order. The other steps take chunks in the file's order, and the state of each
 * belongs to the thread that is in its turnstile.
 *
 * A program with state has one worker, which then needs a core to itself. So one
 * thread takes two hands' chunks in turn, and reads one while the other runs.
 */
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cli/capture/live.h"
#include "cli/capture/output.h"
#include "cli/capture/router.h"
#include "cli/capture/split.h"
#include "cli/capture/turnstile.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/watch.h"

#define MAX_HANDS 4
#define LONG_FILE (8 << 20) /* a shorter one is done before threads and twins have started */

/* How long after a signal a pipe's writer may still flush, and an interface's backlog be run. */
enum { PIPE_GRACE_MS = 300, LIVE_GRACE_MS = 400 };

/* A chunk, and the thread that alone uses it. */
struct hand {
	struct pass *pass;
	pthread_t thread;
	struct kelp *twin;
	u8 *own_memory; /* the chunk's, unless a handle has given some */
	struct chunk chunk;
	u64 ticket; /* the chunk's number */
};

struct pass {
	const struct capture_job *job;
	struct source source;
	struct hand hands[MAX_HANDS];
	int hand_count;
	struct hand *ahead;	 /* whose chunk may be read while another runs, or NULL */
	u64 first_shared_ticket; /* where the threads took over; 0 before that */

	struct turnstile parsing;
	struct reader reader;

	struct turnstile routing;
	struct router router;
	bool is_cut_short; /* by a signal */

	struct turnstile writing;
	struct outputs outputs;
	struct split split;
	int status;
	char problem[sizeof(((struct chunk *)NULL)->problem)];
	atomic_bool ended; /* nothing more is written */
};

/* Whether a worker runs the packets where they were read. */
static bool runs_in_place(const struct capture_job *job)
{
	return job->has_workers && !job->rewrites;
}

static void read_chunk(struct hand *hand)
{
	struct pass *pass = hand->pass;
	u64 ahead = (hand->ticket - pass->first_shared_ticket) * CHUNK_SIZE;
	u8 *to = hand->chunk.memory + CHUNK_ROOM;

	if (pass->job->live)
		live_read(pass->job->live, to, CHUNK_SIZE, &hand->chunk.piece);
	else if (pass->first_shared_ticket)
		source_read_at(&pass->source, pass->source.position + ahead, to, CHUNK_SIZE,
			       &hand->chunk.piece);
	else
		source_read(&pass->source, to, CHUNK_SIZE, &hand->chunk.piece);
}

static void run_on_twin(struct hand *hand)
{
	struct chunk *chunk = &hand->chunk;
	bool fits = hand->twin && chunk->count && chunk->one_link &&
		    chunk->links[0] == hand->pass->router.first_link;

	chunk->twin = fits ? hand->twin : NULL;
	chunk->twin_result =
		fits ? kelp_run(hand->twin, chunk->packets, chunk->count, chunk->verdicts) : 0;
}

static int write_split(struct pass *pass, const struct chunk *chunk, bool may_create)
{
	const int status = may_create ? split_create(&pass->split) : STATUS_DONE;

	/* There is no telling when the next chunk of a stream will come. */
	return status ?:
			split_write(&pass->split, chunk, pass->job->live || pass->source.is_stream);
}

static int write_outputs(struct pass *pass, struct chunk *chunk, bool may_create)
{
	int status = may_create ? outputs_create(&pass->outputs) : STATUS_DONE;

	return status ?: outputs_write(&pass->outputs, chunk->output);
}

static void write_chunk(struct pass *pass, struct chunk *chunk, bool may_create, int route_status)
{
	const int status = pass->job->split_count ? write_split(pass, chunk, may_create) :
						    write_outputs(pass, chunk, may_create);

	pass->status = route_status ?: status;
	memcpy(pass->problem, chunk->problem, sizeof(pass->problem));
	pass->ended = pass->status || chunk->is_last || outputs_have_ended(&pass->outputs) ||
		      (!pass->job->runs_to_end && outputs_are_unread(&pass->outputs));
}

static void take_in(struct hand *hand)
{
	struct pass *pass = hand->pass;

	read_chunk(hand);
	turnstile_enter(&pass->parsing, hand->ticket);
	reader_parse(&pass->reader, &hand->chunk);
	turnstile_leave(&pass->parsing);
}

/* Comes between batches. Returns whether the pass is to end here. */
static bool heed_signals(void *argument)
{
	struct pass *pass = argument;
	const struct capture_job *job = pass->job;

	progress_note_packets(pass->router.packet_count);
	if (job->report_statistics && watch_wants_statistics()) {
		job->report_statistics(job->context);
		if (job->live)
			live_report(job->live);
	}
	pass->is_cut_short |=
		watch_is_overdue(job->live		? live_delay_ms(job->live) + LIVE_GRACE_MS :
				 pass->source.is_stream ? PIPE_GRACE_MS :
							  0);
	return pass->is_cut_short;
}

static int route_chunk(struct pass *pass, struct chunk *chunk)
{
	/* The signal may have ended a pipe's writer too, so its end proves nothing. */
	const bool is_last_of_pipe = chunk->is_last && pass->source.is_stream;
	int status;

	pass->router.ended |= pass->ended;
	if (!pass->router.ended)
		progress_note_position(chunk->piece.position);
	status = router_route(&pass->router, chunk);
	if (is_last_of_pipe && watch_signal()) {
		pass->is_cut_short = true;
		chunk->problem[0] = '\0';
	}
	return status;
}

/* Takes a parsed chunk through the other steps. Returns false once the pass has ended. */
static bool give_out(struct hand *hand)
{
	struct pass *pass = hand->pass;
	struct chunk *chunk = &hand->chunk;
	bool has_handle, ended;
	int status;

	run_on_twin(hand);

	turnstile_enter(&pass->routing, hand->ticket);
	status = route_chunk(pass, chunk);
	has_handle = pass->router.first_link;
	turnstile_leave(&pass->routing);

	turnstile_enter(&pass->writing, hand->ticket);
	if (!pass->ended)
		write_chunk(pass, chunk, has_handle, status);
	ended = pass->ended;
	turnstile_leave(&pass->writing);

	hand->ticket += pass->hand_count;
	return !ended;
}

static bool handle_chunk(struct hand *hand)
{
	take_in(hand);
	return give_out(hand);
}

/* Its chunk is the one after the last hand's. */
static struct hand *add_hand(struct pass *pass)
{
	struct hand *hand = &pass->hands[pass->hand_count];

	hand->pass = pass;
	hand->ticket = pass->hands[0].ticket + pass->hand_count++;
	hand->chunk.memory = hand->own_memory = must_resize(NULL, CHUNK_MEMORY, 1);
	chunk_init(&hand->chunk);
	return hand;
}

static void release_hand(struct hand *hand)
{
	kelp_close(hand->twin);
	chunk_release(&hand->chunk);
	free(hand->own_memory);
}

/* From now on the hand reads into memory that @kelp's worker sees, if it can have some. */
static void share_memory(struct hand *hand, struct kelp *kelp)
{
	if (kelp && runs_in_place(hand->pass->job))
		hand->chunk.memory = kelp_alloc(kelp, CHUNK_MEMORY) ?: hand->own_memory;
}

static void *run_thread(void *argument)
{
	struct hand *hand = argument;
	const struct capture_job *job = hand->pass->job;

	if (job->open_twin)
		hand->twin = job->open_twin(job->context, hand->pass->router.first_link);
	share_memory(hand, hand->twin);
	while (handle_chunk(hand))
		;
	return NULL;
}

static void run_on_threads(struct pass *pass, int count)
{
	pass->first_shared_ticket = pass->hands[0].ticket;
	/* No other thread looks at hand_count before this one has written its chunk. */
	while (pass->hand_count < count) {
		struct hand *hand = add_hand(pass);

		if (pthread_create(&hand->thread, NULL, run_thread, hand)) {
			release_hand(&pass->hands[--pass->hand_count]);
			break;
		}
	}
	run_thread(pass->hands);
	for (int i = 1; i < pass->hand_count; i++)
		pthread_join(pass->hands[i].thread, NULL);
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
	struct hand *now = pass->hands, *next = add_hand(pass);

	share_memory(now, pass->router.first_link->kelp);
	share_memory(next, pass->router.first_link->kelp);
	pass->router.meanwhile = read_ahead;
	take_in(now);
	for (pass->ahead = next; give_out(now); pass->ahead = next) {
		read_ahead(pass);
		SWAP(now, next);
	}
}

static int count_threads(const struct pass *pass)
{
	cpu_set_t cpus;

	if (!source_is_seekable(&pass->source) || pass->source.file_size < LONG_FILE ||
	    (runs_in_place(pass->job) && !pass->job->open_twin) ||
	    sched_getaffinity(0, sizeof(cpus), &cpus))
		return 1;
	return MIN(CPU_COUNT(&cpus), MAX_HANDS);
}

static void handle_rest(struct pass *pass)
{
	const int threads = count_threads(pass);

	if (threads > 1) {
		run_on_threads(pass, threads);
	} else if (pass->source.file_size > CHUNK_SIZE && runs_in_place(pass->job)) {
		run_reading_ahead(pass);
	} else {
		/* A pipe is not read ahead, which could hold back the packets that have come. */
		if (!source_is_seekable(&pass->source))
			share_memory(pass->hands, pass->router.first_link->kelp);
		while (handle_chunk(pass->hands))
			;
	}
}

static void handle_file(struct pass *pass)
{
	struct hand *first = add_hand(pass);

	pass->reader.compressed = pass->source.decode;
	if (!pass->job->live)
		progress_start(pass->source.file_size);
	while (handle_chunk(first) && !pass->router.first_link)
		;
	if (!pass->ended)
		handle_rest(pass);
}

static int report_signal(const struct pass *pass)
{
	const char *name = sigabbrev_np(watch_signal());

	if (pass->job->live) {
		report("%s: packets were still waiting after SIG%s, and were left",
		       pass->source.name, name);
		return STATUS_DONE;
	}
	report("%s: stopped by SIG%s before its end", pass->source.name, name);
	return STATUS_SIGNAL + watch_signal();
}

static int finish(struct pass *pass)
{
	int close_status =
		pass->job->split_count ? split_close(&pass->split) : outputs_close(&pass->outputs);
	int status = pass->status ?: close_status;

	progress_end();
	if (pass->job->is_damaged)
		*pass->job->is_damaged = !status && pass->problem[0];
	if (!status && pass->problem[0])
		status = report_usage("%s: %s", pass->source.name, pass->problem);
	if (!status && pass->is_cut_short)
		status = report_signal(pass);
	router_close(&pass->router);
	for (int i = 0; i < pass->hand_count; i++)
		release_hand(&pass->hands[i]);
	reader_release(&pass->reader);
	source_close(&pass->source);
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
	pass->router.reader = &pass->reader;
	pass->router.must_end = heed_signals;
	pass->router.pass = pass;
	pass->reader.nano = job->nano;
	pass->reader.ingress = job->ingress;
	pass->parsing = (struct turnstile)TURNSTILE_INIT;
	pass->routing = (struct turnstile)TURNSTILE_INIT;
	pass->writing = (struct turnstile)TURNSTILE_INIT;
	outputs_init(&pass->outputs, job);
	if (job->live)
		pass->source = (struct source){ .name = job->live->name, .fd = -1 };
	else
		pass->status = source_open(&pass->source, job->input);
	if (!pass->status)
		handle_file(pass);
	status = finish(pass);
	free(pass);
	return status;
}
