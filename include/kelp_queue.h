/* SPDX-License-Identifier: MIT */
/* For programs: bytes on the heap that grow at the back and are taken from the front. */
#ifndef KELP_QUEUE_H
#define KELP_QUEUE_H

#include "kelp_prog.h"

enum { KELP_MAX_QUEUE = 1 << 24 };

/* Zeroed, it is empty. An empty one has no buffer. */
struct kelp_queue {
	struct kelp_bytes *bytes;
	__u32 start, length;
	__u32 kept; /* so many of the last bytes stay in the buffer, even once they are taken */
};

static __always_inline __u64 kelp_least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/* The queue's @size bytes at @offset, or NULL. @size must be a constant. */
static __always_inline void *kelp_queue_at(const struct kelp_queue *queue, __u64 offset, __u64 size)
{
	struct kelp_bytes *bytes = queue->bytes;

	if (!bytes || offset > queue->length || size > queue->length - offset)
		return NULL;
	return kelp_bytes_at(bytes, queue->start + offset, size);
}

/* Copies bytes out, and says whether they were all there. */
static __always_inline int kelp_queue_read(const struct kelp_queue *queue, __u64 offset, void *to,
					   __u64 size)
{
	const struct kelp_bytes *bytes = queue->bytes;

	return bytes && offset <= queue->length && size <= queue->length - offset &&
	       !kelp_bytes_read(bytes, queue->start + offset, to, size);
}

/* The bytes at the back that the buffer must hold. */
static __always_inline __u64 kelp_queue_held(const struct kelp_queue *queue)
{
	return queue->kept > queue->length ?
		       kelp_least(queue->kept, (__u64)queue->start + queue->length) :
		       queue->length;
}

/* Forgets up to @size bytes at the front. */
static __always_inline void kelp_queue_take(struct kelp_queue *queue, __u64 size)
{
	size = kelp_least(size, queue->length);
	queue->start += size;
	queue->length -= size;
	if (!queue->length && !queue->kept) {
		queue->bytes = NULL;
		queue->start = 0;
	}
}

/* Moves to a buffer with room for @size more bytes, and as many again as it holds. */
static __attribute__((noinline, unused)) struct kelp_bytes *
kelp_queue_move(struct kelp_queue *queue, __u64 size)
{
	const __u64 held = kelp_queue_held(queue);
	struct kelp_bytes *bytes, *old;

	if (size > KELP_MAX_QUEUE - held)
		return NULL;
	bytes = kelp_new_bytes(kelp_least(2 * held + size, KELP_MAX_QUEUE));
	if (!bytes)
		return NULL;
	old = queue->bytes;
	if (old)
		kelp_bytes_copy(bytes, 0, old, (__u64)queue->start + queue->length - held, held);
	queue->bytes = bytes;
	queue->start = held - queue->length;
	return bytes;
}

static __always_inline int kelp_queue_has_room(const struct kelp_queue *queue, __u64 size)
{
	const struct kelp_bytes *bytes = queue->bytes;

	return bytes && (__u64)queue->start + queue->length + size <= kelp_bytes_length(bytes);
}

/* Makes room for @size more bytes, and returns what holds them; NULL at a limit. */
static __always_inline struct kelp_bytes *kelp_queue_reserve(struct kelp_queue *queue, __u64 size)
{
	return kelp_queue_has_room(queue, size) ? queue->bytes : kelp_queue_move(queue, size);
}

/* Adds the @size bytes at @offset in @from, and says whether it could. */
static __always_inline int kelp_queue_add(struct kelp_queue *queue, const struct kelp_bytes *from,
					  __u64 offset, __u64 size)
{
	struct kelp_bytes *bytes;

	if (!size)
		return 1;
	bytes = kelp_queue_reserve(queue, size);
	if (!bytes || !from ||
	    kelp_bytes_copy(bytes, queue->start + queue->length, from, offset, size))
		return 0;
	queue->length += size;
	return 1;
}

/* No byte behind a queue's back has ever been written. */
static __always_inline int kelp_queue_add_zeros(struct kelp_queue *queue, __u64 size)
{
	if (!kelp_queue_reserve(queue, size))
		return 0;
	queue->length += size;
	return 1;
}

/* Gives up a buffer that has become far too large. */
static __always_inline void kelp_queue_fit(struct kelp_queue *queue)
{
	enum { SLACK = 4096 };
	const struct kelp_bytes *bytes;

	kelp_queue_take(queue, 0);
	bytes = queue->bytes;
	if (bytes && kelp_bytes_length(bytes) > 8 * kelp_queue_held(queue) + SLACK)
		kelp_queue_move(queue, 0);
}

#endif
