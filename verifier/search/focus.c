/*
 * The focus: the instructions for whose operands paths are kept apart.
 *
 * Keeping paths apart for all that might matter takes exponential time, and little of it does
 * matter. So the focus starts as the one instruction that was refused. If that is refused
 * again, a jump on the way there may have gone where no run goes, because a merge had blurred
 * what it tests. Those jumps then join the focus, the latest first and more of them each time.
 */
#include "verifier/search/policy.h"

enum { MAX_LESSONS = 64 };

bool is_in_focus(const struct proof *proof, u32 pc)
{
	const u8 lesson = proof->verifier->lessons[pc];

	return lesson && lesson <= proof->search->policy.focus.lessons;
}

/* Most of the budget is left for the policies that follow. */
bool may_refocus(const struct policy *policy, const struct proof *proof)
{
	return policy->focus.lessons < MAX_LESSONS &&
	       unrolling_work(proof) < proof->verifier->budget / 2;
}

static bool add_to_focus(const struct policy *policy, const struct proof *proof, u32 pc)
{
	u8 *lesson = &proof->verifier->lessons[pc];

	if (*lesson)
		return false;
	*lesson = policy->focus.lessons + 1;
	return true;
}

bool focus_on_refusal(struct policy *policy, const struct proof *proof)
{
	const bool needs_length = proof->refusal->is_past_packet && !policy->focus.has_length;

	if (!add_to_focus(policy, proof, proof->refusal->pc) && !needs_length)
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

		added += add_to_focus(policy, proof, choice->pc);
		trail = choice->previous;
	}
	policy->focus.lessons++;
	policy->focus.jumps = 4 * added;
	return added;
}
