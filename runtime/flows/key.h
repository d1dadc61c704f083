/* Which flow a frame belongs to, from its own bytes alone. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/encapsulations.h"
#include "runtime/packet.h"

enum { KEY_ADDRESS_WORDS = 4 };

/* Above the two ports, a key's head has these. The head of a packet that is not IP is 0. */
enum { HEAD_PROTOCOL_SHIFT = 32, HEAD_BITS = 42 };
#define HEAD_IPV4 BIT(40)
#define HEAD_IPV6 BIT(41)

/* The lesser endpoint comes first, so both directions have one head, addresses and hash. */
struct flow_key {
	u64 head;
	u64 addresses[KEY_ADDRESS_WORDS]; /* IPv4 uses one word, and leaves the others unset */
	u64 path;			  /* a digest of the tags and tunnels; 0 for none */
	u32 hash;
	u32 side; /* 1 if the sender is the greater endpoint */
};

enum __attribute__((packed)) piece { PIECE_WHOLE, PIECE_FIRST, PIECE_LATER };

/* What a program may ask about the packet that it runs on, at its innermost IP header. */
struct flow_view {
	u16 network;
	u16 transport; /* 0 if the packet holds no such header */
	u32 end;       /* of the IP datagram, as far as the packet holds it */
	u32 sent_end;  /* the same, before any snapping */
	u8 protocol;
	u8 tcp_flags; /* 0 for another protocol */
	enum piece piece;
	u8 direction;
};

struct dissection {
	struct flow_key key; /* without ports, for a later fragment */
	struct flow_view view;
};

/* Bytes from some header on. */
struct wire_frame {
	const u8 *bytes;
	u32 length, wire_length;
	u32 key; /* of that header, in the table of encapsulations */
	u64 path;
};

/* The outermost IP header of a frame that is a fragment's. Offsets count in the frame. */
struct fragment {
	struct flow_key datagram; /* which all its fragments share; without the hash */
	u32 network, data, end, sent_end;
	u32 place; /* of its data in the datagram */
	u8 protocol;
	bool is_last;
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
static inline u64 mix_key_start(u64 head, u64 first_word, const u64 secret[2])
{
	return fold_multiply(head ^ secret[0], first_word ^ secret[1]);
}

static inline u32 flow_key_hash(const struct flow_key *key, const u64 secret[2])
{
	u64 state = mix_key_start(key->head, key->addresses[0], secret);

	if (key->head & HEAD_IPV6) {
		state = fold_multiply(key->addresses[1] ^ secret[0], key->addresses[2] ^ state);
		state = fold_multiply(key->addresses[3] ^ secret[0], state ^ secret[1]);
	}
	return hash_finish(state);
}

/*
 * A path that goes on through a tag or a tunnel, whose kind the first letters of its @name tell.
 * A tag that only gives a priority is none. Any path but 0 is odd.
 */
static inline u64 path_after(u64 path, const char *name, u64 id)
{
	const u64 odd = 0x9e3779b97f4a7c15;

	if (!id && load_u32(name) == load_u32("vlan"))
		return path;
	return fold_multiply(path ^ (id << 32 | load_u32(name)), odd) | 1;
}

static inline u8 head_protocol(u64 head)
{
	return (u8)(head >> HEAD_PROTOCOL_SHIFT);
}

static inline struct wire_frame frame_of_packet(const struct kelp_packet *packet)
{
	const u32 length = packet->len <= KELP_MAX_PACKET ? packet->len : 0;

	return (struct wire_frame){ packet->data, length, MAX(packet->wire_len, length),
				    KEY_ETHERNET, 0 };
}

enum layer { INNERMOST, OUTERMOST };

/* Fills in all of @found but the hash, and @fragment if the piece is not whole. */
void dissect_frame(const struct wire_frame *frame, enum layer layer, struct dissection *found,
		   struct fragment *fragment);
void dissect(const struct kelp_packet *packet, struct dissection *found);

/* Takes @ports as a transport header has them. */
static inline void set_ipv4_endpoints(struct flow_key *key, const u8 *ip, u32 ports, u8 protocol)
{
	const u64 addresses = load_u64(ip + 12), turned = addresses << 32 | addresses >> 32;
	const u32 turned_ports = ports << 16 | ports >> 16;
	/* Half of all packets are swapped, so this must not be a branch. */
	const u64 swaps = -(u64)((addresses & ~(u64)UINT32_MAX) + ports <
				 (turned & ~(u64)UINT32_MAX) + turned_ports);

	key->head = HEAD_IPV4 | (u64)protocol << HEAD_PROTOCOL_SHIFT |
		    (ports ^ ((ports ^ turned_ports) & swaps));
	key->addresses[0] = addresses ^ ((addresses ^ turned) & swaps);
	key->side = swaps & 1;
}

/* kelp_flow_hash() */
u32 flow_shard_hash(const struct kelp_packet *packet, u64 seed);
