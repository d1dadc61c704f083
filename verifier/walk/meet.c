/*
 * Where states meet: at a join, and at the head of a loop.
 *
 * States stay apart while the policy can tell them apart and there is room,
 * and are merged with their nearest neighbour otherwise. A head keeps its
 * states until the outermost loop is done, so an inner loop takes up where it
 * left off, and nesting adds to the cost where it would otherwise multiply it.
 */
#include "verifier/relations/relations.h"
#include "verifier/walk/walk.h"

enum {
	/* About what Linux spends on a whole program before it gives up. */
	UNROLL_WORK = 6 << 20,
	/* After so many rounds in all, entering a loop again no longer restarts its widening. */
	TOTAL_ROUNDS = 64,
	/* Where any number of states may stay apart, a new one is compared with so many only. */
	RECENT_STATES = 12,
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

static void push(struct state **list, struct state *state)
{
	state->next = *list;
	*list = state;
}

static const struct state *skip(const struct state *list, u32 count)
{
	for (; list && count; count--)
		list = list->next;
	return list;
}

/* How a state arrives among others. */
struct arrival {
	bool is_at_head;
	u32 loop; /* that it has just gone round, or NO_PC */
	u32 rounds;
};

/* The state in @list that @state should be merged with, or NULL if it should stay apart. */
static struct state *find_partner(struct proof *proof, struct state *list,
				  const struct state *state, u32 tolerated, u32 count)
{
	const struct policy *policy = &proof->search->policy;
	const u32 enough =
		count < policy->max_states ? MAX(tolerated + 1, STATES_DIVERGE) : STATES_CLASH;
	struct state *nearest = NULL;
	u32 best = STATES_CLASH, alike = 0;

	if (!tolerated && count < policy->max_alike)
		return NULL;
	for (struct state *other = list; other && best; other = other->next) {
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

/* Returns the state in @list that has changed, or NULL if one covered @state already. */
static struct state *absorb(struct proof *proof, struct state **list, struct state *state,
			    struct arrival arrival)
{
	const u32 tolerated = arrival.loop == NO_PC ? 0 : STATES_CONFLICT - 1;
	const bool never_crowds = proof->search->policy.tracks_all && !arrival.is_at_head;
	const struct state *end = never_crowds ? skip(*list, RECENT_STATES) : NULL;
	struct state *partner = NULL;
	u32 count = 0;

	/* Most states have a twin, and most others show a difference early. */
	for (struct state *other = *list; other != end && !partner && !tolerated;
	     other = other->next)
		if (!state_distance(proof, other, state, 1))
			partner = other;
	for (struct state *other = *list; other != end && (!partner || arrival.is_at_head);
	     other = other->next) {
		if (state_covers(proof, other, state)) {
			other->generation = new_name(proof);
			state_free(proof, state);
			return NULL;
		}
		if (!partner && !tolerated && state_covers(proof, state, other))
			partner = other;
		count++;
	}
	if (!partner && !never_crowds)
		partner = find_partner(proof, *list, state, tolerated, count);
	if (!partner) {
		push(list, state);
		return state;
	}
	state_merge(proof, partner, state, arrival.loop, arrival.rounds);
	if (partner->generation != state->generation)
		partner->generation = new_name(proof);
	state_free(proof, state);
	return partner;
}

void meet_at(struct proof *proof, struct state **list, struct state *state)
{
	absorb(proof, list, state, (struct arrival){ .loop = NO_PC });
}

/* Takes @states into @head, and returns copies of those there that must be followed again. */
static struct state *reach_head(struct proof *proof, struct loop_head *head, struct state *states,
				u32 loop)
{
	const struct arrival arrival = { true, loop, loop == NO_PC ? 0 : head->widenings };
	struct state *starts = NULL;

	if (states && !head->states)
		vec_push(&proof->arena, &proof->search->heads, head);
	for (struct state *next; states; states = next) {
		struct state *changed;

		next = states->next;
		if (loop == NO_PC)
			count_entry(states, proof->loop_depth);
		else
			count_round(proof, states, proof->loop_depth);
		changed = absorb(proof, &head->states, states, arrival);
		if (changed)
			changed->is_changed = true;
	}
	for (struct state *state = head->states; state; state = state->next) {
		if (!state->is_changed)
			continue;
		state->is_changed = false;
		state->generation = new_name(proof);
		push(&starts, state_copy(proof, state, ALL_PLACES));
	}
	return starts;
}

void clear_heads(struct proof *proof, u32 kept)
{
	while (proof->search->heads.count > kept) {
		struct loop_head *head = vec_pop(&proof->search->heads);

		for (struct state *next; head->states; head->states = next) {
			next = head->states->next;
			state_free(proof, head->states);
		}
		head->widenings = head->all_widenings = 0;
	}
}

static bool unrolls(const struct policy *policy, u32 pc)
{
	return (policy->unrolls_all || loop_list_has(&policy->unrolled, pc)) &&
	       !loop_list_has(&policy->endless, pc);
}

/* Returns the states that are still going round when it gives up, or NULL. */
static struct state *unroll(struct proof *proof, struct loop_head *head, u32 pc,
			    struct state *states, loop_round *round, void *loop)
{
	const u64 start = proof->verifier->work - proof->aside_work;
	const u32 outer_heads = proof->search->heads.count;

	for (u32 count = 0;; count++) {
		u64 spent;

		states = round(proof, loop, states, count);
		clear_heads(proof, outer_heads);
		if (!states)
			return NULL;
		head->repeats = true;
		spent = proof->verifier->work - proof->aside_work - start;
		if (spent > UNROLL_WORK) {
			proof->aside_work += spent;
			head->is_endless = true;
			loop_list_add(&proof->search->policy.endless, pc);
			return states;
		}
	}
}

static void widen(struct proof *proof, struct loop_head *head, u32 pc, struct state *entries,
		  loop_round *round, void *loop)
{
	struct state *starts = reach_head(proof, head, entries, NO_PC);

	if (starts && head->all_widenings < TOTAL_ROUNDS)
		head->widenings = 0;
	/* The first round runs even with no start, for what has entered past the head. */
	do {
		struct state *back = round(proof, loop, starts, ANY_ROUND);

		if (!back)
			return;
		head->repeats = true;
		proof->pc = pc;
		starts = reach_head(proof, head, back, pc);
		head->widenings++;
		head->all_widenings++;
	} while (starts);
}

void follow_loop(struct proof *proof, struct loop_head **head, u32 pc, struct state *entries,
		 loop_round *round, void *loop)
{
	bool is_done = false;

	if (++proof->loop_depth > MAX_LOOP_DEPTH)
		refuse_too_large(proof, "loops are nested more than %d deep", MAX_LOOP_DEPTH);
	if (!*head)
		*head = arena_new(&proof->arena, struct loop_head, 1);
	if (!(*head)->is_endless && unrolls(&proof->search->policy, pc)) {
		entries = unroll(proof, *head, pc, entries, round, loop);
		is_done = !entries;
	}
	if (!is_done)
		widen(proof, *head, pc, entries, round, loop);
	if (!--proof->loop_depth)
		clear_heads(proof, 0);
}
