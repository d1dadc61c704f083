/*
 * The handles of a run, one for each program on each CPU, and the threads that run them.
 *
 * A batch is dealt to the CPUs by flow, and goes through each one's programs. That takes rounds,
 * since a handle may pause, and is not run again while it holds an event. The caller takes events
 * between rounds, up to the first packet that is not finished, so they come out in input order
 * and never pile up. All threads are idle except inside crew_run_round().
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "cli/capture/capture.h"
#include "cli/run/stage.h"

/* Places are the indexes of packets in their batch. */
#define NO_PLACE UINT32_MAX

/* A batch ends after so many traced packets, since their traces wait for its end. */
enum { MOST_TRACED = 64 };

/* What one program made of a traced packet. */
struct story {
	u32 place, len;
	const char *outcome;
	char *text;
};

/* One program on one CPU. */
struct seat {
	const struct stage *stage;
	struct kelp *kelp;
	int err; /* its first failure */
	bool holds_event;
	struct kelp_event event;

	/* Its share of the batch, in order. */
	u64 ran_before;
	u32 queued, done;
	bool has_places; /* otherwise its share is the whole batch */
	u32 places[CAPTURE_MAX_BATCH];
	u32 verdicts[CAPTURE_MAX_BATCH];
	struct kelp_packet packets[CAPTURE_MAX_BATCH];

	struct story stories[MOST_TRACED]; /* of the batch, in order */
	u32 story_count, stories_told;
};

struct cpu {
	struct crew *crew;
	struct seat *seats;
	pthread_t thread; /* the first CPU has the caller's */
	sem_t start;
	bool has_paused;
};

struct crew {
	u32 cpu_count, stage_count;
	u32 width; /* the CPUs that packets are dealt to */
	/* The programs share state, so each packet passes all before the next begins. */
	bool is_in_step;
	struct seat *seats; /* the first CPU's, then the second's */
	struct cpu *cpus;
	u32 thread_count;
	sem_t finished;

	struct capture_batch *batch;	   /* NULL tells the threads to end */
	bool has_traced_packets;	   /* otherwise the next means nothing */
	bool is_traced[CAPTURE_MAX_BATCH]; /* by place */
	/* The last stage that each packet came to; 0 for any that had none. */
	u8 reached[CAPTURE_MAX_BATCH];
};

#define for_each_seat(seat, crew)               \
	for (struct seat *seat = (crew)->seats; \
	     seat < (crew)->seats + (size_t)(crew)->cpu_count * (crew)->stage_count; seat++)

/* Takes a zeroed @crew and open @stages, and returns an enum exit_status. Close it in any case. */
int crew_open(struct crew *crew, const struct stage *stages, u32 stage_count);
void crew_close(struct crew *crew);

/* Begins a batch. It may shorten it. */
void crew_deal(struct crew *crew, struct capture_batch *batch);

/* Returns whether a handle has paused. The batch then ends after the last packet that has run. */
bool crew_run_round(struct crew *crew);

/* The first packet that is not finished, or NO_PLACE. */
u32 crew_frontier(const struct crew *crew);

/* Puts the results into the batch. A packet that is not finished gets KELP_STATUS_NOT_RUN. */
void crew_collect(struct crew *crew);

/* The first seat that has failed, or NULL. */
const struct seat *crew_failure(const struct crew *crew);

/* Begins a seat's share of a batch, for a caller that runs it by itself. */
void seat_begin(struct seat *seat);

/* Runs the packet at @place, and keeps its story. Returns 0 or a negative errno. */
int seat_trace(struct seat *seat, u32 place, struct kelp_packet *packet, u32 *verdict);

/* Makes it hold its oldest event, if it has any. */
void seat_peek(struct seat *seat);
