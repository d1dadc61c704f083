/* The ways to open a program that uses the heap: each engine, checked or not, and the sandbox. */
#pragma once

#include "tests/support/handles.h"
#include "tests/support/test.h"

static const u32 modes[] = {
	KELP_IN_PROCESS,
	KELP_IN_PROCESS | KELP_CHECK_HEAP,
	KELP_IN_PROCESS | KELP_INTERPRET,
	KELP_IN_PROCESS | KELP_INTERPRET | KELP_CHECK_HEAP,
	0,
};

#define for_each_mode(mode) for (const u32 *mode = modes; mode < modes + ARRAY_SIZE(modes); mode++)
