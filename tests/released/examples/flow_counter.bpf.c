/*
 * Counts the packets and bytes of each one-way flow, and lets everything pass.
 *
 *   kelp run flow_counter.bpf.o -r in.pcap --maps flow_counter.json --print flows
 */
#include "packet.h"

union address {
	__be32 ipv4;
	__be32 ipv6[4];
};

struct flow {
	union address source, destination;
	__be16 source_port, destination_port; /* 0 where the packet shows none */
	__u8 version, protocol;
};

struct totals {
	__u64 packets, bytes;
};

const volatile _Bool by_port = 1; /* false counts by pair of hosts */
__u64 not_ip;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 20);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct flow);
	__type(value, struct totals);
} flows SEC(".maps");

static __always_inline void read_ports(struct cursor *cursor, struct flow *flow)
{
	const struct ports *ports = take_ports(cursor, flow->protocol);

	if (ports && by_port) {
		flow->source_port = ports->source;
		flow->destination_port = ports->destination;
	}
}

static __always_inline int read_ipv4(struct cursor *cursor, struct flow *flow)
{
	const struct ipv4 *ip = take_ipv4(cursor);

	if (!ip)
		return 0;
	flow->version = 4;
	flow->protocol = ip->protocol;
	flow->source.ipv4 = ip->source;
	flow->destination.ipv4 = ip->destination;
	if (!(ip->fragment & bpf_htons(FRAGMENT_OFFSET)))
		read_ports(cursor, flow);
	return 1;
}

/* An extension header counts as the protocol. */
static __always_inline int read_ipv6(struct cursor *cursor, struct flow *flow)
{
	const struct ipv6 *ip = take(cursor, sizeof(*ip));

	if (!ip)
		return 0;
	flow->version = 6;
	flow->protocol = ip->protocol;
	__builtin_memcpy(flow->source.ipv6, ip->source, sizeof(ip->source));
	__builtin_memcpy(flow->destination.ipv6, ip->destination, sizeof(ip->destination));
	read_ports(cursor, flow);
	return 1;
}

static __always_inline void count(const struct flow *flow, __u64 bytes)
{
	struct totals *totals = bpf_map_lookup_elem(&flows, flow);

	if (totals) {
		__sync_fetch_and_add(&totals->packets, 1);
		__sync_fetch_and_add(&totals->bytes, bytes);
	} else {
		bpf_map_update_elem(&flows, flow, &(struct totals){ 1, bytes }, BPF_NOEXIST);
	}
}

SEC("xdp")
int flow_counter(struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);
	__u64 bytes = cursor.end - cursor.next;
	__u16 type = take_link_headers(&cursor);
	struct flow flow;

	__builtin_memset(&flow, 0, sizeof(flow)); /* padding is part of a key */
	if (type == ETHER_IPV4 ? read_ipv4(&cursor, &flow) :
				 type == ETHER_IPV6 && read_ipv6(&cursor, &flow))
		count(&flow, bytes);
	else
		__sync_fetch_and_add(&not_ip, 1);
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
