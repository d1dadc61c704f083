/*
 * Timers by number, and those that are started as a binary heap. A run has one queue for all the
 * maps that are its own, which grows. A shared map has a queue in its memory, under its lock.
 */
#pragma once

#include "runtime/budget.h"
#include "base/types.h"

struct ledger;
struct map;

struct timer {
	u64 value;    /* its offset in the map's memory */
	u64 callback; /* its facts, or if shared a hash of its name; 0 if it has none */
	u64 due, start;
	u32 map;     /* in a run's own queue: its index */
	u32 program; /* in a shared one: that set the callback */
	u32 place;   /* in the heap, or 0; of a free one, the next that is free */
};

/* Every CPU reads the first two before each packet, so they have cache lines to themselves. */
struct timer_tally {
	u64 early; /* how long before the end of time the first is due, or 0 */
	u64 start;
	u8 apart[2 * CACHE_LINE - 2 * sizeof(u64)];
	u32 end, next_free, queued;
};

struct timer_queue {
	struct timer *at; /* 0 is not used */
	u32 *heap;	  /* from 1 on */
	struct timer_tally *tally;
	u32 capacity;
	struct map *map; /* of a shared queue, or NULL */
	struct ledger *ledger;
	struct budget *budget;	  /* of one that is not shared */
	struct timer_queue *next; /* that the run fires */
	bool is_served;		  /* by one of the run's callbacks */
	u64 passed_over;	  /* the tally's early, while the first is for another program */
};

u64 timer_queue_footprint(u32 capacity);
void timer_queue_share(struct timer_queue *queue, struct map *map, void *memory, u32 capacity);

/* Gives the number of a new timer that has no callback, or 0 without memory. */
u32 timer_queue_add(struct timer_queue *queue, u32 map, u64 value);
void timer_queue_remove(struct timer_queue *queue, u32 number);

/* Those that are due at one time go by @start. */
void timer_queue_start(struct timer_queue *queue, u32 number, u64 due, u64 start);

/* Says whether it was started. */
bool timer_queue_stop(struct timer_queue *queue, u32 number);
