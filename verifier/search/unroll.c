/* Whether a loop is followed round by round, or widened. */
#include "verifier/search/policy.h"

enum {
	/* About what Linux spends on a whole program before it gives up. */
	PATIENT_WORK = 6 << 20,
	BRIEF_WORK = 1 << 17,
	/* After so many rounds in all, entering a loop again no longer restarts its widening. */
	TOTAL_ROUNDS = 64,
};

static bool loop_list_has(const struct loop_list *list, u32 pc)
{
	for (u32 i = 0; i < list->count; i++)
		if (list->pcs[i] == pc)
			return true;
	return false;
}

bool loop_list_add(struct loop_list *list, u32 pc)
{
	if (list->count == MAX_LISTED_LOOPS || loop_list_has(list, pc))
		return false;
	list->pcs[list->count++] = pc;
	return true;
}

bool should_unroll(const struct proof *proof, const struct loop_history *history, u32 pc)
{
	const struct policy *policy = &proof->search->policy;

	return !history->is_endless &&
	       (policy->unrolls_all || loop_list_has(&policy->unrolled, pc)) &&
	       !loop_list_has(&policy->endless, pc);
}

u64 unrolling_work(const struct proof *proof)
{
	return proof->verifier->work - proof->aside_work;
}

bool keep_unrolling(struct proof *proof, struct loop_history *history, u32 pc, u64 start)
{
	const u64 spent = unrolling_work(proof) - start;

	if (spent <= (proof->search->policy.is_patient ? PATIENT_WORK : BRIEF_WORK))
		return true;
	proof->aside_work += spent;
	history->is_endless = true;
	loop_list_add(&proof->search->policy.endless, pc);
	return false;
}

void restart_widening(struct loop_history *history)
{
	if (history->all_widenings < TOTAL_ROUNDS)
		history->widenings = 0;
}
