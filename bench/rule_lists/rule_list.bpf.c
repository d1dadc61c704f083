/* A firewall of RULES rules (32, 256 or 2048), each with its own network and ports. */
#include "../progs/flow.h"

#ifndef RULES
#define RULES 32
#endif

#define MIX(n, salt) ((__u32)(((n) + 1ULL) * (salt) >> 7))
#define FIRST_PORT(n) (1 + MIX(n, 0x85ebca6b) % 60000)

#define RULE_1(n)                                                                       \
	if (flow.protocol == ((n) % 3 ? PROTOCOL_TCP : PROTOCOL_UDP) &&                 \
	    (((n) % 2 ? source : destination) ^ MIX(n, 0x9e3779b1)) >> (n) % 17 == 0 && \
	    port >= FIRST_PORT(n) && port <= FIRST_PORT(n) + (n) % 100)                 \
		return (n) % 4 ? XDP_DROP : XDP_TX;
#define RULE_2(n) RULE_1(n) RULE_1((n) + 1)
#define RULE_8(n) RULE_2(n) RULE_2((n) + 2) RULE_2((n) + 4) RULE_2((n) + 6)
#define RULE_32(n) RULE_8(n) RULE_8((n) + 8) RULE_8((n) + 16) RULE_8((n) + 24)
#define RULE_128(n) RULE_32(n) RULE_32((n) + 32) RULE_32((n) + 64) RULE_32((n) + 96)
#define RULE_256(n) RULE_128(n) RULE_128((n) + 128)
#define RULE_1024(n) RULE_256(n) RULE_256((n) + 256) RULE_256((n) + 512) RULE_256((n) + 768)
#define RULE_2048(n) RULE_1024(n) RULE_1024((n) + 1024)
#define PASTE(a, b) a##b
#define RULE_LIST(count) PASTE(RULE_, count)(0)

/* NOLINTNEXTLINE(readability-function-size): the size is the point. */
static __always_inline __u32 rule_list(struct cursor cursor)
{
	__u32 source, destination, port;
	struct flow flow;

	if (!take_flow(&cursor, &flow))
		return XDP_PASS;
	source = bpf_ntohl(flow.source);
	destination = bpf_ntohl(flow.destination);
	port = bpf_ntohs(flow.destination_port);
	RULE_LIST(RULES)
	return XDP_PASS;
}

PROGRAM(rule_list)
