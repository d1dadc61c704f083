/* Ethernet frames of TCP and UDP flows, built from descriptions. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/clock.h"
#include "base/types.h"
#include "kelp.h"

enum { CLIENT_PORT = 40000, SERVER_PORT = 443 };

/* Zeroed, it is an empty TCP segment over IPv4 from the client of flow 0. */
struct segment {
	u32 flow; /* gives the client's address and port */
	bool is_reply, is_ipv6, is_udp;
	bool is_loopback; /* the server has the client's address */
	bool has_options; /* IPv4 options, or two IPv6 extension headers */
	u16 vlans[3];	  /* up to the first 0 */
	u8 flags;	  /* TH_* */
	u32 sequence, acknowledged;
	const void *payload;
	u32 size;
	u16 datagram;	  /* the id of a fragment, or 0 */
	u16 later_offset; /* of a fragment that is not the first, in units of 8 bytes */
	u64 time_ms;
};

/* Packets that own their bytes. Zeroed, it is empty. */
struct packet_list {
	struct kelp_packet *packets;
	size_t count, capacity;
};

/* Short frames are padded, as on a wire. Returns the packet, which lasts until the next call. */
struct kelp_packet *packets_add(struct packet_list *list, struct segment segment);
void packets_release(struct packet_list *list);

/* Writes a capture to the scratch folder, and empties @list. */
void packets_save(struct packet_list *list, const char *name);
