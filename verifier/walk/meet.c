/*
 * Where states meet: at a join, and at the head of a loop.
 *
 * A state is given up only for one that is confirmed to cover it, and that has
 * been followed or will be. A head keeps its states until the outermost loop is
 * done, so an inner loop takes up where it left off, and nesting adds to the
 * cost where it would otherwise multiply it.
 */
#include "verifier/relations/relations.h"
#include "verifier/walk/walk.h"

static void push(struct state **list, struct state *state)
{
	state->next = *list;
	*list = state;
}

/* The budget has paid for the same test in the search, so this one is not counted. */
static void confirm_cover(struct proof *proof, const struct state *outer, const struct state *inner)
{
	const u64 work = proof->verifier->work;

	if (!state_covers(proof, outer, inner))
		refuse_proposal(proof, "that one state covers another");
	proof->verifier->work = work;
}

/* Returns the state in @list that has changed, or NULL if one covered @state already. */
static struct state *absorb(struct proof *proof, struct state **list, struct state *state,
			    struct arrival arrival)
{
	const struct partner partner = propose_partner(proof, *list, state, arrival);
	struct state *old = *list;

	if (!partner.state) {
		state->sketch = partner.sketch;
		push(list, state);
		return state;
	}
	while (old && old != partner.state)
		old = old->next;
	if (!old || !hold_the_same(old, state))
		refuse_proposal(proof, "that two states may meet");
	if (partner.covers)
		confirm_cover(proof, old, state);
	else
		join_states(proof, old, state, arrival);
	/* A cover may have renamed symbols, where a join gives new names. */
	if (partner.covers || old->generation != state->generation)
		old->generation = new_name(proof);
	state_free(proof, state);
	return partner.covers ? NULL : old;
}

void meet_at(struct proof *proof, struct state **list, struct state *state)
{
	absorb(proof, list, state, (struct arrival){ .loop = NO_PC });
}

/* Takes @states into @head, and returns copies of those there that must be followed again. */
static struct state *reach_head(struct proof *proof, struct loop_head *head, struct state *states,
				u32 loop)
{
	const struct arrival arrival = { true, loop, loop == NO_PC ? 0 : head->history.widenings };
	struct state *starts = NULL;

	if (states && !head->states)
		vec_push(&proof->arena, &proof->walk->heads, head);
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
		assume_inductions(proof, starts);
	}
	return starts;
}

void clear_heads(struct proof *proof, u32 kept)
{
	while (proof->walk->heads.count > kept) {
		struct loop_head *head = vec_pop(&proof->walk->heads);

		for (struct state *next; head->states; head->states = next) {
			next = head->states->next;
			state_free(proof, head->states);
		}
		head->history.widenings = head->history.all_widenings = 0;
	}
}

/* Returns the states that are still going round when it gives up, or NULL. */
static struct state *unroll(struct proof *proof, struct loop_head *head, u32 pc,
			    struct state *states, loop_round *round, void *loop)
{
	const u64 start = unrolling_work(proof);
	const u32 outer_heads = proof->walk->heads.count;

	for (u32 count = 0;; count++) {
		states = round(proof, loop, states, count);
		clear_heads(proof, outer_heads);
		if (!states)
			return NULL;
		head->repeats = true;
		if (!keep_unrolling(proof, &head->history, pc, start))
			return states;
	}
}

static void widen(struct proof *proof, struct loop_head *head, u32 pc, struct state *entries,
		  loop_round *round, void *loop)
{
	struct state *starts = reach_head(proof, head, entries, NO_PC);

	if (starts)
		restart_widening(&head->history);
	/* The first round runs even with no start, for what has entered past the head. */
	do {
		const u32 outer_heads = proof->walk->heads.count;
		struct state *back = round(proof, loop, starts, ANY_ROUND);

		/* Merged with those of another round, inner states would lose this one's premises.
		 */
		if (proof->precision.reasons)
			clear_heads(proof, outer_heads);
		if (!back)
			return;
		head->repeats = true;
		proof->pc = pc;
		starts = reach_head(proof, head, back, pc);
		head->history.widenings++;
		head->history.all_widenings++;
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
	if (should_unroll(proof, &(*head)->history, pc)) {
		entries = unroll(proof, *head, pc, entries, round, loop);
		is_done = !entries;
	}
	if (!is_done)
		widen(proof, *head, pc, entries, round, loop);
	if (!--proof->loop_depth)
		clear_heads(proof, 0);
}
