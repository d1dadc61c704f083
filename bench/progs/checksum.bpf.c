/* The Internet checksum of the whole frame. */
#include "program.h"

static __always_inline __u32 checksum(struct cursor cursor)
{
	const __u16 *word = cursor.next;
	__u32 sum = 0;

	for (; (void *)(word + 1) <= cursor.end; word++)
		sum += *word;
	if ((void *)word + 1 <= cursor.end)
		sum += *(const __u8 *)word;
	sum = (sum & 0xffff) + (sum >> 16);
	return (__u16) ~(sum + (sum >> 16));
}

PROGRAM(checksum)
