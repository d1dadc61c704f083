/*
 * What a helper may take for a dynptr: two slots of kind DYNPTR that one call has made.
 * Whatever else is stored to either makes it another kind, and so ends the dynptr.
 */
#include "bytecode/abi/opaque.h"
#include "verifier/check/check.h"

void check_slot_argument(struct proof *proof, const struct argument *argument)
{
	if (!value_is_whole_slot(argument->value))
		refuse_value(proof, VERB_PASSES, argument->reg, WANT_SLOT);
}

static struct value half_at(const struct state *state, const struct value *pointer, s32 offset)
{
	const struct frame *frame = state->frames[pointer->index];
	const u32 slot = slot_in(frame->layout, pointer->scalar.wide.smin + offset);
	struct value scratch;

	return *frame_get(frame, PLACE_SLOTS + slot, &scratch);
}

static bool is_half(const struct value *half, s32 offset)
{
	return half->kind == VALUE_DYNPTR && scalar_is(&half->scalar, (u64)offset);
}

struct value check_dynptr(struct proof *proof, const struct state *state,
			  const struct argument *dynptr)
{
	const struct helper *helper = dynptr->helper;
	const struct value size = value_constant(DYNPTR_SIZE);
	const struct access access = { .reg = dynptr->reg, .size = &size, .helper = helper };
	struct value first, second;

	check_slot_argument(proof, dynptr);
	check_access(proof, state, &access, &current_call(proof)->args[dynptr->reg - 1]);
	first = half_at(state, dynptr->value, 0);
	second = half_at(state, dynptr->value, SLOT_SIZE);
	if (!is_half(&first, 0) || !is_half(&second, SLOT_SIZE) || first.index != second.index ||
	    first.object != second.object)
		REFUSE(proof, NO_DYNPTR, .helper = helper, .number = dynptr->reg, .value = &first);
	if (helper->flags & HELPER_RELEASES && first.index < PLACE_ACQUIRED)
		REFUSE(proof, DYNPTR_OF_NO_RING, .helper = helper);
	proof->facts->writes_packet |=
		helper->flags & HELPER_WRITES_DYNPTR && first.index == DYNPTR_OF_PACKET;
	return first;
}

void check_dynptr_memory(struct proof *proof, const struct value *memory)
{
	if (memory->kind != VALUE_ELEMENT)
		refuse_value(proof, VERB_PASSES, 1, WANT_ELEMENT);
}
