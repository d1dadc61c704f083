/*
 * Threads that decompress files before the pass needs them, one file each.
 *
 * A file's parcels wait in its backlog until all those before it are done. So that a long file does
 * not use up the memory for that, a thread skims it on a twin, if the job has those.
 */
#pragma once

#include "cli/feed/survey.h"

enum { AHEAD_MAX_THREADS = 16 };

struct ahead {
	const struct capture_job *job;
	const struct survey *survey;
	pthread_t threads[AHEAD_MAX_THREADS];
	int thread_count;

	pthread_mutex_t lock; /* of the rest, and of the readings' backlogs */
	pthread_cond_t has_room, has_parcel;
	struct reading *serving[AHEAD_MAX_THREADS]; /* the earliest that are not whole yet */
	int serving_count, most_served;
	size_t next;	/* in the survey's order */
	size_t waiting; /* readings that have been served and are not wanted yet */
	size_t cost, budget;
	const struct capture_link *link;
	struct capture_skim plan; /* for that link */
	bool must_stop;
};

static inline bool is_read_ahead(const struct reading *reading)
{
	return reading->is_compressed && !reading_may_wait(reading);
}

void ahead_start(struct ahead *ahead, const struct capture_job *job, const struct survey *survey);
void ahead_stop(struct ahead *ahead);

/* Lets the threads skim. The plan's handle is the link's. */
void ahead_allow(struct ahead *ahead, const struct capture_link *link, struct capture_skim plan);

/* The reading's next parcel, of about @size bytes if it has to be made now. */
struct parcel *ahead_take(struct ahead *ahead, struct reading *reading, struct chunk *scratch,
			  size_t size);

/* Takes back the last parcel, which was skimmed: it and all after it are to come whole. */
void ahead_redo(struct ahead *ahead, struct reading *reading, struct chunk *scratch);
