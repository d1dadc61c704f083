#include "bytecode/abi/classes.h"

#include <string.h>

const struct ref_run *refs_within(const ref_layout *refs, u64 begin, u64 end)
{
	const u32 first = vec_partition(run, refs, ref_run_end(run) <= begin);

	if (first == refs->count || MAX(refs->at[first].offset, begin) >= end)
		return NULL;
	return &refs->at[first];
}

void refs_clear(const ref_layout *refs, void *bytes, u32 offset, u32 size)
{
	const u32 end = offset + size;

	for (const struct ref_run *run = refs_within(refs, offset, end); run;
	     run = refs_within(refs, ref_run_end(run), end)) {
		const u32 first = MAX(run->offset, offset);

		memset((u8 *)bytes + (first - offset), 0, MIN(ref_run_end(run), end) - first);
	}
}

const char *builtin_class_name(enum class_id id)
{
	static const char *const names[CLS_FIRST_DECLARED] = {
		[CLS_VALUE] = "kelp_value",   [CLS_ARRAY] = "kelp_array",
		[CLS_BYTES] = "kelp_bytes",   [CLS_BIG] = "kelp_big",
		[CLS_DOUBLE] = "kelp_double",
	};

	return names[id];
}
