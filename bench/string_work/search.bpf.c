/* Counts the places where a string ends, in the pieces of many streams. */
#include <kelp_prog.h>

#include "search.h"

#define COUNTER(name, flags)                            \
	struct {                                        \
		__uint(type, KELP_MAP_TYPE_STRINGS);    \
		__uint(max_entries, 100000);            \
		__uint(map_flags, flags);               \
		__type(key, struct kelp_string);        \
		__type(value, __u32);                   \
	} name SEC(".maps");                            \
                                                        \
	SEC("xdp") int count_##name(struct xdp_md *ctx) \
	{                                               \
		return count(ctx, &name);               \
	}

static struct kelp_search searches[STREAMS];

static __always_inline int count(const struct xdp_md *ctx, void *set)
{
	const __u8 *const data_end = (void *)(long)ctx->data_end;
	const __u32 *stream = (void *)(long)ctx->data;
	const __u8 *const piece = (void *)(stream + 1);
	struct kelp_search *search;
	int matches = 0;
	__u64 size;

	if (piece > data_end)
		return 0;
	search = &searches[*stream % STREAMS];
	size = data_end - piece;
	for (__u64 at = 0; at < size && kelp_strings_find(set, search, piece + at, size - at);
	     at += search->end)
		matches++;
	return matches;
}

COUNTER(exact, 0)
COUNTER(any_case, KELP_F_NO_CASE)
