/* Calls of the heap's functions: what they give, what they cost, and what they may move. */
#include "verifier/managed/managed.h"
#include "verifier/step/step.h"

enum { FREE_WORDS = 64 };

/* A length that is chosen at run time is paid for then, unless it is proved small. */
static void charge_length(struct proof *proof, const struct helper *helper,
			  const struct value *args)
{
	const u8 reg = helper->length_register;
	struct call_facts *call = current_call(proof);

	if (!reg || args[reg].scalar.wide.umax >> helper->length_shift <= FREE_WORDS)
		return;
	call->length_register = reg;
	call->length_shift = helper->length_shift;
	proof->facts->spends_fuel = true;
}

struct value step_heap_call(struct proof *proof, struct state *state, const struct helper *helper,
			    u32 size)
{
	const struct value *args = state_frame(state)->at;
	const u32 class_reg = helper_register(helper, ARG_CLASS);
	const u32 class_id = class_reg ? (u32)args[class_reg].scalar.bits.ones : helper->class_id;
	struct value result = slot_value(proof, class_id);

	charge_length(proof, helper, args);
	if (helper->result == RESULT_INTEGER &&
	    scalar_within(&args[1].scalar, MIN_SMALL_INT, MAX_SMALL_INT)) {
		result.target = TAGGED_INT;
		result.may_be_null = false;
		return result;
	}
	if (helper->flags & HELPER_ALLOCATES)
		note_collection(proof, state);
	if (helper->flags & HELPER_ALLOCATES && class_reg) {
		charge_helper(proof, helper, proof->program->object->classes.at[class_id].size);
		state->newest = result.object;
	}
	if (helper->result == RESULT_SLICE) {
		result.kind = VALUE_SLICE;
		result.index = !!helper_register(helper, ARG_ARRAY);
		result.target = result.index ? WORD_SIZE : size;
	}
	return helper->result == RESULT_NUMBER ? number_result(helper) : result;
}
