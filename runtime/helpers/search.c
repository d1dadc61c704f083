/* Searching for the strings of a set. */
#include "runtime/heap/externs.h"
#include "runtime/strings/set.h"

_Static_assert(sizeof(struct search) == SEARCH_SIZE, "the verifier proves all of a search");

/* A call may filter a stretch beyond its match, and moves what it keeps of the text. */
enum { FUEL_PER_SEARCH = 128, FUEL_PER_BYTE = 2 };

DEFINE_EXTERN(strings_find, set, state, data, size)
{
	struct search *search = as_pointer(state);
	const void *value = matcher_find(string_set_matcher(as_pointer(set)), search,
					 as_pointer(data), (u32)size);

	run_charge(instance, FUEL_PER_SEARCH + (u64)search->end * FUEL_PER_BYTE);
	return (uintptr_t)value;
}

DEFINE_EXTERN(strings_find_in_bytes, set, state, bytes, offset, size)
{
	const u64 length = header_of(bytes)->size, start = MIN(offset, length);

	return helper_kelp_strings_find(set, state, bytes + start, MIN(size, length - start), 0,
					instance);
}
