/* The quartiles of the frame's first 24 halfwords, by an insertion sort on the stack. */
#include "program.h"

enum { COUNT = 24 };

static __always_inline __u32 sort(struct cursor cursor)
{
	const __u16 *words = take(&cursor, COUNT * sizeof(*words));
	__u32 sorted[COUNT];

	if (!words)
		return 0;
	for (__u64 i = 0; i < COUNT; i++) {
		const __u32 word = words[i];
		__u64 place = i;

		for (; place && sorted[place - 1] > word; place--)
			sorted[place] = sorted[place - 1];
		sorted[place] = word;
	}
	return sorted[COUNT / 4] << 16 | sorted[COUNT * 3 / 4];
}

PROGRAM(sort)
