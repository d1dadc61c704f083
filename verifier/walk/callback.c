/*
 * bpf_loop and bpf_for_each_map_elem: a loop around a callee's frame.
 *
 * Both take the callback in r2 and its data in r3. The caller's frame keeps
 * r1 to r3 while the loop goes round, so that each round can be set up anew.
 */
#include "verifier/check/check.h"
#include "verifier/step/step.h"
#include "verifier/walk/live.h"
#include "verifier/walk/walk.h"

struct callback_loop {
	struct node *call;
	bool walks_map;
	struct state *finished;
};

/* Returns false if the loop cannot get as far as this @round. */
static bool pass_index(struct proof *proof, struct state *state, const struct frame *caller,
		       u32 round)
{
	struct value count = caller->at[1], index;
	struct bounds gap;

	value_refresh(&count, state->length);
	value_truncate(&count, 32);
	if (round == ANY_ROUND) {
		/* A count of 0 is taken as 1, so that engines always have the callback's facts. */
		gap = value_gap(&count, state->length);
		index = value_number(scalar_between(0, MAX(count.scalar.wide.smax, 1) - 1));
		index.loop = proof->pc;
		if (count.scalar.wide.smax)
			value_set_gap(&index, (struct bounds){ -UNBOUNDED, gap.max - 1 },
				      state->length);
	} else if (!round || round < count.scalar.wide.umax) {
		index = value_constant(round);
	} else {
		return false;
	}
	write_register(proof, state, 1, &index);
	write_register(proof, state, 2, &caller->at[3]);
	return true;
}

void pass_element(struct proof *proof, struct state *state, const struct value *map)
{
	const struct value key =
		value_pointer(VALUE_KEY, map_of(proof->program, map)->key_size, state->depth);
	struct value element = value_pointer(VALUE_ELEMENT, map->target, map->index);

	element.object = new_name(proof);
	write_register(proof, state, 1, map);
	write_register(proof, state, 2, &key);
	write_register(proof, state, 3, &element);
}

static void finish(struct proof *proof, struct callback_loop *loop, struct state *state)
{
	const struct value result = value_number(scalar_any(64));

	finish_call(proof, state, &result);
	meet_at(proof, &loop->finished, state);
}

/* Returns the states in which the callback has returned. */
static struct state *call_back(struct proof *proof, struct callback_loop *loop, struct state *state,
			       u32 round)
{
	const struct frame *caller = state_frame(state);
	const struct function *function;

	/* These were checked on the way in, but states may have been merged since. */
	proof->state = state;
	if (!frame_has(caller, 2) || caller->at[2].kind != VALUE_FUNCTION)
		refuse_value(proof, VERB_CALLS_BACK, 2, WANT_FUNCTION);
	if (caller->at[1].kind != (loop->walks_map ? VALUE_MAP : VALUE_NUMBER))
		refuse_value(proof, VERB_WALKS, 1, WANT_MAP);
	function = program_function(proof->program, caller->at[2].target);
	state->next = NULL;
	state_push_frame(proof, state, routine_of(proof, function));
	if (loop->walks_map) {
		pass_element(proof, state, &caller->at[1]);
		write_register(proof, state, 4, &caller->at[3]);
	} else if (!pass_index(proof, state, caller, round)) {
		state_free(proof, state);
		return NULL;
	}
	return run_callee(proof, loop->call, function, state);
}

static struct state *run_round(struct proof *proof, void *context, struct state *starts, u32 round)
{
	struct callback_loop *loop = context;
	struct state *again = NULL;

	for (struct state *next_start; starts; starts = next_start) {
		struct state *state, *next;

		next_start = starts->next;
		for (state = call_back(proof, loop, starts, round); state; state = next) {
			const bool may_go_on = !state_frame(state)->at[0].scalar.wide.umin;

			next = state->next;
			frame_forget(state_frame(state), PLACE(0));
			if (may_go_on)
				meet_at(proof, &again, state_copy(proof, state, ALL_PLACES));
			finish(proof, loop, state);
		}
	}
	return again;
}

struct state *follow_callbacks(struct proof *proof, struct node *call, struct state *states,
			       place_set kept)
{
	const place_set arguments = PLACE(1) | PLACE(2) | PLACE(3);
	struct callback_loop loop = {
		.call = call,
		.walks_map = current_call(proof)->helper->form == FORM_WALK,
	};

	for (struct state *state = states; state; state = state->next) {
		frame_forget(state_frame(state),
			     ((ALL_PLACES & ~kept) | CLOBBERED_PLACES) & ~arguments);
		finish(proof, &loop, state_copy(proof, state, ALL_PLACES));
	}
	follow_loop(proof, &call->callback_head, proof->pc, states, run_round, &loop);
	return loop.finished;
}
