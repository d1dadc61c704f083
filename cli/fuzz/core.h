/*
 * Keeping a job on one core. The command, its workers and afl-fuzz take turns, and waking one
 * another across cores would cost more than all their work. This only gains speed, so nothing
 * fails.
 */
#pragma once

#include <sched.h>
#include <sys/types.h>

#include "cli/fuzz/harness.h"

struct core {
	bool may_pin;
	cpu_set_t allowed;
};

void core_prepare(struct core *core);

/* Lets Linux choose anew, so that several jobs spread out. @afl is 0 until that has started. */
void core_choose(const struct core *core, const struct harness *harness, pid_t afl);
