#include "tests/support/frames.h"

#include <net/ethernet.h>

enum { PADDING_BYTE = 0xee, VXLAN_PORT = 4789 };

static u8 *put(u8 *at, u64 number, u32 bytes)
{
	while (bytes--)
		*at++ = bytes < sizeof(number) ? number >> 8 * bytes : 0;
	return at;
}

static u8 *put_addresses(u8 *at, const struct segment *segment)
{
	const u32 client = 0x0a000001 + segment->flow / 16;
	const u32 server = segment->is_loopback ? client : 0x0a000100;
	const u32 ends[2] = { client, server };

	for (int i = 0; i < 2; i++) {
		if (segment->is_ipv6)
			at = put(put(at, 0x20010db8, 4), 0, 8);
		at = put(at, ends[i ^ segment->is_reply], 4);
	}
	return at;
}

static u8 protocol_of(const struct segment *segment)
{
	return segment->is_udp ? IPPROTO_UDP : IPPROTO_TCP;
}

static u8 *put_ipv4(u8 *at, const struct segment *segment, u32 carried)
{
	const u32 options = segment->has_options ? 8 : 0;

	at = put(put(at, ETHERTYPE_IP, 2), 0x4500 + (options / 4 << 8), 2);
	at = put(put(at, 20 + options + carried, 2), segment->datagram, 2);
	at = put(at, segment->from / 8 | (segment->to ? 0x2000 : 0), 2);
	at = put(put(put(at, 64, 1), protocol_of(segment), 1), 0, 2);
	return put(put_addresses(at, segment), 0x0101010101010101, options);
}

static u8 *put_ipv6(u8 *at, const struct segment *segment, u32 carried)
{
	const u8 after_options = segment->datagram ? IPPROTO_FRAGMENT : protocol_of(segment);

	at = put(put(at, ETHERTYPE_IPV6, 2), 0x60000000, 4);
	at = put(at, carried + (segment->has_options ? 24 : 0) + (segment->datagram ? 8 : 0), 2);
	at = put(put(at, segment->has_options ? IPPROTO_HOPOPTS : after_options, 1), 64, 1);
	at = put_addresses(at, segment);
	if (segment->has_options) {
		at = put(put(at, IPPROTO_DSTOPTS << 24 | 0x000104, 4), 0, 4);
		at = put(put(at, (u32)after_options << 24 | 0x01010c, 4), 0, 12);
	}
	if (!segment->datagram)
		return at;
	at = put(at, protocol_of(segment) << 8, 2);
	return put(put(at, segment->from | !!segment->to, 2), segment->datagram, 4);
}

static u8 *put_transport(u8 *at, const struct segment *segment)
{
	const u16 ports[2] = { CLIENT_PORT + segment->flow % 16, SERVER_PORT };

	at = put(put(at, ports[segment->is_reply], 2), ports[!segment->is_reply], 2);
	if (segment->is_udp)
		return put(put(at, 8 + segment->size, 2), 0, 2);
	at = put(put(at, segment->sequence, 4), segment->acknowledged, 4);
	return put(put(put(at, 0x5000 | segment->flags, 2), UINT16_MAX, 2), 0, 4);
}

/* The outer length is 0, which stands for all that follows. */
static u8 *put_tunnel(u8 *at, const struct segment *segment)
{
	const struct segment outer = { .flow = 1 << 20,
				       .is_udp = true,
				       .is_reply = segment->is_reply };
	u8 *udp = put_ipv4(put(at, 2, 2 * ETH_ALEN), &outer, 0);

	put(at + ETH_HLEN + 2, 0, 2);
	at = put(put(put(udp, 50000 + segment->is_reply, 2), VXLAN_PORT, 2), 0, 4);
	return put(put(at, 1 << 27, 4), segment->tunnel << 8, 4);
}

struct kelp_packet frame_make(u8 *data, const struct segment *segment)
{
	const u32 carried =
		(segment->to ?: (segment->is_udp ? 8 : 20) + segment->size) - segment->from;
	u8 *at = put(segment->tunnel ? put_tunnel(data, segment) : data, 2, 2 * ETH_ALEN), *payload;
	u32 length;

	for (size_t i = 0; i < ARRAY_SIZE(segment->vlans) && segment->vlans[i]; i++)
		at = put(put(at, ETHERTYPE_VLAN, 2), segment->vlans[i], 2);
	at = (segment->is_ipv6 ? put_ipv6 : put_ipv4)(at, segment, carried);
	payload = put_transport(at, segment);
	if (segment->payload)
		memcpy(payload, segment->payload, segment->size);
	else
		memset(payload, 0, segment->size);
	memmove(at, at + segment->from, carried);
	length = at + carried - data;
	memset(data + length, PADDING_BYTE, ETH_ZLEN - MIN(length, ETH_ZLEN));
	length = MAX(length, ETH_ZLEN);
	return (struct kelp_packet){ .data = data,
				     .len = MIN(length, segment->snap_length ?: length),
				     .wire_len = length,
				     .time_ns = segment->time_ms * NS_PER_MS };
}
