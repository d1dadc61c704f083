/*
 * The timers in maps' values, which fire in packet time, between packets.
 *
 * A value holds only the number of its timer, which is 0 until bpf_timer_init(). The verifier
 * keeps programs away from that, and no copy into or out of a map carries it.
 *
 * A timer in a shared map fires once, on the first CPU that has its callback and comes to its time.
 */
#pragma once

#include "runtime/timer_queue.h"

struct instance;
struct kelp_packet;
struct tail_target;
struct timer_code;

struct timers {
	u64 args[3];		/* of the callback that runs: the map, the key and the value */
	u32 index;		/* the key of an array's element */
	const u8 *running;	/* the value whose timer's callback runs, or NULL */
	struct timer_queue own; /* the first of all that the run fires */
	struct timer_tally own_tally;
	u64 starts;		 /* so far; they order timers that are due at one time */
	u64 clock;		 /* the time of the last packet or firing */
	u64 gap_fuel;		 /* spent since the last packet */
	struct timer_code *code; /* of the callbacks; any other is interpreted */
	u32 code_count;
	bool keeps_strays; /* shared ones whose program has closed, since it may open again */
	u64 fired, failed, overruns;
};

enum timer_stage { TIMER_UNSET, TIMER_INITIALISED, TIMER_STARTED };

/* A value's timer as saved state has it. Zeroed, there is none. */
struct timer_record {
	u64 stage;    /* enum timer_stage */
	u64 callback; /* a hash of its name, or 0 */
	u32 pc;	      /* of that, in a map that is not shared */
	u32 program;  /* that set it, in one that is */
	u64 due, start;
};

typedef void packet_runner(void *context, struct kelp_packet *packets, size_t n, u32 *verdicts);

void timers_init(struct timers *timers, struct budget *budget);
void timers_release(struct timers *timers);

/* Returns 0 or -ENOMEM. */
int timers_add_code(struct timers *timers, const struct tail_target *callback);

/* From now on the run fires the timers of this shared map too. */
void timers_watch(struct timers *timers, struct timer_queue *queue);

void timers_unwatch(struct timers *timers, const struct timer_queue *queue);

/* When the first in this run's maps is due, or 0. */
u64 timers_next_due(const struct timers *timers);

/* Fires what is due by @now, as if a packet had come. */
void timers_catch_up(struct instance *instance, u64 now);

/* How many are started. */
u64 timers_pending(const struct instance *instance);

/* Gives each packet to @run, after firing what is due by its time. */
void timers_run(struct instance *instance, packet_runner *run, void *context,
		struct kelp_packet *packets, size_t n, u32 *verdicts);

/* Cancels and frees any timer of a @value that is about to be replaced or removed. */
void timer_forget(const struct map *map, u8 *value);

struct timer_record timer_describe(const struct map *map, const u8 *value);

/* Gives the @value a timer from a @record that may be forged. Returns 0 or a negative errno. */
int timer_revive(struct map *map, u8 *value, const struct timer_record *record);
