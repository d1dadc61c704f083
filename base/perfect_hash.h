/*
 * A perfect hash of constant keys: each has a slot of its own, so a lookup is one comparison and
 * needs no branch (Belazzougui and others, "Hash, displace, and compress").
 *
 * In 32-bit arithmetic, with fold(x, i) = x ^ x >> (FOLD_SHIFT + i):
 *
 *	digest = the last word ^ fold(word i * word_multiplier, i), for each earlier word i
 *	bucket = the top bucket_bits of digest * bucket_multiplier
 *	slot   = the top slot_bits of digest * slot_multiplier ^ displacements[bucket]
 */
#pragma once

#include "base/arena.h"

enum { FOLD_SHIFT = 14 };

struct perfect_hash {
	u32 word_multiplier, bucket_multiplier, slot_multiplier;
	u32 bucket_bits; /* 0 for a few keys, which get room enough to need no displacement */
	u32 slot_bits;
	u32 *displacements;
	u32 *slots; /* the keys; a vacant slot repeats one that belongs elsewhere */
};

/*
 * @keys are @count different keys of @words words each, and there is at least one. They always
 * get the same hash, or in rare cases none.
 */
bool perfect_hash_build(struct arena *arena, struct perfect_hash *hash, const u32 *keys, u32 count,
			u32 words);
