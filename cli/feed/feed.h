/*
 * The chunks of a pass: all its inputs as one capture, in order of time and in the outputs' format.
 *
 * While one file is read alone and needs no change, its chunks are passed on as they were read,
 * or skimmed. Everything else goes from parcels through the merge and the blend.
 */
#pragma once

#include "cli/feed/ahead.h"
#include "cli/feed/merge.h"
#include "cli/feed/skimmer.h"

/* Where chunks will be read, if all goes on as it has. */
struct forecast {
	pthread_mutex_t lock;
	const struct reading *reading; /* or NULL, if there is no telling */
	int fd;			       /* its own */
	u64 ticket, position;
};

/* A piece that has been read out of turn. */
struct early_piece {
	const struct reading *reading; /* NULL if there is none */
	u64 position;
};

struct feed {
	const struct capture_job *job;
	struct links links;
	struct survey survey;
	struct merge merge;
	struct blend blend;
	struct ahead ahead;
	struct skimmer skimmer;
	struct forecast forecast;
	struct chunk *scratch;

	u64 size, position; /* of the files together */
	bool has_stream;    /* or an interface */
	bool has_problem;

	/* For the pass to set, if the job has been given every chunk so far. */
	bool is_caught_up;
	bool has_skimmed; /* the last chunk, and not in vain */
	u32 skim_rest;	  /* chunks that are still to be read as usual */
	u32 plain_streak; /* the last chunks of plain files, in a row, that could not be skimmed */
};

/* @is_mixed says that the output must be pcapng, whatever the inputs seem to be. */
void feed_open(struct feed *feed, const struct capture_job *job, bool is_mixed);

/* From here on no thread of the feed calls the job. It comes before closing. */
void feed_stop(struct feed *feed);
void feed_close(struct feed *feed);

/* Reads into @chunk what the one with this @ticket will likely need. Any thread may do so. */
struct early_piece feed_read_early(struct feed *feed, struct chunk *chunk, u64 ticket);

/* Fills the next chunk, which may be empty. Tickets count the calls. */
void feed_next(struct feed *feed, struct chunk *chunk, u64 ticket, struct early_piece early);
