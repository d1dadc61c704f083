#include "cli/mutator/craft.h"

#include "cli/mutator/layers.h"
#include "cli/mutator/payloads.h"

#define BYTES(literal) .header = (literal), .size = sizeof(literal) - 1

enum { FIRST_CLIENT_PORT = 40000, MAX_HEADER_WORDS = 15 };

static void start_link(struct frame *frame, u16 type)
{
	frame->len = 0;
	APPEND(frame, "\x02\0\0\0\0\x01\x02\0\0\0\0\x02\0\0");
	frame_put(frame, ETHERNET_TYPE, 2, type);
}

/* The addresses are those for documentation. There are few, so that packets meet in maps. */
static void start_datagram(struct chooser *chooser, struct frame *frame, bool is_ipv6, u8 protocol)
{
	const u32 at = ETHERNET_SIZE;

	start_link(frame, is_ipv6 ? ETHER_IPV6 : ETHER_IPV4);
	if (is_ipv6)
		APPEND(frame, "\x60\0\0\0\0\0\0\x40"
			      "\x3f\xff\0\0\0\0\0\0\0\0\0\0\0\0\0\x01"
			      "\x3f\xff\0\x01\0\0\0\0\0\0\0\0\0\0\0\x01");
	else
		APPEND(frame, "\x45\0\0\0\0\x01\0\0\x40\0\0\0\xc6\x33\x64\x01\xc6\x33\x64\x81");
	frame->bytes[at + (is_ipv6 ? IPV6_PROTOCOL : IPV4_PROTOCOL)] = protocol;
	frame->bytes[at + (is_ipv6 ? IPV6_SOURCE + 15 : IPV4_SOURCE + 3)] += below(chooser, 3);
}

static void append_transport(struct chooser *chooser, struct frame *frame, u8 protocol)
{
	static const u8 flags[] = { FLAG_SYN,
				    FLAG_SYN,
				    FLAG_SYN | FLAG_ACK,
				    FLAG_ACK,
				    FLAG_ACK | FLAG_PUSH,
				    FLAG_ACK | FLAG_FIN,
				    FLAG_RST };
	const u32 at = frame->len;
	u16 port;

	if (protocol == IPPROTO_TCP) {
		APPEND(frame, "\0\0\0\0\0\0\x10\0\0\0\x20\0\x50\0\xff\xff\0\0\0\0");
		frame->bytes[at + TCP_FLAGS] = ONE_OF(chooser, flags);
	} else if (protocol == IPPROTO_ICMP) {
		APPEND(frame, "\x08\0\0\0\0\x01\0\x01");
	} else if (protocol == IPPROTO_ICMPV6) {
		APPEND(frame, "\x80\0\0\0\0\x01\0\x01");
	} else {
		APPEND(frame, "\0\0\0\0\0\0\xff\xff");
	}
	port = payload_append(chooser, frame, protocol);
	if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6)
		return;
	frame_put(frame, at, PORT_SIZE, FIRST_CLIENT_PORT + below(chooser, 3));
	frame_put(frame, at + PORT_SIZE, PORT_SIZE, port);
}

/* A map may hold a port in either order, and an address for either end. */
void craft_address(struct chooser *chooser, struct frame *frame, const struct endpoints *endpoints)
{
	const struct stack stack = stack_find(frame, one_in(chooser, 2) ? OUTERMOST : INNERMOST);
	const u32 end = below(chooser, 2), port_end = end ^ one_in(chooser, 4);
	const u32 size = address_size(stack.ip), is_swapped = one_in(chooser, 3);

	if (!endpoints || !stack.ip.key)
		return;
	for (u32 i = 0; size == endpoints->address_size && i < endpoints->address_count; i++)
		frame_write(frame, source_at(stack.ip) + (end ^ i) * size, endpoints->addresses[i],
			    size);
	for (u32 i = 0; stack.transport.key && i < endpoints->port_count; i++)
		frame_put(frame, stack.transport.at + (port_end ^ i) * PORT_SIZE, PORT_SIZE,
			  endpoints->ports[i][is_swapped] << 8 | endpoints->ports[i][!is_swapped]);
}

void craft_tag(struct chooser *chooser, struct frame *frame)
{
	if (!frame_insert(frame, ETHERNET_TYPE, VLAN_SIZE))
		return;
	frame_put(frame, ETHERNET_TYPE, 2, one_in(chooser, 3) ? ETHER_SERVICE_VLAN : ETHER_VLAN);
	frame_put(frame, ETHERNET_TYPE + 2, 2, choose_constant(chooser, 1));
}

u8 *craft_extension(struct frame *frame, u32 ipv6_at, u8 protocol)
{
	u8 *header = frame_insert(frame, ipv6_at + IPV6_SIZE, IPV6_EXTENSION_SIZE);

	if (header) {
		header[0] = frame->bytes[ipv6_at + IPV6_PROTOCOL];
		frame->bytes[ipv6_at + IPV6_PROTOCOL] = protocol;
	}
	return header;
}

/* The header at @at counts its words in the half of a byte that @words_at and @shift give. */
static void add_options(struct frame *frame, u32 at, u32 words_at, u32 shift, const char *options)
{
	const u32 words = frame_get(frame, words_at, 1) >> shift & 0xf, more = (u8)options[0];
	u8 *room = words && words + more <= MAX_HEADER_WORDS && words_at < at + words * 4 ?
			   frame_insert(frame, at + words * sizeof(u32), more * sizeof(u32)) :
			   NULL;

	if (!room)
		return;
	memcpy(room, options + 1, more * sizeof(u32));
	frame->bytes[words_at] += more << shift;
}

void craft_options(struct chooser *chooser, struct frame *frame)
{
	/* Each begins with its size in words. */
	static const char *const of_ipv4[] = { "\1\x01\x01\x01\x01", "\1\x94\x04\0\0",
					       "\2\x07\x07\x04\0\0\0\0\0" };
	static const char *const of_tcp[] = { "\1\x02\x04\x05\xb4", "\1\x01\x03\x03\x07",
					      "\1\x01\x01\x04\x02",
					      "\3\x01\x01\x08\x0a\0\0\0\x01\0\0\0\0" };
	static const u8 of_ipv6[] = { IPPROTO_HOPOPTS, IPPROTO_ROUTING, IPPROTO_DSTOPTS,
				      IPPROTO_FRAGMENT };
	const struct stack stack = stack_find(frame, INNERMOST);
	const u32 tcp = stack.transport.at;

	if (stack.transport.key == KEY_TCP && one_in(chooser, 2))
		add_options(frame, tcp, tcp + TCP_WORDS, 4, ONE_OF(chooser, of_tcp));
	else if (stack.ip.key == ETHER_IPV4)
		add_options(frame, stack.ip.at, stack.ip.at, 0, ONE_OF(chooser, of_ipv4));
	else if (stack.ip.key == ETHER_IPV6)
		craft_extension(frame, stack.ip.at, ONE_OF(chooser, of_ipv6));
}

struct wrapper {
	const char *header;
	u8 size;
	u8 protocol; /* 0 for IP in IP */
	bool holds_ethernet;
	bool ends_in_type;
};

static const struct wrapper wrappers[] = {
	{ BYTES("") },
	{ BYTES("") },
	{ BYTES("\0\0\0\0"), .protocol = IPPROTO_GRE, .ends_in_type = true },
	/* VXLAN, Geneve and GTP-U. */
	{ BYTES("\xc0\0\x12\xb5\0\0\0\0\x08\0\0\0\0\0\x01\0"), .protocol = IPPROTO_UDP,
	  .holds_ethernet = true },
	{ BYTES("\xc0\0\x17\xc1\0\0\0\0\0\0\x65\x58\0\0\x01\0"), .protocol = IPPROTO_UDP,
	  .holds_ethernet = true },
	{ BYTES("\x08\x68\x08\x68\0\0\0\0\x30\xff\0\0\0\0\0\x01"), .protocol = IPPROTO_UDP },
	/* Too big, and time exceeded. */
	{ BYTES("\x03\x04\0\0\0\0\x05\0"), .protocol = IPPROTO_ICMP },
	{ BYTES("\x0b\0\0\0\0\0\0\0"), .protocol = IPPROTO_ICMP },
	{ BYTES("\x02\0\0\0\0\0\x05\0"), .protocol = IPPROTO_ICMPV6 },
};

void craft_wrapper(struct chooser *chooser, struct frame *frame)
{
	const struct wrapper *wrapper = &ONE_OF(chooser, wrappers);
	const struct layer ip = stack_find(frame, OUTERMOST).ip;
	const u32 start = wrapper->holds_ethernet ? 0 : ip.at;
	const u8 protocol = wrapper->protocol ?: ip.key == ETHER_IPV6 ? IPPROTO_IPV6 : IPPROTO_IPIP;
	struct frame outer;

	if (!ip.key)
		return;
	mend(frame);
	start_datagram(chooser, &outer,
		       protocol == IPPROTO_ICMPV6 ||
			       (protocol != IPPROTO_ICMP && one_in(chooser, 3)),
		       protocol);
	if (one_in(chooser, 2))
		craft_address(chooser, &outer, choose_endpoints(chooser));
	frame_append(&outer, wrapper->header, wrapper->size);
	if (wrapper->ends_in_type)
		frame_put(&outer, outer.len - 2, 2, ip.key);
	frame_append(&outer, frame->bytes + start, frame->len - start);
	*frame = outer;
}

static u8 choose_protocol(struct chooser *chooser, bool is_ipv6)
{
	if (!one_in(chooser, 4))
		return one_in(chooser, 2) ? IPPROTO_TCP : IPPROTO_UDP;
	if (one_in(chooser, 3))
		return (u8)choose_constant(chooser, 1);
	return is_ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
}

static void craft_datagram(struct chooser *chooser, struct frame *frame, u8 protocol)
{
	const struct endpoints *endpoints = one_in(chooser, 5) ? NULL : choose_endpoints(chooser);
	const bool is_ipv6 = endpoints && endpoints->address_size ?
				     endpoints->address_size == sizeof(struct in6_addr) :
				     one_in(chooser, 3);

	if (!protocol && endpoints && !one_in(chooser, 8))
		protocol = endpoints->protocol;
	protocol = protocol ?: choose_protocol(chooser, is_ipv6);
	start_datagram(chooser, frame, is_ipv6, protocol);
	append_transport(chooser, frame, protocol);
	craft_address(chooser, frame, endpoints);
	while (one_in(chooser, 5))
		craft_options(chooser, frame);
}

/* An ARP request, under that type or another. */
static void craft_other(struct chooser *chooser, struct frame *frame)
{
	start_link(frame, one_in(chooser, 2) ? ETHER_ARP : (u16)choose_constant(chooser, 2));
	APPEND(frame, "\0\x01\x08\0\x06\x04\0\x01\x02\0\0\0\0\x02\xc6\x33\x64\x01"
		      "\0\0\0\0\0\0\xc6\x33\x64\x81");
}

void craft_frame(struct chooser *chooser, struct frame *frame, u8 protocol)
{
	if (!protocol && one_in(chooser, 16))
		craft_other(chooser, frame);
	else
		craft_datagram(chooser, frame, protocol);
	if (one_in(chooser, 8))
		craft_wrapper(chooser, frame);
	for (u32 tags = one_in(chooser, 6) ? 1 + below(chooser, 3) : 0; tags; tags--)
		craft_tag(chooser, frame);
	mend(frame);
}
