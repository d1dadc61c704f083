/*
 * The walk over the table of encapsulations. Each IP header that it follows as far as its ports
 * replaces the one before, so a tunnel whose contents cannot be read is a flow itself.
 */
#include "runtime/flows/key.h"

#include "runtime/flows/plain.h"

enum {
	IPV6_ADDRESS_SIZE = 16,
	IPV6_MORE_FRAGMENTS = 1,
	IPV6_FRAGMENT_OFFSET = 0xfff8,
	IPV6_FRAGMENT_HEADER_SIZE = 8,
	PORTS_SIZE = 4,
};

struct walk {
	const u8 *bytes;
	struct packet_walk at;
	u32 end, sent_end;
	u32 network; /* the last IP header */
	bool is_ipv6;
	u64 path;
	struct dissection *found;
	struct fragment *fragment;
};

static bool has_bytes(const struct walk *walk, u32 size)
{
	return (u64)walk->at.offset + size <= walk->end;
}

static const u8 *header_of_walk(const struct walk *walk)
{
	return walk->bytes + walk->at.offset;
}

static u16 number_at(const struct walk *walk, u32 offset)
{
	return ntohs(load_u16(header_of_walk(walk) + offset));
}

static inline void set_ipv6_endpoints(struct flow_key *key, const u8 *ip, u32 ports, u8 protocol)
{
	const u8 *source = ip + 8, *destination = source + IPV6_ADDRESS_SIZE;
	const u32 turned_ports = ports << 16 | ports >> 16;
	const u64 differs = load_u64(source) == load_u64(destination) ? sizeof(u64) : 0;
	const u64 from = load_u64(source + differs), to = load_u64(destination + differs);
	const u32 swaps = (from > to) | ((from == to) & (ports < turned_ports));

	key->head = HEAD_IPV6 | (u64)protocol << HEAD_PROTOCOL_SHIFT |
		    (ports ^ ((ports ^ turned_ports) & -swaps));
	memcpy(&key->addresses[0], source + swaps * IPV6_ADDRESS_SIZE, IPV6_ADDRESS_SIZE);
	memcpy(&key->addresses[2], destination - swaps * IPV6_ADDRESS_SIZE, IPV6_ADDRESS_SIZE);
	key->side = swaps;
}

static inline void set_key(const struct walk *walk, struct flow_key *key, u32 ports, u8 protocol)
{
	if (walk->is_ipv6)
		set_ipv6_endpoints(key, walk->bytes + walk->network, ports, protocol);
	else
		set_ipv4_endpoints(key, walk->bytes + walk->network, ports, protocol);
	key->path = walk->path;
}

/* Only IPv4 tells datagrams apart by their protocol. */
static inline void note_fragment(const struct walk *walk, struct fragment fragment, u32 id)
{
	if (walk->found->view.piece != PIECE_WHOLE || (!fragment.place && fragment.is_last))
		return;
	walk->found->view.piece = fragment.place ? PIECE_LATER : PIECE_FIRST;
	set_key(walk, &fragment.datagram, 0, walk->is_ipv6 ? 0 : fragment.protocol);
	fragment.datagram.head |= id;
	fragment.network = walk->network;
	fragment.end = walk->end;
	fragment.sent_end = walk->sent_end;
	*walk->fragment = fragment;
}

/* A sender that leaves segmenting to its card may state a length of 0. */
static inline void enter_datagram(struct walk *walk, bool is_ipv6, u32 stated, u32 uncounted)
{
	walk->network = walk->at.offset;
	walk->is_ipv6 = is_ipv6;
	if (stated)
		walk->sent_end = MIN(walk->sent_end, walk->at.offset + uncounted + stated);
	walk->end = MIN(walk->end, walk->sent_end);
}

static inline bool visit_ipv4(struct walk *walk)
{
	const u8 *ip = header_of_walk(walk);
	const u32 size = (ip[0] & 0xfU) * 4;
	const u16 bits = number_at(walk, 6);

	enter_datagram(walk, false, number_at(walk, 2), 0);
	if (ip[0] >> 4 != 4 || size < IPV4_HEADER_SIZE || !has_bytes(walk, size))
		return false;
	if (bits & (IPV4_FRAGMENT_OFFSET | IPV4_MORE_FRAGMENTS))
		note_fragment(walk,
			      (struct fragment){ .data = walk->at.offset + size,
						 .place = (bits & IPV4_FRAGMENT_OFFSET) * 8U,
						 .protocol = ip[9],
						 .is_last = !(bits & IPV4_MORE_FRAGMENTS) },
			      number_at(walk, 4));
	return true;
}

static inline bool visit_ipv6(struct walk *walk)
{
	enter_datagram(walk, true, number_at(walk, 4), IPV6_HEADER_SIZE);
	return header_of_walk(walk)[0] >> 4 == 6;
}

static inline bool visit_fragment_header(const struct walk *walk)
{
	note_fragment(walk,
		      (struct fragment){ .data = walk->at.offset + IPV6_FRAGMENT_HEADER_SIZE,
					 .place = number_at(walk, 2) & IPV6_FRAGMENT_OFFSET,
					 .protocol = header_of_walk(walk)[0],
					 .is_last = !(number_at(walk, 2) & IPV6_MORE_FRAGMENTS) },
		      load_u32(header_of_walk(walk) + 4));
	return true;
}

static bool is_ipv6_extension(u8 protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS;
}

static bool has_ports(u8 protocol)
{
	return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP ||
	       protocol == IPPROTO_DCCP || protocol == IPPROTO_UDPLITE;
}

static inline void take_layer(const struct walk *walk, u8 protocol, u32 transport, u32 ports)
{
	struct flow_view *view = &walk->found->view;

	view->network = walk->network;
	view->transport = transport;
	view->end = walk->end;
	view->sent_end = walk->sent_end;
	view->protocol = protocol;
	set_key(walk, &walk->found->key, ports, protocol);
}

static inline bool visit_transport(const struct walk *walk, u8 protocol)
{
	if (!has_bytes(walk, has_ports(protocol) ? PORTS_SIZE : 0))
		return false;
	take_layer(walk, protocol, walk->at.offset,
		   has_ports(protocol) ? load_u32(header_of_walk(walk)) : 0);
	if (protocol == IPPROTO_TCP && has_bytes(walk, TCP_FLAGS_OFFSET + 1))
		walk->found->view.tcp_flags = header_of_walk(walk)[TCP_FLAGS_OFFSET];
	return protocol != IPPROTO_TCP && !is_ipv6_extension(protocol);
}

/* Looks at the header that the walk has come to, and says whether to pass it. */
static inline bool visit(struct walk *walk, enum layer layer)
{
	const u32 key = walk->at.key;
	const u8 protocol = (u8)key;

	if (key == ETHER_IPV4)
		return has_bytes(walk, IPV4_HEADER_SIZE) && visit_ipv4(walk);
	if (key == ETHER_IPV6)
		return has_bytes(walk, IPV6_HEADER_SIZE) && visit_ipv6(walk);
	if (key_space(key) == KEY_FRAGMENT) {
		if (has_bytes(walk, 0))
			take_layer(walk, protocol, 0, 0);
		return false;
	}
	if (key_space(key) != KEY_PROTOCOL || protocol == IPPROTO_AH)
		return true;
	if (!walk->is_ipv6 || !is_ipv6_extension(protocol))
		return visit_transport(walk, protocol) && layer == INNERMOST;
	return protocol != IPPROTO_FRAGMENT ||
	       (has_bytes(walk, IPV6_FRAGMENT_HEADER_SIZE) && visit_fragment_header(walk));
}

static inline bool pass_tag(struct walk *walk, const struct encapsulation *row, u32 offset)
{
	if ((u64)offset + bits_end(row->id) > walk->end)
		return false;
	walk->path = path_after(walk->path, row->name, bits_value(row->id, walk->bytes + offset));
	return true;
}

/* Says whether the walk goes on. */
static inline bool pass_header(struct walk *walk, enum layer layer)
{
	const u32 offset = walk->at.offset;
	const struct encapsulation *row;

	if (offset > UINT16_MAX || !visit(walk, layer))
		return false;
	row = encapsulation_step(&walk->at, walk->bytes, walk->end);
	return row && (!row->name || pass_tag(walk, row, offset));
}

static inline struct walk start_walk(const struct wire_frame *frame, struct dissection *found,
				     struct fragment *fragment)
{
	*found = (struct dissection){ 0 };
	return (struct walk){
		.bytes = frame->bytes,
		.at.key = frame->key,
		.end = frame->length,
		.sent_end = frame->wire_length,
		.path = frame->path,
		.found = found,
		.fragment = fragment,
	};
}

__attribute__((noinline, flatten)) void dissect_frame(const struct wire_frame *frame,
						      enum layer layer, struct dissection *found,
						      struct fragment *fragment)
{
	struct walk walk = start_walk(frame, found, fragment);

	while (pass_header(&walk, layer))
		continue;
}

/* With @key a constant, only that key's rows and checks are left of the step. */
static inline bool ends_at(struct walk *walk, u32 key)
{
	if (walk->at.key != key)
		return false;
	walk->at.key = key;
	return !pass_header(walk, INNERMOST);
}

static inline bool ends_at_ports(struct walk *walk)
{
	if (walk->at.key == KEY_PROTOCOL + IPPROTO_TCP)
		return ends_at(walk, KEY_PROTOCOL + IPPROTO_TCP);
	return walk->at.key == KEY_PROTOCOL + IPPROTO_UDP &&
	       (ends_at(walk, KEY_PROTOCOL + IPPROTO_UDP) ||
		!has_tunnel_port(walk->bytes + walk->found->view.transport));
}

static inline bool ends_in_datagram(struct walk *walk, u32 key)
{
	return walk->at.key == key && (ends_at(walk, key) || ends_at_ports(walk));
}

/* The same walk, but straight code for the usual order of headers. */
__attribute__((flatten)) void dissect(const struct kelp_packet *packet, struct dissection *found)
{
	const struct wire_frame frame = frame_of_packet(packet);
	struct fragment fragment;
	struct walk walk = start_walk(&frame, found, &fragment);

	if (ends_at(&walk, KEY_ETHERNET) || ends_at(&walk, ETHER_VLAN) ||
	    (walk.at.key == ETHER_IPV4 ? ends_in_datagram(&walk, ETHER_IPV4) :
					 ends_in_datagram(&walk, ETHER_IPV6)))
		return;
	dissect_frame(&frame, INNERMOST, found, &fragment);
}

u32 flow_shard_hash(const struct kelp_packet *packet, u64 seed)
{
	/* The first digits of pi, so that a seed of 0 is as good as any. */
	const u64 secret[2] = { seed ^ 0x243f6a8885a308d3, ~seed * 0x13198a2e03707345 };
	const struct wire_frame frame = frame_of_packet(packet);
	struct plain_packet plain;
	struct dissection found;
	struct fragment fragment;

	if (dissect_plain(packet, PLAIN_UNTAGGED, &plain))
		return hash_finish(mix_key_start(HEAD_IPV4, plain.addresses, secret));
	dissect_frame(&frame, INNERMOST, &found, &fragment);
	if (found.view.piece != PIECE_WHOLE)
		found.key = fragment.datagram;
	found.key.head &= HEAD_IPV4 | HEAD_IPV6;
	return found.key.head ? flow_key_hash(&found.key, secret) : 0;
}
