/* The walk from an Ethernet header to the ports, through VLAN tags and IPv6 extension headers. */
#include "runtime/flows/key.h"

enum {
	VLAN_ID_BITS = 12,
	IPV6_ADDRESS_SIZE = 16,
	IPV6_MORE_FRAGMENTS = 1,
	IPV6_FRAGMENT_OFFSET = 0xfff8,
	LEAST_EXTENSION = 8,
	PORTS_SIZE = 4,
};

struct walk {
	const u8 *data;
	u32 at, end;
	u64 vlans;
	struct dissection *found;
};

static bool has_bytes(const struct walk *walk, u32 size)
{
	return (u64)walk->at + size <= walk->end;
}

static u16 number_at(const struct walk *walk, u32 offset)
{
	return ntohs(load_u16(walk->data + walk->at + offset));
}

/* Returns the EtherType after the tags, in network order, or 0. */
static u16 walk_link(struct walk *walk)
{
	walk->at = ETHERTYPE_OFFSET;
	for (u32 tags = 0; tags <= MAX_FLOW_VLANS && has_bytes(walk, sizeof(u16)); tags++) {
		const u16 type = load_u16(walk->data + walk->at);

		walk->at += sizeof(u16);
		if (!protocol_is_vlan(type) || !has_bytes(walk, sizeof(u16)))
			return type;
		walk->vlans =
			walk->vlans << VLAN_ID_BITS | (number_at(walk, 0) & low_mask(VLAN_ID_BITS));
		walk->at += sizeof(u16);
	}
	return 0;
}

/* A sender that leaves segmenting to its card may state a length of 0. */
static void limit_to_datagram(struct walk *walk, u32 stated, u32 uncounted)
{
	if (stated)
		walk->end = MIN(walk->end, walk->at + uncounted + stated);
}

static enum piece piece_of(bool has_offset, bool has_more)
{
	return has_offset ? PIECE_LATER : has_more ? PIECE_FIRST : PIECE_WHOLE;
}

static bool walk_ipv4(struct walk *walk)
{
	const u8 *ip = walk->data + walk->at;
	const u32 size = (ip[0] & 0xfU) * 4;
	const u16 fragment = number_at(walk, 6);

	limit_to_datagram(walk, number_at(walk, 2), 0);
	if (ip[0] >> 4 != 4 || size < IPV4_HEADER_SIZE || !has_bytes(walk, size))
		return false;
	walk->found->view.protocol = ip[9];
	walk->found->piece =
		piece_of(fragment & IPV4_FRAGMENT_OFFSET, fragment & IPV4_MORE_FRAGMENTS);
	walk->found->datagram_id = (u32)ip[9] << 16 | number_at(walk, 4);
	walk->at += size;
	return true;
}

static bool is_extension(u8 protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_AH ||
	       protocol == IPPROTO_DSTOPTS;
}

static u32 extension_size(u8 protocol, const u8 *header)
{
	if (protocol == IPPROTO_FRAGMENT)
		return LEAST_EXTENSION;
	return LEAST_EXTENSION + header[1] * (protocol == IPPROTO_AH ? 4U : 8U);
}

static bool walk_ipv6(struct walk *walk)
{
	struct dissection *found = walk->found;
	u8 protocol = walk->data[walk->at + 6];

	if (walk->data[walk->at] >> 4 != 6)
		return false;
	limit_to_datagram(walk, number_at(walk, 4), IPV6_HEADER_SIZE);
	walk->at += IPV6_HEADER_SIZE;
	while (is_extension(protocol) && found->piece != PIECE_LATER) {
		const u8 *header = walk->data + walk->at;

		if (!has_bytes(walk, LEAST_EXTENSION) ||
		    !has_bytes(walk, extension_size(protocol, header)))
			return false;
		if (protocol == IPPROTO_FRAGMENT && found->piece == PIECE_WHOLE) {
			found->piece = piece_of(number_at(walk, 2) & IPV6_FRAGMENT_OFFSET,
						number_at(walk, 2) & IPV6_MORE_FRAGMENTS);
			found->datagram_id = load_u32(header + 4);
		}
		walk->at += extension_size(protocol, header);
		protocol = header[0];
	}
	found->view.protocol = protocol;
	return true;
}

static bool has_ports(u8 protocol)
{
	return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP ||
	       protocol == IPPROTO_DCCP || protocol == IPPROTO_UDPLITE;
}

static bool walk_transport(const struct walk *walk, u32 *ports)
{
	struct flow_view *view = &walk->found->view;

	view->end = walk->end;
	if (walk->found->piece == PIECE_LATER)
		return true;
	view->transport = walk->at;
	if (!has_ports(view->protocol))
		return true;
	if (!has_bytes(walk, PORTS_SIZE))
		return false;
	*ports = load_u32(walk->data + walk->at);
	if (view->protocol == IPPROTO_TCP && has_bytes(walk, TCP_FLAGS_OFFSET + 1))
		view->tcp_flags = walk->data[walk->at + TCP_FLAGS_OFFSET];
	return true;
}

static void set_ipv6_endpoints(struct dissection *found, const u8 *ip, u32 ports, u64 above_ports)
{
	const u8 *source = ip + 8, *destination = source + IPV6_ADDRESS_SIZE;
	const u32 turned_ports = ports << 16 | ports >> 16;
	const int order = memcmp(source, destination, IPV6_ADDRESS_SIZE);
	const bool swaps = order ? order > 0 : ports < turned_ports;

	found->key.words[0] = above_ports | (swaps ? turned_ports : ports);
	memcpy(&found->key.words[1], swaps ? destination : source, IPV6_ADDRESS_SIZE);
	memcpy(&found->key.words[3], swaps ? source : destination, IPV6_ADDRESS_SIZE);
	found->key.space = SPACE_IPV6;
	found->view.direction = swaps;
}

void dissect_any(const struct kelp_packet *packet, struct dissection *found)
{
	struct walk walk = { .data = packet->data, .found = found };
	u32 network, ports = 0;
	u64 above_ports;
	bool is_ipv4;
	u16 type;

	*found = (struct dissection){ 0 };
	walk.end = packet->len <= KELP_MAX_PACKET ? packet->len : 0;
	type = walk_link(&walk);
	is_ipv4 = type == htons(ETH_P_IP);
	network = walk.at;
	if (!ip_header_size(type) || !has_bytes(&walk, ip_header_size(type)) ||
	    !(is_ipv4 ? walk_ipv4(&walk) : walk_ipv6(&walk)) || !walk_transport(&walk, &ports)) {
		*found = (struct dissection){ 0 };
		return;
	}
	above_ports = walk.vlans << KEY_VLAN_SHIFT | (u64)found->view.protocol
							     << KEY_PROTOCOL_SHIFT;
	if (is_ipv4)
		dissect_ipv4_endpoints(found, packet->data + network, ports, above_ports);
	else
		set_ipv6_endpoints(found, packet->data + network, ports, above_ports);
}

/* When a host talks to itself only ports give a direction, and later fragments have none. */
static bool has_one_address(const struct flow_key *key)
{
	if (key->space & SPACE_IPV6)
		return !memcmp(&key->words[1], &key->words[3], IPV6_ADDRESS_SIZE);
	return key->words[1] >> 32 == (u32)key->words[1];
}

struct flow_key datagram_key(const struct dissection *fragment)
{
	struct flow_key key = fragment->key;

	key.words[0] = (key.words[0] & ~low_mask(KEY_VLAN_SHIFT)) | fragment->datagram_id;
	if (fragment->view.direction && !has_one_address(&key))
		key.space |= SPACE_SWAPPED;
	return key;
}

u32 flow_shard_hash(const struct kelp_packet *packet, u64 seed)
{
	/* The first digits of pi, so that a seed of 0 is as good as any. */
	const u64 secret[2] = { seed ^ 0x243f6a8885a308d3, ~seed * 0x13198a2e03707345 };
	struct dissection found;

	dissect(packet, &found);
	if (found.key.space == SPACE_NONE)
		return 0;
	if (found.piece != PIECE_WHOLE)
		found.key.words[0] &= ~low_mask(KEY_VLAN_SHIFT);
	return flow_key_hash(&found.key, secret);
}
