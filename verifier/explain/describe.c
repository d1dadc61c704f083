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
	const char *noun = value_kinds[pointer->kind].noun;
	const struct map_def *def;

	switch (pointer->kind) {
	case VALUE_PACKET:
		return pointer->index == EARLIER_PACKET ? "an earlier packet" : noun;
	case VALUE_OBJECT:
		snprintf(text, VALUE_TEXT_SIZE, "an object of class %.128s",
			 program->object->classes.at[pointer->target].name);
		return text;
	case VALUE_SLICE:
		return pointer->index ? "an element of an array" : "the checked part of an array";
	case VALUE_ELEMENT:
	case VALUE_MAP:
		def = &program->object->maps.at[pointer->target];
		snprintf(text, VALUE_TEXT_SIZE, "%s%s%s %.128s",
			 pointer->kind == VALUE_ELEMENT && !def->is_section ? "a value of " : "",
			 pointer->index ? "a map in " : "", def->is_section ? "section" : "map",
			 def->name);
		return text;
	default:
		return noun;
	}
}

#define AS_RELEASED(id, one, ...) \
	[SPOIL_RELEASED_##id] = "a pointer into " one " that has been released",

static const char *spoil_in_words(enum spoil spoil)
{
	static const char *const words[] = {
		[SPOIL_ARITHMETIC] = "a number computed from an address",
		[SPOIL_NULL_ARITHMETIC] = "computed from a pointer that may be null",
		[SPOIL_PART] = "made of bytes of an address",
		[SPOIL_MOVED] = "a packet pointer from before the packet may have moved",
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
		RESOURCES(AS_RELEASED)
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

	if (value_is_number(value))
		return number_in_words(&value->scalar, text);
	if (value->kind == VALUE_SPOILED)
		return spoil_in_words(value->spoil);
	if (value->kind == VALUE_TAGGED && value->target == TAGGED_INT)
		return "a tagged integer";
	if (!value_kinds[value->kind].region)
		return value_kinds[value->kind].noun;
	snprintf(text, VALUE_TEXT_SIZE, "%s%.160s%s%s",
		 value_points_to_memory(value) ? "a pointer into " : "",
		 region_in_words(program, value, region),
		 value_is_modest(value) ? "" : " at an offset that has no bound",
		 value->may_be_null ? " or null" : "");
	return text;
}
