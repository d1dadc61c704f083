#include "fuzz/targets/rule_maker.h"

#include <arpa/inet.h>
#include <net/ethernet.h>

enum term {
	TERM_SOURCE_NET,
	TERM_DESTINATION_NET,
	TERM_SERVICE,
	TERM_HOST,
	TERM_PORT,
	TERM_SOURCE_PORTS,
	TERM_PROTOCOL,
	TERM_FEW_PORTS,
	TERM_FEW_NETS,
	TERM_NET_OR_PORT,
	TERM_FLAGS,
	TERM_ETHER,
	TERM_LENGTH,
	TERM_SHARED_ODDITY,
	COMMON_TERMS,
	TERM_ARITHMETIC = COMMON_TERMS,
	TERM_HOLES,
	TERM_BYTE,
	TERMS,
};

static u32 below(struct rule_maker *m, u32 bound)
{
	return (u32)random_below(&m->random, bound);
}

static struct rule_shape choose_shape(struct choices *choices)
{
	struct rule_shape shape = { .count = (u8)(1 + choose_below(choices, MAX_SHAPE_TERMS)) };

	for (u32 i = 0; i < shape.count; i++) {
		shape.terms[i] = (u8)choose_below(
			choices, choose_below(choices, 2) ? TERM_PORT + 1 : COMMON_TERMS);
		shape.negated |= (i && choose_rarely(choices, 5)) << i;
	}
	return shape;
}

void rule_maker_init(struct rule_maker *m, struct choices *choices)
{
	static const u8 masks[] = { 0xff, 0xff, 0, 0, 0x03, 0x81 };
	static const u32 spreads[] = { 1 << 16, 1000, 8 }, percents[] = { 0, 0, 5, 50, 100 };

	*m = (struct rule_maker){ .random = { choose_bytes(choices, 4) } };
	random_fill(&m->random, m->usual.addresses, sizeof(m->usual.addresses));
	for (size_t i = 0; i < sizeof(m->varying); i++)
		m->varying[i] = choose_from(choices, masks);
	m->port_spread = choose_from(choices, spreads);
	m->widest_range = choose_from(choices, spreads);
	m->shortest_prefix = choose_below(choices, 5) * 8;
	m->ipv6_percent = choose_from(choices, percents);
	m->odd_percent = choose_below(choices, 3);
	m->shape_count = 1 + choose_below(choices, MAX_SHAPES);
	for (u32 i = 0; i < m->shape_count; i++)
		m->shapes[i] = choose_shape(choices);
}

struct connection make_connection(struct rule_maker *m)
{
	struct connection c = m->usual;

	c.is_ipv6 = random_percent(&m->random, m->ipv6_percent);
	c.protocol = below(m, 3) ? IPPROTO_TCP : IPPROTO_UDP;
	c.flags = (u8)below(m, 256);
	for (u32 side = 0; side < 2; side++) {
		for (size_t i = 0; i < sizeof(m->varying); i++)
			c.addresses[side][i] ^= below(m, 256) & m->varying[i];
		c.ports[side] = (u16)(below(m, m->port_spread) - below(m, 2));
	}
	return c;
}

static void write_address(const struct connection *c, u32 side, u32 length, FILE *out)
{
	char text[INET6_ADDRSTRLEN];
	u8 bytes[16];

	for (u32 i = 0; i < sizeof(bytes); i++)
		bytes[i] = c->addresses[side][i] & 0xff00 >> MIN(length - MIN(length, i * 8), 8);
	fputs(inet_ntop(c->is_ipv6 ? AF_INET6 : AF_INET, bytes, text, sizeof(text)), out);
}

void write_net(struct rule_maker *m, const struct connection *c, u32 side, FILE *out)
{
	const u32 bits = c->is_ipv6 ? 128 : 32, least = m->shortest_prefix * bits / 32;
	const u32 length = least + below(m, bits - least + 1);

	write_address(c, side, length, out);
	fprintf(out, "/%u", length);
}

void write_ports(struct rule_maker *m, const struct connection *c, u32 side, FILE *out)
{
	const u32 port = c->ports[side], before = below(m, m->widest_range),
		  after = below(m, m->widest_range);

	fprintf(out, "%u-%u", port - MIN(port, before), MIN(port + after, UINT16_MAX));
}

static void write_common_term(struct rule_maker *m, const struct connection *c, enum term term,
			      FILE *out)
{
	const u32 side = term == TERM_DESTINATION_NET || term == TERM_SERVICE;
	const char *protocol = c->protocol == IPPROTO_TCP ? "tcp" : "udp";
	const struct connection other = make_connection(m);

	switch (term) {
	case TERM_SOURCE_NET:
	case TERM_DESTINATION_NET:
		fputs(side ? "dst net " : "src net ", out);
		write_net(m, c, side, out);
		break;
	case TERM_SERVICE:
	case TERM_SOURCE_PORTS:
		fprintf(out, "%s %s portrange ", side ? protocol : "", side ? "dst" : "src");
		write_ports(m, c, side, out);
		break;
	case TERM_HOST:
		fputs("host ", out);
		write_address(c, below(m, 2), 128, out);
		break;
	case TERM_PORT:
		fprintf(out, "port %u", c->ports[below(m, 2)]);
		break;
	case TERM_PROTOCOL:
		fputs(protocol, out);
		break;
	case TERM_FEW_PORTS:
		fprintf(out, "dst port %u or %u or %u", other.ports[0], c->ports[1],
			other.ports[1]);
		break;
	default:
		fputs("net ", out);
		write_net(m, &other, 0, out);
		if (term == TERM_NET_OR_PORT) {
			fprintf(out, " or %s port %u", protocol, c->ports[0]);
		} else {
			fputs(" or net ", out);
			write_net(m, c, 1, out);
		}
	}
}

static void write_term(struct rule_maker *m, const struct connection *c, enum term term, FILE *out)
{
	static const char *const oddities[] = { "ip[15] > ip[19]", "tcp[1] <= tcp[3]",
						"ip6 protochain 6", "ip multicast" };
	const u8 *a = c->addresses[0];

	if (term == TERM_FLAGS)
		fprintf(out, "tcp[13] & 0x12 %s %u", below(m, 4) ? "=" : "!=", c->flags & 0x12);
	else if (term == TERM_ETHER)
		fprintf(out, "ether host 02:00:%02x:%02x:%02x:%02x", a[0], a[1], a[2], a[3]);
	else if (term == TERM_LENGTH)
		fprintf(out, "len %s %u", below(m, 2) ? ">" : "<=", 50 + below(m, 60));
	else if (term == TERM_SHARED_ODDITY)
		fputs(random_pick(&m->random, oddities), out);
	else if (term == TERM_ARITHMETIC)
		fprintf(out, "ip[%u] + ip[15] > ip[%u]", below(m, 20), below(m, 60));
	else if (term == TERM_HOLES)
		fprintf(out, "net %u.0.%u.0 mask 255.0.255.0", a[0], a[2]);
	else if (term == TERM_BYTE)
		fprintf(out, "ether[%u] >= 250", below(m, 70));
	else
		write_common_term(m, c, term, out);
}

void write_rule(struct rule_maker *m, const struct connection *c, FILE *out)
{
	struct rule_shape shape = m->shapes[below(m, m->shape_count)];

	if (random_percent(&m->random, m->odd_percent))
		shape.terms[below(m, shape.count)] = (u8)below(m, TERMS);
	for (u32 i = 0; i < shape.count; i++) {
		fprintf(out, "%s%s(", i ? " and " : "", shape.negated >> i & 1 ? "not " : "");
		write_term(m, c, shape.terms[i], out);
		fputc(')', out);
	}
}

static struct connection near_one(struct rule_maker *m, const struct connection *all, u32 count)
{
	struct connection c = below(m, 8) ? all[below(m, count)] : make_connection(m);
	const u32 side = below(m, 2), change = below(m, 10);

	if (change == 0)
		c.addresses[side][below(m, c.is_ipv6 ? 16 : 4)] ^= BIT(below(m, 8));
	else if (change == 1)
		c.ports[side] += below(m, 2 * m->widest_range + 1) - m->widest_range;
	else if (change == 2)
		c.protocol = below(m, 2) ? IPPROTO_SCTP : IPPROTO_TCP + IPPROTO_UDP - c.protocol;
	else if (change == 3)
		memcpy(c.addresses[side], all[below(m, count)].addresses[below(m, 2)], 16);
	return c;
}

static void put16(u8 *at, u32 number)
{
	at[0] = (u8)(number >> 8);
	at[1] = (u8)number;
}

/* Returns where the payload goes. */
static u8 *put_ip(struct rule_maker *m, const struct connection *c, u8 protocol, u8 *ip)
{
	const size_t size = c->is_ipv6 ? 16 : 4, first = c->is_ipv6 ? 8 : 12;
	const size_t words = below(m, 8) ? 5 : below(m, 8);

	ip[0] = (u8)(c->is_ipv6 ? 0x60 : 0x40 | words);
	put16(ip + (c->is_ipv6 ? 4 : 2), RULE_FRAME_BYTES);
	ip[c->is_ipv6 ? 6 : 9] = protocol;
	ip[7] = !below(m, 16);
	memcpy(ip + first, c->addresses[0], size);
	memcpy(ip + first + size, c->addresses[1], size);
	return ip + (c->is_ipv6 ? 40 : MAX(words, 5) * 4);
}

u32 make_rule_frame(struct rule_maker *m, const struct connection *connections, u32 count,
		    u8 frame[RULE_FRAME_BYTES])
{
	struct connection c = near_one(m, connections, count);
	u8 *at = frame + ETHER_HDR_LEN;

	memset(frame, 0, RULE_FRAME_BYTES);
	frame[0] = frame[ETHER_ADDR_LEN] = 2;
	memcpy(frame + 2 + (below(m, 2) ? ETHER_ADDR_LEN : 0), c.addresses[0], 4);
	if (!below(m, 12)) {
		put16(at - 2, ETHERTYPE_ARP);
		memcpy(at + 14, c.addresses[0], 4);
		memcpy(at + 24, c.addresses[1], 4);
		return ETHER_HDR_LEN + 28;
	}
	put16(at - 2, c.is_ipv6 ? ETHERTYPE_IPV6 : ETHERTYPE_IP);
	for (u32 tunnels = 0; tunnels < 3 && !below(m, 4); tunnels++) {
		const struct connection inner = near_one(m, connections, count);

		at = put_ip(m, &c, inner.is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IPIP, at);
		c = inner;
	}
	at = put_ip(m, &c, c.protocol, at);
	put16(at, c.ports[0]);
	put16(at + 2, c.ports[1]);
	at[13] = c.flags;
	return (u32)(at - frame) + 20;
}
