/*
 * Which state another should be merged with. States stay apart while the policy can tell
 * them apart and there is room, and are merged with their nearest neighbour otherwise.
 */
#include "verifier/search/policy.h"
#include "verifier/walk/cover.h"

/* Among more than a few, a state with room is compared only with those that have its sketch. */
enum { FEW_STATES = 12, MOST_COMPARED = 128 };

/* The state in @list that @state should be merged with, or NULL if it should stay apart. */
static const struct state *find_nearest(struct proof *proof, const struct state *list,
					const struct state *state, u32 tolerated, u32 count)
{
	const struct policy *policy = &proof->search->policy;
	const u32 enough =
		count < policy->max_states ? MAX(tolerated + 1, STATES_DIVERGE) : STATES_CLASH;
	const struct state *nearest = NULL;
	u32 best = STATES_CLASH, alike = 0, compared = 0;

	if (!tolerated && count < policy->max_alike)
		return NULL;
	proof->search->is_crowded |= count >= policy->max_states;
	for (const struct state *other = list; other && best && compared++ < MOST_COMPARED;
	     other = other->next) {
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
	const struct policy *policy = &proof->search->policy;
	const u32 tolerated = arrival.loop == NO_PC ? 0 : STATES_CONFLICT - 1;
	const bool sketches = policy->demand != DEMAND_NONE && !arrival.is_at_head;
	struct partner partner = { .sketch = sketches ? state_sketch(proof, state) : 0 };
	const struct state *other;
	u32 count = 0;

	/* Most states have a twin. The oldest has met no other on arrival, so it has no sketch. */
	for (other = list; other && !partner.state; other = other->next, count++)
		if (!tolerated && (!sketches || other->sketch == partner.sketch || !other->next) &&
		    !state_distance(proof, other, state, 1))
			partner.state = other;
	spend(proof, count / 16);
	other = !arrival.is_at_head && (partner.state || (sketches && count > FEW_STATES)) ? NULL :
											     list;
	for (; other && (arrival.is_at_head || !partner.state); other = other->next) {
		if (state_covers(proof, other, state))
			return (struct partner){ other, .covers = true };
		if (!partner.state && !tolerated && state_covers(proof, state, other))
			partner.state = other;
	}
	if (!partner.state && (!policy->tracks_all || arrival.is_at_head))
		partner.state = find_nearest(proof, list, state, tolerated, count);
	return partner;
}
