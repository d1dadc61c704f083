#pragma once

#include "base/types.h"

/* FNV-1a, going on from @digest. It tells inputs and events apart, and guards nothing. */
static inline u64 digest_bytes(u64 digest, const void *bytes, size_t size)
{
	digest ^= 0xcbf29ce484222325;
	for (size_t i = 0; i < size; i++)
		digest = (digest ^ ((const u8 *)bytes)[i]) * 0x100000001b3;
	return digest;
}
