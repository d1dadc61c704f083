/*
 * Chunks that hold only the packets which a job has to act on, and count the others.
 *
 * kelp_skim() runs a stretch of a plain file, and the records that it picks are then fetched from
 * the file and parsed here, so that nothing is written which the worker has made up.
 */
#pragma once

#include "cli/feed/reading.h"

/* Of the page cache. */
enum pages { PAGES_SMALL, PAGES_LARGE, PAGES_HUGE };

struct skimmer {
	enum pages pages;
	struct kelp_skimmed *skimmed;
	struct bytes run; /* several picks, with what lies between them */
};

enum skim_result {
	SKIM_NOT_DONE, /* the chunk is as it was */
	SKIM_DONE,
	SKIM_IN_VAIN, /* it is done, but reading all would have been no slower */
};

/*
 * Skims the next records of a reading that is seekable.
 * @stretch has what the format tells of them, and the time at which to stop.
 */
enum skim_result skimmer_run(struct skimmer *skimmer, struct reading *reading,
			     struct kelp_stretch stretch, struct capture_skim plan,
			     struct chunk *chunk);
void skimmer_release(struct skimmer *skimmer);

/* Leaves the quiet packets out of a chunk that has run and has no notes, if they are most of it. */
void skim_chunk(struct chunk *chunk, struct capture_skim plan);
