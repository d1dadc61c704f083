#include "cli/capture/turnstile.h"

void turnstile_enter(struct turnstile *turnstile, u64 ticket)
{
	pthread_mutex_lock(&turnstile->lock);
	while (turnstile->ticket != ticket)
		pthread_cond_wait(&turnstile->turned, &turnstile->lock);
	pthread_mutex_unlock(&turnstile->lock);
}

void turnstile_leave(struct turnstile *turnstile)
{
	pthread_mutex_lock(&turnstile->lock);
	turnstile->ticket++;
	pthread_mutex_unlock(&turnstile->lock);
	pthread_cond_broadcast(&turnstile->turned);
}
