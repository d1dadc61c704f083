/*
 * The policies that attempts take, cheapest first.
 *
 * The first merges paths wherever it can and widens every loop, which is enough for most
 * programs. After a refusal, the next looks more closely.
 */
#include "verifier/search/policy.h"

#define APART_BY_BOUNDS .demand = DEMAND_BOUNDS, .max_alike = 8, .max_states = 32
#define APART_BY_BRANCHES \
	.demand = DEMAND_BRANCHES, .max_alike = 64, .max_states = 128, .unrolls_all = true

static const struct policy ladder[] = {
	{ .demand = DEMAND_NONE, .max_alike = 1, .max_states = 16 },
	{ APART_BY_BOUNDS },
	{ APART_BY_BRANCHES, .splits_ranges = true },
	{ APART_BY_BRANCHES, .tracks_all = true },
	{ APART_BY_BOUNDS, .reasons = true },
	{ APART_BY_BOUNDS, .unrolls_all = true },
	{ APART_BY_BOUNDS, .unrolls_all = true, .reasons = true },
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

/* Such a policy differs from an earlier one only in that it does not widen. */
static bool only_unrolls(const struct policy *policy)
{
	return policy->unrolls_all && policy->demand == DEMAND_BOUNDS;
}

bool look_closer(struct policy *policy, const struct refusal *refusal)
{
	const struct loop_list endless = policy->endless;
	const u32 next = policy->rung + 1;

	/* Keeping every path apart can use up the memory long before the budget. */
	if (refusal->is_structural || (refusal->is_limit && !policy->tracks_all))
		return false;
	if (policy->rung && !policy->unrolls_all && refusal->loop != NO_PC &&
	    loop_list_add(&policy->unrolled, refusal->loop))
		return true;
	if (next == ARRAY_SIZE(ladder) ||
	    (only_unrolls(&ladder[next]) && !policy->unrolls_all && !refusal->is_widened))
		return false;
	*policy = policy_at(next);
	policy->endless = endless;
	return true;
}

bool is_coarser(const struct policy *policy, const struct policy *earlier)
{
	return policy->reasons || policy->demand < earlier->demand || earlier->reasons;
}
