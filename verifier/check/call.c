/* What a call and its arguments must be, by its row in bytecode/abi/calls.h. */
#include <linux/bpf.h>

#include "bytecode/abi/host_helpers.h"
#include "bytecode/abi/map_kinds.h"
#include "verifier/check/check.h"

enum { MAX_CONSTANT_SIZE = 1 << 30 };

static const struct helper *check_caller(struct proof *proof, const struct helper *helper)
{
	if (!(helper->types & BIT(proof->program->type)))
		REFUSE(proof, HELPER_OF_OTHER_TYPE, .helper = helper);
	if (helper->flags & HELPER_OF_FLOWS && !proof->program->is_flow)
		REFUSE(proof, HELPER_OF_FLOWS, .helper = helper);
	if (helper->flags & HELPER_OF_FLOWS && proof->facts->timer)
		REFUSE(proof, FLOW_IN_TIMER, .helper = helper);
	return helper;
}

const struct helper *check_helper(struct proof *proof, u64 id)
{
	const struct helper *helper = helper_by_id(id);

	if (!helper && helper_name(id))
		REFUSE(proof, LACKS_HELPER, .name = helper_name(id));
	if (!helper)
		REFUSE(proof, NO_SUCH_HELPER, .number = (s64)id);
	return check_caller(proof, helper);
}

const struct helper *check_extern(struct proof *proof, struct insn insn)
{
	const struct helper *helper = object_helper_called_by(proof->program->object, insn);

	if (insn.imm == MISSED_LABEL.imm)
		REFUSE(proof, JUMPS_TO_NO_LABEL);
	if (!helper)
		REFUSE(proof, UNKNOWN_EXTERN);
	return check_caller(proof, helper);
}

const struct map_def *check_map(struct proof *proof, const struct argument *map)
{
	const struct helper *helper = map->helper;
	const struct map_def *def;

	if (map->value->kind != VALUE_MAP || map->value->may_be_null)
		refuse_value(proof, VERB_PASSES, map->reg, WANT_MAP);
	def = map_of(proof->program, map->value);
	if (!map_kind_has(def->kind, helper->map))
		REFUSE(proof, WRONG_MAP_KIND, .helper = helper, .map = def,
		       .name = map_kind(def->kind)->name);
	if ((helper->flags & HELPER_WRITES_MAP) &&
	    (def->is_constant || (def->flags & BPF_F_RDONLY_PROG)))
		REFUSE(proof, MAP_IS_READ_ONLY, .helper = helper, .map = def);
	record_argument(proof, map);
	return def;
}

void check_size(struct proof *proof, const struct argument *size)
{
	const struct scalar *bytes = &size->value->scalar;

	if (!scalar_within(bytes, 0, INT32_MAX))
		REFUSE(proof, UNBOUNDED_SIZE, .helper = size->helper, .number = size->reg,
		       .value = size->value);
	if (size->helper->args[size->reg - 1] == ARG_SIZE && !bytes->wide.umin)
		REFUSE(proof, ZERO_SIZE, .helper = size->helper, .number = size->reg,
		       .value = size->value);
}

u32 check_constant_size(struct proof *proof, const struct argument *size)
{
	const struct scalar *bytes = &size->value->scalar;

	if (!value_is_number(size->value))
		refuse_value(proof, VERB_PASSES, size->reg, WANT_NUMBER);
	if (!scalar_is_constant(bytes) || bytes->bits.ones > MAX_CONSTANT_SIZE)
		refuse_value(proof, VERB_RESERVES, size->reg, WANT_CONSTANT_SIZE);
	return (u32)bytes->bits.ones;
}

void check_context_argument(struct proof *proof, const struct argument *context)
{
	if (!value_is_context(context->value))
		refuse_value(proof, VERB_PASSES, context->reg, WANT_WHOLE_CONTEXT);
	record_argument(proof, context);
}

void check_pointer_argument(struct proof *proof, const struct argument *pointer)
{
	const struct helper *helper = pointer->helper;
	const struct value *value = pointer->value;
	const bool releases = helper->flags & HELPER_RELEASES;

	if (!kind_passes_for(value->kind, helper->takes) || value->may_be_null ||
	    !scalar_is(&value->scalar, 0))
		refuse_pointer(proof, releases ? VERB_RELEASES : VERB_PASSES, pointer->reg,
			       helper->takes);
	if (releases && !value->index)
		REFUSE(proof, NOT_ACQUIRED, .helper = helper, .value = value);
	record_argument(proof, pointer);
}

void check_callback(struct proof *proof, const struct argument *callback)
{
	if (callback->value->kind != VALUE_FUNCTION)
		refuse_value(proof, VERB_CALLS_BACK, callback->reg, WANT_FUNCTION);
}

void check_whole_call(struct proof *proof, const struct helper *helper, u64 bytes)
{
	const struct helper *before = current_call(proof)->helper;

	if (before && before != helper && !keep_chain_apart(proof))
		REFUSE(proof, HELPERS_DIFFER);
	if (helper->flags & HELPER_OF_HOST && bytes > KELP_MAX_HELPER_BYTES)
		REFUSE(proof, TOO_MUCH_FOR_HOST, .helper = helper, .limit = KELP_MAX_HELPER_BYTES);
}

void check_tail_call(struct proof *proof, const struct state *state)
{
	refuse_if_held(proof, state, VERB_MAKES_TAIL_CALL);
	for (const struct chain *frame = proof->chain; frame; frame = frame->caller)
		if (frame->is_callback)
			REFUSE(proof, TAIL_CALL_IN_CALLBACK);
}
