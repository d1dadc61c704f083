/* The one check that every load, store and helper's buffer passes, and the facts that it leaves. */
#include "bytecode/abi/map_kinds.h"
#include "verifier/check/check.h"
#include "verifier/relations/premise.h"

static void check_within(struct proof *proof, const struct extent *extent, s64 begin, s64 end)
{
	if (unlikely(extent->begin < begin || extent->end > end))
		refuse_outside(proof, extent, begin, end);
}

static bool starts_in_metadata(struct proof *proof, const struct state *state,
			       const struct extent *extent)
{
	const struct value *meta = &state->frames[0]->at[PLACE_META];
	s64 distance;

	if (!frame_has(state->frames[0], PLACE_META))
		return false;
	return extent->begin >= meta->scalar.wide.smax ||
	       (value_difference(extent->pointer, meta, &distance) &&
		distance + extent->access->offset >= 0) ||
	       deduce_distance(proof, state, extent->pointer, meta) + extent->access->offset >= 0;
}

static bool starts_in_packet(struct proof *proof, const struct state *state,
			     const struct extent *extent)
{
	return extent->begin >= 0 || starts_in_metadata(proof, state, extent);
}

/* By how much it may pass the packet's end. */
static s64 packet_excess(struct proof *proof, const struct state *state,
			 const struct extent *extent)
{
	const struct access *access = extent->access;
	const s64 excess = gap_of_sum(state, extent->pointer, access->size).max + access->offset;

	if (excess <= 0 ||
	    deduce_sum(proof, state, extent->pointer, access->size, true) + access->offset <= 0)
		return 0;
	return excess;
}

bool fits_packet(struct proof *proof, const struct state *state, const struct extent *extent)
{
	return starts_in_packet(proof, state, extent) && !packet_excess(proof, state, extent);
}

/* The guard that keeps @access within its range at run time, or NULL. */
static const struct guard_test *bounds_guard(const struct proof *proof, const struct access *access)
{
	const struct insn_guards *guards = guards_at(proof->chain->facts, proof->pc);

	for (const struct guard_test *guard = guards ? guards->tests : NULL; guard;
	     guard = guard->next)
		if (guard->reg == access->reg && guard->base && access->may_have_guard)
			return guard;
	return NULL;
}

static void check_packet(struct proof *proof, const struct state *state,
			 const struct extent *extent, bool is_guarded)
{
	const struct access *access = extent->access;
	const s64 excess = is_guarded ? 0 : packet_excess(proof, state, extent);
	struct facts *facts = proof->facts;

	if (access->writes && !proof->verifier->type->writes_packet)
		REFUSE(proof, PACKET_IS_READ_ONLY, .extent = extent);
	if (!is_guarded && !starts_in_packet(proof, state, extent))
		REFUSE(proof, BEFORE_PACKET, .extent = extent);
	if (excess)
		refuse_past_packet(proof, state, extent, excess);
	facts->packet_reach = MAX(facts->packet_reach, MIN(MAX(extent->end, 0), KELP_MAX_PACKET));
	facts->writes_packet |= access->writes;
}

static void check_context(struct proof *proof, const struct extent *extent)
{
	const struct context_field *field = context_field(proof->program->type, extent->begin);
	const s64 bytes = extent->end - extent->begin;

	if (extent->access->helper)
		REFUSE(proof, CONTEXT_AS_BUFFER, .extent = extent);
	if (!scalar_is_constant(&extent->pointer->scalar))
		REFUSE(proof, VARIABLE_FIELD, .extent = extent);
	if (!field)
		REFUSE(proof, NO_SUCH_FIELD, .extent = extent);
	if (extent->end > field->offset + field->size || extent->begin % bytes ||
	    (field->holds != VALUE_NUMBER && bytes != field->size))
		REFUSE(proof, MISFITS_FIELD, .extent = extent, .name = field->name);
	if (extent->access->writes && field->kind != FIELD_WRITABLE)
		REFUSE(proof, FIELD_IS_READ_ONLY, .extent = extent, .name = field->name);
	/* What a stored pointer points at is found by the packet's headers. */
	if (field->holds != VALUE_NUMBER && !field_is_made(field))
		proof->facts->packet_reach = KELP_MAX_PACKET;
	proof->facts->needs_run |= field->kind != FIELD_DATA && field->kind != FIELD_DATA_END;
}

static void check_element(struct proof *proof, const struct extent *extent)
{
	const struct map_def *def = map_of(proof->program, extent->pointer);

	check_within(proof, extent, 0, def->value_size);
	if (extent->access->writes && (def->is_constant || !map_def_is_writable(def)))
		REFUSE(proof, READ_ONLY, .extent = extent);
	if (extent->access->reads && !map_def_is_readable(def))
		REFUSE(proof, WRITE_ONLY, .extent = extent);
	if (def->lock_offset >= 0 && extent->begin < def->lock_offset + LOCK_SIZE &&
	    extent->end > def->lock_offset)
		REFUSE(proof, TOUCHES_LOCK, .extent = extent);
	if (map_def_touches_timer(def, extent->begin, extent->end))
		REFUSE(proof, TOUCHES_TIMER, .extent = extent);
}

static void check_stack(struct proof *proof, const struct state *state, const struct extent *extent)
{
	const struct frame *frame = state->frames[extent->pointer->index];
	s32 secret;

	check_within(proof, extent, frame_bottom(frame->layout), 0);
	if (!extent->access->helper || !extent->access->reads)
		return;
	secret = stack_find_secret(frame, (s32)extent->begin, (s32)extent->end);
	if (secret < extent->end)
		REFUSE(proof, LEAKS_ADDRESS, .extent = extent, .number = secret);
}

static void check_references(struct proof *proof, const struct extent *extent)
{
	const struct access *access = extent->access;
	const struct contents contents =
		contents_at(proof, extent->pointer, access->offset, access->size->scalar.wide.umax);

	if (contents.kind == CONTENTS_PLAIN)
		return;
	if (access->helper)
		REFUSE(proof, REFERENCE_IN_BUFFER, .extent = extent);
	if (access->reads && access->writes)
		REFUSE(proof, ATOMIC_ON_REFERENCE, .extent = extent);
	if (contents.kind == CONTENTS_MIXED)
		REFUSE(proof, SPLITS_REFERENCE, .extent = extent);
}

u32 region_size(const struct proof *proof, const struct value *pointer)
{
	if (pointer->kind == VALUE_ELEMENT)
		return map_of(proof->program, pointer)->value_size;
	if (pointer->kind == VALUE_OBJECT)
		return proof->program->object->classes.at[pointer->target].size;
	return pointer->target;
}

static void check_by_row(struct proof *proof, const struct extent *extent)
{
	const struct kind_row *row = &value_kinds[extent->pointer->kind];

	if (row->has_own_layout && proof->program->object->format == FORMAT_BUNDLE)
		REFUSE(proof, OTHER_LAYOUT, .extent = extent);
	check_within(proof, extent, -(s64)row->before, region_size(proof, extent->pointer));
	if (extent->access->writes && row->traits & KIND_READ_ONLY &&
	    (extent->begin < row->writable.begin || extent->end > row->writable.end ||
	     !row->writable.end))
		REFUSE(proof, READ_ONLY, .extent = extent);
	if (row->absent.end && extent->begin < row->absent.end && extent->end > row->absent.begin)
		REFUSE(proof, MEMBER_MAY_BE_ABSENT, .extent = extent);
}

/* Engines load stored fields through the pointer, but make up those that point into the packet. */
static bool fields_go_together(const struct proof *proof, s64 a, s64 b)
{
	return a == b || (!field_is_made(context_field(proof->program->type, a)) &&
			  !field_is_made(context_field(proof->program->type, b)));
}

void record_pointer(struct proof *proof, struct pointer_facts *facts, const struct value *pointer,
		    s64 begin, s64 end)
{
	const u32 region = value_kinds[pointer->kind].region;
	const bool names_map = (region & (REGION_MAP | REGION_MAP_VALUE)) && !pointer->index;
	const u32 map = names_map ? pointer->target : ANY_MAP;
	const bool is_first = !(facts->regions & region);

	if (facts->regions && ((facts->regions | region) & REGION_CONTEXT) &&
	    (is_first || !fields_go_together(proof, facts->begin, begin)) &&
	    !keep_chain_apart(proof))
		REFUSE(proof, FIELDS_DIFFER);
	facts->map = !facts->regions || facts->map == map ? map : ANY_MAP;
	facts->regions |= region;
	if (region & (REGION_MAP | REGION_MAP_VALUE))
		facts->maps |= map_bit(pointer->target);
	if (kind_has(pointer->kind, KIND_ALIASES))
		facts->maps = UINT64_MAX;
	if (region == REGION_STACK) {
		begin -= (s64)pointer->index * proof->facts->frame_stride;
		end -= (s64)pointer->index * proof->facts->frame_stride;
	}
	if (region & (REGION_STACK | REGION_CONTEXT) || facts->regions == REGION_MAP_VALUE) {
		facts->begin = (s32)(is_first ? begin : MIN(begin, facts->begin));
		facts->end = (s32)(is_first ? end : MAX(end, facts->end));
	}
}

/* The offset and the size of a buffer may be unable to be large at once. */
static void shorten(struct proof *proof, const struct state *state, struct extent *extent)
{
	const struct access *access = extent->access;
	const s64 end = deduce_sum(proof, state, extent->pointer, access->size, false);

	extent->end = MAX(MIN(extent->end, end + access->offset), extent->begin);
}

struct extent extent_of(struct proof *proof, const struct state *state, const struct access *access)
{
	const struct value *pointer = &state_frame(state)->at[access->reg];
	const struct range *offset = &pointer->scalar.wide;
	struct extent extent = { access, pointer, offset->smin + access->offset,
				 offset->smax + access->offset + access->size->scalar.wide.smax };

	if (access->helper && !scalar_is_constant(&access->size->scalar))
		shorten(proof, state, &extent);
	return extent;
}

void check_access(struct proof *proof, const struct state *state, const struct access *access,
		  struct pointer_facts *facts)
{
	const struct value *pointer = &state_frame(state)->at[access->reg];
	const struct guard_test *guard = bounds_guard(proof, access);
	struct extent extent = { .access = access, .pointer = pointer };

	if (unlikely(!value_points_to_memory(pointer) || pointer->may_be_null))
		refuse_value(proof, access->writes ? VERB_WRITES_THROUGH : VERB_READS_THROUGH,
			     access->reg, WANT_MEMORY);
	if (unlikely(!value_is_modest(pointer)))
		refuse_unbounded(proof, &extent);
	extent = extent_of(proof, state, access);
	if (unlikely(guard))
		extent.end = MIN(extent.end, guard->end);
	switch (pointer->kind) {
	case VALUE_STACK:
		check_stack(proof, state, &extent);
		break;
	case VALUE_PACKET:
		if (unlikely(pointer->index == EARLIER_PACKET))
			refuse_value(proof,
				     access->writes ? VERB_WRITES_THROUGH : VERB_READS_THROUGH,
				     access->reg, WANT_THIS_PACKET);
		check_packet(proof, state, &extent, guard);
		break;
	case VALUE_CONTEXT:
		check_context(proof, &extent);
		break;
	case VALUE_ELEMENT:
		check_element(proof, &extent);
		break;
	default:
		check_by_row(proof, &extent);
	}
	if (proof->program->object->classes.count)
		check_references(proof, &extent);
	record_pointer(proof, facts, pointer, extent.begin, extent.end);
}

void check_atomic(struct proof *proof, const struct value *pointer)
{
	const struct insn insn = *current_insn(proof);

	if (kind_has(pointer->kind, KIND_NO_ATOMICS))
		REFUSE(proof, NO_ATOMICS, .value = pointer);
	if (!value_is_aligned(pointer, insn.off, insn_bytes(insn)))
		REFUSE(proof, UNALIGNED_ATOMIC, .value = pointer, .number = insn_bytes(insn));
}
