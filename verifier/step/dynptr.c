/* Making a dynptr, which check/dynptr.c then knows again. */
#include "verifier/step/step.h"

/* @original is the one that the call takes, if it takes one. */
void step_new_dynptr(struct proof *proof, struct state *state, const struct helper *helper,
		     const struct value *original)
{
	const struct frame *frame = state_frame(state);
	const u32 reg = helper_register(helper, ARG_NEW_DYNPTR);
	const struct value *place = &frame->at[reg];
	struct value half = value_pointer(VALUE_DYNPTR, 0, 0);

	check_slot_argument(proof, &(struct argument){ helper, reg, place });
	half.object = new_name(proof);
	half.site = proof->pc;
	if (helper_register(helper, ARG_DYNPTR))
		half.index = original->index;
	else if (helper_register(helper, ARG_CONTEXT))
		half.index = DYNPTR_OF_PACKET;
	else if (helper->flags & HELPER_ACQUIRES)
		acquire(proof, state, &half);
	else
		check_dynptr_memory(proof, &frame->at[1]);
	for (s32 offset = 0; offset <= SLOT_SIZE; offset += SLOT_SIZE) {
		half.scalar = scalar_constant((u64)offset);
		stack_store(proof, state->frames[place->index],
			    (s32)place->scalar.wide.smin + offset, SLOT_SIZE, &half);
	}
}
