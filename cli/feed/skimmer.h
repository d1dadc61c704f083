/*
 * Chunks that hold only the packets of a plain file which a job has to act on, and count the
 * others.
 *
 * If the job has twins, helpers skim the following stretches meanwhile. They have to guess where
 * those begin, and their work counts only once the records before have come to an end just there.
 */
#pragma once

#include "cli/feed/picks.h"
#include "cli/feed/reading.h"

enum { SKIM_MAX_HELPERS = 3 };

struct skim_helper {
	pthread_t thread;
	const struct capture_job *job;
	const struct capture_link *link;
	struct kelp *twin;
	struct picks picks;
	bool has_skimmed;
};

/* It is ready once it has its job. */
struct skimmer {
	const struct capture_job *job;
	struct picks own;
	u32 stretch_size; /* 0 unless the last skim was worth while */

	struct skim_helper helpers[SKIM_MAX_HELPERS];
	int next_helper, helper_count;	 /* those from the one up to the other are at work */
	const struct reading *reading;	 /* that they work on, or NULL */
	int fd;				 /* their own, of that */
	const struct capture_link *link; /* of their twins */
	bool lacks_twins;
};

struct skim_order {
	struct kelp_stretch stretch; /* with what the format tells, and the time at which to stop */
	const struct capture_link *link;
	struct capture_skim plan;
	u64 bytes_left; /* of all the inputs */
};

enum skim_result {
	SKIM_NOT_DONE, /* the chunk is as it was */
	SKIM_DONE,
	SKIM_IN_VAIN, /* it is done, but reading all would have been no slower */
};

/* Skims the next records of a reading that is seekable. */
enum skim_result skimmer_run(struct skimmer *skimmer, struct reading *reading,
			     const struct skim_order *order, struct chunk *chunk);

/* Where in the file a helper has begun, so that a read had better end there; or UINT64_MAX. */
u64 skimmer_limit(const struct skimmer *skimmer, const struct reading *reading);

void skimmer_release(struct skimmer *skimmer);
