/* The number of the first of sixteen firewall rules that matches, or 0. */
#include "flow.h"

#define ADDRESS(a, b, c, d) ((__u32)(a) << 24 | (b) << 16 | (c) << 8 | (d))
#define IN_NET(address, net, bits) ((bpf_ntohl(address) ^ (net)) >> (32 - (bits)) == 0)

#define RULE(number, transport, side, net, bits, first_port, last_port)                      \
	do {                                                                                 \
		if (flow.protocol == PROTOCOL_##transport && IN_NET(flow.side, net, bits) && \
		    port >= (first_port) && port <= (last_port))                             \
			return number;                                                       \
	} while (0)

static __always_inline __u32 rules(struct cursor cursor)
{
	struct flow flow;
	__u16 port;

	if (!take_flow(&cursor, &flow))
		return 0;
	port = bpf_ntohs(flow.destination_port);
	RULE(1, TCP, source, ADDRESS(10, 0, 0, 7), 32, 22, 22);
	RULE(2, UDP, destination, ADDRESS(10, 0, 0, 53), 32, 53, 53);
	RULE(3, TCP, destination, ADDRESS(10, 0, 0, 16), 28, 443, 443);
	RULE(4, TCP, destination, ADDRESS(10, 0, 0, 32), 27, 80, 80);
	RULE(5, UDP, source, ADDRESS(192, 168, 0, 0), 16, 5000, 9000);
	RULE(6, TCP, source, ADDRESS(172, 16, 0, 0), 12, 1, 1023);
	RULE(7, UDP, destination, ADDRESS(10, 0, 0, 64), 26, 123, 123);
	RULE(8, TCP, source, ADDRESS(10, 0, 0, 128), 26, 8080, 8089);
	RULE(9, UDP, destination, ADDRESS(224, 0, 0, 0), 4, 1024, 49151);
	RULE(10, TCP, destination, ADDRESS(100, 64, 0, 0), 10, 25, 25);
	RULE(11, TCP, source, ADDRESS(198, 51, 100, 0), 24, 3306, 3306);
	RULE(12, UDP, source, ADDRESS(10, 0, 0, 192), 27, 443, 443);
	RULE(13, TCP, destination, ADDRESS(203, 0, 113, 0), 24, 6000, 6063);
	RULE(14, UDP, source, ADDRESS(169, 254, 0, 0), 16, 67, 68);
	RULE(15, TCP, source, ADDRESS(10, 0, 0, 0), 24, 443, 443);
	RULE(16, UDP, destination, ADDRESS(10, 0, 0, 0), 8, 32768, 60999);
	return 0;
}

PROGRAM(rules)
