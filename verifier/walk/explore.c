/*
 * The walk over a program. Blocks are taken in order, each with all the states
 * that wait for it, so outside loops every instruction is visited once a state.
 * A call runs its callee to the end, in a frame of its own, before going on.
 */
#include "verifier/check/check.h"
#include "verifier/guard/guard.h"
#include "verifier/managed/managed.h"
#include "verifier/step/step.h"
#include "verifier/walk/live.h"
#include "verifier/walk/walk.h"

/* Past this, the loops of a shared frame start afresh at each call: it costs time, not memory. */
enum { KEPT_STATE_BYTES = MAX_STATE_BYTES / 8 };

static struct activation *activate(struct proof *proof, struct variant *variant)
{
	struct activation *activation = variant->idle;

	/* In a loop, this may be a chain that has been counted before. */
	if (!activation || !proof->loop_depth)
		proof->walk->expanded_insns += variant->facts.function->count;
	if (proof->walk->expanded_insns > MAX_EXPANDED_INSNS)
		refuse_too_large(
			proof,
			"with every call expanded, the program has more than %d instructions",
			MAX_EXPANDED_INSNS);
	if (activation) {
		variant->idle = activation->sibling;
		return activation;
	}
	activation = arena_new(&proof->arena, struct activation, 1);
	activation->chain.routine = variant->routine;
	activation->chain.facts = &variant->facts;
	activation->chain.is_callback = variant->is_callback;
	activation->nodes = arena_new(&proof->arena, struct node, variant->routine->block_count);
	return activation;
}

/* Forgetting a register or a slot loses precision only. Forgetting a lock would release it. */
static place_set kept_at(struct proof *proof, u32 block)
{
	return propose_kept(proof, block) | PERMANENT_PLACES;
}

static void send(struct proof *proof, struct state *state, u32 target)
{
	const struct basic_block *block = &proof->chain->routine->blocks[target];
	struct node *node = &running(proof)->nodes[target];

	if (block->is_join)
		frame_forget(state_frame(state), ALL_PLACES & ~kept_at(proof, target));
	if (block->is_join && node->waiting) {
		expect_block(proof, target);
		meet_at(proof, &node->waiting, state);
	} else {
		state->next = node->waiting;
		node->waiting = state;
	}
}

static void send_all(struct proof *proof, struct state *states, u32 target)
{
	for (struct state *next; states; states = next) {
		next = states->next;
		send(proof, states, target);
	}
}

/* Ends the running frame with what @state has in r0. */
static void leave_frame(struct proof *proof, struct state *state)
{
	struct activation *activation = running(proof);

	if (!state->depth || activation->chain.is_callback)
		read_number(proof, state, 0, VERB_RETURNS);
	if (!state->depth) {
		refuse_if_held(proof, state, VERB_ENDS);
		state_free(proof, state);
		return;
	}
	state_pop_frame(proof, state);
	meet_at(proof, &activation->returned, state);
}

void may_leave_frame(struct proof *proof, const struct state *state, struct scalar result,
		     bool is_tail_call)
{
	const struct value value = value_number(result);
	struct state *leaving;

	if (!state->depth)
		return;
	leaving = state_copy(proof, state, 0);
	write_register(proof, leaving, 0, &value);
	if (is_tail_call) {
		state_move_packet(proof, leaving);
		state_lose_references(proof, leaving);
	}
	leave_frame(proof, leaving);
}

static inline void arrive(struct proof *proof, const struct state *state, u32 pc)
{
	struct insn_facts *facts = current_facts(proof);

	if (!(facts->flags & FACT_REACHED)) {
		facts->flags = FACT_REACHED;
		facts->must_bits = ~0ULL;
		proof->reached_insns++;
	}
	if (unlikely(proof->observe))
		proof->observe(proof->observer, proof->chain->facts, pc, state);
}

/* Runs all of @block but an instruction that ends it by its nature. False if guards stop all runs.
 */
static bool run_straight(struct proof *proof, struct state *state, const struct basic_block *block)
{
	const struct insn *insns = proof->program->insns.at;

	proof->state = state;
	for (u32 pc = block->start; pc <= block->last; pc += insn_slots(insns[pc])) {
		proof->pc = pc;
		if (unlikely(proof->guarding) && !step_guards(proof, state))
			return false;
		arrive(proof, state, pc);
		switch (insn_class(insns[pc])) {
		case CLASS_ALU32:
		case CLASS_ALU64:
			step_alu(proof, state);
			break;
		case CLASS_LD:
			if (insns[pc].code == CODE_WIDE)
				step_wide_load(proof, state);
			else
				step_legacy_load(proof, state);
			break;
		case CLASS_LDX:
			step_load(proof, state);
			break;
		case CLASS_ST:
		case CLASS_STX:
			step_store(proof, state);
			break;
		default:
			if (insn_op(insns[pc]) == JMP_CALL &&
			    (pc < block->last || block->end != END_CALL))
				step_helper_call(proof, state);
		}
		if (unlikely(proof->guarding))
			track_result(proof, state);
	}
	spend(proof, 1 + block->last - block->start);
	return true;
}

static void run_branch(struct proof *proof, struct state *state, const struct basic_block *block)
{
	const place_set keep[2] = { kept_at(proof, block->next[0]),
				    kept_at(proof, block->next[1]) };
	struct state *next[2];

	step_branch(proof, state, keep, next);
	for (u32 edge = 0; edge < 2; edge++)
		send_all(proof, next[edge], block->next[edge]);
}

static struct state *call_function(struct proof *proof, struct node *node, struct state *states,
				   place_set kept)
{
	const struct function *function =
		program_function(proof->program, insn_target(*current_insn(proof), proof->pc));
	const struct routine *routine = routine_of(proof, function);

	current_call(proof);
	for (struct state *state = states; state; state = state->next) {
		struct frame *caller = state_frame(state);

		state_push_frame(proof, state, routine);
		for_each_place(reg, caller->present & ARGUMENT_PLACES)
			frame_set(state_frame(state), reg, &caller->at[reg]);
		frame_forget(caller, (ALL_PLACES & ~kept) | CLOBBERED_PLACES);
	}
	return run_callee(proof, node, function, states);
}

/* All states make the call together, so that they can meet again inside the callee. */
static void run_call(struct proof *proof, u32 index, struct state *states)
{
	const struct basic_block *block = &proof->chain->routine->blocks[index];
	struct node *node = &running(proof)->nodes[index];

	proof->pc = block->last;
	proof->state = states;
	expect_block(proof, block->next[0]);
	if (current_insn(proof)->src == CALL_LOCAL)
		states = call_function(proof, node, states, kept_at(proof, block->next[0]));
	else
		states = follow_callbacks(proof, node, states, kept_at(proof, block->next[0]));
	send_all(proof, states, block->next[0]);
}

static void run_block(struct proof *proof, u32 index, struct state *states)
{
	const struct basic_block *block = &proof->chain->routine->blocks[index];
	struct state *callers = NULL;

	for (struct state *state = states; state; state = states) {
		states = state->next;
		if (!run_straight(proof, state, block)) {
			state_free(proof, state);
		} else if (block->end == END_BRANCH) {
			run_branch(proof, state, block);
		} else if (block->end == END_EXIT) {
			leave_frame(proof, state);
		} else if (block->end == END_GOTO || (current_insn(proof)->src != CALL_LOCAL &&
						      step_helper_call(proof, state))) {
			send(proof, state, block->next[0]);
		} else {
			state->next = callers;
			callers = state;
		}
	}
	if (callers)
		run_call(proof, index, callers);
}

static struct state *take_waiting(struct proof *proof, u32 index)
{
	struct node *node = &running(proof)->nodes[index];
	struct state *states = node->waiting;

	node->waiting = NULL;
	return states;
}

static void run_blocks(struct proof *proof, u32 first, u32 end);

static struct state *run_round(struct proof *proof, void *head, struct state *starts,
			       UNUSED u32 round)
{
	const u32 index = *(const u32 *)head;
	const u32 latch = proof->chain->routine->blocks[index].latch;

	run_block(proof, index, starts);
	run_blocks(proof, index + 1, latch);
	expect_block(proof, index);
	return take_waiting(proof, latch);
}

static void run_blocks(struct proof *proof, u32 first, u32 end)
{
	const struct basic_block *blocks = proof->chain->routine->blocks;
	struct node *nodes = running(proof)->nodes;

	for (u32 index = first; index < end; index++) {
		if (blocks[index].latch != NO_BLOCK) {
			proof->pc = blocks[index].start;
			expect_block(proof, index);
			follow_loop(proof, &nodes[index].head, blocks[index].start,
				    take_waiting(proof, index), run_round, &index);
			variant_of(proof->chain->facts)->blocks[index].repeats |=
				nodes[index].head->repeats;
			index = blocks[index].latch;
		} else if (nodes[index].waiting) {
			run_block(proof, index, take_waiting(proof, index));
		}
	}
	spend(proof, 1 + (end - first) / 16);
}

static struct state *run_function(struct proof *proof, struct activation *activation,
				  struct state *states)
{
	proof->chain = &activation->chain;
	variant_of(activation->chain.facts)->is_in_loop |= proof->loop_depth > 0;
	for (struct state *next; states; states = next) {
		next = states->next;
		frame_forget(state_frame(states), ARGUMENT_PLACES & ~kept_at(proof, 0));
		if (unlikely(proof->guarding))
			track_arguments(proof, states);
		send(proof, states, 0);
	}
	run_blocks(proof, 0, activation->chain.routine->block_count);
	states = activation->returned;
	activation->returned = NULL;
	proof->chain = activation->chain.caller;
	proof->pc = activation->chain.call_pc;
	return states;
}

static void refuse_recursion(struct proof *proof, const struct function *function)
{
	for (const struct chain *outer = proof->chain; outer; outer = outer->caller)
		if (outer->routine->function == function)
			refuse(proof, "rewrite the recursion as a loop",
			       "calls %s, which is already running",
			       function->name ?: "a function");
}

/* The states at a loop's head belong to one chain, so @call keeps an activation that has any. */
static struct state *run_new_callee(struct proof *proof, struct node *call,
				    const struct function *function, struct state *states)
{
	const u32 outer_heads = proof->walk->heads.count;
	struct activation *callee, **keeper = &call->callees;
	struct variant *variant;

	refuse_recursion(proof, function);
	variant = callee_variant(proof, function, states);
	callee = activate(proof, variant);
	callee->chain.caller = proof->chain;
	callee->chain.call_pc = proof->pc;
	states = run_function(proof, callee, states);
	if (callee->chain.facts->shared && proof->arena.size > KEPT_STATE_BYTES)
		clear_heads(proof, outer_heads);
	if (callee->chain.facts->shared && proof->walk->heads.count == outer_heads)
		keeper = &variant->idle;
	callee->sibling = *keeper;
	*keeper = callee;
	return states;
}

struct state *run_callee(struct proof *proof, struct node *call, const struct function *function,
			 struct state *states)
{
	for (struct activation *callee = call->callees; callee; callee = callee->sibling)
		if (callee->chain.routine->function == function)
			return run_function(proof, callee, states);
	return run_new_callee(proof, call, function, states);
}

static void set_arguments(struct proof *proof, struct state *state)
{
	const struct verifier *verifier = proof->verifier;
	const bool has_context = verifier->type->context_name;
	struct value value = value_pointer(has_context ? VALUE_CONTEXT : VALUE_PACKET, 0, 0);

	if (verifier->options->has_exact_len)
		state->length.min = state->length.max = verifier->options->exact_len;
	write_register(proof, state, 1, &value);
	if (has_context)
		return;
	value = value_length(VALUE_NUMBER, state->length);
	write_register(proof, state, 2, &value);
	value = value_number(scalar_any(32));
	if (proof->program->type == KELP_TYPE_CLASSIC)
		write_register(proof, state, 3, &value);
}

static void set_timer_arguments(struct proof *proof, struct state *state)
{
	const struct timer_callback *timer = proof->facts->timer;
	const struct value map = value_pointer(VALUE_MAP, timer->map, timer->is_inner);

	pass_element(proof, state, &map);
}

void explore(struct proof *proof)
{
	struct activation *entry = activate(proof, entry_variant(proof));
	struct state *state = state_create(proof, entry->chain.routine);

	proof->facts->entry = entry->chain.facts;
	proof->facts->sleeps.count = 0;
	(proof->facts->timer ? set_timer_arguments : set_arguments)(proof, state);
	run_function(proof, entry, state);
	if (proof->must_repeat)
		return;
	charge_loops(proof);
	summarise_shared(proof);
	if (proof->facts->sleeps.count)
		lay_out_sleeps(proof);
}
