/*
 * Packets of other links as Ethernet frames: a made-up header stands in for the link's own.
 *
 * Its addresses are zeros, except for what a cooked header tells: the source, and that the packet
 * was a broadcast or a multicast. What has no EtherType, such as PPP's LCP, gets FRAMING_NO_TYPE.
 */
#pragma once

#include "cli/capture/bytes.h"
#include "cli/capture/capture.h"

enum {
	FRAMING_HEADER_SIZE = 14, /* no packet grows by more */
	FRAMING_NO_TYPE = 0xffff, /* which IEEE reserves */
};

struct link_header {
	u32 size;    /* no more than the packet's len */
	u16 type;    /* of what follows, as Ethernet would give it */
	u32 type_at; /* where the link says so in its own way */
};

/* What either version of Linux's cooked header tells. */
struct cooked {
	u16 direction; /* LINUX_SLL_HOST, LINUX_SLL_OUTGOING and so on */
	u32 interface; /* its index, or 0 in version 1 */
	u8 source_at;
	bool has_source; /* of Ethernet's size */
};

/* Fails on another link, and if the header is cut off. */
bool framing_read_cooked(int dlt, const struct kelp_packet *packet, struct cooked *cooked);

/* Whether this is Ethernet, or a link whose packets the functions below can take as such. */
bool framing_fits(int dlt);

struct link_header framing_read_header(int dlt, const struct kelp_packet *packet);

/*
 * Copies @packet to @to, which has room for its len and FRAMING_HEADER_SIZE more, and makes
 * @frame describe the copy, with a wire length to match. The two may be the same.
 */
void framing_wrap(int dlt, const struct kelp_packet *packet, u8 *to, struct kelp_packet *frame);

/*
 * Turns @frame, which a program may have changed since it was made from @original, into a packet
 * of the link, in @buffer. Its wire length is left to the caller. Addresses and VLAN tags for which
 * the link has no place are left out. Fails if the link cannot carry the frame's EtherType.
 * With @is_trimmed, a shorter frame counts as snapped and not as resized.
 */
bool framing_unwrap(int dlt, const struct kelp_packet *original, struct kelp_packet *frame,
		    bool is_trimmed, struct bytes *buffer);
