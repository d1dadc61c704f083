/* The parsing that the header programs share. */
#pragma once

#include "program.h"

/* In network order. An IPv6 address is folded into one word. */
struct flow {
	__be32 source, destination;
	__be16 source_port, destination_port;
	__u8 protocol;
};

static __always_inline __be32 fold_address(const __be32 words[4])
{
	return words[0] ^ words[1] ^ words[2] ^ words[3];
}

/* Passes VLAN tags and IPv4 options. Returns 0 unless the packet begins a TCP or UDP datagram. */
static __always_inline int take_flow(struct cursor *cursor, struct flow *flow)
{
	const __u16 type = take_link_headers(cursor);
	const struct ports *ports;

	if (type == ETHER_IPV4) {
		const struct ipv4 *ip = take_ipv4(cursor);

		if (!ip || ip->fragment & bpf_htons(FRAGMENT_OFFSET))
			return 0;
		*flow = (struct flow){ ip->source, ip->destination, .protocol = ip->protocol };
	} else if (type == ETHER_IPV6) {
		const struct ipv6 *ip = take(cursor, sizeof(*ip));

		if (!ip)
			return 0;
		*flow = (struct flow){ fold_address(ip->source), fold_address(ip->destination),
				       .protocol = ip->protocol };
	} else {
		return 0;
	}
	ports = take_ports(cursor, flow->protocol);
	if (!ports)
		return 0;
	flow->source_port = ports->source;
	flow->destination_port = ports->destination;
	return 1;
}
