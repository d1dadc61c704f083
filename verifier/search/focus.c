/*
 * The focus: the instructions for whose operands paths are kept apart.
 *
 * Keeping paths apart for all that might matter takes exponential time, and little of it does
 * matter. So the focus starts as the one instruction that was refused. If that is refused
 * again, a jump on the way there may have gone where no run goes, because a merge had blurred
 * what it tests. Those jumps then join the focus, the latest first and more of them each time.
 */
#include "base/bitset.h"
#include "verifier/search/policy.h"

enum { MAX_LESSONS = 64 };

/* Each attempt adds to a copy, so that an earlier one can be run again as it was. */
void prepare_focus(struct proof *proof)
{
	const u32 words = BITSET_WORDS(proof->program->insns.count);
	struct focus *focus = &proof->search->policy.focus;
	u64 *copy = arena_new(&proof->verifier->arena, u64, words);

	if (focus->insns)
		memcpy(copy, focus->insns, words * sizeof(*copy));
	focus->insns = copy;
	for (u32 i = 0; i < proof->program->functions.count; i++)
		proof->verifier->routines[i].demanded[DEMAND_FOCUS] = NULL;
}

bool is_in_focus(const struct proof *proof, u32 pc)
{
	return bitset_has(proof->search->policy.focus.insns, pc);
}

/* Most of the budget is left for the policies that follow. */
bool may_refocus(const struct policy *policy, const struct proof *proof)
{
	return policy->focus.lessons < MAX_LESSONS &&
	       unrolling_work(proof) < proof->verifier->budget / 2;
}

static bool add_to_focus(const struct policy *policy, u32 pc)
{
	if (bitset_has(policy->focus.insns, pc))
		return false;
	bitset_add(policy->focus.insns, pc);
	return true;
}

bool focus_on_refusal(struct policy *policy, const struct proof *proof)
{
	const bool needs_length = proof->refusal->is_past_packet && !policy->focus.has_length;

	if (!add_to_focus(policy, proof->refusal->pc) && !needs_length)
		return false;
	policy->focus.lessons++;
	policy->focus.has_length |= needs_length;
	policy->focus.jumps = 1;
	return true;
}

bool focus_on_path(struct policy *policy, const struct proof *proof)
{
	u32 added = 0;

	for (u32 trail = proof->state->trail; trail && added < policy->focus.jumps;) {
		const struct choice *choice = &proof->choices.at[trail - 1];

		added += add_to_focus(policy, choice->pc);
		trail = choice->previous;
	}
	policy->focus.lessons++;
	policy->splits_ranges = true;
	policy->focus.jumps = MAX(4 * added, 1);
	return added;
}
