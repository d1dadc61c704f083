#include "sandbox/host/placement.h"

#include <sched.h>
#include <sys/prctl.h>

/* What taskset or a service manager gave the host. Later, a thread's own pin would hide it. */
static cpu_set_t granted;

__attribute__((constructor)) static void note_granted(void)
{
	sched_getaffinity(0, sizeof(granted), &granted);
}

/* Nothing tells what a filter forbids, and systemd's usual ones kill for setting an affinity. */
static bool may_move(void)
{
	return !prctl(PR_GET_SECCOMP);
}

static cpu_set_t only_core(int core)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(core, &set);
	return set;
}

/* The processors for a worker of this thread's. False if they are just the thread's own. */
static bool widen(cpu_set_t *set)
{
	CPU_ZERO(set);
	if (sched_getaffinity(0, sizeof(*set), set) || CPU_COUNT(set) > 1)
		return false;
	CPU_OR(set, set, &granted);
	return CPU_COUNT(set) > 1;
}

void place_at_start(struct process *process)
{
	cpu_set_t set;

	if (may_move() && widen(&set))
		sched_setaffinity(process->pid, sizeof(set), &set);
}

void place_background_thread(pthread_attr_t *attributes)
{
	cpu_set_t set;

	if (!may_move())
		return;
	pthread_attr_setinheritsched(attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(attributes, SCHED_OTHER);
	widen(&set);
	CPU_CLR(sched_getcpu(), &set);
	if (CPU_COUNT(&set))
		pthread_attr_setaffinity_np(attributes, sizeof(set), &set);
}

bool process_follow(struct process *process)
{
	const int cpu = sched_getcpu();
	cpu_set_t only;

	if (cpu < 0 || process->is_pinned || process->place == 1 + cpu)
		return false;
	only = only_core(cpu);
	process->place = 1 + cpu;
	process->follows = may_move() && !sched_setaffinity(process->pid, sizeof(only), &only);
	return process->follows;
}

bool process_move_away(const struct process *process)
{
	cpu_set_t allowed, others;
	bool has_moved;

	if (process->follows || !may_move() ||
	    sched_getaffinity(process->pid, sizeof(allowed), &allowed))
		return false;
	others = allowed;
	CPU_CLR(sched_getcpu(), &others);
	has_moved = !sched_setaffinity(process->pid, sizeof(others), &others);
	if (has_moved)
		sched_setaffinity(process->pid, sizeof(allowed), &allowed);
	return has_moved;
}

int process_pin(struct process *process, int core, struct kelp_error *error)
{
	cpu_set_t set = only_core(core);

	if (core == KELP_ANY_CORE)
		widen(&set);
	if (!sched_setaffinity(process->pid, sizeof(set), &set)) {
		process->is_pinned = core != KELP_ANY_CORE;
		process->follows = false;
		process->place = 0;
		return 0;
	}
	if (errno == EINVAL)
		return error_input(error, "core %d is not one that this process may use", core);
	return error_errno(error, "cannot pin the sandbox's worker");
}
