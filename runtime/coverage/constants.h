/* Which registers and spills hold a constant on all paths. It is a guess, and not a proof. */
#pragma once

#include "runtime/coverage/marks.h"

/* The registers come first, and then a home for each 4 bytes of the stack. */
enum { REGISTER_HOMES = 16, HOMES = REGISTER_HOMES + FRAME_SIZE / 4 };

/* From the last on, a content stands for one constant. Those of common verdicts differ. */
enum { VARIES, SOME_CONSTANT, FIRST_CONSTANT };

struct contents {
	u8 of[HOMES];
};

static inline u8 content_of_constant(s32 value)
{
	return FIRST_CONSTANT + (u32)value % (UINT8_MAX - FIRST_CONSTANT);
}

static inline u32 home_of_slot(s16 offset)
{
	return REGISTER_HOMES + (u16)offset % FRAME_SIZE / 4;
}

/* Gives what holds before each conditional jump, or NULL where no path was found. */
struct contents **find_constants(const struct marked *function, struct arena *scratch);
