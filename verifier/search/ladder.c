/*
 * The policies that attempts take, cheapest first.
 *
 * The first merges paths wherever it can and widens every loop, which is enough for most
 * programs. The second is tried again for as long as its refusals teach it something: see focus.c.
 * A long loop is followed to its end only after reasoning has failed, which is often far quicker.
 */
#include "verifier/search/policy.h"

#define BY_FOCUS .demand = DEMAND_FOCUS, .max_alike = 256, .max_states = 256

static const struct policy ladder[] = {
	{ .demand = DEMAND_NONE, .max_alike = 1, .max_states = 16 },
	{ BY_FOCUS },
	{ BY_FOCUS, .reasons = true },
	{ BY_FOCUS, .is_patient = true },
	{ BY_FOCUS, .reasons = true, .is_patient = true },
	{ .demand = DEMAND_BRANCHES,
	  .max_alike = 64,
	  .max_states = 128,
	  .unrolls_all = true,
	  .is_patient = true,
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
	return refusal->loop != NO_PC && loop_list_add(&policy->unrolled, refusal->loop);
}

/* What is cheapest to keep apart comes first. */
static bool refocus(struct policy *policy, const struct proof *proof)
{
	/* Each attempt would follow the long loops again, only to blame one more. */
	if (policy->is_patient && policy->unrolled.count && unroll_blamed(policy, proof->refusal)) {
		policy->unrolls_all = true;
		focus_on_refusal(policy, proof);
		return true;
	}
	return may_refocus(policy, proof) &&
	       (focus_on_refusal(policy, proof) || unroll_blamed(policy, proof->refusal) ||
		focus_on_slots(policy, proof) || make_room(policy, proof) ||
		focus_on_path(policy, proof));
}

/* Such a policy differs from an earlier one only for loops that took too long. */
static bool only_waits(const struct policy *policy)
{
	return policy->is_patient && !policy->unrolls_all;
}

static bool climb_rung(struct policy *policy)
{
	const struct policy last = *policy;
	const bool has_waited = last.is_patient || last.endless.count;
	u32 rung = last.rung + 1;

	while (rung < ARRAY_SIZE(ladder) && only_waits(&ladder[rung]) && !has_waited)
		rung++;
	if (rung == ARRAY_SIZE(ladder))
		return false;
	*policy = policy_at(rung);
	policy->focus = last.focus;
	if (policy->is_patient == last.is_patient)
		policy->endless = last.endless;
	return true;
}

bool look_closer(struct policy *policy, const struct proof *proof)
{
	const struct refusal *refusal = proof->refusal;
	const bool is_first = !policy->rung;

	/* Keeping paths apart can use up the memory long before the budget. */
	if (refusal->is_structural || proof->verifier->work > proof->verifier->budget ||
	    (refusal->is_limit && is_first))
		return false;
	if (is_first)
		focus_on_refusal(policy, proof);
	else if (!refusal->is_limit && policy->demand == DEMAND_FOCUS && refocus(policy, proof))
		return true;
	return climb_rung(policy);
}
