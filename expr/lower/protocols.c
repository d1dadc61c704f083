/* Primitives that only name a protocol. */
#include <netinet/in.h>

#include "expr/lower/lower.h"

const struct protocol protocols[PROTO_COUNT] = {
	[PROTO_LINK] = { "link", .has_index = true },
	[PROTO_RADIO] = { "radio", .has_index = true },
	[PROTO_IP] = { "ip", ETHER_IPV4, .has_index = true },
	[PROTO_IP6] = { "ip6", ETHER_IPV6, .has_index = true },
	[PROTO_ARP] = { "arp", ETHER_ARP, .has_index = true },
	[PROTO_RARP] = { "rarp", ETHER_RARP, .has_index = true },
	[PROTO_ATALK] = { "atalk", 0x809b, .has_index = true },
	[PROTO_DECNET] = { "decnet", 0x6003, .has_index = true },
	[PROTO_SCA] = { "sca", 0x6007, .has_index = true },
	[PROTO_LAT] = { "lat", 0x6004, .has_index = true },
	[PROTO_MOPDL] = { "mopdl", 0x6001, .has_index = true },
	[PROTO_MOPRC] = { "moprc", 0x6002, .has_index = true },
	[PROTO_TCP] = { "tcp", 0, IPPROTO_TCP, FAMILY_ANY, true },
	[PROTO_UDP] = { "udp", 0, IPPROTO_UDP, FAMILY_ANY, true },
	[PROTO_SCTP] = { "sctp", 0, IPPROTO_SCTP, FAMILY_ANY, true },
	[PROTO_PIM] = { "pim", 0, IPPROTO_PIM, FAMILY_ANY, true },
	[PROTO_ICMP] = { "icmp", 0, IPPROTO_ICMP, FAMILY_IPV4, true },
	[PROTO_ICMP6] = { "icmp6", 0, IPPROTO_ICMPV6, FAMILY_IPV6, true },
	[PROTO_IGMP] = { "igmp", 0, IPPROTO_IGMP, FAMILY_IPV4, true },
	[PROTO_IGRP] = { "igrp", 0, 9, FAMILY_IPV4, true },
	[PROTO_VRRP] = { "vrrp", 0, 112, FAMILY_IPV4, true },
	[PROTO_AH] = { "ah", 0, IPPROTO_AH, FAMILY_ANY, false },
	[PROTO_ESP] = { "esp", 0, IPPROTO_ESP, FAMILY_ANY, false },
};

/* As a field, so that a lookup can take it. */
static const struct test *as_primitive(struct view *v, const struct test *test)
{
	if (test->kind == TEST_RANGE)
		return test_number(v, &test_true, test->value, test->range);
	return view_anywhere(v, test);
}

const struct test *lower_link_type(struct view *v, u32 type)
{
	const struct test *test = view_has_type(v, type);

	if (test)
		return as_primitive(v, test);
	return foreign_test(v, arena_printf(&v->c->arena, "ether proto %u", type));
}

const struct test *lower_protocol(struct view *v, const struct syntax_node *node)
{
	const struct protocol *protocol = &protocols[node->first->value];

	if (protocol->number)
		return test_protocol(v, protocol->families, protocol->number);
	if (protocol->type && v->framing == FRAMING_FOREIGN)
		return as_primitive(v, view_network(v, node->first->value).is_there);
	return protocol->type ? lower_link_type(v, protocol->type) : foreign_node(v, node);
}
