/*
 * The one table of encapsulations. It needs no linking, so the command may read it too.
 *
 * A walk through a packet holds a key, which says what comes next, and an offset. The first row
 * with that key whose condition holds gives the header's size and the next key. A key that has
 * no such row ends the walk. Deep expressions compile the same rows to eBPF.
 */
#pragma once

#include "base/types.h"

/* A key is one of these plus a number of 16 bits. */
enum key_space {
	KEY_TYPE = 0,		/* Ethernet's */
	KEY_PROTOCOL = 1 << 16, /* IP's */
	KEY_FRAGMENT = 2 << 16, /* the same, in a later fragment, which has no header */
	KEY_UDP_PORT = 3 << 16, /* the destination */
	KEY_FAMILY = 4 << 16,	/* BSD's address family */
	KEY_UNNUMBERED = 5 << 16,
};

enum {
	KEY_ETHERNET = KEY_UNNUMBERED,
	KEY_COOKED,
	KEY_COOKED2,
	KEY_LOOPBACK,
	KEY_RAW_IP, /* of either version */
	KEY_AFTER_LABELS,
	KEY_PPP,
	KEY_GTP_EXTENSION, /* at the byte that gives its type */
	KEY_NOTHING,
};

enum ether_type {
	ETHER_IPV4 = 0x0800,
	ETHER_ARP = 0x0806,
	ETHER_ERSPAN3 = 0x22eb,
	ETHER_BRIDGED = 0x6558,
	ETHER_RARP = 0x8035,
	ETHER_VLAN = 0x8100,
	ETHER_IPV6 = 0x86dd,
	ETHER_PPP = 0x880b,
	ETHER_MPLS = 0x8847,
	ETHER_MPLS_MULTICAST = 0x8848,
	ETHER_PPPOE_DISCOVERY = 0x8863,
	ETHER_PPPOE = 0x8864,
	ETHER_SERVICE_VLAN = 0x88a8,
	ETHER_ERSPAN = 0x88be,
	ETHER_OLD_SERVICE_VLAN = 0x9100,
};

enum { PORT_GTP_U = 2152, PORT_VXLAN = 4789, PORT_GENEVE = 6081 };

/* No walk takes more steps, whatever sizes a packet claims. */
enum { MAX_WALK_STEPS = 128 };

/* Those of @mask in @bytes (1, 2 or 4) at @at, in network order. With no bytes, they are 0. */
struct header_bits {
	u8 at, bytes;
	u32 mask;
};

struct encapsulation {
	u32 key;
	const char *name; /* of a tag or a tunnel; NULL for other headers */
	struct header_bits when;
	u32 equals; /* what those must be, where they lie */
	u32 size;
	struct {
		struct header_bits count;
		u32 unit; /* a power of two */
	} more[3];	  /* bytes beyond @size */
	u32 next;
	struct header_bits next_plus, id;
};

/* clang-format off */
#define BITS8(at, mask) { at, 1, mask }
#define BITS16(at, mask) { at, 2, mask }
#define BITS32(at, mask) { at, 4, mask }
#define WHEN(bits, value) .when = bits, .equals = (value)
#define THEN_TYPE(at) .next = KEY_TYPE, .next_plus = BITS16(at, 0xffff)
#define THEN(space, at) .next = (space), .next_plus = BITS8(at, 0xff)

#define TAG .name = "vlan", .size = 4, THEN_TYPE(2), .id = BITS16(0, 0xfff)
#define LABEL .name = "mpls", .size = 4, .id = BITS32(0, 0xfffff000)
#define IPV4_SIZE .more = { { BITS8(0, 0x0f), 4 } }
#define EXTENSION(unit) .size = 8, .more = { { BITS8(1, 0xff), unit } }, THEN(KEY_PROTOCOL, 0)
#define GRE .name = "gre", .size = 4, \
	.more = { { BITS8(0, 0x80), 4 }, { BITS8(0, 0x20), 4 }, { BITS8(0, 0x10), 4 } }
#define GTP_U .name = "gtp-u", .id = BITS32(4, 0xffffffff)

static const struct encapsulation encapsulations[] = {
	{ KEY_ETHERNET, .size = 14, THEN_TYPE(12) },
	{ ETHER_IPV4, WHEN(BITS16(6, 0x1fff), 0), IPV4_SIZE, THEN(KEY_PROTOCOL, 9) },
	{ ETHER_IPV4, IPV4_SIZE, THEN(KEY_FRAGMENT, 9) },
	{ ETHER_IPV6, .size = 40, THEN(KEY_PROTOCOL, 6) },
	/* GTP-U also goes back to whichever port it came from. */
	{ KEY_PROTOCOL + 17, WHEN(BITS16(0, 0xffff), PORT_GTP_U), .size = 8,
	  .next = KEY_UDP_PORT + PORT_GTP_U },
	{ KEY_PROTOCOL + 17, .size = 8, .next = KEY_UDP_PORT, .next_plus = BITS16(2, 0xffff) },

	{ KEY_COOKED, .size = 16, THEN_TYPE(14) },
	{ KEY_COOKED2, .size = 20, THEN_TYPE(0) },
	{ KEY_RAW_IP, WHEN(BITS8(0, 0xf0), 0x40), .next = ETHER_IPV4 },
	{ KEY_RAW_IP, WHEN(BITS8(0, 0xf0), 0x60), .next = ETHER_IPV6 },
	/* The family is in the byte order of the machine that captured it. */
	{ KEY_LOOPBACK, WHEN(BITS32(0, 0xffffff00), 0), .size = 4, THEN(KEY_FAMILY, 3) },
	{ KEY_LOOPBACK, WHEN(BITS32(0, 0x00ffffff), 0), .size = 4, THEN(KEY_FAMILY, 0) },
	{ KEY_FAMILY + 2, .next = ETHER_IPV4 },
	{ KEY_FAMILY + 24, .next = ETHER_IPV6 },
	{ KEY_FAMILY + 28, .next = ETHER_IPV6 },
	{ KEY_FAMILY + 30, .next = ETHER_IPV6 },

	{ ETHER_VLAN, TAG },
	{ ETHER_SERVICE_VLAN, TAG },
	{ ETHER_OLD_SERVICE_VLAN, TAG },
	{ ETHER_MPLS, LABEL, WHEN(BITS8(2, 1), 0), .next = ETHER_MPLS },
	{ ETHER_MPLS, LABEL, .next = KEY_AFTER_LABELS },
	{ ETHER_MPLS_MULTICAST, .next = ETHER_MPLS },
	/* A pseudowire's control word. */
	{ KEY_AFTER_LABELS, WHEN(BITS8(0, 0xf0), 0), .size = 4, .next = KEY_ETHERNET },
	{ KEY_AFTER_LABELS, .next = KEY_RAW_IP },
	{ ETHER_PPPOE, "pppoe", .size = 6, .next = KEY_PPP, .id = BITS16(2, 0xffff) },
	{ ETHER_PPP, .next = KEY_PPP },
	{ KEY_PPP, WHEN(BITS16(0, 0xffff), 0x0021), .size = 2, .next = ETHER_IPV4 },
	{ KEY_PPP, WHEN(BITS16(0, 0xffff), 0x0057), .size = 2, .next = ETHER_IPV6 },
	{ KEY_PPP, WHEN(BITS16(0, 0xffff), 0x0281), .size = 2, .next = ETHER_MPLS },
	{ KEY_PPP, WHEN(BITS16(0, 0xffff), 0xff03), .size = 2, .next = KEY_PPP },
	{ KEY_PPP, WHEN(BITS8(0, 0xff), 0x21), .size = 1, .next = ETHER_IPV4 },
	{ KEY_PPP, WHEN(BITS8(0, 0xff), 0x57), .size = 1, .next = ETHER_IPV6 },

	/* Hop-by-hop options, routing, destination options, authentication and fragments. */
	{ KEY_PROTOCOL + 0, EXTENSION(8) },
	{ KEY_PROTOCOL + 43, EXTENSION(8) },
	{ KEY_PROTOCOL + 60, EXTENSION(8) },
	{ KEY_PROTOCOL + 51, EXTENSION(4) },
	{ KEY_PROTOCOL + 44, WHEN(BITS16(2, 0xfff8), 0), .size = 8, THEN(KEY_PROTOCOL, 0) },
	{ KEY_PROTOCOL + 44, .size = 8, THEN(KEY_FRAGMENT, 0) },

	{ KEY_PROTOCOL + 4, "ipip", .next = KEY_RAW_IP },
	{ KEY_PROTOCOL + 41, "ipip", .next = KEY_RAW_IP },
	{ KEY_PROTOCOL + 137, .next = ETHER_MPLS },
	/* Without a sequence number, ERSPAN is of type I and has no header of its own. */
	{ KEY_PROTOCOL + 47, GRE, WHEN(BITS32(0, 0x5007ffff), ETHER_ERSPAN), .next = KEY_ETHERNET },
	{ KEY_PROTOCOL + 47, GRE, WHEN(BITS16(0, 0xe007), 0x2000), THEN_TYPE(2),
	  .id = BITS32(4, 0xffffffff) },
	{ KEY_PROTOCOL + 47, GRE, WHEN(BITS16(0, 0xe007), 0xa000), THEN_TYPE(2),
	  .id = BITS32(8, 0xffffffff) },
	{ KEY_PROTOCOL + 47, GRE, WHEN(BITS16(0, 0x4007), 0), THEN_TYPE(2) },
	/* Version 1, which is PPTP's. */
	{ KEY_PROTOCOL + 47, "gre", WHEN(BITS16(0, 0xe007), 0x2001), .size = 8,
	  .more = { { BITS8(0, 0x10), 4 }, { BITS8(1, 0x80), 4 } }, THEN_TYPE(2),
	  .id = BITS16(6, 0xffff) },
	{ ETHER_BRIDGED, .next = KEY_ETHERNET },
	{ ETHER_ERSPAN, "erspan", .size = 8, .next = KEY_ETHERNET, .id = BITS16(2, 0x3ff) },
	{ ETHER_ERSPAN3, "erspan", .size = 12, .more = { { BITS8(11, 1), 8 } },
	  .next = KEY_ETHERNET, .id = BITS16(2, 0x3ff) },
	{ KEY_UDP_PORT + PORT_VXLAN, "vxlan", WHEN(BITS8(0, 0x08), 0x08), .size = 8,
	  .next = KEY_ETHERNET, .id = BITS32(4, 0xffffff00) },
	{ KEY_UDP_PORT + PORT_GENEVE, "geneve", WHEN(BITS8(0, 0xc0), 0), .size = 8,
	  .more = { { BITS8(0, 0x3f), 4 } }, THEN_TYPE(2), .id = BITS32(4, 0xffffff00) },
	{ KEY_UDP_PORT + PORT_GTP_U, GTP_U, WHEN(BITS16(0, 0xf7ff), 0x30ff), .size = 8,
	  .next = KEY_RAW_IP },
	{ KEY_UDP_PORT + PORT_GTP_U, GTP_U, WHEN(BITS16(0, 0xf4ff), 0x30ff), .size = 12,
	  .next = KEY_RAW_IP },
	{ KEY_UDP_PORT + PORT_GTP_U, GTP_U, WHEN(BITS16(0, 0xf4ff), 0x34ff), .size = 11,
	  .next = KEY_GTP_EXTENSION },
	{ KEY_GTP_EXTENSION, WHEN(BITS8(0, 0xff), 0), .size = 1, .next = KEY_RAW_IP },
	{ KEY_GTP_EXTENSION, .more = { { BITS8(1, 0xff), 4 } }, .next = KEY_GTP_EXTENSION },
};
/* clang-format on */

#undef BITS8
#undef BITS16
#undef BITS32
#undef WHEN
#undef THEN_TYPE
#undef THEN
#undef TAG
#undef LABEL
#undef IPV4_SIZE
#undef EXTENSION
#undef GRE
#undef GTP_U

#define for_each_encapsulation(row)                            \
	for (const struct encapsulation *row = encapsulations; \
	     row < encapsulations + ARRAY_SIZE(encapsulations); row++)

/* For the path of every packet: the compiler makes code of the rows. */
#define UNROLLED _Pragma("GCC unroll 128")
#define for_each_encapsulation_unrolled(row) UNROLLED for_each_encapsulation(row)

static inline enum key_space key_space(u32 key)
{
	return key & ~0xffffU;
}

static inline bool key_is_vlan(u32 key)
{
	return key == ETHER_VLAN || key == ETHER_SERVICE_VLAN || key == ETHER_OLD_SERVICE_VLAN;
}

/* Where a walk starts on a link of type @dlt, as libpcap numbers it on Linux. */
static inline u32 key_of_link(int dlt)
{
	switch (dlt) {
	case 1:
		return KEY_ETHERNET;
	case 113:
		return KEY_COOKED;
	case 276:
		return KEY_COOKED2;
	case 0:
	case 108:
		return KEY_LOOPBACK;
	case 12:
		return KEY_RAW_IP;
	case 228:
		return ETHER_IPV4;
	case 229:
		return ETHER_IPV6;
	default:
		return KEY_NOTHING;
	}
}

static inline u32 bits_end(struct header_bits bits)
{
	return (u32)bits.at + bits.bytes;
}

static inline u32 bits_in_place(struct header_bits bits, const u8 *header)
{
	const u8 *at = header + bits.at;
	const u32 value = bits.bytes == 4 ? (u32)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3] :
			  bits.bytes == 2 ? (u32)at[0] << 8 | at[1] :
			  bits.bytes	  ? at[0] :
					    0;

	return value & bits.mask;
}

static inline u32 bits_value(struct header_bits bits, const u8 *header)
{
	return bits.mask ? bits_in_place(bits, header) >> __builtin_ctz(bits.mask) : 0;
}

/* The bytes of its header that a step by @row reads. The id may lie beyond them. */
static inline u32 encapsulation_reach(const struct encapsulation *row)
{
	u32 reach = MAX(bits_end(row->when), bits_end(row->next_plus));

	UNROLLED
	for (size_t i = 0; i < ARRAY_SIZE(row->more); i++)
		reach = MAX(reach, bits_end(row->more[i].count));
	return reach;
}

struct packet_walk {
	u32 key, offset; /* which may be past the packet's end */
	u32 steps;
};

/* Says whether @row's condition holds, and if so passes the header. */
static inline bool encapsulation_pass(const struct encapsulation *row, struct packet_walk *walk,
				      const u8 *header)
{
	if (bits_in_place(row->when, header) != row->equals)
		return false;
	walk->key = row->next + bits_value(row->next_plus, header);
	walk->offset += row->size;
	UNROLLED
	for (size_t i = 0; i < ARRAY_SIZE(row->more); i++)
		walk->offset += bits_value(row->more[i].count, header) * row->more[i].unit;
	return true;
}

/* Passes one header and returns its row. NULL if the walk ends, or the packet does. */
static inline const struct encapsulation *encapsulation_step(struct packet_walk *walk,
							     const u8 *packet, u32 len)
{
	const u32 offset = MIN(walk->offset, len);

	if (walk->steps++ >= MAX_WALK_STEPS)
		return NULL;
	for_each_encapsulation_unrolled(row) {
		if (row->key != walk->key)
			continue;
		if (encapsulation_reach(row) > len - offset)
			return NULL;
		if (encapsulation_pass(row, walk, packet + offset))
			return row;
	}
	return NULL;
}
