/* What a deep expression sees: any layer of its walk, or the only one of a plain packet. */
#include <netinet/in.h>

#include "expr/libpcap.h"
#include "expr/lower/lower.h"

enum { TAG_SIZE = 4, IPV6_SIZE = 40 };

static const struct value *layer_part(struct compiler *c, enum layer_part part)
{
	return value_make(c, (struct value){ .kind = VALUE_LAYER, .number = part });
}

static void view_any_layer(struct view *v)
{
	struct compiler *c = v->c;

	v->layer_type = layer_part(c, LAYER_TYPE);
	v->link = (struct offset){ layer_part(c, LAYER_LINK), 0 };
	v->network = v->tag.offset = (struct offset){ layer_part(c, LAYER_NETWORK), 0 };
	v->has_ethernet = test_not(c, test_equal(c, layer_part(c, LAYER_HAS_ETHERNET), 0));
	v->transport = (struct transport){
		.is_ip = &test_true,
		.is_first_fragment = test_equal(c, layer_part(c, LAYER_IS_LATER_FRAGMENT), 0),
		.protocol = layer_part(c, LAYER_PROTOCOL),
		.offset = { layer_part(c, LAYER_TRANSPORT), 0 },
	};
}

static const struct value *with_number(struct compiler *c, const struct value *value,
				       enum alu_op op, u32 number)
{
	return value_alu(c, value, op, value_number(c, number));
}

/* Lanes choose between two fixed loads faster than they load from a computed offset. */
static const struct value *behind_tag(struct view *v, u32 at, u32 bytes)
{
	return value_saved(v->c, value_choice(v->c, v->tag.is_there,
					      load_at(v, v->tag.offset, TAG_SIZE + at, bytes),
					      load_at(v, v->tag.offset, at, bytes)));
}

static const struct value *plain_type(struct view *v)
{
	struct compiler *c = v->c;

	if (v->tag.is_there != &test_false)
		return value_choice(c, v->tag.is_there, load_at(v, v->tag.offset, 2, 2),
				    load_at(v, v->type, 0, 2));
	return value_choice(c, view_has_type(v, ETHER_IPV4), value_number(c, ETHER_IPV4),
			    value_choice(c, view_has_type(v, ETHER_IPV6),
					 value_number(c, ETHER_IPV6), value_number(c, 0)));
}

/* Bytes 6 to 9 have the fragment's offset and the protocol of IPv4, and that of IPv6. */
static struct transport plain_transport(struct view *v)
{
	struct compiler *c = v->c;
	const struct test *is_ipv4 = test_equal(c, v->layer_type, ETHER_IPV4);
	const struct test *is_ipv6 = test_equal(c, v->layer_type, ETHER_IPV6);
	const struct value *word = behind_tag(v, 6, 4), *zero = value_number(c, 0);
	const struct value *words = with_number(c, behind_tag(v, 0, 1), ALU_AND, 0xf);
	const struct value *size = value_choice(c, is_ipv4, with_number(c, words, ALU_LSH, 2),
						value_number(c, IPV6_SIZE));
	const struct value *protocol =
		value_choice(c, is_ipv4, with_number(c, word, ALU_AND, 0xff),
			     value_choice(c, is_ipv6, with_number(c, word, ALU_RSH, 24),
					  value_number(c, NO_PROTOCOL)));

	return (struct transport){
		.is_ip = &test_true,
		.is_first_fragment = test_bits(
			c, value_saved(c, value_choice(c, is_ipv4, word, zero)), 0x1fff0000, 0),
		.protocol = value_saved(c, protocol),
		.offset = { value_saved(c, value_alu(c, size, ALU_ADD, v->network.base ?: zero)),
			    v->network.at },
	};
}

static void view_plain_layer(struct view *v)
{
	struct compiler *c = v->c;

	v->has_ethernet = v->has_ethernet ?: &test_false;
	v->tag = (struct header){ view_has_type(v, ETHER_VLAN), v->network };
	if (v->tag.is_there != &test_false)
		v->network.base =
			value_saved(c, value_choice(c, v->tag.is_there, value_number(c, TAG_SIZE),
						    value_number(c, 0)));
	v->layer_type = value_saved(c, plain_type(v));
	v->transport = plain_transport(v);
}

void deep_view(struct view *v)
{
	(v->depth == DEPTH_PLAIN ? view_plain_layer : view_any_layer)(v);
	v->framing = FRAMING_LAYER;
}

/* On a foreign link, libpcap tells what comes after the link's own header. */
static void find_foreign_start(struct compiler *c)
{
	static const struct {
		const char *word;
		u32 key;
	} carried[] = {
		{ "pppoes", ETHER_PPPOE }, { "mpls", ETHER_MPLS }, { "vlan", ETHER_VLAN },
		{ "rarp", ETHER_RARP },	   { "arp", ETHER_ARP },   { "ip6", ETHER_IPV6 },
		{ "ip", ETHER_IPV4 },
	};
	struct view v = view_start(c, DEPTH_SHIFTING);

	c->first_offset = offset_value(c, view_network(&v, PROTO_IP).offset);
	c->first_key = value_number(c, KEY_NOTHING);
	for (size_t i = 0; i < ARRAY_SIZE(carried); i++)
		if (libpcap_accepts(c, v.dlt, carried[i].word))
			c->first_key = value_choice(c, foreign_test(&v, carried[i].word),
						    value_number(c, carried[i].key), c->first_key);
}

bool deep_finds_start(struct compiler *c)
{
	const u32 key = key_of_link(c->request.dlt);

	if (key != KEY_NOTHING) {
		c->first_key = value_number(c, key);
		c->first_offset = value_number(c, 0);
	} else if (!c->first_key && libpcap_accepts(c, c->request.dlt, "ip")) {
		find_foreign_start(c);
	}
	return c->first_key;
}

static const struct test *is_no_tunnel_port(struct view *v, const struct transport *transport)
{
	const struct value *port = load_at(v, transport->offset, 2, 2);
	const struct test *is_tunnel = &test_false;

	for_each_encapsulation(row) {
		const struct header_bits when = row->when;

		if (key_space(row->key) == KEY_UDP_PORT)
			is_tunnel = test_or(v->c, is_tunnel,
					    test_equal(v->c, port, row->key - KEY_UDP_PORT));
		else if (row->key == KEY_PROTOCOL + IPPROTO_UDP && when.bytes)
			is_tunnel = test_or(
				v->c, is_tunnel,
				test_bits(v->c, load_at(v, transport->offset, when.at, when.bytes),
					  when.mask, row->equals));
	}
	return test_not(v->c, is_tunnel);
}

/* Most packets are ARP, or have one of a few protocols straight after their IP header. */
const struct test *test_is_plain(struct compiler *c)
{
	struct view v = view_start(c, DEPTH_PLAIN);
	const struct value *protocol = v.transport.protocol;
	const struct test *options[] = {
		test_equal(c, protocol, IPPROTO_TCP),
		test_and(c, test_equal(c, protocol, IPPROTO_UDP),
			 is_no_tunnel_port(&v, &v.transport)),
		test_equal(c, protocol, IPPROTO_ICMP),
		test_equal(c, protocol, IPPROTO_ICMPV6),
		test_equal(c, protocol, IPPROTO_ESP),
		view_has_type(&v, ETHER_ARP),
	};

	return test_join(c, TEST_OR, options, ARRAY_SIZE(options));
}
