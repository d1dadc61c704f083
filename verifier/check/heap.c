/* The kinds of argument that only the heap's functions take. */
#include "verifier/check/check.h"

static void check_tagged(struct proof *proof, const struct value *value, u32 reg)
{
	struct heap_facts *facts = &current_call(proof)->heap;
	const u8 bit = (u8)BIT(reg - 1);

	if (!value_is_zero(value) && !value_is_managed(value))
		refuse_value(proof, VERB_PASSES, reg, WANT_VALUE);
	facts->may_be_nil |= value_is_zero(value) || value->may_be_null ? bit : 0;
	facts->may_be_int |= value->kind == VALUE_TAGGED ? bit : 0;
	facts->may_be_reference |= value_may_be_reference(value) ? bit : 0;
}

static void check_class(struct proof *proof, const struct argument *class)
{
	const struct object *object = proof->program->object;
	const u64 id = class->value->scalar.bits.ones;
	const bool is_made = class->helper->flags & HELPER_ALLOCATES;
	struct heap_facts *facts = &current_call(proof)->heap;

	if (!value_is_number(class->value))
		refuse_value(proof, VERB_PASSES, class->reg, WANT_NUMBER);
	if (!scalar_is_constant(&class->value->scalar) || id >= object->classes.count)
		refuse_value(proof, VERB_PASSES, class->reg, WANT_CLASS);
	if (is_made ? id < CLS_FIRST_DECLARED : id == CLS_VALUE)
		REFUSE(proof, WRONG_CLASS, .helper = class->helper,
		       .name = object->classes.at[id].name);
	facts->class_id = !facts->class_id || facts->class_id == id ? (u32)id : ANY_CLASS;
}

static void check_array(struct proof *proof, const struct value *value, u32 reg, enum class_id id)
{
	if (value->kind != VALUE_OBJECT || value->target != id || !value_is_managed(value) ||
	    value->may_be_null)
		refuse_value(proof, VERB_PASSES, reg, id == CLS_ARRAY ? WANT_ARRAY : WANT_BYTES);
}

void check_heap_argument(struct proof *proof, const struct argument *argument)
{
	const enum helper_arg arg = argument->helper->args[argument->reg - 1];

	if (arg == ARG_TAGGED)
		check_tagged(proof, argument->value, argument->reg);
	else if (arg == ARG_CLASS)
		check_class(proof, argument);
	else
		check_array(proof, argument->value, argument->reg,
			    arg == ARG_ARRAY ? CLS_ARRAY : CLS_BYTES);
}
