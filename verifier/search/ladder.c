/*
 * The policies that attempts take, cheapest first.
 *
 * The first merges paths wherever it can and widens every loop, which is enough for most
 * programs. The second is tried again for as long as its refusals teach it something: see focus.c.
 */
#include "verifier/search/policy.h"

#define APART_BY_BOUNDS .demand = DEMAND_BOUNDS, .max_alike = 8, .max_states = 32

static const struct policy ladder[] = {
	{ .demand = DEMAND_NONE, .max_alike = 1, .max_states = 16 },
	{ .demand = DEMAND_FOCUS, .max_alike = 256, .max_states = 256 },
	{ APART_BY_BOUNDS },
	{ APART_BY_BOUNDS, .reasons = true },
	{ .demand = DEMAND_BRANCHES,
	  .max_alike = 64,
	  .max_states = 128,
	  .unrolls_all = true,
	  .splits_ranges = true },
	{ .demand = DEMAND_BRANCHES,
	  .max_alike = 64,
	  .max_states = 128,
	  .unrolls_all = true,
	  .tracks_all = true },
};

static struct policy policy_at(u32 rung)
{
	struct policy policy = ladder[rung];

	policy.rung = rung;
	return policy;
}

struct policy first_policy(const struct verify_options *options)
{
	u32 rung = 0;

	while (options->must_reason && !ladder[rung].reasons)
		rung++;
	return policy_at(rung);
}

static bool unroll_blamed(struct policy *policy, const struct refusal *refusal)
{
	return policy->rung && !policy->unrolls_all && refusal->loop != NO_PC &&
	       loop_list_add(&policy->unrolled, refusal->loop);
}

/* What is cheapest to keep apart comes first. */
static bool refocus(struct policy *policy, const struct proof *proof)
{
	return may_refocus(policy, proof) &&
	       (focus_on_refusal(policy, proof) || unroll_blamed(policy, proof->refusal) ||
		focus_on_path(policy, proof));
}

bool look_closer(struct policy *policy, const struct proof *proof)
{
	const struct loop_list endless = policy->endless;
	const struct refusal *refusal = proof->refusal;
	const u32 next = policy->rung + 1;

	/* Keeping paths apart can use up the memory long before the budget. */
	if (refusal->is_structural || proof->verifier->work > proof->verifier->budget ||
	    (refusal->is_limit && !policy->rung))
		return false;
	if (!refusal->is_limit && (policy->demand == DEMAND_FOCUS ? refocus(policy, proof) :
								    unroll_blamed(policy, refusal)))
		return true;
	if (next == ARRAY_SIZE(ladder))
		return false;
	*policy = policy_at(next);
	policy->endless = endless;
	if (policy->demand == DEMAND_FOCUS)
		focus_on_refusal(policy, proof);
	return true;
}
