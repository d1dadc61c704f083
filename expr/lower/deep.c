/* Where a deep expression's walk starts, and the packets that need none. */
#include <netinet/in.h>

#include "expr/libpcap.h"
#include "expr/lower/lower.h"

void deep_find_start(struct compiler *c)
{
	static const enum protocol_word carried[] = { PROTO_RARP, PROTO_ARP, PROTO_IP6, PROTO_IP };
	struct view v;

	c->first_key = value_number(c, key_of_link(c->request.dlt));
	c->first_offset = value_number(c, 0);
	if (c->first_key->number != KEY_NOTHING || !libpcap_accepts(c, c->request.dlt, "ip"))
		return;
	v = view_start(c, DEPTH_SHIFTING);
	for (size_t i = 0; i < ARRAY_SIZE(carried); i++) {
		const struct header header = view_network(&v, carried[i]);

		c->first_key =
			value_choice(c, header.is_there,
				     value_number(c, protocols[carried[i]].type), c->first_key);
		c->first_offset = value_choice(c, header.is_there, offset_value(c, header.offset),
					       c->first_offset);
	}
}

static const struct test *is_no_tunnel_port(struct view *v, const struct transport *transport)
{
	const struct value *port = load_at(v, transport->offset, 2, 2);
	const struct test *is_tunnel = &test_false;

	for_each_encapsulation(row) if (key_space(row->key) == KEY_UDP_PORT) is_tunnel =
		test_or(v->c, is_tunnel, test_equal(v->c, port, row->key - KEY_UDP_PORT));
	return test_not(v->c, is_tunnel);
}

static const struct test *ends_the_walk(struct view *v, const struct transport *transport, u32 icmp)
{
	struct compiler *c = v->c;
	const struct test *options[] = {
		test_equal(c, transport->protocol, IPPROTO_TCP),
		test_and(c, test_equal(c, transport->protocol, IPPROTO_UDP),
			 is_no_tunnel_port(v, transport)),
		test_equal(c, transport->protocol, icmp),
	};

	return test_and(c, transport->is_ip, test_join(c, TEST_OR, options, ARRAY_SIZE(options)));
}

/* Most packets are ARP, or TCP, UDP or ICMP straight after an IP header of the usual size. */
const struct test *test_is_plain(struct compiler *c)
{
	struct view v = view_start(c, DEPTH_PLAIN);
	const struct test *has_no_options = test_bits(c, load_at(&v, v.network, 0, 1), 0xf, 5);
	struct transport transports[2];

	view_transports(&v, FAMILY_ANY, transports);
	transports[0].is_ip = test_and(c, transports[0].is_ip, has_no_options);
	return test_or(c,
		       test_or(c, ends_the_walk(&v, &transports[0], IPPROTO_ICMP),
			       ends_the_walk(&v, &transports[1], IPPROTO_ICMPV6)),
		       view_has_type(&v, ETHER_ARP));
}
