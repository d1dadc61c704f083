/* SPDX-License-Identifier: MIT */
/*
 * For flow programs: the bytes that one side of a TCP connection sends, in order,
 * however its segments are repeated, overlapped, reordered and fragmented.
 *
 * A byte that is in order never changes. Among segments that wait behind a gap, the
 * one that starts earliest wins. The stream starts after the SYN, or if the flow has
 * shown none, at its first data.
 */
#ifndef KELP_STREAM_H
#define KELP_STREAM_H

#include "kelp_queue.h"
#include "kelp_segments.h"

struct kelp_stream {
	struct kelp_queue ready; /* it keeps what is not acknowledged, to compare copies with */
	struct kelp_segment *waiting;
	__u32 sequence; /* of the byte after those that are ready */
	__u32 waiting_bytes, limit;
	__u32 acknowledged;
	__u32 cut_end;	     /* a snap length has cut off the bytes from sequence up to this */
	__u32 forgotten_end; /* with has_forgotten: of bytes that ready could not keep */
	__u32 hole;	     /* how many bytes are certain to be missing at sequence */
	__u32 conflicts;     /* packets that disagreed with earlier ones */
	__u8 side, has_started, is_acknowledged, has_forgotten;
	__u8 has_urgent; /* some receivers take an urgent byte out of the stream, which keeps it */
	__u8 is_broken;	 /* by a hole or a limit: it takes no more */
};

/* What is kept for comparing while the peer is silent, or the heap is half full. */
enum { KELP_LEAST_KEPT = 4096 };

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

static __always_inline void kelp_stream_break(struct kelp_stream *stream)
{
	stream->is_broken = 1;
	kelp_count_stream(KELP_BROKEN);
}

static __always_inline void kelp_stream_break_at_hole(struct kelp_stream *stream, __u32 size)
{
	if (!size)
		return;
	stream->hole = size;
	kelp_count_stream(KELP_HOLE);
	kelp_stream_break(stream);
}

static __always_inline int kelp_stream_can_hold(const struct kelp_stream *stream, __u64 size)
{
	return (__u64)stream->ready.length + stream->waiting_bytes + size <= stream->limit;
}

static __always_inline void kelp_stream_keep_only(struct kelp_stream *stream, __u64 size)
{
	if (stream->ready.kept <= size)
		return;
	stream->ready.kept = size;
	stream->forgotten_end = stream->sequence - size;
	stream->has_forgotten = stream->is_acknowledged;
}

static __always_inline void kelp_stream_drop_acknowledged(struct kelp_stream *stream)
{
	const __s32 unacknowledged = stream->sequence - stream->acknowledged;

	if (!stream->is_acknowledged)
		return;
	stream->ready.kept =
		kelp_least(stream->ready.kept, unacknowledged > 0 ? unacknowledged : 0);
	stream->has_forgotten &= kelp_is_after(stream->forgotten_end, stream->acknowledged);
}

/* Bytes that are only kept for comparing give way to those that the program needs. */
static __attribute__((noinline, unused)) struct kelp_bytes *
kelp_stream_make_room(struct kelp_stream *stream, __u64 size)
{
	const int is_tight = stream->ready.kept > KELP_LEAST_KEPT &&
			     (!stream->is_acknowledged || kelp_heap_pressure() >= 50);
	const __u64 most =
		is_tight ? KELP_LEAST_KEPT : kelp_least(stream->limit, KELP_MAX_QUEUE / 2);

	kelp_stream_keep_only(stream, most > stream->ready.length ? most : stream->ready.length);
	return kelp_queue_move(&stream->ready, size);
}

/* Adds to what is ready from @from, or if that is NULL from the payload. */
static __always_inline int kelp_stream_deliver(struct kelp_stream *stream,
					       const struct kelp_bytes *from, __u64 offset,
					       __u64 size)
{
	struct kelp_queue *ready = &stream->ready;
	struct kelp_bytes *bytes = kelp_queue_has_room(ready, size) ?
					   ready->bytes :
					   kelp_stream_make_room(stream, size);
	const __u64 end = ready->start + ready->length;

	if (!bytes || (from ? kelp_bytes_copy(bytes, end, from, offset, size) :
			      kelp_payload_to_bytes(offset, bytes, end, size)))
		return 0;
	ready->length += size;
	ready->kept += size;
	stream->sequence += size;
	return 1;
}

static __always_inline void kelp_stream_note_cut(struct kelp_stream *stream, __u32 cut_end)
{
	if (kelp_is_after(cut_end, stream->cut_end))
		stream->cut_end = cut_end;
}

static __always_inline __u32 kelp_stream_certain_hole(const struct kelp_stream *stream,
						      const struct kelp_segment *first)
{
	__u32 end = stream->cut_end;

	if (first && stream->is_acknowledged && kelp_is_after(stream->acknowledged, end))
		end = stream->acknowledged;
	if (first && kelp_is_after(end, first->sequence))
		end = first->sequence;
	return end - stream->sequence;
}

/* Delivers what no longer waits, and then looks for a hole. */
static __attribute__((noinline, unused)) void kelp_stream_settle(struct kelp_stream *stream)
{
	struct kelp_segment *root, *first = NULL;

	while ((root = stream->waiting) && (first = kelp_segments_first(root)) &&
	       first->sequence == stream->sequence) {
		if (first->length && !kelp_stream_deliver(stream, first->bytes, 0, first->length))
			return kelp_stream_break(stream);
		stream->waiting = kelp_segments_drop_first(root);
		stream->waiting_bytes -= first->length;
		kelp_stream_note_cut(stream, first->cut_end);
		first = NULL;
	}
	kelp_stream_note_cut(stream, stream->sequence);
	kelp_stream_drop_acknowledged(stream);
	kelp_stream_break_at_hole(stream, kelp_stream_certain_hole(stream, first));
}

/* The payload of the packet that is being added. */
struct kelp_arrival {
	__u32 start, end, cut_end;
	__u32 has_conflict;
};

static __attribute__((noinline, unused)) struct kelp_segment *
kelp_stream_new_segment(struct kelp_stream *stream, __u32 sequence, __u32 offset, __u32 size)
{
	struct kelp_segment *segment =
		kelp_stream_can_hold(stream, size) ? kelp_new(struct kelp_segment) : NULL;
	struct kelp_bytes *bytes = segment ? kelp_new_bytes(size) : NULL;

	if (!segment || !bytes)
		return NULL;
	kelp_payload_to_bytes(offset, bytes, 0, size);
	segment->bytes = bytes;
	segment->sequence = sequence;
	segment->length = size;
	segment->cut_end = sequence + size;
	stream->waiting = kelp_segments_insert(stream->waiting, segment);
	stream->waiting_bytes += size;
	return segment;
}

static __always_inline void kelp_stream_overlap(struct kelp_arrival *arrival,
						const struct kelp_segment *segment, __u32 at)
{
	const __u32 size = kelp_least(kelp_segment_end(segment) - at, arrival->end - at);
	struct kelp_bytes *bytes = segment->bytes;

	if (!bytes ||
	    !kelp_payload_differs(at - arrival->start, bytes, at - segment->sequence, size))
		return;
	arrival->has_conflict = 1;
	if (kelp_is_after(segment->sequence, arrival->start))
		kelp_payload_to_bytes(at - arrival->start, bytes, at - segment->sequence, size);
}

/* Lets the payload from @at on wait, where nothing does yet. */
static __attribute__((noinline, unused)) int
kelp_stream_postpone(struct kelp_stream *stream, struct kelp_arrival *arrival, __u32 at)
{
	struct kelp_segment *segment;

	do {
		const struct kelp_neighbours near = kelp_segments_around(stream->waiting, at);
		__u32 size = arrival->end - at;

		segment = near.before;
		if (near.after)
			size = kelp_least(size, near.after->sequence - at);
		if (segment && kelp_is_after(kelp_segment_end(segment) + !size, at))
			kelp_stream_overlap(arrival, segment, at);
		else
			segment = kelp_stream_new_segment(stream, at, at - arrival->start, size);
		if (!segment)
			return 0;
		at = kelp_segment_end(segment);
	} while (kelp_is_after(arrival->end, at));
	if (kelp_is_after(arrival->cut_end, segment->cut_end))
		segment->cut_end = arrival->cut_end;
	return 1;
}

/* A keep-alive may repeat the last byte as 0 (RFC 9293, 3.8.4). */
static __always_inline int kelp_stream_is_kept_alive(const struct kelp_stream *stream,
						     const struct kelp_arrival *arrival)
{
	__u8 byte;

	return arrival->end == stream->sequence && arrival->end - arrival->start == 1 &&
	       !kelp_payload_read(0, &byte, 1) && !byte;
}

/* A copy of bytes that are neither acknowledged nor kept cannot be trusted to agree. */
static __attribute__((noinline, unused)) int
kelp_stream_disagrees(const struct kelp_stream *stream, const struct kelp_arrival *arrival)
{
	const struct kelp_queue *ready = &stream->ready;
	const struct kelp_bytes *bytes = ready->bytes;
	const __u64 back = (__u64)ready->start + ready->length;
	const __u32 behind = stream->sequence - arrival->start;
	const __u32 kept = kelp_least(kelp_least(ready->kept, back), behind);
	const __u32 offset = behind - kept, length = arrival->end - arrival->start;

	if (stream->has_forgotten && kelp_is_after(stream->forgotten_end, arrival->start) &&
	    kelp_is_after(arrival->end, stream->acknowledged))
		return 1;
	return bytes && offset < length &&
	       kelp_payload_differs(offset, bytes, back - kept,
				    kelp_least(kept, length - offset)) &&
	       !kelp_stream_is_kept_alive(stream, arrival);
}

/* Says whether the stream could hold it. */
static __always_inline int kelp_stream_place(struct kelp_stream *stream,
					     struct kelp_arrival *arrival)
{
	const __u32 sequence = stream->sequence, size = arrival->end - sequence;
	const struct kelp_segment *first = kelp_segments_first(stream->waiting);

	if (kelp_is_after(arrival->start, sequence))
		return kelp_stream_postpone(stream, arrival, arrival->start);
	if (arrival->start != sequence)
		arrival->has_conflict |= kelp_stream_disagrees(stream, arrival);
	kelp_stream_note_cut(stream, arrival->cut_end);
	if ((__s32)size <= 0)
		return 1;
	if (first && kelp_is_after(arrival->end, first->sequence))
		return kelp_stream_postpone(stream, arrival, sequence);
	return kelp_stream_can_hold(stream, size) &&
	       kelp_stream_deliver(stream, NULL, sequence - arrival->start, size);
}

static __always_inline void kelp_stream_start(struct kelp_stream *stream, __u32 sequence)
{
	if (!stream->has_started)
		stream->sequence = stream->cut_end = sequence;
	stream->has_started = 1;
}

/* The latest counts, and not the highest, so that a forged one holds only until the next. */
static __always_inline void kelp_stream_acknowledge(struct kelp_stream *stream,
						    const struct kelp_transport *transport)
{
	if (transport->flags & KELP_TCP_SYN)
		kelp_stream_start(stream, transport->acknowledged);
	stream->acknowledged = transport->acknowledged;
	stream->is_acknowledged = 1;
	kelp_stream_settle(stream);
	kelp_queue_fit(&stream->ready);
}

static __always_inline void kelp_stream_receive(struct kelp_stream *stream,
						const struct kelp_transport *transport,
						struct kelp_arrival *arrival)
{
	arrival->start = kelp_data_sequence(transport);
	arrival->end = arrival->start + transport->length;
	arrival->cut_end = arrival->end + transport->missing;
	stream->has_urgent |= !!(transport->flags & KELP_TCP_URG);
	if (transport->flags & KELP_TCP_SYN || arrival->cut_end != arrival->start)
		kelp_stream_start(stream, arrival->start);
	if (arrival->cut_end == arrival->start)
		return;
	if (kelp_stream_place(stream, arrival))
		kelp_stream_settle(stream);
	else
		kelp_stream_break(stream);
}

/* Takes any packet of the flow, the peer's too. Returns 0 once the stream is broken. */
static __attribute__((noinline, unused)) int
kelp_stream_add(struct kelp_stream *stream, const struct xdp_md *ctx __attribute__((unused)))
{
	const int is_own = kelp_direction() == stream->side;
	struct kelp_arrival arrival = { 0 };
	struct kelp_transport transport;
	const __u32 flags = kelp_get_transport(&transport);

	if (stream->is_broken)
		return 0;
	arrival.has_conflict = is_own && flags & KELP_FRAGMENTS_DISAGREE;
	if (kelp_is_in_stream(flags) && is_own)
		kelp_stream_receive(stream, &transport, &arrival);
	else if (kelp_is_in_stream(flags) && flags & KELP_TCP_ACK)
		kelp_stream_acknowledge(stream, &transport);
	if (arrival.has_conflict) {
		stream->conflicts++;
		kelp_count_stream(KELP_CONFLICT);
	}
	return !stream->is_broken;
}

/*
 * Steps over the hole that has broken the stream, and returns its size, or 0 if there is none.
 * What follows is added right behind what is still ready, and may end at another hole.
 */
static __attribute__((noinline, unused)) __u32 kelp_stream_skip_hole(struct kelp_stream *stream)
{
	const __u32 hole = stream->hole;

	if (!hole)
		return 0;
	kelp_count_stream(KELP_MENDED);
	stream->is_broken = 0;
	stream->sequence += hole;
	stream->hole = stream->ready.kept = 0;
	kelp_stream_settle(stream);
	return hole;
}

/*
 * Takes the gap before any waiting data for a hole, although its bytes might still come. That is
 * right at the flow's end. Returns the size of the hole that the stream then has, or 0.
 */
static __always_inline __u32 kelp_stream_give_up(struct kelp_stream *stream)
{
	const struct kelp_segment *first = kelp_segments_first(stream->waiting);

	if (first && !stream->is_broken)
		kelp_stream_break_at_hole(stream, first->sequence - stream->sequence);
	return stream->hole;
}

/*
 * Sleeps until @size bytes are ready, and gives @verdict to each packet that it sleeps
 * on. Returns 0 if the flow ends or the stream breaks first.
 */
static __attribute__((noinline, unused)) int kelp_stream_await(struct kelp_stream *stream,
							       __u64 size, __u32 verdict)
{
	while (stream->ready.length < size) {
		const struct xdp_md *ctx =
			stream->is_broken || kelp_ending() ? NULL : kelp_next(verdict);

		if (!ctx)
			return 0;
		kelp_stream_add(stream, ctx);
	}
	return 1;
}

#endif
