/*
 * Which words of a frame the slots of a state stand for. Both count down from r10.
 *
 * An ordinary frame has no layout: each word is the slot of the same number. A large frame has
 * more words than there are slots, so some are chosen, and POOLED_SLOT stands for all the rest
 * together. That slot is always absent, and a store can only add to what it may hold.
 */
#pragma once

#include "bytecode/insn.h"

enum {
	SLOT_SIZE = 8,
	SLOT_COUNT = FRAME_SIZE / SLOT_SIZE,
	POOLED_SLOT = SLOT_COUNT - 1,
};

struct frame_layout {
	u32 size;
	u16 words[SLOT_COUNT]; /* by slot; they rise, up to POOLED_SLOT */
	u8 slots[];	       /* by word */
};

/* The word that holds the byte at the negative @offset from r10. */
static inline u32 word_at(s64 offset)
{
	return (u32)(-offset - 1) / SLOT_SIZE;
}

static inline s32 word_offset(u32 word)
{
	return -(s32)(word + 1) * SLOT_SIZE;
}

/* The offset of the frame's lowest byte. */
static inline s32 frame_bottom(const struct frame_layout *layout)
{
	return unlikely(layout) ? -(s32)layout->size : -FRAME_SIZE;
}

static inline bool is_in_frame(const struct frame_layout *layout, s64 offset)
{
	return offset >= frame_bottom(layout) && offset < 0;
}

/* For an @offset in the frame. */
static inline u32 slot_in(const struct frame_layout *layout, s64 offset)
{
	return unlikely(layout) ? layout->slots[word_at(offset)] : word_at(offset);
}

/* Of POOLED_SLOT, this is one of its words. */
static inline u32 slot_word(const struct frame_layout *layout, u32 slot)
{
	return layout ? layout->words[slot] : slot;
}

static inline bool slot_is_pooled(const struct frame_layout *layout, u32 slot)
{
	return slot == POOLED_SLOT && layout;
}
