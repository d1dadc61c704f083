#include "cli/feed/feed.h"

#include <stdlib.h>
#include <unistd.h>

enum {
	/* After a skim, the reader takes the record that ended it, and the job sees a sample. */
	PIECE_AFTER_SKIM = 32 << 10,
	REST_AFTER_VAIN_SKIM = 16,
	/* For all the files that overlap. */
	PARCEL_BUDGET = 16 << 20,
	LEAST_PARCEL = 8 << 10,
	/* So much may be read for a chunk, even if none of it lies in the window. */
	MOST_READ = 4 * CHUNK_SIZE,
};

static enum blend_form choose_form(const struct feed *feed, bool is_mixed)
{
	const struct capture_job *job = feed->job;
	const struct shape *shape = &feed->survey.shape;
	bool is_written = job->split_count;

	for (int i = 0; i < CAPTURE_MAX_OUTPUTS; i++)
		is_written |= !!job->outputs[i];
	if (!is_written)
		return BLEND_UNWRITTEN;
	if (!is_mixed && shape->has_pcap && !shape->has_pcapng && !shape->is_mixed)
		return BLEND_PCAP;
	return feed->survey.count == 1 && !shape->has_pcap ? BLEND_AS_IT_IS : BLEND_SECTION;
}

void feed_open(struct feed *feed, const struct capture_job *job, bool is_mixed)
{
	*feed = (struct feed){ .job = job,
			       .skimmer.job = job,
			       .links.lock = PTHREAD_MUTEX_INITIALIZER,
			       .forecast.lock = PTHREAD_MUTEX_INITIALIZER,
			       .scratch = scratch_new() };
	survey_take(&feed->survey, job, &feed->links, feed->scratch);
	for (size_t i = 0; i < feed->survey.count; i++) {
		const struct reading *reading = feed->survey.order[i];

		feed->has_stream |= reading_may_wait(reading);
		feed->size += reading->file ? reading->file->size : 0;
	}
	merge_start(&feed->merge, &feed->survey);
	blend_start(&feed->blend, &feed->links, choose_form(feed, is_mixed), &feed->survey.shape);
	ahead_start(&feed->ahead, job, &feed->survey);
}

/* With no @reading, nothing is expected. */
static void set_forecast(struct forecast *forecast, struct reading *reading, u64 ticket)
{
	pthread_mutex_lock(&forecast->lock);
	if (forecast->reading != reading) {
		if (forecast->reading)
			close(forecast->fd);
		forecast->fd = reading ? dup(source_descriptor(&reading->source)) : -1;
	}
	forecast->reading = forecast->fd < 0 ? NULL : reading;
	forecast->ticket = ticket;
	forecast->position = reading ? reading->source.position : 0;
	pthread_mutex_unlock(&forecast->lock);
}

void feed_stop(struct feed *feed)
{
	ahead_stop(&feed->ahead);
	skimmer_release(&feed->skimmer);
}

void feed_close(struct feed *feed)
{
	set_forecast(&feed->forecast, NULL, 0);
	blend_release(&feed->blend);
	merge_release(&feed->merge);
	survey_release(&feed->survey);
	scratch_free(feed->scratch);
}

/* Only a whole piece is of use. The last of a file is left to its source, which knows why it ends.
 */
struct early_piece feed_read_early(struct feed *feed, struct chunk *chunk, u64 ticket)
{
	struct forecast *forecast = &feed->forecast;
	struct early_piece early;
	int fd;

	pthread_mutex_lock(&forecast->lock);
	early.reading = forecast->reading;
	early.position = forecast->position + (ticket - forecast->ticket) * CHUNK_SIZE;
	fd = early.reading ? dup(forecast->fd) : -1;
	pthread_mutex_unlock(&forecast->lock);
	if (fd < 0)
		return (struct early_piece){ 0 };
	if (read_fully_at(fd, chunk->memory + CHUNK_ROOM, CHUNK_SIZE, early.position) != CHUNK_SIZE)
		early.reading = NULL;
	close(fd);
	return early;
}

static void note_progress(struct feed *feed, struct reading *reading, const struct chunk *chunk)
{
	feed->position += chunk->piece.position - reading->position;
	reading->position = chunk->piece.position;
}

static void give_parcel(struct feed *feed, struct reading *reading, struct parcel *parcel)
{
	free(reading->parcel);
	reading->parcel = parcel;
	reading->packet = reading->note = 0;
	merge_update_top(&feed->merge);
}

/* @last is its last chunk, and @chunk the one that ends with it. */
static void end_reading(struct feed *feed, struct reading *reading, const struct chunk *last,
			struct chunk *chunk)
{
	memmove(chunk->problem, last->problem, strlen(last->problem) + 1);
	chunk->problem_name = reading_name(reading);
	chunk->ends_stream = reading->file && reading->file->is_stream;
	feed->has_problem |= chunk->problem[0];
	feed->position +=
		reading->file ? reading->file->size - MIN(reading->file->size, reading->position) :
				0;
	free(reading->parcel);
	reading->parcel = NULL;
	merge_remove_top(&feed->merge);
}

static bool is_alone(const struct feed *feed, const struct reading *reading)
{
	return feed->merge.count == 1 && reading->origin.format &&
	       blend_keeps_records(&feed->blend, &reading->origin);
}

static bool can_pass_on(const struct feed *feed, const struct reading *reading,
			const struct chunk *chunk)
{
	return is_alone(feed, reading) && !chunk->has_headers &&
	       chunk->latest_ns < merge_horizon(&feed->merge);
}

static struct capture_skim plan_skim(const struct feed *feed, const struct capture_link *link)
{
	const struct capture_job *job = feed->job;

	if (!feed->is_caught_up || !job->plan_skim || !link || !link->kelp ||
	    (!job->skims_to_pick && (job->rewrites || job->trims || link->is_framed)))
		return (struct capture_skim){ 0 };
	return job->plan_skim(job->context, link);
}

static enum skim_result try_skim(struct feed *feed, struct reading *reading, struct chunk *chunk)
{
	const u64 horizon_ns = merge_horizon(&feed->merge);
	struct skim_order order = { .stretch.stop_ns = horizon_ns == UINT64_MAX ? 0 : horizon_ns,
				    .bytes_left = feed->size - MIN(feed->size, feed->position) };

	if (!horizon_ns || !source_is_seekable(&reading->source) || !reading->reader.format)
		return SKIM_NOT_DONE;
	order.link = reading->reader.format->describe(&reading->reader, &order.stretch);
	order.plan = plan_skim(feed, order.link);
	if (order.plan.kelp && order.plan.quiet)
		return skimmer_run(&feed->skimmer, reading, &order, chunk);
	if (order.plan.kelp)
		feed->plain_streak = 0;
	return SKIM_NOT_DONE;
}

/* Each skim is followed by a short piece, unless a helper has gone on from just there. */
static bool skim_if_due(struct feed *feed, struct reading *reading, struct chunk *chunk)
{
	const bool is_due = !feed->skim_rest &&
			    (!feed->has_skimmed || reading_next_record(reading) ==
							   skimmer_limit(&feed->skimmer, reading));
	const enum skim_result result = is_due ? try_skim(feed, reading, chunk) : SKIM_NOT_DONE;

	feed->has_skimmed = result == SKIM_DONE;
	if (result == SKIM_DONE)
		feed->plain_streak = 0;
	if (result == SKIM_IN_VAIN)
		feed->skim_rest = REST_AFTER_VAIN_SKIM;
	else if (feed->skim_rest)
		feed->skim_rest--;
	return result != SKIM_NOT_DONE;
}

static void read_alone(struct feed *feed, struct reading *reading, struct chunk *chunk,
		       struct early_piece early)
{
	const size_t size = feed->has_skimmed ? PIECE_AFTER_SKIM : CHUNK_SIZE;
	struct source *source = &reading->source;
	u64 limit;

	if (skim_if_due(feed, reading, chunk))
		return;
	limit = skimmer_limit(&feed->skimmer, reading);
	if (early.reading == reading && early.position == source->position) {
		source->position += CHUNK_SIZE;
		chunk->piece = (struct source_piece){ CHUNK_SIZE, .position = source->position };
	} else {
		reading_fetch(reading, chunk,
			      limit > source->position ? MIN(size, limit - source->position) :
							 size);
	}
	reading_parse(reading, chunk);
	reading_apply_window(reading, chunk);
}

static struct parcel *take_parcel(struct feed *feed, struct reading *reading)
{
	const size_t size = MIN(MAX(PARCEL_BUDGET / feed->merge.count, LEAST_PARCEL), CHUNK_SIZE);
	struct parcel *parcel;

	if (!is_read_ahead(reading)) {
		reading_read(reading, feed->scratch, size);
		return parcel_pack(feed->scratch);
	}
	feed->plain_streak = 0;
	parcel = ahead_take(&feed->ahead, reading, feed->scratch, size);
	if (!parcel->chunk.is_skimmed || can_pass_on(feed, reading, &parcel->chunk))
		return parcel;
	free(parcel);
	ahead_redo(&feed->ahead, reading, feed->scratch);
	return ahead_take(&feed->ahead, reading, feed->scratch, size);
}

static void let_twins_skim(struct feed *feed, const struct chunk *chunk)
{
	const struct capture_link *link = chunk->count ? chunk->links[0] : NULL;
	const struct capture_skim plan = plan_skim(feed, link);

	if (feed->job->open_twin && link && plan.quiet && plan.kelp == link->kelp)
		ahead_allow(&feed->ahead, link, plan);
}

/* Returns false if the records have to be blended after all, and then leaves the chunk empty. */
static bool pass_on(struct feed *feed, struct reading *reading, struct chunk *chunk,
		    struct early_piece early)
{
	if (is_read_ahead(reading)) {
		struct parcel *parcel = take_parcel(feed, reading);

		note_progress(feed, reading, &parcel->chunk);
		if (!can_pass_on(feed, reading, &parcel->chunk)) {
			give_parcel(feed, reading, parcel);
			return false;
		}
		parcel_unpack(parcel, chunk);
		free(parcel);
		let_twins_skim(feed, chunk);
	} else {
		read_alone(feed, reading, chunk, early);
		note_progress(feed, reading, chunk);
		if (!can_pass_on(feed, reading, chunk)) {
			give_parcel(feed, reading, parcel_pack(chunk));
			chunk_clear(chunk);
			return false;
		}
	}
	if (chunk->is_last)
		end_reading(feed, reading, chunk, chunk);
	return true;
}

static bool is_spent(const struct reading *reading)
{
	const struct parcel *parcel = reading->parcel;

	return !parcel || (reading->packet == parcel->chunk.count &&
			   reading->note == parcel->chunk.note_count);
}

/* Returns false if the chunk is full. */
static bool blend_next(struct feed *feed, struct reading *reading, struct chunk *chunk)
{
	const struct chunk *from = &reading->parcel->chunk;
	bool is_taken;

	if (has_note_due(reading)) {
		is_taken = blend_note(&feed->blend, &reading->origin, from, reading->note, chunk);
		reading->note += is_taken;
	} else {
		is_taken =
			blend_packet(&feed->blend, &reading->origin, from, reading->packet, chunk);
		reading->packet += is_taken;
	}
	merge_update_top(&feed->merge);
	return is_taken;
}

/* Returns the reading whose own chunk it has become, if any. */
static struct reading *fill(struct feed *feed, struct chunk *chunk, struct early_piece early)
{
	const size_t known_links = feed->blend.link_count;
	const u64 start = feed->position;
	struct reading *reading;
	bool has_waited = false;

	while ((reading = merge_top(&feed->merge))) {
		const bool has_news = chunk->size || feed->blend.link_count > known_links;

		if (!is_spent(reading)) {
			if (!blend_next(feed, reading, chunk))
				break;
		} else if (reading->parcel && reading->parcel->chunk.is_last) {
			end_reading(feed, reading, &reading->parcel->chunk, chunk);
			if (chunk->problem[0] || chunk->ends_stream)
				break;
		} else if (feed->position - start > MOST_READ ||
			   (reading_may_wait(reading) && (has_news || has_waited)) ||
			   (is_alone(feed, reading) && has_news)) {
			break;
		} else if (is_alone(feed, reading)) {
			if (pass_on(feed, reading, chunk, early))
				return reading;
			early.reading = NULL;
		} else {
			struct parcel *parcel = take_parcel(feed, reading);

			has_waited |= reading_may_wait(reading);
			note_progress(feed, reading, &parcel->chunk);
			give_parcel(feed, reading, parcel);
		}
	}
	return NULL;
}

void feed_next(struct feed *feed, struct chunk *chunk, u64 ticket, struct early_piece early)
{
	struct reading *alone;

	chunk_clear(chunk);
	feed->plain_streak++;
	alone = fill(feed, chunk, early);
	chunk->is_last = !feed->merge.count && feed->merge.begun == feed->survey.count;
	if (chunk->is_last && !feed->has_problem)
		blend_finish(&feed->blend, chunk);
	chunk->format = blend_format(&feed->blend);
	chunk->link_count = feed->blend.link_count;
	chunk->piece.position = feed->position;
	if (alone && (is_read_ahead(alone) || !source_is_seekable(&alone->source) ||
		      alone->reader.ended || feed->is_caught_up))
		alone = NULL;
	set_forecast(&feed->forecast, alone, ticket + 1);
}
