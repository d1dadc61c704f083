#include "bytecode/abi/host_helpers.h"
#include "runtime/helpers/helpers.h"

/* The verifier has bounded the sum of the buffers' sizes. */
static u64 call_host(struct instance *instance, u32 index, const u64 args[ARG_COUNT])
{
	const enum helper_arg *kinds = instance->object->host_helpers.at[index].args;
	const struct host_line *line = &instance->options.host;
	struct host_call *call = line->message;
	u32 offsets[ARG_COUNT], size = 0;

	for (u32 i = 0; i < ARG_COUNT; i++)
		call->args[i] =
			kinds[i] == ARG_NUMBER || kinds[i] == ARG_SIZE_OR_ZERO ? args[i] : 0;
	for (u32 i = 0; i + 1 < ARG_COUNT; i++) {
		offsets[i] = size;
		if (kinds[i] == ARG_READ && args[i + 1])
			memcpy(call->bytes + size, as_pointer(args[i]), args[i + 1]);
		if (kinds[i + 1] == ARG_SIZE_OR_ZERO)
			size += host_buffer_space(args[i + 1]);
	}
	call->helper = index;
	call->size = size;
	line->ring(line->owner);
	for (u32 i = 0; i + 1 < ARG_COUNT; i++)
		if (kinds[i] == ARG_FILL && args[i + 1])
			memcpy(as_pointer(args[i]), call->bytes + offsets[i], args[i + 1]);
	return call->result;
}

/* A helper_fn has no argument to spare for the index, so each index has a function. */
#define EIGHT(X, high) \
	X(high, 0) X(high, 1) X(high, 2) X(high, 3) X(high, 4) X(high, 5) X(high, 6) X(high, 7)
#define EACH_INDEX(X) EIGHT(X, 0) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3)

#define AS_FUNCTION(high, low)                                                                   \
	static DEFINE_HELPER(host_##high##low, r1, r2, r3, r4, r5)                               \
	{                                                                                        \
		return call_host(instance, 8 * high + low, (const u64[]){ r1, r2, r3, r4, r5 }); \
	}
#define AS_ENTRY(high, low) helper_host_##high##low,

EACH_INDEX(AS_FUNCTION)

helper_fn *host_helper_function(const struct helper *helper)
{
	static helper_fn *const functions[] = { EACH_INDEX(AS_ENTRY) };

	_Static_assert(ARRAY_SIZE(functions) == KELP_MAX_HELPERS, "one for each");
	return functions[helper->id - FIRST_HOST_HELPER];
}
