/*
 * A TCP connection as seen from between its ends: which SYN, FIN and RST to believe.
 *
 * next[side] follows what that side's peer expects. It moves only by data that is in order and by
 * the peer's acknowledgements, so one end cannot steer it with segments that the other ignores.
 * Windows are not followed, since captures miss the segments that move them.
 */
#pragma once

#include "runtime/flows/table.h"

struct tcp_segment {
	u32 sequence, acknowledged;
	u32 length; /* of the data that was sent, captured or not */
	u32 side;
	u8 flags;
};

static inline bool sequence_is_after(u32 a, u32 b)
{
	return (s32)(a - b) > 0;
}

static inline u32 tcp_header_size(const u8 *header)
{
	return (header[TCP_FLAGS_OFFSET - 1] >> 4) * 4U;
}

/* Whether @view of @bytes has a TCP header that a receiver would read, as far as its flags. */
static inline bool tcp_read(const u8 *bytes, const struct flow_view *view, u32 side,
			    struct tcp_segment *segment)
{
	const u32 sent = view->sent_end - view->transport;
	const u8 *header;

	if (view->protocol != IPPROTO_TCP || view->end - view->transport <= TCP_FLAGS_OFFSET)
		return false;
	header = bytes + view->transport; /* a flow's last wake has no bytes */
	*segment = (struct tcp_segment){
		.sequence = ntohl(load_u32(header + 4)),
		.acknowledged = ntohl(load_u32(header + 8)),
		.length = sent - tcp_header_size(header),
		.side = side,
		.flags = view->tcp_flags,
	};
	return tcp_header_size(header) >= TCP_HEADER_SIZE && tcp_header_size(header) <= sent;
}

static inline bool tcp_is_early(const struct flow *flow, const struct tcp_segment *segment)
{
	return sequence_is_after(segment->sequence, flow->next[segment->side]);
}

static inline void sequence_raise(u32 *sequence, u32 least)
{
	const s32 ahead = (s32)(least - *sequence);

	*sequence += (u32)MAX(ahead, 0);
}

/* For a segment that takes the sequence numbers up to @end. What it speaks of must be known. */
static inline void tcp_advance(struct flow *flow, const struct tcp_segment *segment, u32 end)
{
	if (!tcp_is_early(flow, segment))
		sequence_raise(&flow->next[segment->side], end);
	if (segment->flags & TH_ACK)
		sequence_raise(&flow->next[segment->side ^ 1], segment->acknowledged);
}

enum tcp_state { CONNECTION_OPEN, CONNECTION_CLOSED, CONNECTION_RESET };

enum tcp_state tcp_state(const struct flow_table *table, const struct flow *flow);

enum tcp_opening {
	OPENS_NOTHING,
	OPENS_ALONE,  /* a new connection, on the word of its sender */
	OPENS_AGREED, /* one that both ends have spoken for */
};

/* Whether the segment belongs to a new connection on @flow's ports. */
enum tcp_opening tcp_opening(const struct flow_table *table, const struct flow *flow,
			     const struct tcp_segment *segment);

/* Follows a segment of the connection. Returns false for a stray, which its receiver ignores. */
bool tcp_follow(const struct flow_table *table, struct flow *flow,
		const struct tcp_segment *segment);
