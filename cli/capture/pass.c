/*
 * The pass. Each chunk is read, parsed, run, routed and written by one thread,
 * so its bytes stay in that core's cache. Over a long plain file, several
 * threads do so with alternate chunks. Reading and running on a twin need no
 * order. The other steps take chunks in the file's order, and the state of each
 * belongs to the thread that is in its turnstile.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "cli/capture/live.h"
#include "cli/capture/output.h"
#include "cli/capture/progress.h"
#include "cli/capture/router.h"
#include "cli/capture/threads.h"
#include "cli/report.h"

#define MAX_HANDS 4
#define LONG_FILE (8 << 20) /* a shorter one is done before threads and twins have started */

/* A thread, with what it alone uses. */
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
	int hand_count, planned_hands;
	cpu_set_t cpus;
	u64 first_shared_ticket; /* where the threads took over; 0 before that */

	struct turnstile parsing;
	struct reader reader;

	struct turnstile routing;
	struct router router;
	struct progress progress;

	struct turnstile writing;
	struct outputs outputs;
	int status;
	char problem[sizeof(((struct chunk *)NULL)->problem)];
	atomic_bool ended; /* nothing more is written */
};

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

static void write_chunk(struct pass *pass, struct chunk *chunk, bool may_create, int route_status)
{
	int status = may_create ? outputs_create(&pass->outputs) : STATUS_DONE;

	for (int i = 0; pass->job->live && i < CAPTURE_MAX_OUTPUTS; i++)
		live_snap(pass->job->live, &chunk->output[i]);
	status = status ?: outputs_write(&pass->outputs, chunk->output);
	pass->status = route_status ?: status;
	memcpy(pass->problem, chunk->problem, sizeof(pass->problem));
	pass->ended = pass->status || chunk->is_last ||
		      (!pass->job->runs_to_end && outputs_are_unread(&pass->outputs));
}

/* Takes one chunk through every step. Returns false once the pass has ended. */
static bool handle_chunk(struct hand *hand)
{
	struct pass *pass = hand->pass;
	struct chunk *chunk = &hand->chunk;
	bool has_handle, ended;
	int status;

	read_chunk(hand);

	turnstile_enter(&pass->parsing, hand->ticket);
	reader_parse(&pass->reader, chunk);
	turnstile_leave(&pass->parsing);

	run_on_twin(hand);

	turnstile_enter(&pass->routing, hand->ticket);
	pass->router.ended |= pass->ended;
	status = router_route(&pass->router, chunk);
	has_handle = pass->router.first_link;
	progress_update(&pass->progress, chunk->piece.position, pass->router.packet_count);
	turnstile_leave(&pass->routing);

	turnstile_enter(&pass->writing, hand->ticket);
	if (!pass->ended)
		write_chunk(pass, chunk, has_handle, status);
	ended = pass->ended;
	turnstile_leave(&pass->writing);

	hand->ticket += pass->hand_count;
	return !ended;
}

static void init_hand(struct pass *pass, int index, u64 ticket)
{
	struct hand *hand = &pass->hands[index];

	hand->pass = pass;
	hand->ticket = ticket;
	hand->chunk.memory = hand->own_memory = must_resize(NULL, CHUNK_MEMORY, 1);
	chunk_init(&hand->chunk);
}

/* From now on the hand reads into memory that @kelp's worker sees, if it can have some. */
static void share_memory(struct hand *hand, struct kelp *kelp)
{
	if (kelp && !hand->pass->job->rewrites)
		hand->chunk.memory = kelp_alloc(kelp, CHUNK_MEMORY) ?: hand->own_memory;
}

static void *run_hand(void *argument)
{
	struct hand *hand = argument;
	const struct pass *pass = hand->pass;

	if (pass->first_shared_ticket && pass->job->open_twin) {
		/*
		 * Moving packets to another core costs more than filtering them. With few
		 * processors this leaves the thread and its worker one to take turns on.
		 */
		keep_to_cpu_share(&pass->cpus, hand - pass->hands, pass->planned_hands);
		hand->twin = pass->job->open_twin(pass->job->context, pass->router.first_link);
		share_memory(hand, hand->twin);
	}
	while (handle_chunk(hand))
		;
	return NULL;
}

static void run_several_hands(struct pass *pass)
{
	pass->first_shared_ticket = pass->hands[0].ticket;
	for (int i = 0; i < pass->planned_hands; i++) {
		if (i)
			init_hand(pass, i, pass->first_shared_ticket + i);
		if (!pass->job->open_twin)
			share_memory(&pass->hands[i], pass->router.first_link->kelp);
	}
	/* No other thread looks at hand_count before this one has written its chunk. */
	for (struct hand *hand = pass->hands + 1; pass->hand_count < pass->planned_hands; hand++) {
		if (pthread_create(&hand->thread, NULL, run_hand, hand))
			break;
		pass->hand_count++;
	}
	run_hand(pass->hands);
	for (int i = 1; i < pass->hand_count; i++)
		pthread_join(pass->hands[i].thread, NULL);
	sched_setaffinity(0, sizeof(pass->cpus), &pass->cpus);
}

static void handle_file(struct pass *pass)
{
	pass->reader.compressed = pass->source.decode;
	if (!pass->job->live)
		progress_start(&pass->progress, pass->source.file_size);
	pass->hand_count = pass->planned_hands = 1;
	init_hand(pass, 0, 0);
	while (handle_chunk(pass->hands) && !pass->router.first_link)
		;
	if (pass->ended)
		return;
	if (source_is_seekable(&pass->source) && pass->source.file_size >= LONG_FILE &&
	    !sched_getaffinity(0, sizeof(pass->cpus), &pass->cpus))
		pass->planned_hands = MIN(CPU_COUNT(&pass->cpus), MAX_HANDS);
	if (pass->planned_hands > 1) {
		run_several_hands(pass);
	} else {
		if (!source_is_seekable(&pass->source) || pass->source.file_size > CHUNK_SIZE)
			share_memory(pass->hands, pass->router.first_link->kelp);
		run_hand(pass->hands);
	}
}

static int finish(struct pass *pass)
{
	int close_status = outputs_close(&pass->outputs);
	int status = pass->status ?: close_status;

	report_progress(NULL);
	if (pass->router.job->is_damaged)
		*pass->router.job->is_damaged = !status && pass->problem[0];
	if (!status && pass->problem[0])
		status = report_usage("%s: %s", pass->source.name, pass->problem);
	router_close(&pass->router);
	for (int i = 0; i < pass->planned_hands; i++) {
		kelp_close(pass->hands[i].twin);
		chunk_release(&pass->hands[i].chunk);
		free(pass->hands[i].own_memory);
	}
	reader_release(&pass->reader);
	source_close(&pass->source);
	return status;
}

int capture_pass(const struct capture_job *job)
{
	struct pass *pass = calloc(1, sizeof(*pass));
	int status;

	if (!pass)
		return report_usage("out of memory");
	pass->job = pass->router.job = job;
	pass->router.reader = &pass->reader;
	pass->reader.nano = job->nano;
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
