/* The headers of an Ethernet frame, with their lengths and checksums. */
#pragma once

#include <netinet/in.h>

#include "base/encapsulations.h"
#include "cli/mutator/sequence.h"

enum {
	KEY_ICMP = KEY_PROTOCOL + IPPROTO_ICMP,
	KEY_TCP = KEY_PROTOCOL + IPPROTO_TCP,
	KEY_UDP = KEY_PROTOCOL + IPPROTO_UDP,
	KEY_ICMP6 = KEY_PROTOCOL + IPPROTO_ICMPV6,
};

enum { MAC_SIZE = 6, ETHERNET_TYPE = 12, ETHERNET_SIZE = 14, VLAN_SIZE = 4 };
enum { IPV4_SERVICE = 1, IPV4_LENGTH = 2, IPV4_ID = 4, IPV4_FRAGMENT = 6, IPV4_TTL = 8 };
enum { IPV4_PROTOCOL = 9, IPV4_CHECKSUM = 10, IPV4_SOURCE = 12, IPV4_SIZE = 20 };
enum { IPV4_MORE_FRAGMENTS = 0x2000, IPV4_OFFSET = 0x1fff };
enum { IPV6_LENGTH = 4, IPV6_PROTOCOL = 6, IPV6_HOPS = 7, IPV6_SOURCE = 8, IPV6_SIZE = 40 };
enum { IPV6_FRAGMENT = 2, IPV6_SEGMENTS_LEFT = 3, IPV6_EXTENSION_SIZE = 8 };
enum { IPV6_OFFSET_AND_MORE = 0xfff9 };
enum { PORT_SIZE = 2, UDP_LENGTH = 4, UDP_CHECKSUM = 6, UDP_SIZE = 8, ICMP_CHECKSUM = 2 };
enum { TCP_SEQUENCE = 4, TCP_ACKNOWLEDGED = 8, TCP_WORDS = 12, TCP_FLAGS = 13 };
enum { TCP_CHECKSUM = 16, TCP_SIZE = 20 };
enum { GTP_LENGTH = 2, GTP_SIZE = 8 };
enum { FLAG_FIN = 1, FLAG_SYN = 2, FLAG_RST = 4, FLAG_PUSH = 8, FLAG_ACK = 16 };

enum { MAX_LAYERS = 16 };

/* A header begins within the frame or at its end, and need not be whole. */
struct layer {
	u32 key; /* as in base/encapsulations.h */
	u32 at;
};

struct layers {
	u32 count; /* at least 1 */
	struct layer of[MAX_LAYERS];
};

struct layers layers_find(const struct frame *frame);

/* Of an IP, TCP, UDP or ICMP header, as it claims. */
u32 header_size(const struct frame *frame, struct layer layer);

static inline bool layer_is_ip(struct layer layer)
{
	return layer.key == ETHER_IPV4 || layer.key == ETHER_IPV6;
}

static inline u32 address_size(struct layer ip)
{
	return ip.key == ETHER_IPV4 ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

/* The destination follows it. */
static inline u32 source_at(struct layer ip)
{
	return ip.at + (ip.key == ETHER_IPV4 ? IPV4_SOURCE : IPV6_SOURCE);
}

/* An IP header, and the TCP or UDP header in its datagram. A key of 0 means that there is none. */
struct stack {
	struct layer ip, transport;
	u32 payload; /* where that begins, within the frame */
};

enum stack_place { OUTERMOST, INNERMOST };

struct stack stack_find(const struct frame *frame, enum stack_place place);

/* Makes each length reach to the end of the frame. */
void mend_lengths(struct frame *frame);
void mend_checksums(struct frame *frame);

static inline void mend(struct frame *frame)
{
	mend_lengths(frame);
	mend_checksums(frame);
}

struct checksum {
	u32 key;	/* of its header */
	u32 start, end; /* of what it covers */
	u32 at;
	u32 pseudo_sum;
};

/* Those that can be checked: none in a fragment's payload, or past a length that does not fit. */
struct checksums {
	u32 count;
	bool is_malformed; /* such a length ended the search */
	struct checksum of[MAX_LAYERS];
};

struct checksums checksums_find(const struct frame *frame);
bool checksum_holds(const struct frame *frame, const struct checksum *checksum);
const char *checksum_name(u32 key);
