/*
 * cli/mutator/: making and changing the inputs of `kelp fuzz`. It is linked into the command, and
 * also alone into the plugin that afl-fuzz loads, so it may call nothing but the C library.
 *
 * An input is a sequence of packets with their times. Any bytes at all decode to one.
 */
#pragma once

#include "base/types.h"

enum {
	MAX_FRAME = 2048,
	MAX_STEPS = 64,
	MAX_COPIES = 1100,
	MAX_PACKETS = 2048, /* of a sequence, copies included */
	STEP_HEADER_SIZE = 12,
	MAX_ENCODED = MAX_STEPS * (STEP_HEADER_SIZE + MAX_FRAME),
};

#define SECOND_NS 1000000000ULL
#define HOUR_NS (3600 * SECOND_NS)
/* No sequence lasts longer. It outlasts Linux's timeout for a connection. */
#define MAX_SPAN_NS (6 * 24 * HOUR_NS)

struct frame {
	u32 len;
	u8 bytes[MAX_FRAME];
};

/* Each of the copies comes a gap after the packet before it. */
struct step {
	u64 gap_ns;
	u32 copies;
	struct frame frame;
};

struct sequence {
	u32 count;
	struct step steps[MAX_STEPS];
};

/* The result is within all the limits above. Frames shorter than @least_len are padded. */
void sequence_decode(struct sequence *sequence, const u8 *bytes, size_t size, u32 least_len);
size_t sequence_encode(const struct sequence *sequence, u8 bytes[MAX_ENCODED]);

void sequence_copy(struct sequence *to, const struct sequence *from);

/* Puts a copy of @step before place @at, and returns it. NULL if the sequence is full. */
struct step *sequence_insert(struct sequence *sequence, u32 at, const struct step *step);
void sequence_remove(struct sequence *sequence, u32 at, u32 count);

/* Opens a gap of zeros at @at, and returns it. NULL if that is past the end, or does not fit. */
u8 *frame_insert(struct frame *frame, u32 at, u32 size);

/* These do as much as fits. */
void frame_append(struct frame *frame, const void *bytes, u32 size);
#define APPEND(frame, literal) frame_append(frame, literal, sizeof(literal) - 1)
void frame_cut(struct frame *frame, u32 at, u32 size);
void frame_write(struct frame *frame, u32 at, const void *bytes, u32 size);

/* Big-endian numbers of up to 8 bytes. What lies past the end reads as 0, and is not written. */
u64 frame_get(const struct frame *frame, u32 at, u32 size);
void frame_put(struct frame *frame, u32 at, u32 size, u64 value);
