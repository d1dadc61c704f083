/* The places at which a packet has its addresses, protocol and ports. */
#include <netinet/in.h>
#include <pcap/dlt.h>

#include "expr/lower/lower.h"

enum { MAX_PLACES = 8, SIDES = 2 };

struct builder {
	struct view *v;
	struct field field;
	struct place places[MAX_PLACES];
	enum direction sides;
	u32 variant;
};

static void add_place(struct builder *b, u32 turn, const struct test *guard, struct offset offset,
		      u32 at)
{
	static const u8 sizes[][MAX_FIELD_WORDS] = {
		[FIELD_PROTOCOL] = { 1 },      [FIELD_PORT] = { 2 },	 [FIELD_IPV4] = { 4 },
		[FIELD_IPV6] = { 4, 4, 4, 4 }, [FIELD_ETHER] = { 2, 4 },
	};
	struct place *place = &b->places[b->field.place_count++];

	*place = (struct place){ .guard = guard, .turn = turn };
	for (u32 word = 0; word < b->field.word_count; at += sizes[b->field.kind][word++])
		place->words[word] = load_at(b->v, offset, at, sizes[b->field.kind][word]);
}

static const struct field *finish(struct builder *b)
{
	b->field.places = b->places;
	b->field.in_layers = b->v->depth == DEPTH_LAYERS;
	return field_make(b->v->c, b->field);
}

/* A long list names the same few fields again and again. @add_side is called for 0 and 1. */
static const struct field *cached(struct builder b, void (*add_side)(struct builder *, u32, u32))
{
	const u32 key = (b.variant << 2 | b.sides) << 3 | b.field.kind;
	u32 i = 0, turn = 0;

	while (i < CACHED_FIELDS - 1 && b.v->cache.fields[i].key && b.v->cache.fields[i].key != key)
		i++;
	if (b.v->cache.fields[i].key == key)
		return b.v->cache.fields[i].field;
	for (u32 side = 0; side < SIDES; side++)
		if (b.sides & BIT(side))
			add_side(&b, side, turn++);
	b.v->cache.fields[i].key = key;
	return b.v->cache.fields[i].field = finish(&b);
}

static void add_ipv4_side(struct builder *b, u32 side, u32 turn)
{
	static const enum protocol_word carriers[] = { PROTO_IP, PROTO_ARP, PROTO_RARP };

	for (size_t i = 0; i < ARRAY_SIZE(carriers); i++) {
		const bool is_ip = carriers[i] == PROTO_IP;
		struct header header;

		if (b->variant ? b->variant != carriers[i] : !is_ip && b->v->labels)
			continue;
		header = view_network(b->v, carriers[i]);
		add_place(b, turn, header.is_there, header.offset,
			  is_ip ? 12 + 4 * side : 14 + 10 * side);
	}
}

static void add_ipv6_side(struct builder *b, u32 side, u32 turn)
{
	const struct header header = view_network(b->v, PROTO_IP6);

	add_place(b, turn, header.is_there, header.offset, 8 + 16 * side);
}

const struct field *field_ipv4(struct view *v, enum protocol_word protocol, enum direction sides)
{
	return cached(
		(struct builder){
			v, { FIELD_IPV4, .word_count = 1 }, .sides = sides, .variant = protocol },
		add_ipv4_side);
}

const struct field *field_ipv6(struct view *v, enum direction sides)
{
	return cached((struct builder){ v, { FIELD_IPV6, .word_count = 4 }, .sides = sides },
		      add_ipv6_side);
}

static const struct test *has_ports(struct compiler *c, const struct value *found, u32 protocol)
{
	if (protocol)
		return test_equal(c, found, protocol);
	return test_or(
		c, test_or(c, has_ports(c, found, IPPROTO_TCP), has_ports(c, found, IPPROTO_UDP)),
		has_ports(c, found, IPPROTO_SCTP));
}

static void add_port_side(struct builder *b, u32 side, u32 turn)
{
	struct compiler *c = b->v->c;
	struct transport transports[2];

	for (u32 i = 0, count = view_transports(b->v, FAMILY_ANY, transports); i < count; i++) {
		const struct transport *t = &transports[i];
		const struct test *parts[] = { t->is_ip, has_ports(c, t->protocol, b->variant),
					       t->is_first_fragment };

		add_place(b, turn, test_join(c, TEST_AND, parts, ARRAY_SIZE(parts)), t->offset,
			  2 * side);
	}
}

const struct field *field_port(struct view *v, u32 protocol, enum direction sides)
{
	struct builder b = {
		v, { FIELD_PORT, .word_count = 1 }, .sides = sides, .variant = protocol
	};

	if (protocol && v->depth != DEPTH_LAYERS) {
		b.field.wider = field_port(v, 0, sides);
		b.field.narrowing = test_protocol(v, FAMILY_ANY, protocol);
	}
	return cached(b, add_port_side);
}

/* As in libpcap, IPv6's protocol may also be behind a fragment header. */
static void add_protocols(struct builder *b, u32 side UNUSED, u32 turn UNUSED)
{
	struct transport transports[2];
	const u32 count = view_transports(b->v, b->variant, transports);
	const struct transport *ipv6 = &transports[count - 1];

	for (u32 i = 0; i < count; i++)
		b->places[b->field.place_count++] =
			(struct place){ .guard = transports[i].is_ip, { transports[i].protocol } };
	if (b->variant & FAMILY_IPV6 && b->v->depth == DEPTH_SHIFTING)
		add_place(b, 1,
			  test_and(b->v->c, ipv6->is_ip,
				   test_equal(b->v->c, ipv6->protocol, IPPROTO_FRAGMENT)),
			  ipv6->offset, 0);
}

const struct test *test_protocol(struct view *v, enum family families, u32 protocol)
{
	const struct builder b = { v,
				   { FIELD_PROTOCOL, .word_count = 1 },
				   .sides = DIRECTION_SOURCE,
				   .variant = families };
	/* No packet has a larger one, but a layer may have NO_PROTOCOL. */
	const u32 number = protocol == NO_PROTOCOL ? UINT32_MAX : protocol;

	return test_field(v->c, cached(b, add_protocols),
			  &(struct range){ UINT32_MAX, number, number });
}

static void add_ethernet_side(struct builder *b, u32 side, u32 turn)
{
	add_place(b, turn, b->v->has_ethernet, b->v->link, side ? 0 : 6);
}

/* Control frames have neither. In data frames, the two bits for the direction say where. */
static void add_wlan_side(struct builder *b, u32 side, u32 turn)
{
	static const struct {
		u16 side, mask, bits, at;
	} places[] = {
		{ 0, 0x0c00, 0x0000, 10 }, { 0, 0x0c02, 0x0800, 10 }, { 0, 0x0c03, 0x0802, 16 },
		{ 0, 0x0c03, 0x0803, 24 }, { 1, 0x0c00, 0x0000, 4 },  { 1, 0x0c01, 0x0800, 4 },
		{ 1, 0x0c01, 0x0801, 16 },
	};
	const struct offset link = foreign_header(b->v, PROTO_LINK).offset;
	struct compiler *c = b->v->c;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		const u32 mask = places[i].mask, bits = places[i].bits;

		if (places[i].side == side)
			add_place(b, turn,
				  test_and(c,
					   test_bits(c, load_at(b->v, link, 0, 1), mask >> 8,
						     bits >> 8),
					   test_bits(c, load_at(b->v, link, 1, 1), mask & 0xff,
						     bits & 0xff)),
				  link, places[i].at);
	}
}

static bool is_wlan(int dlt)
{
	return dlt == DLT_IEEE802_11 || dlt == DLT_IEEE802_11_RADIO || dlt == DLT_PRISM_HEADER ||
	       dlt == DLT_IEEE802_11_RADIO_AVS || dlt == DLT_PPI;
}

const struct field *field_ether(struct view *v, enum direction sides)
{
	const struct builder b = { v, { FIELD_ETHER, .word_count = 2 }, .sides = sides };

	if (is_wlan(v->dlt))
		return cached(b, add_wlan_side);
	if (!v->has_ethernet || (v->depth == DEPTH_LAYERS && key_of_link(v->dlt) == KEY_NOTHING))
		return NULL;
	return cached(b, add_ethernet_side);
}

const struct test *test_number(struct view *v, const struct test *guard, const struct value *value,
			       struct range range)
{
	struct builder b = { v,
			     { FIELD_NUMBER, .word_count = 1, .place_count = 1 },
			     .places = { { .guard = guard, { value } } } };

	return test_field(v->c, finish(&b), &range);
}
