/*
 * Reassembles fragmented IPv4 and IPv6 datagrams, and reports each as an event.
 *
 * A map would need 64 KiB for every datagram in flight. Here a datagram is a sorted
 * list of the pieces that have come, and the collector frees what is dropped.
 *
 *	kelp run reassemble.bpf.o -r in.pcap --events -
 */
#include "packet.h"

enum { PROTOCOL_ICMP = 1, IPV6_FRAGMENT = 44, MAX_DATAGRAM = 65535, MAX_OPTION_HEADERS = 4 };
enum { IPV6_HOP_BY_HOP = 0, IPV6_ROUTING = 43, IPV6_OPTIONS = 60 };
#define TIMEOUT_NS 30000000000ULL

struct ipv6_extension {
	__u8 protocol, length;
	__be16 fragment;
	__be32 id;
};

struct key {
	__be32 source[4], destination[4]; /* IPv4 addresses as ::ffff:a.b.c.d */
	__u32 id, protocol;
};

struct fragment {
	struct key key;
	__u32 offset, size;
	_Bool is_last;
};

struct piece {
	struct piece *next;
	struct kelp_bytes *bytes;
	__u32 offset, end;
};

struct datagram {
	struct piece *pieces; /* in order, and never overlapping */
	__u64 first_ns;
	__u32 length; /* 0 until the last fragment has come */
	__u32 received, furthest, count;
};

struct report {
	struct key key;
	__u32 length, fragments;
	__u32 hash;	      /* FNV-1a, of the payload */
	_Bool checksum_holds; /* as TCP, UDP and ICMP have it */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, struct key);
	__type(value, struct datagram);
} pending SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
	__type(value, struct report);
} datagrams SEC(".maps");

__u64 abandoned; /* for an overlap, a contradiction, age or lack of room */

static __always_inline _Bool take_ipv4_fragment(struct cursor *cursor, struct fragment *fragment)
{
	const struct ipv4 *ip = take_ipv4(cursor);
	const __u16 field = ip ? bpf_ntohs(ip->fragment) : 0;

	if (!(field & (MORE_FRAGMENTS | FRAGMENT_OFFSET)))
		return 0;
	fragment->key = (struct key){ { 0, 0, bpf_htonl(0xffff), ip->source },
				      { 0, 0, bpf_htonl(0xffff), ip->destination },
				      bpf_ntohs(ip->id),
				      ip->protocol };
	fragment->offset = (field & FRAGMENT_OFFSET) * 8;
	fragment->size = bpf_ntohs(ip->length) - ip->words * 4;
	fragment->is_last = !(field & MORE_FRAGMENTS);
	return 1;
}

static __always_inline _Bool take_ipv6_fragment(struct cursor *cursor, struct fragment *fragment)
{
	const struct ipv6 *ip = take(cursor, sizeof(*ip));
	const struct ipv6_extension *header;
	__u8 protocol;

	if (!ip)
		return 0;
	protocol = ip->protocol;
	fragment->size = bpf_ntohs(ip->length) - sizeof(*header);
	for (int i = 0;
	     i < MAX_OPTION_HEADERS &&
	     (protocol == IPV6_HOP_BY_HOP || protocol == IPV6_ROUTING || protocol == IPV6_OPTIONS);
	     i++) {
		header = take(cursor, sizeof(*header));
		if (!header)
			return 0;
		protocol = header->protocol;
		cursor->next += header->length * 8;
		fragment->size -= sizeof(*header) + header->length * 8;
	}
	header = take(cursor, sizeof(*header));
	if (protocol != IPV6_FRAGMENT || !header)
		return 0;
	__builtin_memcpy(fragment->key.source, ip->source, sizeof(ip->source));
	__builtin_memcpy(fragment->key.destination, ip->destination, sizeof(ip->destination));
	fragment->key.id = bpf_ntohl(header->id);
	fragment->key.protocol = header->protocol;
	fragment->offset = bpf_ntohs(header->fragment) & ~7;
	fragment->is_last = !(bpf_ntohs(header->fragment) & 1);
	return fragment->offset || !fragment->is_last; /* else it is whole: RFC 6946 */
}

/* False if the datagram must be abandoned, as RFC 5722 has it for an overlap. */
static __always_inline _Bool insert(struct datagram *datagram, const struct fragment *fragment,
				    const void *payload, __u64 size)
{
	const __u32 end = fragment->offset + size;
	struct piece **link = &datagram->pieces, *piece;

	while (*link && (*link)->end <= fragment->offset)
		link = &(*link)->next;
	if (*link && (*link)->offset < end)
		return (*link)->offset == fragment->offset && (*link)->end == end; /* a repeat */
	piece = kelp_new(struct piece);
	if (!piece)
		return 0;
	piece->bytes = kelp_new_bytes(size);
	if (!piece->bytes)
		return 0;
	kelp_bytes_write(piece->bytes, 0, payload, size);
	piece->offset = fragment->offset;
	piece->end = end;
	piece->next = *link;
	*link = piece;
	datagram->received += size;
	datagram->count++;
	if (end > datagram->furthest)
		datagram->furthest = end;
	if (fragment->is_last && !datagram->length)
		datagram->length = end;
	return !datagram->length || datagram->furthest == datagram->length;
}

static __always_inline __u64 pseudo_header_sum(const struct key *key, __u32 length)
{
	__u64 sum = key->protocol + length;

	/* The 0xffff of a mapped address is a zero in this arithmetic. */
	for (int i = 0; i < 4; i++)
		sum += (__u64)bpf_ntohl(key->source[i]) + bpf_ntohl(key->destination[i]);
	return key->protocol == PROTOCOL_ICMP ? 0 : sum;
}

static __always_inline _Bool report(const struct key *key, const struct datagram *datagram)
{
	struct kelp_bytes *whole = kelp_new_bytes(datagram->length);
	__u64 summed = datagram->length, sum;
	const __be16 *udp_length;
	struct report event;

	if (!whole)
		return 0;
	for (const struct piece *piece = datagram->pieces; piece; piece = piece->next)
		if (piece->bytes)
			kelp_bytes_copy(whole, piece->offset, piece->bytes, 0,
					(__u16)(piece->end - piece->offset));
	udp_length = kelp_bytes_at(whole, 4, 2);
	if (key->protocol == PROTOCOL_UDP && udp_length)
		summed = bpf_ntohs(*udp_length);
	sum = pseudo_header_sum(key, summed);
	__builtin_memset(&event, 0, sizeof(event));
	event.hash = 2166136261;
	for (__u64 i = 0;; i++) {
		const __u8 *byte = kelp_bytes_at(whole, i, 1);

		if (!byte)
			break;
		event.hash = (event.hash ^ *byte) * 16777619;
		if (i < summed)
			sum += i % 2 ? *byte : *byte << 8;
	}
	event.key = *key;
	event.length = datagram->length;
	event.fragments = datagram->count;
	event.checksum_holds = sum % 0xffff == 0;
	bpf_ringbuf_output(&datagrams, &event, sizeof(event), 0);
	return 1;
}

static __always_inline struct datagram *datagram_for(const struct key *key)
{
	const struct datagram fresh = { .first_ns = bpf_ktime_get_ns() };
	struct datagram *datagram = bpf_map_lookup_elem(&pending, key);

	if (datagram && fresh.first_ns <= datagram->first_ns + TIMEOUT_NS)
		return datagram;
	if (datagram)
		abandoned++;
	bpf_map_update_elem(&pending, key, &fresh, BPF_ANY);
	return bpf_map_lookup_elem(&pending, key);
}

SEC("xdp") int reassemble(struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);
	const __u16 type = take_link_headers(&cursor);
	struct fragment fragment = { 0 };
	struct datagram *datagram;
	__u64 size;

	if (!(type == ETHER_IPV4 && take_ipv4_fragment(&cursor, &fragment)) &&
	    !(type == ETHER_IPV6 && take_ipv6_fragment(&cursor, &fragment)))
		return XDP_PASS;
	size = fragment.size;
	if (!size || size > MAX_DATAGRAM || fragment.offset + size > MAX_DATAGRAM ||
	    cursor.next + size > cursor.end)
		return XDP_DROP;
	datagram = datagram_for(&fragment.key);
	if (!datagram)
		return XDP_DROP;
	if (!insert(datagram, &fragment, cursor.next, size))
		abandoned++;
	else if (datagram->received != datagram->length)
		return XDP_PASS;
	else if (!report(&fragment.key, datagram))
		abandoned++;
	bpf_map_delete_elem(&pending, &fragment.key);
	return XDP_PASS;
}
