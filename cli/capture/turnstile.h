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
