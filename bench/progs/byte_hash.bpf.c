/* The 32-bit FNV-1a hash of the whole frame. */
#include "program.h"

static __always_inline __u32 byte_hash(struct cursor cursor)
{
	__u32 hash = 0x811c9dc5;

	for (const __u8 *at = cursor.next; (void *)(at + 1) <= cursor.end; at++)
		hash = (hash ^ *at) * 0x01000193;
	return hash;
}

PROGRAM(byte_hash)
