/* The batches that a host has submitted and not yet collected. */
#pragma once

#include "api/doorbell.h"

/* Batches are numbered as they come, and the numbers wrap. */
struct queue_spot {
	u32 batch;
	size_t packet;
};

enum queue_state {
	QUEUE_RUNNING,
	QUEUE_HALTING, /* a pause has begun: nothing is sent until all has come back */
	QUEUE_PAUSED,  /* until the host has been told so, and has submitted or collected again */
};

/* Zeroed, it is empty. In order: collected <= done <= sent <= submitted. */
struct batch_queue {
	u32 collected, submitted;
	struct queue_spot done, sent;
	enum queue_state state;
	int untold;	/* the errno that collecting owes the host for a pause, or 0 */
	u32 drained;	/* collected, when the host last took events */
	bool is_cut;	/* the pause has skipped a packet, and so all that were sent after it */
	bool has_moved; /* a packet has run since the last pause */
	struct doorbell doorbell;
	struct kelp_batch at[KELP_MAX_BATCHES];
};

/* Runs what has been submitted, up to a pause, so that the engine can be asked something else. */
void batches_settle(struct kelp *kelp);

/* Comes before asking for events. False if that would hold up batches, and find none of theirs. */
bool batches_yield_events(struct kelp *kelp);

/* Says that there are batches to collect first. */
int batches_refuse(struct kelp *kelp);
