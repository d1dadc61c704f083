#include "cli/feed/survey.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "cli/feed/series.h"
#include "cli/watch.h"

enum {
	HEAD_SIZE = 4 << 10,
	SAMPLED_HEAD_SIZE = 64 << 10,
	/* A shorter file that comes alone is read whole, however far out of order it may be. */
	LONG_LONE_FILE = 64 << 20,
	MAX_THREADS = 16,
	FILES_PER_THREAD = 4,
};

struct finding {
	struct shape shape;
	struct time_span span;
	enum refusal refusal;
};

struct surveying {
	struct survey *survey;
	struct finding *findings;
	atomic_size_t next;
};

/* For what cannot be read again, or need not be: its first records wait in the reading. */
static void look_and_keep(struct reading *reading, struct chunk *chunk, struct finding *finding)
{
	do {
		reading_fetch(reading, chunk, CHUNK_SIZE);
		reading_parse(reading, chunk);
	} while (!chunk->has_headers && !chunk->is_last && !watch_is_overdue(PIPE_GRACE_MS));
	shape_add_headers(&finding->shape, chunk);
	finding->refusal = chunk->refusal;
	reading->first_ns = chunk->count ? chunk->packets[0].time_ns : 0;
	reading->is_compressed = reading->source.decoder;
	reading_apply_window(reading, chunk);
	reading->parcel = parcel_pack(chunk);
}

static void look_and_rewind(struct reading *reading, struct chunk *chunk, struct finding *finding)
{
	const bool has_window = window_is_set(reading->window);

	do {
		reading_fetch(reading, chunk, has_window ? SAMPLED_HEAD_SIZE : HEAD_SIZE);
		reading->is_compressed = reading->source.decoder;
		reading_parse(reading, chunk);
		shape_add_headers(&finding->shape, chunk);
	} while (!chunk->count && !chunk->is_last);
	finding->refusal = chunk->refusal;
	reading->first_ns = chunk->count ? chunk->packets[0].time_ns : 0;
	if (has_window && !window_holds(reading->window, reading->first_ns))
		finding->span = span_measure(reading, chunk);
	reading_rewind(reading);
}

static bool is_kept(const struct survey *survey, const struct reading *reading)
{
	return reading_may_wait(reading) ||
	       (survey->reading_count == 1 &&
		(!window_is_set(reading->window) || reading->file->size < LONG_LONE_FILE));
}

static void *look_at_files(void *argument)
{
	struct surveying *surveying = argument;
	const struct survey *survey = surveying->survey;
	struct chunk *chunk = NULL;

	for (size_t i; (i = surveying->next++) < survey->reading_count && !watch_signal();) {
		if (is_kept(survey, &survey->readings[i]))
			continue;
		chunk = chunk ?: scratch_new();
		look_and_rewind(&survey->readings[i], chunk, &surveying->findings[i]);
	}
	scratch_free(chunk);
	return NULL;
}

static void look_at_all(struct surveying *surveying, struct chunk *chunk)
{
	const struct survey *survey = surveying->survey;
	const size_t wanted = MIN(survey->reading_count / FILES_PER_THREAD, MAX_THREADS);
	const int helper_count = wanted > 1 ? count_cores(wanted) - 1 : 0;
	pthread_t helpers[MAX_THREADS];
	int started = 0;

	while (started < helper_count &&
	       !pthread_create(&helpers[started], NULL, look_at_files, surveying))
		started++;
	look_at_files(surveying);
	while (started--)
		pthread_join(helpers[started], NULL);
	for (size_t i = 0; i < survey->reading_count; i++)
		if (is_kept(survey, &survey->readings[i]))
			look_and_keep(&survey->readings[i], chunk, &surveying->findings[i]);
}

static int by_first_time(const void *left, const void *right)
{
	const struct reading *a = *(struct reading *const *)left,
			     *b = *(struct reading *const *)right;

	return ORDER(a->first_ns, b->first_ns) ?: ORDER(a, b);
}

static void follow_series(const struct survey *survey, struct finding *findings,
			  struct chunk *scratch)
{
	struct series_member *members = must_resize(NULL, survey->reading_count, sizeof(*members));
	size_t count = 0;

	for (size_t i = 0; i < survey->reading_count; i++) {
		struct reading *reading = &survey->readings[i];

		if (reading->window.from_ns && reading->first_ns && !is_kept(survey, reading))
			members[count++] = (struct series_member){ reading, &findings[i].span };
	}
	series_find_over(members, count, scratch);
	free(members);
}

/* No packet is lost with an empty file, which is what a capture that has just begun looks like. */
static bool is_stray(const struct survey *survey, const struct reading *reading,
		     enum refusal refusal)
{
	if (refusal == REFUSAL_EMPTY)
		return survey->reading_count > 1 && !reading_may_wait(reading);
	return refusal == REFUSAL_UNKNOWN && reading->file->may_be_stray;
}

static void list_captures(struct survey *survey, const struct finding *findings, bool is_quiet)
{
	size_t captures = 0;

	for (size_t i = 0; i < survey->reading_count; i++)
		captures += !is_stray(survey, &survey->readings[i], findings[i].refusal);
	for (size_t i = 0; i < survey->reading_count; i++) {
		struct reading *reading = &survey->readings[i];

		shape_add(&survey->shape, &findings[i].shape);
		if (!captures || !is_stray(survey, reading, findings[i].refusal))
			survey->order[survey->count++] = reading;
		else if (!is_quiet)
			report("%s: %s, so it is left out", reading_name(reading),
			       findings[i].refusal == REFUSAL_EMPTY ? "empty" : "not a capture");
	}
}

static void put_in_order(struct survey *survey, const struct finding *findings)
{
	size_t kept = 0;

	qsort((void *)survey->order, survey->count, sizeof(*survey->order), by_first_time);
	for (size_t i = 0; i < survey->count; i++)
		if (!span_is_outside(&findings[survey->order[i] - survey->readings].span,
				     survey->order[i]->window))
			survey->order[kept++] = survey->order[i];
	survey->count = kept;
	for (size_t i = 1; i < kept; i++)
		survey->order[i - 1]->horizon_ns = survey->order[i]->first_ns;
}

void survey_take(struct survey *survey, const struct capture_job *job, struct links *links,
		 struct chunk *scratch)
{
	const size_t count = job->live ? 1 : job->inputs->count;
	struct finding *findings = must_resize(NULL, count, sizeof(*findings));

	*survey = (struct survey){
		.readings = must_resize(NULL, count, sizeof(*survey->readings)),
		.reading_count = count,
		.order = (struct reading **)must_resize(NULL, count, sizeof(*survey->order)),
	};
	for (size_t i = 0; i < count; i++) {
		findings[i] = (struct finding){ 0 };
		reading_init(&survey->readings[i], job, job->live ? NULL : &job->inputs->files[i],
			     links);
	}
	look_at_all(&(struct surveying){ survey, .findings = findings }, scratch);
	list_captures(survey, findings, job->is_repeat);
	follow_series(survey, findings, scratch);
	put_in_order(survey, findings);
	free(findings);
}

void survey_release(struct survey *survey)
{
	for (size_t i = 0; i < survey->reading_count; i++) {
		struct reading *reading = &survey->readings[i];

		reading_rewind(reading);
		free(reading->parcel);
		free(reading->origin.interfaces.data);
	}
	free(survey->readings);
	free((void *)survey->order);
}
