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

void relay_leave(struct relay *relay, u64 ticket, void *item)
{
	struct turnstile *turn = &relay->turn;

	pthread_mutex_lock(&turn->lock);
	relay->items[ticket % RELAY_SIZE] = item;
	while (!relay->is_busy && (item = relay->items[turn->ticket % RELAY_SIZE])) {
		relay->is_busy = true;
		pthread_mutex_unlock(&turn->lock);
		relay->step(item);
		pthread_mutex_lock(&turn->lock);
		relay->is_busy = false;
		relay->items[turn->ticket++ % RELAY_SIZE] = NULL;
		pthread_cond_broadcast(&turn->turned);
	}
	pthread_mutex_unlock(&turn->lock);
}

void relay_await(struct relay *relay, u64 end)
{
	struct turnstile *turn = &relay->turn;

	pthread_mutex_lock(&turn->lock);
	while (turn->ticket < end)
		pthread_cond_wait(&turn->turned, &turn->lock);
	pthread_mutex_unlock(&turn->lock);
}
