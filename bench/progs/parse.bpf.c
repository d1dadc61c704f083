/* Passes web and name traffic, behind any VLAN tags and IPv4 options. */
#include "flow.h"

static __always_inline __u32 parse(struct cursor cursor)
{
	struct flow flow;
	__u16 port;

	if (!take_flow(&cursor, &flow))
		return XDP_DROP;
	port = bpf_ntohs(flow.destination_port);
	if (flow.protocol == PROTOCOL_UDP)
		return port == 53 ? XDP_PASS : XDP_DROP;
	return port == 80 || port == 443 ? XDP_PASS : XDP_DROP;
}

PROGRAM(parse)
