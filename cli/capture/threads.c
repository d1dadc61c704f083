#include "cli/capture/threads.h"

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

void keep_to_cpu_share(const cpu_set_t *cpus, int part, int parts)
{
	int count = CPU_COUNT(cpus);
	cpu_set_t share;

	CPU_ZERO(&share);
	for (int cpu = 0, rank = 0; rank < count; cpu++)
		if (CPU_ISSET(cpu, cpus) && rank++ * parts / count == part)
			CPU_SET(cpu, &share);
	sched_setaffinity(0, sizeof(share), &share);
}
