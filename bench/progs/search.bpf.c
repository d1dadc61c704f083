/* The offset just past the first "Host: " in the frame, or 0. */
#include "program.h"

static __always_inline __u32 search(struct cursor cursor)
{
	for (const __u8 *at = cursor.next; (void *)(at + 6) <= cursor.end; at++)
		if (at[0] == 'H' && at[1] == 'o' && at[2] == 's' && at[3] == 't' && at[4] == ':' &&
		    at[5] == ' ')
			return (__u32)((void *)(at + 6) - cursor.next);
	return 0;
}

PROGRAM(search)
