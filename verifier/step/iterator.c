/*
 * bpf_iter_num. An iterator is two numbers on the stack, so the slot itself carries their bounds,
 * and what the program loads through the result is bounded like anything else that it stored.
 */
#include "bytecode/abi/opaque.h"
#include "verifier/step/step.h"

enum { HALF = sizeof(s32) };

static struct range as_int(const struct value *number)
{
	return value_is_number(number) ? scalar_sign_extend(&number->scalar, 32).wide :
					 range_full(32);
}

static struct range load_half(struct proof *proof, const struct state *state, s32 offset)
{
	const struct value half = peek(proof, state, &state_frame(state)->at[1], offset, HALF);

	return as_int(&half);
}

/* Stores a number from @min to @max, or the 0 of an iterator that is empty. */
static void store_half(struct proof *proof, struct state *state, s32 offset, s64 min, s64 max)
{
	const struct value *iterator = &state_frame(state)->at[1];
	const struct value half = value_number(scalar_between(MIN(min, 0), MAX(max, 0)));

	stack_store(proof, state->frames[iterator->index], (s32)iterator->scalar.wide.smin + offset,
		    HALF, &half);
}

void step_start_count(struct proof *proof, struct state *state)
{
	const struct frame *frame = state_frame(state);
	const struct range start = as_int(&frame->at[2]), end = as_int(&frame->at[3]);

	if (!value_is_whole_slot(&frame->at[1]))
		return;
	store_half(proof, state, offsetof(struct number_iterator, current), start.smin - 1,
		   MAX(start.smax, end.smax) - 1);
	store_half(proof, state, offsetof(struct number_iterator, end), start.smin, end.smax);
}

void pass_iterator(struct proof *proof, struct state *state, const struct argument *iterator)
{
	const struct value size = value_constant(sizeof(struct number_iterator));
	const struct access access = { .reg = iterator->reg,
				       .size = &size,
				       .reads = true,
				       .writes = true,
				       .helper = iterator->helper };

	check_slot_argument(proof, iterator);
	step_access(proof, state, &access, &current_call(proof)->args[iterator->reg - 1]);
}

/* The number before the least int is the greatest. */
static struct range after(struct range current)
{
	if (current.smax == INT32_MAX)
		return range_full(32);
	return (struct range){ .smin = current.smin + 1, .smax = current.smax + 1 };
}

struct value step_count(struct proof *proof, struct state *state)
{
	const struct range next =
		after(load_half(proof, state, offsetof(struct number_iterator, current)));
	const struct range end = load_half(proof, state, offsetof(struct number_iterator, end));
	const s64 last = end.smax - 1;
	const struct value *iterator = &state_frame(state)->at[1];
	struct value item = new_pointer(proof, VALUE_STACK, 0);

	store_half(proof, state, offsetof(struct number_iterator, current), next.smin, last);
	store_half(proof, state, offsetof(struct number_iterator, end), end.smin, end.smax);
	item.index = iterator->index;
	item.scalar = iterator->scalar;
	return item;
}
