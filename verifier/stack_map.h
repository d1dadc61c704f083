/*
 * What the collector must see of the running frames, at a call that may allocate.
 *
 * An engine copies each root's word into an array, in order, and copies the words
 * back after the call. Maps are in bytecode terms, so all engines share them.
 *
 * The map of a call in a shared frame lists that frame alone. Its callers' roots are
 * in the map of the call that led into it, and so on outwards.
 */
#pragma once

#include "base/types.h"

struct root {
	u8 depth; /* of its frame */
	bool is_slot;
	/*
	 * A slot of the verifier's, or a register: one of r6 to r9, or the r3
	 * that a caller has passed for its callback.
	 */
	u8 index;
	/*
	 * Any root may be 0, or point outside the heap. Otherwise an interior one
	 * points into an object or just past it, and any other is a value plus offset.
	 */
	bool is_interior;
	s32 offset;
	u16 word; /* where a slot is, counted down from the entry's r10 through all frames */
};

struct stack_map {
	u32 count;
	struct root *roots;
};
