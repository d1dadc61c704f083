/* Values in the words of someone who wrote the program in C. */
#include "verifier/explain/explain.h"

const char *span_in_words(s64 first, s64 last, char text[VALUE_TEXT_SIZE])
{
	if (first == last)
		snprintf(text, VALUE_TEXT_SIZE, "%lld", (long long)first);
	else
		snprintf(text, VALUE_TEXT_SIZE, "%lld..%lld", (long long)first, (long long)last);
	return text;
}

const char *region_in_words(const struct program *program, const struct value *pointer,
			    char text[VALUE_TEXT_SIZE])
{
	const struct map_def *def;

	switch (pointer->kind) {
	case VALUE_STACK:
		return "the stack frame";
	case VALUE_CONTEXT:
		return "the context";
	case VALUE_PACKET:
		return pointer->index == EARLIER_PACKET ? "an earlier packet" : "the packet";
	case VALUE_RESERVATION:
		return "a ring reservation";
	case VALUE_OBJECT:
		snprintf(text, VALUE_TEXT_SIZE, "an object of class %.128s",
			 program->object->classes.at[pointer->target].name);
		return text;
	case VALUE_SLICE:
		return pointer->index ? "an element of an array" : "the checked part of an array";
	case VALUE_KEY:
		return "the callback's key";
	default:
		def = &program->object->maps.at[pointer->target];
		snprintf(text, VALUE_TEXT_SIZE, "%s%s%s %.128s",
			 pointer->kind == VALUE_ELEMENT && !def->is_section ? "a value of " : "",
			 pointer->index ? "a map in " : "", def->is_section ? "section" : "map",
			 def->name);
		return text;
	}
}

static const char *spoil_in_words(enum spoil spoil)
{
	static const char *const words[] = {
		[SPOIL_ARITHMETIC] = "a number computed from an address",
		[SPOIL_NULL_ARITHMETIC] = "computed from a pointer that may be null",
		[SPOIL_PART] = "made of bytes of an address",
		[SPOIL_MOVED] = "a packet pointer from before the packet may have moved",
		[SPOIL_RELEASED] = "a pointer into a ring reservation that has been released",
		[SPOIL_RETURNED] = "a pointer into a function that has returned",
		[SPOIL_MIXED] = "a different kind of thing on different paths",
		[SPOIL_UNMAPPED] =
			"a pointer that the collector could not follow, since it may lie outside its object or is a number on another path",
		[SPOIL_TAIL_CALL] = "a reference from before a tail call",
		[SPOIL_OLD_CONTEXT] = "the context of an earlier packet",
		[SPOIL_OLD_ELEMENT] =
			"a pointer to a map's value from before a sleep, which may since have been removed",
		[SPOIL_UNFROZEN] =
			"a pointer that a sleep could not keep, since it is another kind of thing on another path or its offset has no bound",
	};

	return words[spoil];
}

static const char *number_in_words(const struct scalar *scalar, char text[VALUE_TEXT_SIZE])
{
	char span[VALUE_TEXT_SIZE];

	if (!scalar_is_constant(scalar) && !scalar_within(scalar, -MODEST, MODEST))
		return "an unknown number";
	snprintf(text, VALUE_TEXT_SIZE, "%s %.64s",
		 scalar_is_constant(scalar) ? "the number" : "a number in",
		 span_in_words(scalar->wide.smin, scalar->wide.smax, span));
	return text;
}

const char *value_in_words(const struct program *program, const struct value *value,
			   char text[VALUE_TEXT_SIZE])
{
	char region[VALUE_TEXT_SIZE];

	switch (value->kind) {
	case VALUE_NUMBER:
		return number_in_words(&value->scalar, text);
	case VALUE_TAGGED:
		return value->target == TAGGED_INT ? "a tagged integer" : "a kelp_value";
	case VALUE_FUNCTION:
		return "a function";
	case VALUE_PACKET_LOW:
		return "the low half of a pointer into the packet";
	case VALUE_EITHER:
		return "an OR of pointers";
	case VALUE_SPOILED:
		return spoil_in_words(value->spoil);
	default:
		snprintf(text, VALUE_TEXT_SIZE, "%s%.160s%s%s",
			 value->kind == VALUE_MAP ? "" : "a pointer into ",
			 region_in_words(program, value, region),
			 value_is_modest(value) ? "" : " at an offset that has no bound",
			 value->may_be_null ? " or null" : "");
		return text;
	}
}
