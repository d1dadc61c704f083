/* Which flow an Ethernet frame belongs to, from its own bytes alone. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "runtime/packet.h"

enum { MAX_FLOW_VLANS = 2, FLOW_KEY_WORDS = 5 };

enum flow_space {
	SPACE_NONE, /* the packet has no key */
	SPACE_IPV4 = 1 << 0,
	SPACE_IPV6 = 1 << 1,
	SPACE_SWAPPED = 1 << 2, /* tells the two directions apart, in the key of a datagram */
};

/* The lesser endpoint comes first, so both directions have one key. */
struct flow_key {
	/* The ports, protocol and VLANs; then the addresses, in one word or in four. */
	u64 words[FLOW_KEY_WORDS];
	u32 space; /* enum flow_space */
	u32 hash;
};

enum { KEY_PROTOCOL_SHIFT = 32, KEY_VLAN_SHIFT = 40 };

enum __attribute__((packed)) piece { PIECE_WHOLE, PIECE_FIRST, PIECE_LATER };

/* What a program may ask about the packet that it runs on. */
struct flow_view {
	u32 transport; /* the offset of that header, or 0 if the packet holds none */
	u32 end;       /* of the IP datagram, as far as the packet holds it */
	u8 protocol;
	u8 direction; /* from dissect(): whether the sender is the greater endpoint */
	u8 ending;    /* enum flow_ending */
	u8 tcp_flags; /* 0 for another protocol */
};

struct dissection {
	struct flow_key key; /* without ports, for a later fragment */
	struct flow_view view;
	enum piece piece;
	u32 datagram_id; /* of a fragment */
};

enum {
	IPV4_MORE_FRAGMENTS = 0x2000,
	IPV4_FRAGMENT_OFFSET = 0x1fff,
	TCP_FLAGS_OFFSET = 13,
	TCP_HEADER_SIZE = 20,
};

static inline u64 fold_multiply(u64 a, u64 b)
{
	const unsigned __int128 product = (unsigned __int128)a * b;

	return (u64)product ^ (u64)(product >> 64);
}

/* Both factors of each product hide a secret, so no key can be chosen to zero one. */
static inline u32 flow_key_hash(const struct flow_key *key, const u64 secret[2])
{
	u64 state = fold_multiply(key->words[0] ^ secret[0], key->words[1] ^ secret[1]);

	if (key->space & SPACE_IPV6) {
		state = fold_multiply(key->words[2] ^ secret[0], key->words[3] ^ state);
		state = fold_multiply(key->words[4] ^ secret[0], state ^ secret[1]);
	}
	return hash_finish(state);
}

void dissect_any(const struct kelp_packet *packet, struct dissection *found);

/* Takes @ports as a transport header has them. */
static inline void dissect_ipv4_endpoints(struct dissection *found, const u8 *ip, u32 ports,
					  u64 above_ports)
{
	const u64 addresses = load_u64(ip + 12), turned = addresses << 32 | addresses >> 32;
	const u32 turned_ports = ports << 16 | ports >> 16;
	/* Half of all packets are swapped, so this must not be a branch. */
	const u64 swaps = -(u64)((addresses & ~(u64)UINT32_MAX) + ports <
				 (turned & ~(u64)UINT32_MAX) + turned_ports);

	found->key.words[0] = above_ports | (ports ^ ((ports ^ turned_ports) & swaps));
	found->key.words[1] = addresses ^ ((addresses ^ turned) & swaps);
	found->key.space = SPACE_IPV4;
	found->view.direction = swaps & 1;
}

/* Fills in all but the hash. Plain TCP and UDP over IPv4 need no call. */
static inline void dissect(const struct kelp_packet *packet, struct dissection *found)
{
	enum { TRANSPORT = ETH_HLEN + IPV4_HEADER_SIZE, LEAST = TRANSPORT + TCP_FLAGS_OFFSET + 1 };
	const u8 *data = packet->data;

	if (likely(packet->len >= LEAST)) {
		const u8 *ip = data + ETH_HLEN, protocol = ip[9];
		const u32 end = ETH_HLEN + ntohs(load_u16(ip + 2));

		if (likely(load_u16(data + ETHERTYPE_OFFSET) == htons(ETH_P_IP) && ip[0] == 0x45 &&
			   !(load_u16(ip + 6) &
			     htons(IPV4_MORE_FRAGMENTS | IPV4_FRAGMENT_OFFSET)) &&
			   protocol < 32 && (BIT(IPPROTO_TCP) | BIT(IPPROTO_UDP)) >> protocol & 1 &&
			   end >= LEAST)) {
			found->piece = PIECE_WHOLE;
			found->view.transport = TRANSPORT;
			found->view.end = MIN(end, packet->len);
			found->view.protocol = protocol;
			found->view.ending = 0;
			found->view.tcp_flags =
				data[TRANSPORT + TCP_FLAGS_OFFSET] & -(protocol == IPPROTO_TCP);
			dissect_ipv4_endpoints(found, ip, load_u32(data + TRANSPORT),
					       (u64)protocol << KEY_PROTOCOL_SHIFT);
			return;
		}
	}
	dissect_any(packet, found);
}

/* The key that all fragments of one datagram share. */
struct flow_key datagram_key(const struct dissection *fragment);

/* kelp_flow_hash() */
u32 flow_shard_hash(const struct kelp_packet *packet, u64 seed);
