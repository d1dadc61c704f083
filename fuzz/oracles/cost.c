#include "fuzz/oracles/cost.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "fuzz/finding.h"

/* Each is at least ten times what a build with sanitizers usually takes. */
enum {
	NS_TO_START = 300000000,
	NS_PER_BYTE = 20000,
	NS_PER_STEP = 20000,
	NS_PER_INSN = 300000,
};

enum { SHORT_INSNS = 16 };

bool cost_checks_time;

u64 cost_clock(void)
{
	struct timespec now = { 0 };

	if (cost_checks_time)
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static void check_time(u64 start, const char *stage, u64 units, const char *unit, u64 ns_per_unit)
{
	const u64 spent = cost_clock() - start;

	if (spent <= NS_TO_START + units * ns_per_unit)
		return;
	/* A busy machine can cause this, so the report wants to see this signal twice. */
	fprintf(stderr, "finding: cost: %s took %" PRIu64 " ms for %" PRIu64 " %s\n", stage,
		spent / 1000000, units, unit);
	raise(SIGXCPU);
}

void cost_check_loading(u64 start, size_t bytes)
{
	check_time(start, "loading", bytes, "bytes", NS_PER_BYTE);
}

/* The step that passes the budget is the last, and no step is larger than the program. */
void cost_check_verifying(u64 start, const struct facts *facts, bool may_guard)
{
	const u64 insns = facts->program->insns.count;
	const u64 budgets = may_guard ? 3 : 1; /* to do without guards, with them, and with fewer */

	require(facts->work <= budgets * (VERIFIER_BUDGET + insns + FRAME_SIZE),
		"cost: the proof took %" PRIu64 " steps of a budget of %d", facts->work,
		VERIFIER_BUDGET);
	check_time(start, "verifying", facts->work + insns, "steps", NS_PER_STEP);
}

void cost_check_compiling(u64 start, const struct facts *facts)
{
	/* A short shared function is inlined wherever it is called. */
	const u64 insns = facts->program->insns.count + facts->copied_insns;

	check_time(start, "compiling", facts->shared.count ? insns * SHORT_INSNS : insns,
		   "instructions", NS_PER_INSN);
}
