/* Bit sets as plain arrays of words; the caller knows the size. */
#pragma once

#include "base/types.h"

#define BITSET_WORDS(bits) (((bits) + 63) / 64)

static inline bool bitset_has(const u64 *set, size_t bit)
{
	return set[bit / 64] >> (bit % 64) & 1;
}

static inline void bitset_add(u64 *set, size_t bit)
{
	set[bit / 64] |= BIT(bit % 64);
}

/* Visits the set bits of one word, lowest first. */
#define for_each_bit(bit, word)                                            \
	for (u64 bit##_rest = (word), bit = 0;                             \
	     bit##_rest && (bit = (u64)__builtin_ctzll(bit##_rest), true); \
	     bit##_rest &= bit##_rest - 1)
