/*
 * The timers in maps' values, which fire in packet time, between packets.
 *
 * A value holds only the number of its timer, which is 0 until bpf_timer_init(). The verifier
 * keeps programs away from that, and no copy into or out of a map carries it.
 */
#pragma once

#include "base/types.h"

struct instance;
struct kelp_packet;
struct map;
struct tail_target;

/* Zeroed, there are none. */
struct timers {
	u64 args[3];	  /* of the callback that runs: the map, the key and the value */
	u32 index;	  /* the key of an array's element */
	u32 running;	  /* the timer whose callback runs, or 0 */
	struct timer *at; /* by number; 0 is not used */
	u32 *queue;	  /* those that are started, as a binary heap from 1 on */
	u32 end, capacity, next_free, queued;
	u64 starts;		  /* so far; they order timers that are due at one time */
	u64 clock;		  /* the time of the last packet or firing */
	u64 gap_fuel;		  /* spent since the last packet */
	struct tail_target *code; /* of the callbacks; any other is interpreted */
	u32 code_count;
	u64 fired, failed, overruns;
};

typedef void packet_runner(void *context, struct kelp_packet *packets, size_t n, u32 *verdicts);

/* Returns 0 or -ENOMEM. */
int timers_add_code(struct timers *timers, const struct tail_target *callback);
void timers_release(struct timers *timers);

/* Gives each packet to @run, after firing what is due by its time. */
void timers_run(struct instance *instance, packet_runner *run, void *context,
		struct kelp_packet *packets, size_t n, u32 *verdicts);

/* Cancels and frees any timer of a @value that is about to be replaced or removed. */
void timer_forget(const struct map *map, u8 *value);
/* Copies a value into the map, where it has no timer. */
void store_without_timer(const struct map *map, u8 *to, const void *from);
