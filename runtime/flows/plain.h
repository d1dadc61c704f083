/* The commonest packets, which need no walk: TCP or UDP straight in IPv4, with a tag at most. */
#pragma once

#include "runtime/flows/tcp.h"

/* Where the IP header starts. Functions take it as a constant, and so compile once for each. */
enum __attribute__((packed)) plain_form {
	NOT_PLAIN,
	PLAIN_UNTAGGED = ETH_HLEN,
	PLAIN_TAGGED = ETH_HLEN + VLAN_TAG_SIZE,
};

/* If it is TCP, it has ACK and none of SYN, FIN and RST. */
struct plain_packet {
	u64 head, addresses;
	u32 sent_end;
	u32 length; /* of TCP's data */
	u32 side;
	enum plain_form form;
};

static inline bool has_tunnel_port(const u8 *udp)
{
	bool has_one = false;

	for_each_encapsulation_unrolled(row)
		if (key_space(row->key) == KEY_UDP_PORT)
			has_one |= load_u16(udp) == htons((u16)row->key) ||
				   load_u16(udp + 2) == htons((u16)row->key);
	return has_one;
}

static inline bool has_plain_transport(const u8 *header, u8 protocol, u32 size, u32 *length)
{
	if (unlikely(protocol != IPPROTO_TCP))
		return protocol == IPPROTO_UDP && !has_tunnel_port(header);
	*length = size - tcp_header_size(header);
	return (header[TCP_FLAGS_OFFSET] & (TH_SYN | TH_FIN | TH_RST | TH_ACK)) == TH_ACK &&
	       tcp_header_size(header) >= TCP_HEADER_SIZE && tcp_header_size(header) <= size;
}

static inline __attribute__((always_inline)) bool
dissect_plain(const struct kelp_packet *packet, enum plain_form form, struct plain_packet *plain)
{
	const u32 transport = form + IPV4_HEADER_SIZE, least = transport + TCP_FLAGS_OFFSET + 1;
	const u8 *ip;
	struct flow_key key;
	u32 end;

	if (packet->len - least > KELP_MAX_PACKET - least)
		return false;
	ip = packet->data + form;
	end = form + ntohs(load_u16(ip + 2));
	if (load_u16(ip - sizeof(u16)) != htons(ETH_P_IP) || ip[0] != 0x45 ||
	    load_u16(packet->data + ETHERTYPE_OFFSET) !=
		    htons(form == PLAIN_TAGGED ? ETH_P_8021Q : ETH_P_IP) ||
	    load_u16(ip + 6) & htons(IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET) || end < least ||
	    (unlikely(end > packet->len) && end > packet->wire_len) ||
	    !has_plain_transport(ip + IPV4_HEADER_SIZE, ip[9], end - transport, &plain->length))
		return false;
	set_ipv4_endpoints(&key, ip, load_u32(ip + IPV4_HEADER_SIZE), ip[9]);
	plain->head = key.head;
	plain->addresses = key.addresses[0];
	plain->side = key.side;
	plain->sent_end = end;
	plain->form = form;
	return true;
}

static inline u32 plain_hash(const struct plain_packet *plain, const u64 secret[2])
{
	return hash_finish(mix_key_start(plain->head, plain->addresses, secret));
}

static inline u64 plain_path(const struct kelp_packet *packet, enum plain_form form)
{
	enum { VLAN_ID = 0xfff };

	return form == PLAIN_TAGGED ?
		       path_after(0, "vlan", ntohs(load_u16(packet->data + ETH_HLEN)) & VLAN_ID) :
		       0;
}

static inline struct flow_view plain_view(const struct kelp_packet *packet, enum plain_form form,
					  const struct plain_packet *plain)
{
	const u16 transport = form + IPV4_HEADER_SIZE;
	const u8 protocol = head_protocol(plain->head);

	return (struct flow_view){
		.network = form,
		.transport = transport,
		.end = MIN(plain->sent_end, packet->len),
		.sent_end = plain->sent_end,
		.protocol = protocol,
		.tcp_flags =
			protocol == IPPROTO_TCP ? packet->data[transport + TCP_FLAGS_OFFSET] : 0,
	};
}

/* All but the hash. */
static inline struct dissection plain_dissection(const struct kelp_packet *packet,
						 const struct plain_packet *plain)
{
	return (struct dissection){
		.key.head = plain->head,
		.key.addresses = { plain->addresses },
		.key.path = plain_path(packet, plain->form),
		.key.side = plain->side,
		.view = plain_view(packet, plain->form, plain),
	};
}

static inline struct tcp_segment plain_segment(const struct kelp_packet *packet,
					       enum plain_form form,
					       const struct plain_packet *plain)
{
	const u8 *header = packet->data + form + IPV4_HEADER_SIZE;

	return (struct tcp_segment){
		.sequence = ntohl(load_u32(header + 4)),
		.acknowledged = ntohl(load_u32(header + 8)),
		.length = plain->length,
		.side = plain->side,
		.flags = TH_ACK,
	};
}
