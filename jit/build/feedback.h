/*
 * What a program has met so far, for compiling it again. It may come from a worker, so no number
 * in it is trusted: a wrong count costs only time, and a wrong byte is one that the host could
 * have written. Zeroed, a part says nothing.
 */
#pragma once

#include "base/types.h"

/* Of a sample of packets, over all frames. */
struct insn_profile {
	u32 runs;
	u32 jumps;	 /* of a conditional jump: the runs in which it was taken */
	u32 least, most; /* of an AND with a constant: the low halves of its results */
};

/* A map that nothing but the host can change. Code that relies on it must not run after a change.
 */
struct known_map {
	bool is_empty;	  /* a hash map or a prefix map */
	const u8 *values; /* or an array: a copy of all max_entries * stride bytes */
};

struct feedback {
	const struct insn_profile *insns; /* by pc, or NULL */
	const struct known_map *maps;	  /* as the object numbers them, or NULL */
};
