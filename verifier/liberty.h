/* Something that kelp has accepted and Linux would refuse. No engine goes by these. */
#pragma once

#include "base/types.h"

enum { MAX_LIBERTIES = 64 }; /* that are named for one program */

struct liberty {
	u32 pc;
	const char *name; /* as in docs/verifier.md */
	const char *problem, *hint;
};
