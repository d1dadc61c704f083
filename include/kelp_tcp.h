/* SPDX-License-Identifier: MIT */
/* For flow programs: TCP's header and sequence numbers. */
#ifndef KELP_TCP_H
#define KELP_TCP_H

#include "kelp_prog.h"

enum kelp_side { KELP_CLIENT, KELP_SERVER }; /* as kelp_direction() gives them */

struct kelp_tcp {
	__be16 source, destination;
	__be32 sequence, acknowledged;
	__u8 reserved : 4, words : 4;
	__u8 flags;
	__be16 window, checksum, urgent;
} __attribute__((packed));

enum { KELP_TCP_FIN = 1, KELP_TCP_SYN = 2, KELP_TCP_RST = 4, KELP_TCP_ACK = 16, KELP_TCP_URG = 32 };

/* The packet's TCP header, or NULL. */
static __always_inline const struct kelp_tcp *kelp_tcp_header(const struct xdp_md *ctx)
{
	const __u64 protocol = kelp_protocol(), offset = kelp_transport_offset();
	const struct kelp_tcp *tcp = (void *)(long)ctx->data + offset;

	if (protocol != 6 || !offset || (void *)(tcp + 1) > (void *)(long)ctx->data_end)
		return NULL;
	return tcp;
}

static __always_inline int kelp_is_after(__u32 sequence, __u32 other)
{
	return (__s32)(sequence - other) > 0;
}

/* Whether a receiver would take the data and the acknowledgement of a packet with these flags. */
static __always_inline int kelp_is_in_stream(__u32 flags)
{
	return (flags & (KELP_IS_SEGMENT | KELP_IS_STRAY | KELP_TCP_RST)) == KELP_IS_SEGMENT;
}

/* The sequence number of the payload's first byte. */
static __always_inline __u32 kelp_data_sequence(const struct kelp_transport *transport)
{
	return transport->sequence + !!(transport->flags & KELP_TCP_SYN);
}

#endif
