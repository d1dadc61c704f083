#include "cli/fuzz/core.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NAP_US = 500 };

/* A container's filter allows the call, and systemd's usual ones kill for it. So a child tries. */
static bool filter_allows_pinning(const cpu_set_t *allowed)
{
	const pid_t child = fork();
	int status;

	if (!child)
		_exit(prctl(PR_SET_DUMPABLE, 0) || sched_setaffinity(0, sizeof(*allowed), allowed));
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

void core_prepare(struct core *core)
{
	core->may_pin = !sched_getaffinity(0, sizeof(core->allowed), &core->allowed) &&
			CPU_COUNT(&core->allowed) > 1 &&
			(!prctl(PR_GET_SECCOMP) || filter_allows_pinning(&core->allowed));
}

/* A task that wakes goes to an idle core, and by choice to the one that it had. */
void core_choose(const struct core *core, const struct harness *harness, pid_t afl)
{
	cpu_set_t only;
	int chosen;

	if (!core->may_pin || sched_setaffinity(0, sizeof(core->allowed), &core->allowed))
		return;
	usleep(NAP_US);
	chosen = sched_getcpu();
	if (chosen < 0)
		return;
	CPU_ZERO(&only);
	CPU_SET(chosen, &only);
	sched_setaffinity(0, sizeof(only), &only);
	if (afl)
		sched_setaffinity(afl, sizeof(only), &only);
	for_each_subject(subject, harness)
		kelp_pin_worker(subject->kelp, chosen);
}
