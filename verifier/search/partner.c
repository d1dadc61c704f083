/*
 * Which state another should be merged with. States stay apart while the policy can tell
 * them apart and there is room, and are merged with their nearest neighbour otherwise.
 */
#include "verifier/search/policy.h"
#include "verifier/walk/cover.h"

/* Where any number of states may stay apart, a new one is compared with so many only. */
enum { RECENT_STATES = 12 };

static const struct state *after(const struct state *list, u32 count)
{
	for (; list && count; count--)
		list = list->next;
	return list;
}

/* The state in @list that @state should be merged with, or NULL if it should stay apart. */
static const struct state *find_nearest(struct proof *proof, const struct state *list,
					const struct state *state, u32 tolerated, u32 count)
{
	const struct policy *policy = &proof->search->policy;
	const u32 enough =
		count < policy->max_states ? MAX(tolerated + 1, STATES_DIVERGE) : STATES_CLASH;
	const struct state *nearest = NULL;
	u32 best = STATES_CLASH, alike = 0;

	if (!tolerated && count < policy->max_alike)
		return NULL;
	for (const struct state *other = list; other && best; other = other->next) {
		const u32 distance = state_distance(proof, other, state, enough);

		alike += distance < STATES_DIVERGE;
		if (distance < best) {
			best = distance;
			nearest = other;
		}
	}
	return best <= tolerated || count >= policy->max_states || alike >= policy->max_alike ?
		       nearest :
		       NULL;
}

struct partner propose_partner(struct proof *proof, const struct state *list,
			       const struct state *state, struct arrival arrival)
{
	const u32 tolerated = arrival.loop == NO_PC ? 0 : STATES_CONFLICT - 1;
	const bool never_crowds = proof->search->policy.tracks_all && !arrival.is_at_head;
	const struct state *end = never_crowds ? after(list, RECENT_STATES) : NULL;
	const struct state *partner = NULL;
	u32 count = 0;

	/* Most states have a twin, and most others show a difference early. */
	for (const struct state *other = list; other != end && !partner && !tolerated;
	     other = other->next)
		if (!state_distance(proof, other, state, 1))
			partner = other;
	for (const struct state *other = list; other != end && (!partner || arrival.is_at_head);
	     other = other->next) {
		if (state_covers(proof, other, state))
			return (struct partner){ other, .covers = true };
		if (!partner && !tolerated && state_covers(proof, state, other))
			partner = other;
		count++;
	}
	if (!partner && !never_crowds)
		partner = find_nearest(proof, list, state, tolerated, count);
	return (struct partner){ partner, .covers = false };
}
