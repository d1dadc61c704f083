/* Ethernet frames of TCP and UDP flows, built from descriptions. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/clock.h"
#include "base/types.h"
#include "kelp.h"

enum { CLIENT_PORT = 40000, SERVER_PORT = 443, MAX_FRAME_HEADERS = 256 };

/* Zeroed, it is an empty TCP segment over IPv4 from the client of flow 0. */
struct segment {
	u32 flow; /* gives the client's address and port */
	bool is_reply, is_ipv6, is_udp;
	bool is_loopback; /* the server has the client's address */
	bool has_options; /* IPv4 options, or two IPv6 extension headers */
	u16 vlans[3];	  /* up to the first 0 */
	u32 tunnel;	  /* the id of a VXLAN around all of it, or 0 */
	u8 flags;	  /* TH_* */
	u32 sequence, acknowledged;
	const void *payload; /* NULL for zeros */
	u32 size;

	/* A fragment has an id, and these bytes of the transport header and the payload. */
	u16 datagram;
	u16 from, to; /* multiples of 8; a @to of 0 is the end */

	u32 snap_length; /* or 0 */
	u64 time_ms;
};

/* @data has room for MAX_FRAME_HEADERS and the payload. Short frames are padded, as on a wire. */
struct kelp_packet frame_make(u8 *data, const struct segment *segment);
