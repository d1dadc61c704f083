/*
 * Fetching the records of a mapped capture before they are walked.
 *
 * Each record's length is needed to find the next, so a walk over long records waits for memory
 * at every step. The forerunner walks many parts that lie ahead in turn, and their waits overlap.
 * It has to guess where a part's first record is. But all that comes of its work is prefetches, so
 * a wrong guess costs only time.
 */
#pragma once

#include "engine/records.h"

enum {
	FORERUNNER_PART = 32 << 10,
	FORERUNNER_LANES = 32,
	FORERUNNER_RING = 2 * FORERUNNER_LANES,
	/* Shorter records leave no line out, so that fetching all lines is as good. */
	FORERUNNER_LEAST_RECORD = 300,
	FORERUNNER_PLACES = 256,
};

struct forerunner_part {
	u16 count;
	bool is_done;
	u16 places[FORERUNNER_PLACES]; /* of its records */
};

struct forerunner_lane {
	u32 at, end;
	struct forerunner_part *part; /* NULL if it is idle */
};

struct forerunner {
	const u8 *bytes;
	u32 size;
	enum kelp_records records;
	u32 sample;	    /* a record that the walk has found */
	u32 fetched, begun; /* the parts from the one up to the other are in the ring */
	struct forerunner_lane lanes[FORERUNNER_LANES];
	struct forerunner_part ring[FORERUNNER_RING];
};

void forerunner_start(struct forerunner *runner, enum kelp_records records, const u8 *bytes,
		      u32 size);

/* The walk has come from the record at @from to @at, and will next go as far again. */
void forerunner_advance(struct forerunner *runner, u32 from, u32 at);
