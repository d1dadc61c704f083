/* A range of stack bytes, taken one slot at a time. */
#pragma once

#include "verifier/domain/state.h"

/* Some bytes of one slot. */
struct part {
	u32 place, at, bytes;
};

/* As much of @begin..@end as lies in the slot of @begin. */
static inline struct part first_part(const struct frame *frame, s32 begin, s32 end)
{
	const u32 slot = slot_in(frame->layout, begin), at = (u32)begin % SLOT_SIZE;

	return (struct part){ PLACE_SLOTS + slot, at, MIN(SLOT_SIZE - at, (u32)(end - begin)) };
}

static inline u8 byte_mask(struct part part)
{
	return (u8)((BIT(part.bytes) - 1) << part.at);
}
