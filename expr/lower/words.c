/* Primitives that start with a word of their own. */
#include <pcap/pcap.h>

#include "expr/libpcap.h"
#include "expr/lower/lower.h"

static const struct test *ip_broadcast(struct view *v)
{
	const u32 netmask = v->c->request.options->netmask;
	const struct header ip = view_network(v, PROTO_IP);
	const struct value *destination = load_at(v, ip.offset, 16, 4);

	if (netmask == PCAP_NETMASK_UNKNOWN)
		compiler_fail(v->c, "'ip broadcast' needs a netmask");
	return test_or(v->c,
		       test_number(v, ip.is_there, destination, (struct range){ ~netmask, 0, 0 }),
		       test_number(v, ip.is_there, destination,
				   (struct range){ ~netmask, ~netmask, ~netmask }));
}

static const struct test *ip_multicast(struct view *v, enum protocol_word protocol)
{
	const struct header ip = view_network(v, protocol);
	const bool is_ipv4 = protocol == PROTO_IP;

	return test_number(v, ip.is_there, load_at(v, ip.offset, is_ipv4 ? 16 : 24, 1),
			   (struct range){ UINT32_MAX, is_ipv4 ? 224 : 255, UINT32_MAX });
}

/* NULL if it is libpcap's. */
static const struct test *lower_cast(struct view *v, const struct syntax_node *node)
{
	static const struct range everyone[] = { { UINT32_MAX, UINT16_MAX, UINT16_MAX },
						 { UINT32_MAX, UINT32_MAX, UINT32_MAX } };
	const enum protocol_word protocol = node->qualifiers.protocol;
	const bool is_broadcast = node->first->value == WORD_BROADCAST;

	if (protocol == PROTO_IP || (protocol == PROTO_IP6 && !is_broadcast))
		return is_broadcast ? ip_broadcast(v) : ip_multicast(v, protocol);
	if ((protocol != PROTO_ANY && protocol != PROTO_LINK) || !v->has_ethernet ||
	    key_of_link(v->dlt) == KEY_NOTHING)
		return NULL;
	if (is_broadcast)
		return test_field(v->c, field_ether(v, DIRECTION_DESTINATION), everyone);
	return test_number(v, v->has_ethernet, load_at(v, v->link, 0, 1),
			   (struct range){ 1, 1, 1 });
}

static const struct test *lower_byte(struct view *v, const struct syntax_node *node)
{
	struct compiler *c = v->c;
	const struct token *op = node->argument + 1;
	const struct value *byte = link_bytes(v, view_link(v, PROTO_LINK).offset,
					      value_number(c, node->argument->value), 1);
	const struct value *number = value_number(c, node->last->value);

	return view_anywhere(v, op->kind == TOKEN_COMPARE ?
					test_compare(c, byte, op->value, number) :
					test_compare(c, value_alu(c, byte, op->value, number),
						     JMP_JNE, value_number(c, 0)));
}

/* Only a cooked header says where a packet was going. */
static const struct test *lower_live(struct view *v, const struct syntax_node *node)
{
	const u32 interface = v->c->request.options->interface;

	if (node->first->value == WORD_IFINDEX)
		return node->argument->value == interface ? &test_true : &test_false;
	compiler_stop(v->c, -EOPNOTSUPP,
		      "libpcap does not tell a packet's direction on this interface; "
		      "use -i any, with 'ifindex %u' in the expression",
		      interface);
}

const struct test *lower_word(struct view *v, const struct syntax_node *node)
{
	switch ((enum word)node->first->value) {
	case WORD_BROADCAST:
	case WORD_MULTICAST:
		return lower_cast(v, node) ?: foreign_node(v, node);
	case WORD_LESS:
		return test_range(v->c, view_length(v),
				  (struct range){ UINT32_MAX, 0, node->argument->value });
	case WORD_GREATER:
		return test_range(v->c, view_length(v),
				  (struct range){ UINT32_MAX, node->argument->value, UINT32_MAX });
	case WORD_BYTE:
		return lower_byte(v, node);
	case WORD_IFINDEX:
	case WORD_BOUND:
		if (v->c->request.options->interface &&
		    (node->first->value == WORD_IFINDEX ||
		     !libpcap_accepts(v->c, v->c->request.dlt, "inbound")))
			return lower_live(v, node);
		return foreign_node(v, node);
	case WORD_PPPOED:
		return lower_link_type(v, ETHER_PPPOE_DISCOVERY);
	case WORD_VLAN:
	case WORD_MPLS:
	case WORD_PPPOES:
	case WORD_GENEVE:
	case WORD_VXLAN:
		return lower_shift(v, node);
	default:
		return foreign_node(v, node);
	}
}
