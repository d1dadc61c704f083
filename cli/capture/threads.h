/* What the threads of a pass need: taking turns, and sharing out the processors. */
#pragma once

#include <pthread.h>
#include <sched.h>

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

/* Keeps this thread, and the processes that it starts, to part @part of @parts of @cpus. */
void keep_to_cpu_share(const cpu_set_t *cpus, int part, int parts);
