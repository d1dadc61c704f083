/* Arguments whose size no register gives: constant strings, and the memory that a probe reads. */
#include "verifier/relations/premise.h"
#include "verifier/step/step.h"

enum { FARTHEST_PROBE = 1 << 29 }; /* from the packet, which a made-up address still names */

void pass_string(struct proof *proof, struct state *state, const struct argument *string)
{
	const struct value *pointer = string->value;
	const struct map_def *def = pointer->kind == VALUE_ELEMENT && !pointer->index ?
					    map_of(proof->program, pointer) :
					    NULL;
	struct value size = value_constant(1);
	const struct access access = {
		.reg = string->reg, .size = &size, .reads = true, .helper = string->helper
	};
	size_t length = 0, room;

	if (!def || !def->is_constant || !scalar_is_constant(&pointer->scalar) ||
	    pointer->scalar.bits.ones >= def->value_size)
		refuse_value(proof, VERB_PASSES, string->reg, WANT_STRING);
	room = def->value_size - pointer->scalar.bits.ones;
	if (def->initial)
		length = strnlen((const char *)def->initial + pointer->scalar.bits.ones, room);
	spend(proof, 1 + length / 64);
	if (length == room)
		REFUSE(proof, ENDLESS_STRING, .helper = string->helper, .number = string->reg);
	size = value_constant(length + 1);
	step_access(proof, state, &access, &current_call(proof)->args[string->reg - 1]);
}

/* The context, and a structure that a call lends, are not laid out as the kernel's own are. */
static enum probed classify_source(const struct value *source)
{
	if (value_is_in_this_packet(source))
		return source->kind == VALUE_PACKET && !source->is_displaced &&
				       scalar_within(&source->scalar, -FARTHEST_PROBE,
						     FARTHEST_PROBE) ?
			       PROBED_PACKET :
			       PROBED_NOTHING;
	if (!value_points_to_memory(source) || source->kind == VALUE_CONTEXT ||
	    value_kinds[source->kind].size)
		return PROBED_NOTHING;
	return PROBED_MEMORY;
}

/* A string may end before its size. Anything else is read whole. */
static void pass_probed_memory(struct proof *proof, struct state *state,
			       const struct argument *source, bool is_first)
{
	struct call_facts *call = current_call(proof);
	struct argument length = { source->helper, 2, read_number(proof, state, 2, VERB_PASSES) };
	struct value size = *length.value;
	const struct access access = {
		.reg = source->reg, .size = &size, .reads = true, .helper = source->helper
	};
	u32 bytes = UINT32_MAX;

	check_size(proof, &length);
	if (source->helper->form == FORM_PROBE_STRING && value_is_modest(source->value)) {
		const s64 room = MAX(room_after(proof, state, source->value), 1);

		size = value_constant(MIN((u64)room, size.scalar.wide.umax));
		bytes = (u64)room < length.value->scalar.wide.umax ? (u32)room : UINT32_MAX;
	}
	step_access(proof, state, &access, &call->args[source->reg - 1]);
	if (!is_first && bytes != call->probed_bytes)
		keep_chain_apart(proof);
	call->probed_bytes = is_first ? bytes : MIN(bytes, call->probed_bytes);
}

void pass_probed(struct proof *proof, struct state *state, const struct helper *helper)
{
	const u32 reg = helper_register(helper, ARG_PROBED);
	const struct argument source = { helper, reg, read_closely(proof, state, reg) };
	const enum probed probed = classify_source(source.value);
	struct call_facts *call = current_call(proof);
	const bool is_first = call->probed == PROBED_NULL;

	if (value_is_zero(source.value))
		return;
	if (source.value->kind == VALUE_SPOILED && value_secret_bytes(source.value, false))
		refuse_value(proof, VERB_PASSES, reg, WANT_ANYTHING);
	if (!is_first && call->probed != probed && !keep_chain_apart(proof))
		REFUSE(proof, PROBES_DIFFER, .helper = helper);
	call->probed = probed;
	if (probed == PROBED_MEMORY)
		pass_probed_memory(proof, state, &source, is_first);
	if (probed != PROBED_PACKET)
		return;
	record_argument(proof, &source);
	proof->facts->packet_reach = KELP_MAX_PACKET;
}
