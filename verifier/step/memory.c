/* What loads, stores and atomics do to a state, once check_access() has let them through. */
#include <string.h>

#include "verifier/check/check.h"
#include "verifier/managed/managed.h"
#include "verifier/relations/premise.h"
#include "verifier/step/step.h"

static struct value load_metadata_start(struct proof *proof, struct state *state)
{
	struct frame *entry = state->frames[0];

	if (!frame_has(entry, PLACE_META)) {
		struct value meta = value_of(VALUE_PACKET, scalar_between(-MAX_METADATA, 0));

		link_afresh(proof, &meta);
		frame_set(entry, PLACE_META, &meta);
	}
	return entry->at[PLACE_META];
}

static struct value load_field(struct proof *proof, struct state *state, s64 offset, u32 bytes)
{
	const struct context_field *field = context_field(proof->program->type, offset);

	switch (field->kind) {
	case FIELD_DATA:
		return value_pointer(VALUE_PACKET, 0, 0);
	case FIELD_DATA_END:
		return value_length(VALUE_PACKET, state->length);
	case FIELD_DATA_META:
		return load_metadata_start(proof, state);
	default:
		return field->holds == VALUE_NUMBER ?
			       value_number(scalar_any(8 * bytes)) :
			       new_pointer(proof, field->holds, value_kinds[field->holds].size);
	}
}

/* Any of the slots at @begin..@end, if they are a table of like pointers and nulls. */
static struct value pick_pointer(struct proof *proof, const struct state *state,
				 const struct frame *frame, s32 begin, s32 end)
{
	struct value any = value_spoiled(SPOIL_PART, proof->pc);
	struct bounds gap = { UNBOUNDED, -UNBOUNDED };
	bool has_null = false;

	for (s32 at = end - SLOT_SIZE; at >= begin; at -= SLOT_SIZE) {
		const u32 slot = slot_in(frame->layout, at);
		struct value scratch;
		const struct value *value = frame_get(frame, PLACE_SLOTS + slot, &scratch);

		spend(proof, 1);
		has_null |= value->may_be_null || value_is_number(value);
		if (value_is_nil(value))
			continue;
		if (!value_is_pointer(value) || value->is_displaced ||
		    (any.kind != VALUE_SPOILED && !value_same_shape(&any, value)))
			return value_spoiled(SPOIL_PART, proof->pc);
		if (any.kind == VALUE_SPOILED) {
			any = value_pointer(value->kind, value->target, value->index);
			any.scalar = value->scalar;
		}
		scalar_join(&any.scalar, &value->scalar);
		gap = bounds_join(gap, value_gap(value, state->length));
	}
	value_set_gap(&any, gap, state->length);
	any.may_be_null = has_null;
	any.object = new_name(proof);
	return any;
}

/* Any of the entries at @begin..@end of a jump table. */
static struct value pick_label(struct proof *proof, const struct map_def *table, s64 begin, s64 end)
{
	s64 least = INT64_MAX, most = INT64_MIN, label;

	spend(proof, (u64)(end - begin) / 64);
	for (s64 at = begin; at < end; at += sizeof(label)) {
		memcpy(&label, table->initial + at, sizeof(label));
		least = MIN(least, label);
		most = MAX(most, label);
	}
	return value_number(scalar_between(least, most));
}

struct value peek(struct proof *proof, const struct state *state, const struct value *pointer,
		  s32 offset, u32 bytes)
{
	const s64 begin = pointer->scalar.wide.smin + offset;
	const s64 end = pointer->scalar.wide.smax + offset + bytes;
	const bool is_exact = scalar_is_constant(&pointer->scalar);

	if (pointer->kind == VALUE_STACK) {
		const struct frame *frame = state->frames[pointer->index];
		struct value value = value_number(scalar_any(8 * bytes));

		if (is_exact)
			return stack_load(proof, frame, (s32)begin, bytes);
		if (stack_holds_address(frame, (s32)begin, (s32)end))
			value = bytes == SLOT_SIZE && value_is_aligned(pointer, offset, bytes) ?
					pick_pointer(proof, state, frame, (s32)begin, (s32)end) :
					value_spoiled(SPOIL_PART, proof->pc);
		if (value.kind == VALUE_SPOILED &&
		    stack_find_secret(frame, (s32)begin, (s32)end) == end)
			value = value_number(scalar_any(8 * bytes));
		value.loop = pointer->loop;
		return value;
	}
	if (bytes == WORD_SIZE && proof->program->object->classes.count) {
		const struct contents contents = contents_at(proof, pointer, offset, bytes);

		if (contents.kind == CONTENTS_SLOT)
			return slot_value(proof, contents.class_id);
	}
	if (pointer->kind == VALUE_ELEMENT && map_of(proof->program, pointer)->holds_labels &&
	    !is_exact && bytes == sizeof(u64) && value_is_aligned(pointer, offset, bytes))
		return pick_label(proof, map_of(proof->program, pointer), begin, end);
	if (pointer->kind == VALUE_ELEMENT && is_exact && !pointer->index) {
		const struct map_def *def = map_of(proof->program, pointer);
		u64 constant = 0;

		if (def->is_constant && def->initial)
			memcpy(&constant, def->initial + begin, bytes);
		if (def->is_constant)
			return value_constant(constant);
	}
	return value_number(scalar_any(8 * bytes));
}

const struct value *step_access(struct proof *proof, struct state *state,
				const struct access *access, struct pointer_facts *facts)
{
	const struct value *pointer = read_closely(proof, state, access->reg);

	check_access(proof, state, access, facts);
	return pointer;
}

static const struct value *insn_access(struct proof *proof, struct state *state, u32 reg,
				       bool reads, bool writes)
{
	const struct insn insn = *current_insn(proof);
	const struct value size = value_constant(insn_bytes(insn));
	const struct access access = { reg, insn.off, &size, reads, writes, NULL, true };

	return step_access(proof, state, &access, &current_facts(proof)->access);
}

void step_load(struct proof *proof, struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const struct value *pointer = insn_access(proof, state, insn.src, true, false);
	const u32 bytes = insn_bytes(insn);
	struct value value =
		pointer->kind == VALUE_CONTEXT ?
			load_field(proof, state, pointer->scalar.wide.smin + insn.off, bytes) :
			peek(proof, state, pointer, insn.off, bytes);

	if (insn_mode(insn) == MODE_MEMSX && value_is_number(&value))
		value_sign_extend(&value, 8 * bytes);
	else if (insn_mode(insn) == MODE_MEMSX)
		value_kill(&value, SPOIL_PART, proof->pc, makes_up(proof));
	/* Loading a whole slot twice gives the same number twice. */
	if (pointer->kind == VALUE_STACK && bytes == SLOT_SIZE && !value.symbol &&
	    value_is_number(&value) && !scalar_is_constant(&value.scalar) &&
	    scalar_is_constant(&pointer->scalar) &&
	    !((pointer->scalar.wide.smin + insn.off) % SLOT_SIZE)) {
		link_afresh(proof, &value);
		stack_store(proof, state->frames[pointer->index],
			    (s32)pointer->scalar.wide.smin + insn.off, bytes, &value);
	}
	write_result(proof, state, insn.dst, &value);
}

static void store_to_stack(struct proof *proof, struct state *state, const struct value *pointer,
			   const struct value *value)
{
	const struct insn insn = *current_insn(proof);
	const s32 begin = (s32)pointer->scalar.wide.smin + insn.off;
	const s32 end = (s32)pointer->scalar.wide.smax + insn.off + (s32)insn_bytes(insn);
	struct frame *frame = state->frames[pointer->index];

	if (scalar_is_constant(&pointer->scalar))
		stack_store(proof, frame, begin, insn_bytes(insn), value);
	else
		stack_clobber(proof, frame, begin, end, false);
}

static void step_atomic(struct proof *proof, struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const u32 bytes = insn_bytes(insn);
	const struct value *pointer = insn_access(proof, state, insn.dst, true, true);
	const struct value unknown = value_number(scalar_any(8 * bytes));
	struct value old;

	read_number(proof, state, insn.src, VERB_STORES);
	if (insn.imm == ATOMIC_CMPXCHG)
		read_number(proof, state, 0, VERB_COMPARES);
	check_atomic(proof, pointer);
	old = peek(proof, state, pointer, insn.off, bytes);
	if (!is_numeric(proof, &old))
		REFUSE(proof, ATOMIC_ON_ADDRESS);
	if (!value_is_number(&old))
		old = unknown;
	if (pointer->kind == VALUE_STACK)
		store_to_stack(proof, state, pointer, &unknown);
	if (insn.imm & ATOMIC_FETCH)
		write_result(proof, state, insn.imm == ATOMIC_CMPXCHG ? 0 : insn.src, &old);
}

void step_store(struct proof *proof, struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const struct value *pointer, *value;
	struct contents contents;
	struct value constant;

	if (insn_mode(insn) == MODE_ATOMIC) {
		step_atomic(proof, state);
		return;
	}
	pointer = insn_access(proof, state, insn.dst, false, true);
	contents = contents_at(proof, pointer, insn.off, insn_bytes(insn));
	if (insn_class(insn) == CLASS_ST) {
		constant = value_constant((u64)insn.imm);
		value = &constant;
	} else if (contents.kind == CONTENTS_SLOT ||
		   (pointer->kind == VALUE_STACK && scalar_is_constant(&pointer->scalar))) {
		value = read_register(proof, state, insn.src);
	} else {
		refusal_blame(proof, pointer);
		value = read_number(proof, state, insn.src, VERB_STORES);
		refusal_blame(proof, NULL);
	}
	if (contents.kind == CONTENTS_SLOT)
		check_slot_store(proof, state, pointer, value, contents.class_id);
	if (pointer->kind == VALUE_STACK)
		store_to_stack(proof, state, pointer, value);
}

void step_legacy_load(struct proof *proof, struct state *state)
{
	const struct insn insn = *current_insn(proof);
	const struct value loaded = value_number(scalar_any(8 * insn_bytes(insn)));
	const struct value *context;

	if (!proof->verifier->type->has_legacy_loads)
		REFUSE(proof, NO_LEGACY_LOADS);
	context = read_register(proof, state, 6);
	if (!value_is_context(context))
		refuse_value(proof, VERB_LOADS_PACKET, 6, WANT_CONTEXT);
	if (insn_mode(insn) == MODE_IND)
		read_number(proof, state, insn.src, VERB_INDEXES_PACKET);
	refuse_if_held(proof, state, VERB_MAY_END);
	may_leave_frame(proof, state, scalar_constant(0), false);
	proof->facts->needs_run = true;
	proof->facts->packet_reach = KELP_MAX_PACKET;
	frame_forget(state_frame(state), CLOBBERED_PLACES);
	write_result(proof, state, 0, &loaded);
}
