#include "cli/mutator/sequence.h"

/* Jobs keep their inputs in this form, so a change to it would spoil them. */
struct __attribute__((packed)) step_header {
	u16 len, copies;
	u64 gap_ns;
};

_Static_assert(sizeof(struct step_header) == STEP_HEADER_SIZE, "the size is public");

void sequence_decode(struct sequence *sequence, const u8 *bytes, size_t size, u32 least_len)
{
	u64 time_left = MAX_SPAN_NS;
	u32 packets_left = MAX_PACKETS;
	struct step_header header;

	sequence->count = 0;
	while (size >= sizeof(header) && packets_left && sequence->count < MAX_STEPS) {
		struct step *step = &sequence->steps[sequence->count++];
		struct frame *frame = &step->frame;

		memcpy(&header, bytes, sizeof(header));
		frame->len = (u32)MIN(header.len % (MAX_FRAME + 1U), size - sizeof(header));
		memcpy(frame->bytes, bytes + sizeof(header), frame->len);
		bytes += sizeof(header) + frame->len;
		size -= sizeof(header) + frame->len;
		if (frame->len < least_len)
			frame_insert(frame, frame->len, least_len - frame->len);
		/* A number that is changed blindly should seldom make a slow input. */
		step->copies = header.copies && header.copies <= MAX_COPIES ? header.copies : 1;
		step->copies = MIN(step->copies, packets_left);
		step->gap_ns = header.gap_ns % (time_left / step->copies + 1);
		packets_left -= step->copies;
		time_left -= step->gap_ns * step->copies;
	}
}

size_t sequence_encode(const struct sequence *sequence, u8 bytes[MAX_ENCODED])
{
	u8 *end = bytes;

	for (u32 i = 0; i < sequence->count; i++) {
		const struct step *step = &sequence->steps[i];
		const struct step_header header = { (u16)step->frame.len, (u16)step->copies,
						    step->gap_ns };

		end = mempcpy(end, &header, sizeof(header));
		end = mempcpy(end, step->frame.bytes, step->frame.len);
	}
	return end - bytes;
}

/* Most frames fill little of their room. */
static void copy_step(struct step *to, const struct step *from)
{
	memmove(to, from, offsetof(struct step, frame.bytes) + from->frame.len);
}

void sequence_copy(struct sequence *to, const struct sequence *from)
{
	to->count = from->count;
	for (u32 i = 0; i < from->count; i++)
		copy_step(&to->steps[i], &from->steps[i]);
}

struct step *sequence_insert(struct sequence *sequence, u32 at, const struct step *step)
{
	struct step held; /* since it may be one of those that move */

	if (sequence->count == MAX_STEPS)
		return NULL;
	copy_step(&held, step);
	for (u32 i = sequence->count++; i > at; i--)
		copy_step(&sequence->steps[i], &sequence->steps[i - 1]);
	copy_step(&sequence->steps[at], &held);
	return &sequence->steps[at];
}

void sequence_remove(struct sequence *sequence, u32 at, u32 count)
{
	sequence->count -= count;
	for (u32 i = at; i < sequence->count; i++)
		copy_step(&sequence->steps[i], &sequence->steps[i + count]);
}

u8 *frame_insert(struct frame *frame, u32 at, u32 size)
{
	if (at > frame->len || size > MAX_FRAME - frame->len)
		return NULL;
	memmove(frame->bytes + at + size, frame->bytes + at, frame->len - at);
	frame->len += size;
	return memset(frame->bytes + at, 0, size);
}

void frame_append(struct frame *frame, const void *bytes, u32 size)
{
	size = MIN(size, MAX_FRAME - frame->len);
	memcpy(frame->bytes + frame->len, bytes, size);
	frame->len += size;
}

void frame_cut(struct frame *frame, u32 at, u32 size)
{
	if (at >= frame->len)
		return;
	size = MIN(size, frame->len - at);
	frame->len -= size;
	memmove(frame->bytes + at, frame->bytes + at + size, frame->len - at);
}

void frame_write(struct frame *frame, u32 at, const void *bytes, u32 size)
{
	if (at < frame->len)
		memmove(frame->bytes + at, bytes, MIN(size, frame->len - at));
}

u64 frame_get(const struct frame *frame, u32 at, u32 size)
{
	u64 value = 0;

	for (u32 i = at; i < at + size; i++)
		value = value << 8 | (i < frame->len ? frame->bytes[i] : 0);
	return value;
}

void frame_put(struct frame *frame, u32 at, u32 size, u64 value)
{
	for (u32 i = at + size; i-- > at; value >>= 8)
		if (i < frame->len)
			frame->bytes[i] = (u8)value;
}
