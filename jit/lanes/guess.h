/* Guessing where a computed address lies in most packets. The code that uses a guess checks it. */
#pragma once

#include "jit/ir/ir.h"

enum { MOST_GUESSES = 4 };

struct guesses {
	u32 count; /* 0 if there is no telling */
	u32 at[MOST_GUESSES];
};

/*
 * The offsets of @address, if each masked value that it comes from is as the traffic has had it,
 * or else is the length of an IPv4 header without options.
 */
struct guesses usual_offsets(const struct node *address);
