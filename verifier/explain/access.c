/* Accesses that were refused, in words that depend on how they fail. */
#include "verifier/explain/explain.h"

const char *extent_in_words(const struct proof *proof, const struct extent *extent,
			    char text[PROBLEM_SIZE])
{
	const struct access *access = extent->access;
	const bool is_exact = scalar_is_constant(&extent->pointer->scalar) &&
			      scalar_is_constant(&access->size->scalar);
	char span[VALUE_TEXT_SIZE], region[VALUE_TEXT_SIZE];

	snprintf(text, PROBLEM_SIZE, "%s%s%s%s%s%s byte%s %s of %s",
		 access->helper ? access->helper->prefix : "",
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

void blame_bounds(struct proof *proof, const struct extent *extent)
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

void refuse_outside(struct proof *proof, const struct extent *extent, s64 begin, s64 end)
{
	char span[VALUE_TEXT_SIZE];

	blame_bounds(proof, extent);
	if (begin == end)
		refuse_extent(proof, extent, bounds_hint(extent), ", which is empty");
	refuse_extent(proof, extent, bounds_hint(extent), ", which has only bytes %s",
		      span_in_words(begin, end - 1, span));
}

void refuse_past_packet(struct proof *proof, const struct state *state, const struct extent *extent,
			s64 excess)
{
	const char *hint = proof->verifier->type->context_name ?
				   "compare the end of the access with data_end first: "
				   "if ((void *)(p + 1) > data_end) return ...;" :
				   "compare the end of the access with the length in r2 first";
	const struct value *size = extent->access->size;
	const s64 bytes = (s64)size->scalar.wide.umax;
	char span[VALUE_TEXT_SIZE];

	proof->refusal->is_past_packet = true;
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

void refuse_unbounded(struct proof *proof, const struct extent *extent)
{
	char region[VALUE_TEXT_SIZE];

	blame_bounds(proof, extent);
	refuse(proof, bounds_hint(extent), "%s %s at an offset that has no bound",
	       extent->access->writes ? "writes" : "reads",
	       region_in_words(proof->program, extent->pointer, region));
}

static _Noreturn void refuse_slot(struct proof *proof, const char *use, const struct value *value,
				  u32 class_id)
{
	const char *hint =
		"only nil and the start of an object can be kept; keep an offset beside it";
	char text[VALUE_TEXT_SIZE];

	if (value_is_number(value))
		hint = "a number never becomes a reference; kelp_int() makes a value of one";
	else if (value_is_managed(value))
		hint = "test its class with kelp_as() first, or declare the member a kelp_value";
	refusal_blame(proof, value);
	refuse(proof, hint, "%s %s where only %s%.128s may be", use,
	       value_in_words(proof->program, value, text),
	       class_id == CLS_VALUE ? "a " : "nil or an object of class ",
	       proof->program->object->classes.at[class_id].name);
}

void refuse_slot_store(struct proof *proof, const struct value *value, u32 class_id)
{
	refuse_slot(proof, "stores", value, class_id);
}

void refuse_record(struct proof *proof, const struct map_def *def, u32 at,
		   const struct value *value, u32 class_id)
{
	char use[PROBLEM_SIZE];

	snprintf(use, sizeof(use), "the value for map %.128s has at byte %u", def->name, at);
	refuse_slot(proof, use, value, class_id);
}
