#include "cli/feed/ahead.h"

#include <malloc.h>
#include <stdlib.h>

enum {
	WANTED_BACKLOG = 4 << 20,
	BUDGET_PER_THREAD = 128 << 20,
	MOST_BUDGET = 1 << 30,
	FILES_PER_THREAD = 32,
	DECODER_MEMORY = 16 << 20,
	/* Files that overlap mostly do so only where they meet. */
	FIRST_WHOLE_PARCELS = 4,
	/* The job gets a sample of what it does not select. */
	WHOLE_PARCEL_PERIOD = 32,
};

struct decompressor {
	struct ahead *ahead;
	struct chunk *chunk;
	struct kelp *twin;
	bool has_tried_twin;
	const struct capture_link *link;
	struct capture_skim plan; /* for the parcel in hand */
};

static bool has_room(const struct ahead *ahead, const struct backlog *backlog)
{
	return backlog->is_wanted ? backlog->cost < WANTED_BACKLOG : ahead->cost < ahead->budget;
}

static void renew_serving(struct ahead *ahead)
{
	int kept = 0;

	for (int i = 0; i < ahead->serving_count; i++)
		if (!ahead->serving[i]->backlog.is_whole)
			ahead->serving[kept++] = ahead->serving[i];
	while (kept < ahead->most_served && ahead->next < ahead->survey->count &&
	       ahead->waiting < (size_t)ahead->most_served * FILES_PER_THREAD) {
		struct reading *reading = ahead->survey->order[ahead->next++];

		if (!is_read_ahead(reading) || reading->backlog.is_whole)
			continue;
		ahead->serving[kept++] = reading;
		reading->backlog.is_early = !reading->backlog.is_wanted;
		ahead->waiting += reading->backlog.is_early;
	}
	ahead->serving_count = kept;
}

static struct reading *choose(struct ahead *ahead)
{
	renew_serving(ahead);
	for (int i = 0; i < ahead->serving_count; i++) {
		const struct backlog *backlog = &ahead->serving[i]->backlog;

		if (!backlog->is_busy && !backlog->must_rest && has_room(ahead, backlog))
			return ahead->serving[i];
	}
	return NULL;
}

static bool may_skim(const struct ahead *ahead, const struct backlog *backlog)
{
	return ahead->plan.quiet && !backlog->is_wanted && backlog->made >= FIRST_WHOLE_PARCELS &&
	       backlog->made % WHOLE_PARCEL_PERIOD;
}

static bool is_quiet(const struct kelp_packet *packet, u32 verdict, struct capture_skim plan)
{
	return plan.quiet & BIT(MIN(verdict, KELP_SKIM_VERDICTS - 1)) && !packet->status &&
	       !(plan.picks_snapped && packet->len < packet->wire_len);
}

static void keep_packet(struct chunk *chunk, size_t to, size_t from)
{
	const struct span record = chunk->records[from];

	chunk_move_packet(chunk, to, from);
	chunk->verdicts[to] = chunk->verdicts[from];
	chunk->packets[to].data -= record.offset - chunk->size;
	chunk->records[to].offset = chunk->size;
	memmove(chunk_extend(chunk, record.size), chunk->bytes + record.offset, record.size);
}

/* Does nothing unless the quiet packets are most of the chunk. */
static void drop_quiet(struct chunk *chunk, struct capture_skim plan)
{
	struct capture_skimmed skimmed = { chunk->count, .indexes = chunk->skimmed.indexes };
	size_t picks = 0;

	for (size_t i = 0; i < chunk->count; i++) {
		if (is_quiet(&chunk->packets[i], chunk->verdicts[i], plan))
			skimmed.counts[MIN(chunk->verdicts[i], KELP_SKIM_VERDICTS - 1)]++;
		else
			skimmed.indexes[picks++] = i;
	}
	if (picks > MIN(chunk->count / 2, KELP_MAX_PICKS))
		return;
	chunk->size = 0;
	for (size_t i = 0; i < picks; i++)
		keep_packet(chunk, i, skimmed.indexes[i]);
	chunk->count = picks;
	chunk->is_skimmed = true;
	chunk->skimmed = skimmed;
	chunk->twin = plan.kelp;
}

/* What the twin leaves alone, or fails on, the pass runs itself. */
static void skim(struct decompressor *self, const struct reading *reading)
{
	const struct capture_job *job = self->ahead->job;
	struct chunk *chunk = self->chunk;

	if (!chunk->count || !chunk->one_link || chunk->links[0] != self->link || chunk->has_fcs ||
	    chunk->note_count || chunk->is_last || chunk->latest_ns >= reading->horizon_ns)
		return;
	if (!self->has_tried_twin) {
		self->has_tried_twin = true;
		self->twin = job->open_twin(job->context, self->link);
	}
	if (self->twin && !kelp_run(self->twin, chunk->packets, chunk->count, chunk->verdicts))
		drop_quiet(chunk, self->plan);
}

static void append(struct ahead *ahead, struct backlog *backlog, struct parcel *parcel)
{
	*(backlog->first ? &backlog->last->next : &backlog->first) = parcel;
	backlog->last = parcel;
	backlog->cost += parcel->cost;
	backlog->made++;
	backlog->is_whole = parcel->chunk.is_last;
	ahead->cost += parcel->cost;
}

/* Is called with the lock, which it gives up meanwhile. */
static void make_parcel(struct decompressor *self, struct reading *reading, size_t size)
{
	struct ahead *ahead = self->ahead;
	struct backlog *backlog = &reading->backlog;
	const bool skims = may_skim(ahead, backlog);
	struct parcel *parcel;

	self->link = ahead->link;
	self->plan = ahead->plan;
	backlog->is_busy = true;
	backlog->piece_size = backlog->piece_size ?: size;
	pthread_mutex_unlock(&ahead->lock);
	reading_read(reading, self->chunk, backlog->piece_size);
	if (skims)
		skim(self, reading);
	parcel = parcel_pack(self->chunk);
	pthread_mutex_lock(&ahead->lock);
	append(ahead, backlog, parcel);
	backlog->is_busy = false;
	if (backlog->is_wanted)
		pthread_cond_signal(&ahead->has_parcel);
}

static void *decompress(void *argument)
{
	struct decompressor self = { argument, .chunk = scratch_new() };
	struct ahead *ahead = self.ahead;

	pthread_mutex_lock(&ahead->lock);
	while (!ahead->must_stop) {
		struct reading *reading = choose(ahead);

		if (reading)
			make_parcel(&self, reading, CHUNK_SIZE);
		else
			pthread_cond_wait(&ahead->has_room, &ahead->lock);
	}
	pthread_mutex_unlock(&ahead->lock);
	kelp_close(self.twin);
	scratch_free(self.chunk);
	return NULL;
}

void ahead_start(struct ahead *ahead, const struct capture_job *job, const struct survey *survey)
{
	int files = 0, wanted;

	for (size_t i = 0; i < survey->count && files < AHEAD_MAX_THREADS; i++)
		files += is_read_ahead(survey->order[i]);
	wanted = files ? count_cores(files) : 0;
	*ahead = (struct ahead){
		.job = job,
		.survey = survey,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.has_room = PTHREAD_COND_INITIALIZER,
		.has_parcel = PTHREAD_COND_INITIALIZER,
		.most_served = wanted,
		.budget = MIN((size_t)MAX(wanted - 1, 1) * BUDGET_PER_THREAD, MOST_BUDGET),
	};
	/* Each file's decoder takes and frees megabytes, which would be faulted in anew. */
	if (files > 1) {
		mallopt(M_MMAP_THRESHOLD, DECODER_MEMORY);
		mallopt(M_TRIM_THRESHOLD, 4 * DECODER_MEMORY);
	}
	while (ahead->thread_count < wanted &&
	       !pthread_create(&ahead->threads[ahead->thread_count], NULL, decompress, ahead))
		ahead->thread_count++;
}

static struct parcel *pop(struct ahead *ahead, struct backlog *backlog)
{
	struct parcel *parcel = backlog->first;

	backlog->first = parcel->next;
	backlog->cost -= parcel->cost;
	ahead->cost -= parcel->cost;
	return parcel;
}

static void empty_backlog(struct ahead *ahead, struct backlog *backlog)
{
	while (backlog->first)
		free(pop(ahead, backlog));
}

void ahead_stop(struct ahead *ahead)
{
	pthread_mutex_lock(&ahead->lock);
	ahead->must_stop = true;
	pthread_mutex_unlock(&ahead->lock);
	pthread_cond_broadcast(&ahead->has_room);
	while (ahead->thread_count)
		pthread_join(ahead->threads[--ahead->thread_count], NULL);
	for (size_t i = 0; i < ahead->survey->count; i++)
		empty_backlog(ahead, &ahead->survey->order[i]->backlog);
}

void ahead_allow(struct ahead *ahead, const struct capture_link *link, struct capture_skim plan)
{
	pthread_mutex_lock(&ahead->lock);
	if (!ahead->link || ahead->link == link) {
		ahead->link = link;
		ahead->plan = plan;
	}
	pthread_mutex_unlock(&ahead->lock);
}

static bool is_served(const struct ahead *ahead, const struct reading *reading)
{
	for (int i = 0; i < ahead->serving_count; i++)
		if (ahead->serving[i] == reading)
			return true;
	return false;
}

/* More files may overlap than there are threads, and then the pass reads the others itself. */
struct parcel *ahead_take(struct ahead *ahead, struct reading *reading, struct chunk *scratch,
			  size_t size)
{
	struct backlog *backlog = &reading->backlog;
	struct parcel *parcel;

	pthread_mutex_lock(&ahead->lock);
	ahead->waiting -= backlog->is_early;
	backlog->is_early = false;
	backlog->is_wanted = true;
	while (!backlog->first) {
		pthread_cond_signal(&ahead->has_room);
		if (backlog->is_busy || (ahead->thread_count && is_served(ahead, reading)))
			pthread_cond_wait(&ahead->has_parcel, &ahead->lock);
		else
			make_parcel(&(struct decompressor){ ahead, .chunk = scratch }, reading,
				    size);
	}
	parcel = pop(ahead, backlog);
	backlog->taken++;
	pthread_mutex_unlock(&ahead->lock);
	pthread_cond_signal(&ahead->has_room);
	return parcel;
}

/* Pieces have one size, so the same parcels come again. */
void ahead_redo(struct ahead *ahead, struct reading *reading, struct chunk *scratch)
{
	struct backlog *backlog = &reading->backlog;

	pthread_mutex_lock(&ahead->lock);
	backlog->must_rest = true;
	while (backlog->is_busy)
		pthread_cond_wait(&ahead->has_parcel, &ahead->lock);
	empty_backlog(ahead, backlog);
	backlog->made = --backlog->taken;
	pthread_mutex_unlock(&ahead->lock);

	reading_rewind(reading);
	for (u64 i = 0; i < backlog->taken; i++)
		reading_read(reading, scratch, backlog->piece_size);

	pthread_mutex_lock(&ahead->lock);
	backlog->is_whole = backlog->must_rest = false;
	pthread_mutex_unlock(&ahead->lock);
}
