/* Which processors a worker runs on. Only a pin, which the host asks for, is more than a hint. */
#pragma once

#include <pthread.h>

#include "sandbox/host/process.h"

/*
 * A new worker has the processors of its thread. If that is only one, this gives it those that
 * the host was started with. Like the next two, it does nothing under a seccomp filter.
 */
void place_at_start(struct process *process);

/* Keeps a thread that the caller is about to start from its processor, and from its priority. */
void place_background_thread(pthread_attr_t *attributes);

/* Moves the worker off the caller's processor, if it may run on another, and leaves it free. */
bool process_move_away(const struct process *process);

/*
 * Keeps a worker that follows to the caller's processor, and says whether it has moved.
 * The caller stays free, so the scheduler can still take the pair to an idle one.
 */
bool process_follow(struct process *process);

/* Keeps the worker to @core, or for KELP_ANY_CORE places it as at its start. */
int process_pin(struct process *process, int core, struct kelp_error *error);
