/* How the threads of a pass take turns. */
#pragma once

#include <pthread.h>

#include "base/types.h"

/* Lets the holders of tickets 0, 1, 2... through, one at a time and in that order. */
struct turnstile {
	pthread_mutex_t lock;
	pthread_cond_t turned;
	u64 ticket;
};

#define TURNSTILE_INIT { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 }

void turnstile_enter(struct turnstile *turnstile, u64 ticket);
void turnstile_leave(struct turnstile *turnstile);

enum { RELAY_SIZE = 8 };

/*
 * Has a step done for the items with tickets 0, 1, 2..., one at a time and in that order. A thread
 * whose turn has not come leaves its item, so the step never waits for one to wake up.
 */
struct relay {
	struct turnstile turn; /* has the ticket of the first item that is not done */
	void (*step)(void *item);
	void *items[RELAY_SIZE];
	bool is_busy;
};

/* No more than RELAY_SIZE tickets may be out at once. */
void relay_leave(struct relay *relay, u64 ticket, void *item);

/* Waits until the items with tickets below @end are done. */
void relay_await(struct relay *relay, u64 end);
