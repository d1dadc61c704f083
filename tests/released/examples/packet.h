/* The header parsing that the examples share. */
#pragma once

#include "kelp_prog.h"

enum { ETHER_IPV4 = 0x0800, ETHER_IPV6 = 0x86dd, ETHER_VLAN = 0x8100, ETHER_QINQ = 0x88a8 };
enum { PROTOCOL_IPIP = 4, PROTOCOL_TCP = 6, PROTOCOL_UDP = 17 };
enum { MAX_VLAN_TAGS = 2, FRAGMENT_OFFSET = 0x1fff, MORE_FRAGMENTS = 0x2000 };

struct mac {
	__u8 bytes[6];
};

struct ethernet {
	struct mac destination, source;
	__be16 type;
};

struct vlan_tag {
	__be16 control, type;
};

struct ipv4 {
	__u8 words : 4, version : 4;
	__u8 tos;
	__be16 length, id, fragment;
	__u8 ttl, protocol;
	__u16 checksum;
	__be32 source, destination;
};

struct ipv6 {
	__be32 version_and_label;
	__be16 length;
	__u8 protocol, hops;
	__be32 source[4], destination[4];
};

/* The start of a TCP or UDP header. */
struct ports {
	__be16 source, destination;
};

struct cursor {
	void *next, *end;
};

static __always_inline struct cursor packet_start(const struct xdp_md *ctx)
{
	return (struct cursor){ (void *)(long)ctx->data, (void *)(long)ctx->data_end };
}

/* The next @size bytes, or NULL. This comparison is what the verifier needs to see. */
static __always_inline void *take(struct cursor *cursor, __u32 size)
{
	void *header = cursor->next;

	if (header + size > cursor->end)
		return NULL;
	cursor->next += size;
	return header;
}

/* Passes the Ethernet header and its VLAN tags. Returns the type of what follows, or 0. */
static __always_inline __u16 take_link_headers(struct cursor *cursor)
{
	const struct ethernet *ethernet = take(cursor, sizeof(*ethernet));
	__u16 type = ethernet ? bpf_ntohs(ethernet->type) : 0;

	for (int i = 0; i < MAX_VLAN_TAGS && (type == ETHER_VLAN || type == ETHER_QINQ); i++) {
		const struct vlan_tag *tag = take(cursor, sizeof(*tag));

		type = tag ? bpf_ntohs(tag->type) : 0;
	}
	return type;
}

/* Passes an IPv4 header with its options. */
static __always_inline struct ipv4 *take_ipv4(struct cursor *cursor)
{
	struct ipv4 *ip = take(cursor, sizeof(*ip));

	if (!ip || ip->words < sizeof(*ip) / 4)
		return NULL;
	cursor->next = (void *)ip + ip->words * 4;
	return ip;
}

static __always_inline struct ports *take_ports(struct cursor *cursor, __u8 protocol)
{
	if (protocol != PROTOCOL_TCP && protocol != PROTOCOL_UDP)
		return NULL;
	return take(cursor, sizeof(struct ports));
}
