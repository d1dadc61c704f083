/* The one check that every load, store and helper's buffer passes, and the facts that it leaves. */
#include "bytecode/abi/externs.h"
#include "bytecode/abi/map_kinds.h"
#include "verifier/check/check.h"
#include "verifier/managed/managed.h"
#include "verifier/relations/premise.h"
#include "verifier/step/step.h"

enum { LOCK_SIZE = 4 };

/* An access, once its pointer is known: at most it touches the bytes @begin..@end. */
struct extent {
	const struct access *access;
	const struct value *pointer;
	s64 begin, end;
};

/* "reads bytes 34..37 of the packet" */
static const char *extent_in_words(const struct proof *proof, const struct extent *extent,
				   char text[PROBLEM_SIZE])
{
	const struct access *access = extent->access;
	const bool is_exact = scalar_is_constant(&extent->pointer->scalar) &&
			      scalar_is_constant(&access->size->scalar);
	char span[VALUE_TEXT_SIZE], region[VALUE_TEXT_SIZE];

	snprintf(text, PROBLEM_SIZE, "%s%s%s%s%s%s byte%s %s of %s",
		 access->helper ? helper_prefix(access->helper) : "",
		 access->helper ? access->helper->name : "", access->helper ? "() " : "",
		 is_exact ? "" : "may ", access->writes ? "write" : "read", is_exact ? "s" : "",
		 extent->end - extent->begin > 1 ? "s" : "",
		 span_in_words(extent->begin, MAX(extent->end - 1, extent->begin), span),
		 region_in_words(proof->program, extent->pointer, region));
	return text;
}

#define refuse_extent(proof, extent, hint, format, ...)                                 \
	do {                                                                            \
		char text_[PROBLEM_SIZE];                                               \
		refuse(proof, hint, "%s" format, extent_in_words(proof, extent, text_), \
		       ##__VA_ARGS__);                                                  \
	} while (0)

/* Points at the comparison that last bounded the offset or the size, whichever varies. */
static void blame_bounds(struct proof *proof, const struct extent *extent)
{
	const struct value *size = extent->access->size;
	const struct value *varying = scalar_is_constant(&size->scalar) ? extent->pointer : size;

	refusal_blame(proof, extent->pointer->loop != NO_PC ? extent->pointer : size);
	if (!scalar_is_constant(&varying->scalar) && varying->site != NO_PC &&
	    insn_branches(proof->program->insns.at[varying->site]))
		refusal_note(proof, varying->site, "the check that falls short is here");
}

static const char *bounds_hint(const struct extent *extent)
{
	if (!scalar_is_constant(&extent->access->size->scalar))
		return "compare the size with the room that is left before the call";
	if (!scalar_is_constant(&extent->pointer->scalar))
		return "bound the index on both sides first, or mask it; an unsigned type saves one test";
	return "make the object larger, or the access smaller";
}

static void check_within(struct proof *proof, const struct extent *extent, s64 begin, s64 end)
{
	char span[VALUE_TEXT_SIZE];

	if (likely(extent->begin >= begin && extent->end <= end))
		return;
	blame_bounds(proof, extent);
	if (begin == end)
		refuse_extent(proof, extent, bounds_hint(extent), ", which is empty");
	refuse_extent(proof, extent, bounds_hint(extent), ", which has only bytes %s",
		      span_in_words(begin, end - 1, span));
}

static bool starts_in_metadata(const struct state *state, const struct extent *extent)
{
	const struct value *meta = &state->frames[0]->at[PLACE_META];
	s64 distance;

	if (!frame_has(state->frames[0], PLACE_META))
		return false;
	return extent->begin >= meta->scalar.wide.smax ||
	       (value_difference(extent->pointer, meta, &distance) &&
		distance + extent->access->offset >= 0);
}

static _Noreturn void refuse_past_packet(struct proof *proof, const struct state *state,
					 const struct extent *extent, s64 excess)
{
	const char *hint = proof->verifier->type->context_name ?
				   "compare the end of the access with data_end first: "
				   "if ((void *)(p + 1) > data_end) return ...;" :
				   "compare the end of the access with the length in r2 first";
	const struct value *size = extent->access->size;
	const s64 bytes = (s64)size->scalar.wide.umax;
	char span[VALUE_TEXT_SIZE];

	if (state->length_check != NO_PC)
		refusal_note(proof, state->length_check, "the check that falls short is here");
	blame_bounds(proof, extent);
	if (value_is_checked(extent->pointer) && scalar_is_constant(&size->scalar)) {
		if (extent->pointer->site != NO_PC && !value_follows_length(extent->pointer))
			refusal_note(proof, extent->pointer->site,
				     "the check that falls short is here");
		refuse(proof, hint,
		       "%s %lld byte%s at offset %s of the packet; %s%lld %s proved there",
		       extent->access->writes ? "writes" : "reads", (long long)bytes,
		       bytes == 1 ? "" : "s",
		       span_in_words(extent->begin, extent->end - bytes, span),
		       bytes > excess ? "only " : "", (long long)MAX(bytes - excess, 0),
		       bytes - excess == 1 ? "is" : "are");
	}
	if (!state->length.min)
		refuse_extent(proof, extent, hint, "; none are proved");
	refuse_extent(proof, extent, hint, "; only %u %s proved", state->length.min,
		      state->length.min == 1 ? "is" : "are");
}

static void check_packet(struct proof *proof, const struct state *state,
			 const struct extent *extent)
{
	const struct access *access = extent->access;
	const s64 excess = gap_of_sum(state, extent->pointer, access->size).max + access->offset;
	struct facts *facts = proof->facts;

	if (access->writes && !proof->verifier->type->writes_packet)
		refuse_extent(proof, extent, NULL, ", which a %s program may only read",
			      proof->verifier->type->name);
	if (extent->begin < 0 && !starts_in_metadata(state, extent)) {
		blame_bounds(proof, extent);
		refuse_extent(
			proof, extent,
			"check the offset against 0, or the packet's length before counting back from its end",
			", before its start");
	}
	if (excess > 0 &&
	    deduce_sum(proof, state, extent->pointer, access->size, true) + access->offset > 0)
		refuse_past_packet(proof, state, extent, excess);
	facts->packet_reach = MAX(facts->packet_reach, MIN(MAX(extent->end, 0), KELP_MAX_PACKET));
	facts->writes_packet |= access->writes;
}

static void check_context(struct proof *proof, const struct extent *extent)
{
	const struct context_field *field = context_field(proof->program->type, extent->begin);
	const s64 bytes = extent->end - extent->begin;

	if (extent->access->helper)
		refuse_extent(proof, extent, "copy the field to the stack first",
			      ", which is no buffer");
	if (!scalar_is_constant(&extent->pointer->scalar)) {
		refusal_blame(proof, extent->pointer);
		refuse_extent(proof, extent, NULL, ", which needs a constant offset");
	}
	if (!field)
		refuse_extent(proof, extent, "check that the program has the type that was meant",
			      ", where a %s program has no field", proof->verifier->type->name);
	if (extent->end > field->offset + field->size || extent->begin % bytes ||
	    (field->kind >= FIELD_DATA && bytes != field->size))
		refuse_extent(proof, extent, NULL, ", which does not fit the field %s",
			      field->name);
	if (extent->access->writes && field->kind != FIELD_WRITABLE)
		refuse_extent(proof, extent, NULL, ", but the field %s is read-only", field->name);
	proof->facts->needs_run |= field->kind != FIELD_DATA && field->kind != FIELD_DATA_END;
}

static void check_element(struct proof *proof, const struct extent *extent)
{
	const struct map_def *def = map_of(proof->program, extent->pointer);

	check_within(proof, extent, 0, def->value_size);
	if (extent->access->writes && (def->is_constant || !map_def_is_writable(def)))
		refuse_extent(proof, extent, NULL, ", which is read-only");
	if (extent->access->reads && !map_def_is_readable(def))
		refuse_extent(proof, extent, NULL, ", which is write-only");
	if (def->lock_offset >= 0 && extent->begin < def->lock_offset + LOCK_SIZE &&
	    extent->end > def->lock_offset) {
		refusal_blame(proof, extent->pointer);
		refuse_extent(proof, extent,
			      "only bpf_spin_lock() and bpf_spin_unlock() may touch it",
			      ", where its lock is");
	}
}

static void check_stack(struct proof *proof, const struct state *state, const struct extent *extent)
{
	const struct frame *frame = state->frames[extent->pointer->index];
	s32 secret;

	check_within(proof, extent, -FRAME_SIZE, 0);
	if (!extent->access->helper || !extent->access->reads)
		return;
	secret = stack_find_secret(frame, (s32)extent->begin, (s32)extent->end);
	if (secret < extent->end) {
		blame_bounds(proof, extent);
		refuse_extent(
			proof, extent,
			"keep pointers out of keys, values and events, and clear a structure before filling it",
			", and byte %d may be part of an address", secret);
	}
}

static void check_references(struct proof *proof, const struct extent *extent)
{
	const struct access *access = extent->access;
	const struct contents contents =
		contents_at(proof, extent->pointer, access->offset, access->size->scalar.wide.umax);

	if (contents.kind == CONTENTS_PLAIN)
		return;
	refusal_blame(proof, extent->pointer);
	if (access->helper)
		refuse_extent(proof, extent, "pass only the members that are numbers",
			      ", where a reference is");
	if (access->reads && access->writes)
		refuse_extent(proof, extent, "use a plain load and store",
			      " atomically, where a reference is");
	if (contents.kind == CONTENTS_MIXED)
		refuse_extent(
			proof, extent,
			"load and store a reference whole; in an array of structures with references, make their size a power of two",
			", which is neither plain data nor one whole reference of one class");
}

u32 region_size(const struct proof *proof, const struct value *pointer)
{
	if (pointer->kind == VALUE_ELEMENT)
		return map_of(proof->program, pointer)->value_size;
	if (pointer->kind == VALUE_OBJECT)
		return proof->program->object->classes.at[pointer->target].size;
	return pointer->target;
}

/* Engines load stored fields through the pointer, but make up those that point into the packet. */
static bool fields_go_together(const struct proof *proof, s64 a, s64 b)
{
	return a == b || (context_field(proof->program->type, a)->kind < FIELD_DATA &&
			  context_field(proof->program->type, b)->kind < FIELD_DATA);
}

void record_pointer(struct proof *proof, struct pointer_facts *facts, const struct value *pointer,
		    s64 begin, s64 end)
{
	static const u8 regions[] = {
		[VALUE_STACK] = REGION_STACK,
		[VALUE_CONTEXT] = REGION_CONTEXT,
		[VALUE_PACKET] = REGION_PACKET,
		[VALUE_ELEMENT] = REGION_MAP_VALUE,
		[VALUE_RESERVATION] = REGION_MEMORY,
		[VALUE_KEY] = REGION_MEMORY,
		[VALUE_OBJECT] = REGION_HEAP,
		[VALUE_SLICE] = REGION_HEAP,
		[VALUE_MAP] = REGION_MAP,
	};
	const u32 region = regions[pointer->kind];
	const bool names_map = (region & (REGION_MAP | REGION_MAP_VALUE)) && !pointer->index;
	const u32 map = names_map ? pointer->target : ANY_MAP;
	const bool is_first = !(facts->regions & region);

	if (facts->regions && ((facts->regions | region) & REGION_CONTEXT) &&
	    (is_first || !fields_go_together(proof, facts->begin, begin)) &&
	    !keep_chain_apart(proof))
		refuse(proof, "read the field into a variable on each path, before they meet",
		       "reaches one field of the context on one path, and something else on another");
	facts->map = !facts->regions || facts->map == map ? map : ANY_MAP;
	facts->regions |= region;
	if (region == REGION_STACK) {
		begin -= (s64)pointer->index * FRAME_SIZE;
		end -= (s64)pointer->index * FRAME_SIZE;
	}
	if (region & (REGION_STACK | REGION_CONTEXT)) {
		facts->begin = (s32)(is_first ? begin : MIN(begin, facts->begin));
		facts->end = (s32)(is_first ? end : MAX(end, facts->end));
	}
}

static _Noreturn void refuse_unbounded(struct proof *proof, const struct extent *extent)
{
	char region[VALUE_TEXT_SIZE];

	blame_bounds(proof, extent);
	refuse(proof, bounds_hint(extent), "%s %s at an offset that has no bound",
	       extent->access->writes ? "writes" : "reads",
	       region_in_words(proof->program, extent->pointer, region));
}

/* The offset and the size of a buffer may be unable to be large at once. */
static void shorten(struct proof *proof, const struct state *state, struct extent *extent)
{
	const struct access *access = extent->access;
	const s64 end = deduce_sum(proof, state, extent->pointer, access->size, false);

	extent->end = MAX(MIN(extent->end, end + access->offset), extent->begin);
}

const struct value *check_access(struct proof *proof, struct state *state,
				 const struct access *access, struct pointer_facts *facts)
{
	const struct value *pointer = read_closely(proof, state, access->reg);
	struct extent extent = { .access = access, .pointer = pointer };

	if (unlikely(!value_points_to_memory(pointer) || pointer->may_be_null))
		refuse_value(proof, access->writes ? "writes through" : "reads through",
			     access->reg, "a pointer to memory");
	if (unlikely(!value_is_modest(pointer)))
		refuse_unbounded(proof, &extent);
	extent.begin = pointer->scalar.wide.smin + access->offset;
	extent.end = pointer->scalar.wide.smax + access->offset + access->size->scalar.wide.smax;
	if (access->helper && !scalar_is_constant(&access->size->scalar))
		shorten(proof, state, &extent);
	switch (pointer->kind) {
	case VALUE_STACK:
		check_stack(proof, state, &extent);
		break;
	case VALUE_PACKET:
		if (unlikely(pointer->index == EARLIER_PACKET))
			refuse_value(proof, access->writes ? "writes through" : "reads through",
				     access->reg, "a pointer into this packet");
		check_packet(proof, state, &extent);
		break;
	case VALUE_CONTEXT:
		check_context(proof, &extent);
		break;
	case VALUE_ELEMENT:
		check_element(proof, &extent);
		break;
	default:
		check_within(proof, &extent, 0, region_size(proof, pointer));
		if (access->writes && pointer->kind == VALUE_KEY)
			refuse_extent(proof, &extent, NULL, ", which is read-only");
	}
	if (proof->program->object->classes.count)
		check_references(proof, &extent);
	record_pointer(proof, facts, pointer, extent.begin, extent.end);
	return pointer;
}
