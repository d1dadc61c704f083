/* Where the common link types keep their headers. */
#include <pcap/dlt.h>

#include "expr/lower/lower.h"

enum {
	TAG_SIZE = 4,
	IPV4_SIZE = 20,
	MAX_802_3_LENGTH = 1500,
	ETHER_APPLETALK = 0x809b,
	ETHER_AARP = 0x80f3
};

/* After more, a saved value would serve too few tests to be worth its slot. */
enum { MOST_SHARED_SHIFTS = 2 };

struct link_layout {
	int dlt;
	enum framing framing;
	u32 type_at, size;
};

static const struct link_layout layouts[] = {
	{ DLT_EN10MB, FRAMING_ETHERNET, 12, 14 },  { DLT_LINUX_SLL, FRAMING_COOKED, 14, 16 },
	{ DLT_LINUX_SLL2, FRAMING_COOKED, 0, 20 }, { DLT_NULL, FRAMING_LOOPBACK, 0, 4 },
	{ DLT_LOOP, FRAMING_LOOPBACK, 0, 4 },	   { DLT_RAW, FRAMING_RAW, 0, 0 },
	{ DLT_IPV4, FRAMING_RAW, 0, 0 },	   { DLT_IPV6, FRAMING_RAW, 0, 0 },
};

/* Linux takes the outer tag off before a socket's filter sees it, and libpcap puts it back. */
static const struct value *find_removed_tag(struct compiler *c)
{
	const struct value *type = value_load(c, NULL, 12, 2);
	const struct test *is_tagged = test_or(c, test_equal(c, type, ETHER_VLAN),
					       test_equal(c, type, ETHER_SERVICE_VLAN));

	return value_saved(
		c, value_choice(c, is_tagged, value_number(c, TAG_SIZE), value_number(c, 0)));
}

struct view view_start(struct compiler *c, enum depth depth)
{
	const int dlt = c->request.dlt;
	struct view v = { c, depth, FRAMING_FOREIGN, dlt,
			  .foreign = { dlt, .is_there = &test_true } };

	for (const struct link_layout *l = layouts; l < layouts + ARRAY_SIZE(layouts); l++) {
		if (l->dlt == dlt) {
			v.framing = l->framing;
			v.type.at = l->type_at;
			v.network.at = l->size;
		}
	}
	v.has_ethernet = dlt == DLT_EN10MB ? &test_true : NULL;
	if (dlt == DLT_EN10MB && c->request.options->interface) {
		v.removed_tag = c->removed_tag = find_removed_tag(c);
		v.hides_tag = depth == DEPTH_SHIFTING;
	}
	if (v.hides_tag)
		v.type.base = v.network.base = v.foreign.base = v.removed_tag;
	if (depth != DEPTH_SHIFTING)
		deep_view(&v);
	return v;
}

const struct value *offset_value(struct compiler *c, struct offset offset)
{
	const struct value *at = value_number(c, offset.at);

	return offset.base ? value_alu(c, offset.base, ALU_ADD, at) : at;
}

const struct value *view_length(const struct view *v)
{
	const struct value *length = value_make(v->c, (struct value){ .kind = VALUE_WIRE_LENGTH });

	return v->removed_tag ? value_alu(v->c, length, ALU_SUB, v->removed_tag) : length;
}

const struct test *view_anywhere(const struct view *v, const struct test *test)
{
	return v->depth == DEPTH_LAYERS ? test_any_layer(v->c, test) : test;
}

static const struct test *has_version(struct view *v, u32 type)
{
	return test_bits(v->c, load_at(v, v->network, 0, 1), 0xf0,
			 type == ETHER_IPV4 ? 0x40 : 0x60);
}

static const struct test *has_family(struct view *v, u32 family)
{
	const bool is_swapped = compiler_has_flag(v->c, KELP_EXPR_SWAPPED);
	const bool is_little_endian =
		v->dlt == DLT_NULL && is_swapped != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

	return test_equal(v->c, load_at(v, v->type, 0, 4),
			  is_little_endian ? family << 24 : family);
}

static const struct test *has_ip_type(struct view *v, u32 type)
{
	struct compiler *c = v->c;
	const bool is_ipv4 = type == ETHER_IPV4;
	const struct offset last_label = { v->network.base, v->network.at - 4 };

	switch (v->framing) {
	case FRAMING_PPP:
		return test_equal(c, load_at(v, v->type, 0, 2), is_ipv4 ? 0x21 : 0x57);
	case FRAMING_LOOPBACK:
		/* The BSDs differ on the number for IPv6. */
		return is_ipv4 ? has_family(v, 2) :
				 test_or(c, has_family(v, 24),
					 test_or(c, has_family(v, 28), has_family(v, 30)));
	case FRAMING_LABELS:
		return test_and(c, test_bits(c, load_at(v, last_label, 2, 1), 1, 1),
				has_version(v, type));
	default:
		if (v->dlt == DLT_RAW)
			return has_version(v, type);
		return is_ipv4 == (v->dlt == DLT_IPV4) ? &test_true : &test_false;
	}
}

/* NULL if only libpcap can tell, as for the protocols that may come in 802.2 frames. */
const struct test *view_has_type(struct view *v, u32 type)
{
	const bool is_only_a_type =
		type > MAX_802_3_LENGTH && type != ETHER_APPLETALK && type != ETHER_AARP;

	if (v->framing == FRAMING_FOREIGN)
		return NULL;
	if (v->depth == DEPTH_PLAIN && v->framing == FRAMING_LAYER && type == ETHER_VLAN)
		return v->tag.is_there;
	if (v->framing == FRAMING_LAYER)
		return is_only_a_type ? test_equal(v->c, v->layer_type, type) : NULL;
	if (v->framing == FRAMING_ETHERNET || v->framing == FRAMING_COOKED)
		return is_only_a_type ? test_equal(v->c, load_at(v, v->type, 0, 2), type) : NULL;
	if (type == ETHER_IPV4 || type == ETHER_IPV6)
		return has_ip_type(v, type);
	if (v->framing == FRAMING_PPP && (type == ETHER_ARP || type == ETHER_RARP))
		return test_equal(v->c, load_at(v, v->type, 0, 2), type);
	return v->framing == FRAMING_RAW || v->framing == FRAMING_LOOPBACK ? &test_false : NULL;
}

struct header view_network(struct view *v, enum protocol_word protocol)
{
	const struct test *is_there;

	if (v->framing == FRAMING_FOREIGN)
		return foreign_header(v, protocol);
	is_there = view_has_type(v, protocols[protocol].type);
	if (!is_there && v->framing == FRAMING_LAYER)
		is_there = test_equal(v->c, v->layer_type, protocols[protocol].type);
	return (struct header){ is_there ?: foreign_test(v, protocols[protocol].word), v->network };
}

/* For PROTO_LINK and PROTO_RADIO. On a foreign link, these are the outermost at any depth. */
struct header view_link(struct view *v, enum protocol_word protocol)
{
	if (protocol == PROTO_RADIO || v->framing == FRAMING_FOREIGN ||
	    (v->framing == FRAMING_LAYER && key_of_link(v->dlt) == KEY_NOTHING))
		return foreign_header(v, protocol);
	return (struct header){ &test_true, v->link };
}

static struct transport transport_in_layer(struct view *v, enum family families)
{
	struct transport transport = v->transport;

	if (families != FAMILY_ANY)
		transport.is_ip =
			view_has_type(v, families == FAMILY_IPV4 ? ETHER_IPV4 : ETHER_IPV6);
	return transport;
}

/*
 * With one value for the header's length, lanes load all that follows it at once. For
 * another protocol it is the usual length, which keeps them on their fast path.
 */
static struct transport transport_of_ipv4(struct view *v)
{
	struct compiler *c = v->c;
	const struct header ip = view_network(v, PROTO_IP);
	const struct value *index = value_header_length(c, ip.offset.base, ip.offset.at);

	if (ip.offset.base)
		index = value_alu(c, index, ALU_ADD, ip.offset.base);
	else if (v->foreign.shifts.count <= MOST_SHARED_SHIFTS && !v->reads_any_protocol)
		index = value_saved_index(
			c, value_choice(c, ip.is_there, index, value_number(c, IPV4_SIZE)),
			IPV4_SIZE);
	return (struct transport){
		.is_ip = ip.is_there,
		.is_first_fragment = test_bits(c, load_at(v, ip.offset, 6, 2), 0x1fff, 0),
		.protocol = load_at(v, ip.offset, 9, 1),
		.offset = { index, ip.offset.at },
	};
}

static struct transport transport_of_ipv6(struct view *v)
{
	const struct header ip = view_network(v, PROTO_IP6);

	return (struct transport){ ip.is_there,
				   &test_true,
				   load_at(v, ip.offset, 6, 1),
				   { ip.offset.base, ip.offset.at + 40 } };
}

u32 view_transports(struct view *v, enum family families, struct transport transports[2])
{
	u32 count = 0;

	if (families && v->framing == FRAMING_LAYER) {
		transports[0] = transport_in_layer(v, families);
		return 1;
	}
	if (families & FAMILY_IPV4)
		transports[count++] = transport_of_ipv4(v);
	if (families & FAMILY_IPV6)
		transports[count++] = transport_of_ipv6(v);
	return count;
}
