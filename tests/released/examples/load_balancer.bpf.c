/*
 * Spreads the IPv4 connections to a service over its backends, and sends each
 * packet on to its backend inside an IP-in-IP header. Fragments and tagged
 * frames are left to the host.
 *
 *   kelp run load_balancer.bpf.o -r in.pcap --maps load_balancer.json -w out.pcap --print backends
 */
#include "packet.h"

struct service {
	__be32 address;
	__be16 port;
	__u16 protocol;
};

/* A range of the backends array. */
struct pool {
	__u32 first, count;
};

struct backend {
	__be32 address;
	struct mac next_hop;
	__u64 packets;
};

struct connection {
	struct service service;
	__be32 client;
	__be16 client_port;
	__u16 zero; /* in place of padding, which an initialiser need not clear */
};

const volatile __be32 own_address;

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, struct service);
	__type(value, struct pool);
} services SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, struct backend);
} backends SEC(".maps");

/* Keeps a connection on its backend when the pool changes. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, struct connection);
	__type(value, __u32);
} connections SEC(".maps");

static __always_inline struct backend *choose(const struct connection *connection,
					      const struct pool *pool)
{
	const __u64 golden_ratio = 0x9e3779b97f4a7c15;
	const __u32 *known = bpf_map_lookup_elem(&connections, connection);
	__u64 client = (__u64)connection->client << 16 | connection->client_port;
	__u32 index;

	if (known) {
		index = *known;
	} else {
		index = pool->first + (client * golden_ratio >> 32) % pool->count;
		bpf_map_update_elem(&connections, connection, &index, BPF_ANY);
	}
	return bpf_map_lookup_elem(&backends, &index);
}

static __always_inline __u16 checksum(const struct ipv4 *ip)
{
	__u16 words[sizeof(*ip) / 2];
	__u32 sum = 0;

	__builtin_memcpy(words, ip, sizeof(words));
	for (__u32 i = 0; i < sizeof(*ip) / 2; i++)
		sum += words[i];
	sum = (sum & 0xffff) + (sum >> 16);
	return ~(sum + (sum >> 16));
}

static __always_inline int forward(struct xdp_md *ctx, const struct ethernet *received,
				   const struct ipv4 *inner, struct backend *backend)
{
	struct ethernet link = { backend->next_hop, received->destination, received->type };
	struct ipv4 outer = {
		.version = 4,
		.words = sizeof(outer) / 4,
		.tos = inner->tos,
		.length = bpf_htons(bpf_ntohs(inner->length) + sizeof(outer)),
		.ttl = 64,
		.protocol = PROTOCOL_IPIP,
		.source = own_address,
		.destination = backend->address,
	};
	struct cursor cursor;
	void *headers;

	outer.checksum = checksum(&outer);
	/* This ends the life of every pointer into the packet. */
	if (bpf_xdp_adjust_head(ctx, -(int)sizeof(outer)))
		return XDP_ABORTED;
	cursor = packet_start(ctx);
	headers = take(&cursor, sizeof(link) + sizeof(outer));
	if (!headers)
		return XDP_ABORTED;
	__builtin_memcpy(headers, &link, sizeof(link));
	__builtin_memcpy(headers + sizeof(link), &outer, sizeof(outer));
	__sync_fetch_and_add(&backend->packets, 1);
	return XDP_TX;
}

SEC("xdp")
int load_balancer(struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);
	const struct ethernet *ethernet = take(&cursor, sizeof(*ethernet));
	struct connection connection;
	const struct ports *ports;
	const struct pool *pool;
	const struct ipv4 *ip;
	struct backend *backend;

	if (!ethernet || ethernet->type != bpf_htons(ETHER_IPV4))
		return XDP_PASS;
	ip = take_ipv4(&cursor);
	if (!ip || ip->fragment & bpf_htons(FRAGMENT_OFFSET | MORE_FRAGMENTS))
		return XDP_PASS;
	ports = take_ports(&cursor, ip->protocol);
	if (!ports)
		return XDP_PASS;
	connection = (struct connection){
		.service = { ip->destination, ports->destination, ip->protocol },
		.client = ip->source,
		.client_port = ports->source,
	};
	pool = bpf_map_lookup_elem(&services, &connection.service);
	if (!pool)
		return XDP_PASS;
	backend = pool->count ? choose(&connection, pool) : NULL;
	return backend ? forward(ctx, ethernet, ip, backend) : XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
