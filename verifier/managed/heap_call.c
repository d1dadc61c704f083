/* Calls of the heap's functions: their own kinds of argument and result. */
#include "bytecode/abi/externs.h"
#include "verifier/check/check.h"
#include "verifier/managed/managed.h"

enum { FREE_WORDS = 64 };

static void check_tagged(struct proof *proof, struct state *state, u32 reg)
{
	const struct value *value = read_register(proof, state, reg);
	struct heap_facts *facts = &current_call(proof)->heap;
	const u8 bit = (u8)BIT(reg - 1);

	if (!value_is_zero(value) && !value_is_managed(value))
		refuse_value(proof, "passes", reg, A_VALUE);
	facts->may_be_nil |= value_is_zero(value) || value->may_be_null ? bit : 0;
	facts->may_be_int |= value->kind == VALUE_TAGGED ? bit : 0;
	facts->may_be_reference |= value_may_be_reference(value) ? bit : 0;
}

static void check_class(struct proof *proof, struct state *state, const struct helper *helper,
			u32 reg)
{
	const struct value *value = read_number(proof, state, reg, "passes");
	const u64 id = value->scalar.bits.ones;
	const u32 least = helper->flags & HELPER_ALLOCATES ? CLS_FIRST_DECLARED : CLS_ARRAY;
	struct heap_facts *facts = &current_call(proof)->heap;

	if (!scalar_is_constant(&value->scalar) || id >= proof->program->object->classes.count)
		refuse_value(proof, "passes", reg, "one class");
	if (id < least)
		refuse(proof,
		       "name a structure of the program's own, and compile with -g; arrays come from kelp_new_array() and kelp_new_bytes()",
		       "kelp_%s() does not take the class %s", helper->name,
		       proof->program->object->classes.at[id].name);
	facts->class_id = !facts->class_id || facts->class_id == id ? (u32)id : ANY_CLASS;
}

static void check_array(struct proof *proof, struct state *state, u32 reg, enum class_id id)
{
	const struct value *value = read_register(proof, state, reg);

	if (value->kind != VALUE_OBJECT || value->target != id || !value_is_managed(value) ||
	    value->may_be_null)
		refuse_value(proof, "passes", reg,
			     id == CLS_ARRAY ? "a struct kelp_array" : "a struct kelp_bytes");
}

void check_heap_argument(struct proof *proof, struct state *state, const struct helper *helper,
			 u32 reg)
{
	const enum helper_arg arg = helper->args[reg - 1];

	if (arg == ARG_TAGGED)
		check_tagged(proof, state, reg);
	else if (arg == ARG_CLASS)
		check_class(proof, state, helper, reg);
	else
		check_array(proof, state, reg, arg == ARG_ARRAY ? CLS_ARRAY : CLS_BYTES);
}

static u32 result_class(const struct helper *helper, const struct value *args)
{
	switch (helper->id) {
	case EXTERN_NEW_OBJECT:
		return (u32)args[1].scalar.bits.ones;
	case EXTERN_AS_CLASS:
		return (u32)args[2].scalar.bits.ones;
	case EXTERN_NEW_ARRAY:
		return CLS_ARRAY;
	case EXTERN_NEW_BYTES:
		return CLS_BYTES;
	case EXTERN_BOX:
		return CLS_DOUBLE;
	default:
		return CLS_VALUE;
	}
}

static struct scalar result_number(const struct helper *helper)
{
	switch (helper->id) {
	case EXTERN_IS_INT:
	case EXTERN_IS_BIG:
	case EXTERN_IS_DOUBLE:
	case EXTERN_FLESS:
	case EXTERN_FEQUAL:
		return scalar_between(0, 1);
	case EXTERN_ARRAY_LENGTH:
		return scalar_between(0, MAX_ARRAY_BYTES / WORD_SIZE);
	case EXTERN_BYTES_LENGTH:
		return scalar_between(0, MAX_ARRAY_BYTES);
	default:
		return scalar_any(64);
	}
}

/* A length that is chosen at run time is paid for then, unless it is proved small. */
static void charge_heap_call(struct proof *proof, const struct helper *helper,
			     const struct value *args)
{
	const u8 length = helper->id == EXTERN_BYTES_COPY ? ARG_COUNT : 1;
	const u8 shift = helper->id == EXTERN_NEW_ARRAY ? 0 : 3;
	struct call_facts *call = current_call(proof);

	charge_helper(proof, helper,
		      helper->id == EXTERN_NEW_OBJECT ?
			      proof->program->object->classes.at[result_class(helper, args)].size :
			      0);
	if ((helper->id != EXTERN_NEW_ARRAY && helper->id != EXTERN_NEW_BYTES &&
	     helper->id != EXTERN_BYTES_COPY) ||
	    args[length].scalar.wide.umax >> shift <= FREE_WORDS)
		return;
	call->length_register = length;
	call->length_shift = shift;
	proof->facts->spends_fuel = true;
}

struct value step_heap_call(struct proof *proof, struct state *state, const struct helper *helper,
			    u32 size)
{
	const struct value *args = state_frame(state)->at;
	struct value result = slot_value(proof, result_class(helper, args));

	charge_heap_call(proof, helper, args);
	if (helper->id == EXTERN_INT &&
	    scalar_within(&args[1].scalar, MIN_SMALL_INT, MAX_SMALL_INT)) {
		result.target = TAGGED_INT;
		result.may_be_null = false;
		return result;
	}
	if (helper->flags & HELPER_ALLOCATES)
		note_collection(proof, state);
	if (helper->id == EXTERN_NEW_OBJECT)
		state->newest = result.object;
	if (helper->result == RESULT_SLICE) {
		result.kind = VALUE_SLICE;
		result.index = helper->id == EXTERN_ARRAY_AT;
		result.target = result.index ? WORD_SIZE : size;
	}
	return helper->result == RESULT_NUMBER ? value_number(result_number(helper)) : result;
}
