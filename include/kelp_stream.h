/* SPDX-License-Identifier: MIT */
/*
 * For flow programs: the bytes that one side of a TCP connection sends, in order,
 * however its segments are repeated, overlapped and reordered.
 *
 * A byte that is in order never changes. Among segments that wait behind a gap, the
 * one that starts earliest wins. The stream starts after the SYN, or if the flow has
 * shown none, at its first data.
 */
#ifndef KELP_STREAM_H
#define KELP_STREAM_H

#include "kelp_prog.h"

enum kelp_side { KELP_CLIENT, KELP_SERVER }; /* as kelp_direction() gives them */

/* Bytes that grow at the back and are taken from the front. Zeroed, it is empty. */
struct kelp_queue {
	struct kelp_bytes *bytes;
	__u32 start, length;
};

struct kelp_segment {
	struct kelp_segment *next;
	struct kelp_bytes *bytes;
	__u32 sequence, length;
};

struct kelp_stream {
	struct kelp_queue ready;
	struct kelp_segment *waiting; /* by sequence number */
	__u32 sequence;		      /* of the byte after those that are ready */
	__u32 waiting_cost, limit;
	__u8 side, has_started;
	__u8 is_broken; /* it has had to leave bytes out, and takes no more */
};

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

/* Forgets up to @size bytes at the front. */
static __always_inline void kelp_queue_take(struct kelp_queue *queue, __u64 size)
{
	if (size < queue->length) {
		queue->start += size;
		queue->length -= size;
	} else {
		queue->start = queue->length = 0;
	}
}

/* Makes room for @size more bytes, and returns what holds them; NULL at the heap's limit. */
static __always_inline struct kelp_bytes *kelp_queue_reserve(struct kelp_queue *queue, __u64 size)
{
	struct kelp_bytes *bytes = queue->bytes, *old;

	if (bytes && (__u64)queue->start + queue->length + size <= kelp_bytes_length(bytes))
		return bytes;
	bytes = kelp_new_bytes(2 * (__u64)queue->length + size);
	if (!bytes)
		return NULL;
	old = queue->bytes;
	if (old)
		kelp_bytes_copy(bytes, 0, old, queue->start, queue->length);
	queue->bytes = bytes;
	queue->start = 0;
	return bytes;
}

/* Adds the @size bytes at @offset in @from, and says whether it could. */
static __always_inline int kelp_queue_add(struct kelp_queue *queue, const struct kelp_bytes *from,
					  __u64 offset, __u64 size)
{
	struct kelp_bytes *bytes = kelp_queue_reserve(queue, size);

	if (!bytes || !from ||
	    kelp_bytes_copy(bytes, queue->start + queue->length, from, offset, size))
		return 0;
	queue->length += size;
	return 1;
}

/* A stream that holds up to @limit bytes, ready or waiting; NULL at the heap's limit. */
static __always_inline struct kelp_stream *kelp_stream_new(enum kelp_side side, __u32 limit)
{
	struct kelp_stream *stream = kelp_new(struct kelp_stream);

	if (stream) {
		stream->side = side;
		stream->limit = limit;
	}
	return stream;
}

struct kelp_tcp {
	__be16 source, destination;
	__be32 sequence, acknowledged;
	__u8 reserved : 4, words : 4;
	__u8 flags;
	__be16 window, checksum, urgent;
} __attribute__((packed));

enum { KELP_TCP_FIN = 1, KELP_TCP_SYN = 2, KELP_TCP_RST = 4, KELP_TCP_ACK = 16 };

/* The packet's TCP header, or NULL. */
static __always_inline const struct kelp_tcp *kelp_tcp_header(const struct xdp_md *ctx)
{
	const __u64 protocol = kelp_protocol(), offset = kelp_transport_offset();
	const struct kelp_tcp *tcp = (void *)(long)ctx->data + offset;

	if (protocol != 6 || !offset || (void *)(tcp + 1) > (void *)(long)ctx->data_end)
		return NULL;
	return tcp;
}

/* What a waiting segment costs beyond its bytes. It keeps the list short. */
enum { KELP_SEGMENT_COST = 128 };

/* Part of the packet's payload, at its place in the stream. */
struct kelp_payload {
	__u64 offset, length;
	__u32 sequence;
};

static __always_inline int kelp_payload_copy(const struct kelp_payload *payload,
					     const struct xdp_md *ctx, struct kelp_bytes *to,
					     __u64 offset)
{
	const void *from = (void *)(long)ctx->data + (payload->offset & 0xfffffff);
	__u64 length = payload->length & 0xfffffff;

	/* Keeps clang from testing one copy of the length and passing another. */
	asm volatile("" : "+r"(length));
	return to && from + length <= (void *)(long)ctx->data_end &&
	       !kelp_bytes_write(to, offset, from, length);
}

static __attribute__((noinline, unused)) int
kelp_stream_postpone(struct kelp_stream *stream, const struct xdp_md *ctx,
		     const struct kelp_payload *payload)
{
	struct kelp_segment *before = NULL, *after = stream->waiting, *segment;

	for (; after && (__s32)(after->sequence - payload->sequence) <= 0; after = after->next) {
		if ((__s32)(after->sequence + after->length - payload->sequence -
			    payload->length) >= 0)
			return 1;
		before = after;
	}
	segment = kelp_new(struct kelp_segment);
	if (!segment)
		return 0;
	segment->bytes = kelp_new_bytes(payload->length);
	if (!kelp_payload_copy(payload, ctx, segment->bytes, 0))
		return 0;
	segment->sequence = payload->sequence;
	segment->length = payload->length;
	segment->next = after;
	if (before)
		before->next = segment;
	else
		stream->waiting = segment;
	stream->waiting_cost += payload->length + KELP_SEGMENT_COST;
	return 1;
}

static __attribute__((noinline, unused)) int kelp_stream_append(struct kelp_stream *stream,
								const struct xdp_md *ctx,
								const struct kelp_payload *payload)
{
	struct kelp_queue *ready = &stream->ready;
	struct kelp_bytes *bytes = kelp_queue_reserve(ready, payload->length);
	struct kelp_segment *segment;

	if (!kelp_payload_copy(payload, ctx, bytes, ready->start + ready->length))
		return 0;
	ready->length += payload->length;
	stream->sequence += payload->length;
	while ((segment = stream->waiting) && (__s32)(stream->sequence - segment->sequence) >= 0) {
		const __u32 known = stream->sequence - segment->sequence;

		if (known < segment->length) {
			if (!kelp_queue_add(ready, segment->bytes, known, segment->length - known))
				return 0;
			stream->sequence += segment->length - known;
		}
		stream->waiting = segment->next;
		stream->waiting_cost -= segment->length + KELP_SEGMENT_COST;
	}
	return 1;
}

static __always_inline void kelp_stream_start(struct kelp_stream *stream, __u32 sequence)
{
	if (!stream->has_started)
		stream->sequence = sequence;
	stream->has_started = 1;
}

/* Finds the part of the packet that is news to the stream, and says whether there is any. */
static __always_inline int kelp_stream_find(struct kelp_stream *stream, const struct xdp_md *ctx,
					    struct kelp_payload *payload)
{
	const struct kelp_tcp *tcp = kelp_tcp_header(ctx);
	const __u32 end = kelp_datagram_end(), accepts = KELP_TCP_SYN | KELP_TCP_ACK;
	__s32 known;

	if (!tcp || tcp->words < sizeof(*tcp) / 4 || tcp->flags & KELP_TCP_RST)
		return 0;
	if (kelp_direction() != stream->side) {
		if ((tcp->flags & accepts) == accepts)
			kelp_stream_start(stream, bpf_ntohl(tcp->acknowledged));
		return 0;
	}
	payload->offset = kelp_transport_offset() + tcp->words * 4;
	payload->sequence = bpf_ntohl(tcp->sequence);
	if (tcp->flags & KELP_TCP_SYN)
		kelp_stream_start(stream, ++payload->sequence);
	if (payload->offset >= end)
		return 0;
	kelp_stream_start(stream, payload->sequence);
	known = stream->sequence - payload->sequence;
	if (known > 0) {
		payload->offset += known;
		payload->sequence += known;
	}
	payload->length = end - payload->offset;
	return payload->offset < end;
}

/* Takes any packet of the flow, unchanged. Returns 0 once the stream is broken. */
static __attribute__((noinline, unused)) int kelp_stream_add(struct kelp_stream *stream,
							     const struct xdp_md *ctx)
{
	struct kelp_payload payload = { 0 };

	if (stream->is_broken || !kelp_stream_find(stream, ctx, &payload))
		return !stream->is_broken;
	if ((__u64)stream->ready.length + stream->waiting_cost + payload.length > stream->limit)
		stream->is_broken = 1;
	else if (payload.sequence == stream->sequence)
		stream->is_broken = !kelp_stream_append(stream, ctx, &payload);
	else
		stream->is_broken = !kelp_stream_postpone(stream, ctx, &payload);
	return !stream->is_broken;
}

/*
 * Sleeps until @size bytes are ready, and gives @verdict to each packet that it sleeps
 * on. Returns 0 if the flow ends or the stream breaks first.
 */
static __attribute__((noinline, unused)) int kelp_stream_await(struct kelp_stream *stream,
							       __u64 size, __u32 verdict)
{
	while (stream->ready.length < size) {
		const struct xdp_md *ctx = stream->is_broken ? NULL : kelp_next(verdict);

		if (!ctx)
			return 0;
		kelp_stream_add(stream, ctx);
	}
	return 1;
}

#endif
