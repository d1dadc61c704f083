/* One of a pass's files, or its interface, from before it is opened until its end. */
#pragma once

#include "cli/capture/reader.h"
#include "cli/feed/blend.h"
#include "cli/feed/inputs.h"
#include "cli/feed/parcel.h"

/* What has been read ahead. Its members go with the lock in ahead.c. */
struct backlog {
	struct parcel *first, *last;
	size_t cost, piece_size;
	u64 made, taken; /* parcels */
	bool is_busy;	 /* a thread is reading */
	bool is_whole;	 /* the last parcel has been made */
	bool is_wanted;	 /* the pass has come to this file */
	bool is_early;	 /* it has not, but a thread has */
	bool must_rest;	 /* no thread may start reading */
};

struct reading {
	const struct input_file *file; /* NULL for an interface */
	struct live *live;
	struct time_window window;
	struct source source;
	struct reader reader;

	/* What the survey found. */
	bool is_compressed;
	u64 first_ns;	/* of its first packet, or 0 */
	u64 horizon_ns; /* the same of the file that begins next, or UINT64_MAX */

	struct backlog backlog;

	/* Its place in the merge. */
	struct parcel *parcel; /* or NULL */
	size_t packet, note;   /* the next ones in that */
	u64 key;      /* the time of the next packet, plus 1; 0 if something comes before it */
	u64 position; /* that has been counted as progress */
	struct origin origin;
};

void reading_init(struct reading *reading, const struct capture_job *job,
		  const struct input_file *file, struct links *links);

/* Reads the next piece into the chunk's memory. */
void reading_fetch(struct reading *reading, struct chunk *chunk, size_t size);

/* Finds the records of that piece, whatever their times. After the last it closes the file. */
void reading_parse(struct reading *reading, struct chunk *chunk);

/* Drops the chunk's packets that lie outside the window, and notes the latest of the rest. */
void reading_apply_window(const struct reading *reading, struct chunk *chunk);

/* All three. */
void reading_read(struct reading *reading, struct chunk *chunk, size_t size);

/* Ends the file for this @cause, with an empty chunk. */
void reading_fail(struct reading *reading, struct chunk *chunk, const char *cause);

/* Closes the file. A further read begins it again. */
void reading_rewind(struct reading *reading);

const char *reading_name(const struct reading *reading);

/* In a file that is seekable. */
static inline u64 reading_next_record(const struct reading *reading)
{
	return reading->source.position - reading->reader.unfinished.size;
}

static inline bool reading_may_wait(const struct reading *reading)
{
	return reading->live || reading->file->is_stream;
}

/* A chunk with memory of its own, to read into. */
struct chunk *scratch_new(void);
void scratch_free(struct chunk *chunk); /* takes NULL too */

/* How many cores this process may use, up to @most. */
int count_cores(int most);
