/* SipHash-2-4 (Aumasson and Bernstein, 2012) of a message of whole little-endian words. */
#pragma once

#include "base/types.h"

static inline u64 siphash_rotate(u64 word, unsigned bits)
{
	return word << bits | word >> (64 - bits);
}

static inline void siphash_rounds(u64 v[4], unsigned count)
{
	while (count--) {
		v[0] += v[1];
		v[2] += v[3];
		v[1] = siphash_rotate(v[1], 13) ^ v[0];
		v[3] = siphash_rotate(v[3], 16) ^ v[2];
		v[0] = siphash_rotate(v[0], 32) + v[3];
		v[2] += v[1];
		v[1] = siphash_rotate(v[1], 17) ^ v[2];
		v[3] = siphash_rotate(v[3], 21) ^ v[0];
		v[2] = siphash_rotate(v[2], 32);
	}
}

static inline u64 siphash_words(u64 key0, u64 key1, const u64 *words, size_t count)
{
	u64 v[4] = { key0 ^ 0x736f6d6570736575, key1 ^ 0x646f72616e646f6d,
		     key0 ^ 0x6c7967656e657261, key1 ^ 0x7465646279746573 };

	for (size_t i = 0; i <= count; i++) {
		const u64 word = i < count ? words[i] : (u64)(count * sizeof(u64)) << 56;

		v[3] ^= word;
		siphash_rounds(v, 2);
		v[0] ^= word;
	}
	v[2] ^= 0xff;
	siphash_rounds(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}
