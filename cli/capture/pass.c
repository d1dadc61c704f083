/*
 * The pass. Each chunk is read, parsed, routed and written by one thread, so
 * its bytes stay in that core's cache. Over a plain file, several threads do
 * so with alternate chunks. Reading needs no order; each later step takes the
 * chunks in the file's order, and its state belongs to whoever has the turn.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cli/capture/output.h"
#include "cli/capture/progress.h"
#include "cli/capture/router.h"
#include "cli/report.h"

#define MAX_THREADS 3

enum step { STEP_PARSE, STEP_ROUTE, STEP_WRITE, STEP_COUNT };

struct pass;

/* A thread and its chunk. */
struct hand {
	struct pass *pass;
	struct chunk chunk;
	u64 number; /* of the chunk, counted from where threads took over */
	pthread_t thread;
};

struct pass {
	struct source source;
	struct reader reader;
	struct router router;
	struct progress progress;
	struct output outputs[CAPTURE_MAX_OUTPUTS];
	bool ended; /* nothing more is written */
	int status;
	char problem[sizeof(((struct chunk *)NULL)->problem)];

	struct hand hands[MAX_THREADS];
	int hand_count;
	bool reads_anywhere;
	pthread_mutex_t lock;
	pthread_cond_t turn_changed;
	u64 turn[STEP_COUNT];  /* the chunk that each step takes next */
	atomic_bool abandoned; /* writing has ended, so routing need not go on */
};

static void wait_for_turn(const struct hand *hand, enum step step)
{
	struct pass *pass = hand->pass;

	pthread_mutex_lock(&pass->lock);
	while (pass->turn[step] != hand->number)
		pthread_cond_wait(&pass->turn_changed, &pass->lock);
	pthread_mutex_unlock(&pass->lock);
}

static void end_turn(const struct hand *hand, enum step step)
{
	struct pass *pass = hand->pass;

	pthread_mutex_lock(&pass->lock);
	pass->turn[step]++;
	pthread_mutex_unlock(&pass->lock);
	pthread_cond_broadcast(&pass->turn_changed);
}

static int create_outputs(struct pass *pass)
{
	struct output *first = &pass->outputs[0], *second = &pass->outputs[1];
	int status = first->path ? output_create(first) : STATUS_DONE;

	if (status || !second->path || second->created)
		return status;
	/* Two names for a file that did not exist can only be told now. */
	return (first->path ? output_refuse_same(first, second) : 0) ?: output_create(second);
}

static void write_chunk(struct pass *pass, const struct chunk *chunk, bool has_handle, int status)
{
	bool closed_pipe = false, listening = pass->router.job->runs_to_end;
	int write_status = has_handle ? create_outputs(pass) : STATUS_DONE;

	for (int route = 0; route < CAPTURE_MAX_OUTPUTS && !write_status; route++) {
		struct output *output = &pass->outputs[route];

		if (!output->path)
			continue;
		write_status =
			output_write(output, chunk->output[route].data, chunk->output[route].size);
		closed_pipe |= output->is_closed_pipe;
		listening |= !output->is_closed_pipe;
	}
	pass->status = status ?: write_status;
	pass->ended = pass->status || chunk->is_last || (closed_pipe && !listening);
	memcpy(pass->problem, chunk->problem, sizeof(pass->problem));
	atomic_store(&pass->abandoned, pass->ended);
}

static void read_chunk(struct hand *hand)
{
	struct source *source = &hand->pass->source;
	struct chunk *chunk = &hand->chunk;

	if (hand->pass->reads_anywhere)
		source_read_at(source, source->position + hand->number * CHUNK_SIZE,
			       chunk->memory + CHUNK_ROOM, CHUNK_SIZE, &chunk->piece);
	else
		source_read(source, chunk->memory + CHUNK_ROOM, CHUNK_SIZE, &chunk->piece);
}

/* Takes one chunk through every step. Returns false once the pass has ended. */
static bool handle_chunk(struct hand *hand)
{
	struct pass *pass = hand->pass;
	struct chunk *chunk = &hand->chunk;
	bool has_handle, ended;
	int status;

	read_chunk(hand);

	wait_for_turn(hand, STEP_PARSE);
	reader_parse(&pass->reader, chunk);
	end_turn(hand, STEP_PARSE);

	wait_for_turn(hand, STEP_ROUTE);
	pass->router.ended |= atomic_load(&pass->abandoned);
	status = router_route(&pass->router, chunk);
	has_handle = pass->router.kelp;
	progress_update(&pass->progress, chunk->piece.position, pass->router.packet_count);
	end_turn(hand, STEP_ROUTE);

	wait_for_turn(hand, STEP_WRITE);
	if (!pass->ended)
		write_chunk(pass, chunk, has_handle, status);
	ended = pass->ended;
	end_turn(hand, STEP_WRITE);

	hand->number += pass->hand_count;
	return !ended;
}

static void *handle_chunks(void *hand)
{
	while (handle_chunk(hand))
		;
	return NULL;
}

static int threads_worth_having(const struct pass *pass)
{
	cpu_set_t cpus;

	if (!source_is_seekable(&pass->source) || sched_getaffinity(0, sizeof(cpus), &cpus))
		return 1;
	return MIN(CPU_COUNT(&cpus), MAX_THREADS);
}

/* Once there is a handle, the rest of the file is read into memory that its worker sees. */
static void handle_the_rest(struct pass *pass)
{
	const struct capture_job *job = pass->router.job;
	int wanted = threads_worth_having(pass);
	u8 *shared = job->rewrites ? NULL : kelp_alloc(pass->router.kelp, wanted * CHUNK_MEMORY);
	u8 *memory = shared ?: must_resize(NULL, wanted, CHUNK_MEMORY);

	pass->reads_anywhere = source_is_seekable(&pass->source);
	memset(pass->turn, 0, sizeof(pass->turn));
	for (int i = 0; i < wanted; i++) {
		pass->hands[i].pass = pass;
		pass->hands[i].number = i;
		pass->hands[i].chunk.memory = memory + i * CHUNK_MEMORY;
	}
	/* No other thread looks at hand_count before this one has written chunk 0. */
	while (pass->hand_count < wanted) {
		struct hand *hand = &pass->hands[pass->hand_count];

		if (pthread_create(&hand->thread, NULL, handle_chunks, hand))
			break;
		pass->hand_count++;
	}
	handle_chunks(pass->hands);
	for (int i = 1; i < pass->hand_count; i++)
		pthread_join(pass->hands[i].thread, NULL);
	if (!shared)
		free(memory);
}

static void handle_file(struct pass *pass)
{
	struct hand *hand = pass->hands;
	u8 *memory = must_resize(NULL, CHUNK_MEMORY, 1);

	pass->reader.compressed = pass->source.decode;
	progress_start(&pass->progress, pass->source.file_size);
	pass->hand_count = 1;
	hand->pass = pass;
	hand->chunk.memory = memory;
	while (handle_chunk(hand) && !pass->router.kelp)
		;
	free(memory);
	if (!pass->ended)
		handle_the_rest(pass);
	report_progress(NULL);
}

static int check_outputs(struct pass *pass, const struct capture_job *job)
{
	for (int route = 0; route < CAPTURE_MAX_OUTPUTS; route++) {
		pass->outputs[route].path = job->outputs[route];
		if (job->outputs[route] &&
		    capture_refuse_overwrite(job->input, job->outputs[route]))
			return STATUS_BAD_INPUT;
	}
	if (job->outputs[0] && job->outputs[1])
		return output_refuse_same(&pass->outputs[0], &pass->outputs[1]);
	return STATUS_DONE;
}

static void release_chunk(struct chunk *chunk)
{
	free(chunk->joined.data);
	free(chunk->packets);
	free(chunk->records);
	free(chunk->links);
	free(chunk->notes);
	for (int route = 0; route < CAPTURE_MAX_OUTPUTS; route++)
		free(chunk->output[route].data);
}

static int finish(struct pass *pass)
{
	int status = pass->status;

	for (int route = 0; route < CAPTURE_MAX_OUTPUTS; route++) {
		int close_status = output_close(&pass->outputs[route]);

		status = status ?: close_status;
	}
	if (!status && pass->problem[0])
		status = report_usage("%s: %s", pass->source.name, pass->problem);
	router_close(&pass->router);
	for (int i = 0; i < MAX_THREADS; i++)
		release_chunk(&pass->hands[i].chunk);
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
	pass->reader.nano = job->nano;
	pass->router.job = job;
	pass->router.reader = &pass->reader;
	pthread_mutex_init(&pass->lock, NULL);
	pthread_cond_init(&pass->turn_changed, NULL);
	pass->status = source_open(&pass->source, job->input) ?: check_outputs(pass, job);
	if (!pass->status)
		handle_file(pass);
	status = finish(pass);
	free(pass);
	return status;
}
