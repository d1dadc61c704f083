/* Three jobs that people move to DPDK, written as they would be for Linux. */
#include "../../examples/packet.h"
#include "jobs.h"

#define TABLE(name, kind, flags, entries, key_type, value_type) \
	struct {                                                \
		__uint(type, BPF_MAP_TYPE_##kind);              \
		__uint(map_flags, flags);                       \
		__uint(max_entries, entries);                   \
		__type(key, key_type);                          \
		__type(value, value_type);                      \
	} name SEC(".maps")

TABLE(routes4, LPM_TRIE, BPF_F_NO_PREALLOC, 1, struct route4_key, __u32);
TABLE(routes6, LPM_TRIE, BPF_F_NO_PREALLOC, 1, struct route6_key, __u32);
TABLE(sources, HASH, 0, 1, __be32, struct traffic);
TABLE(rules, ARRAY, 0, RULE_COUNT, __u32, struct rule);

static __always_inline const void *network_header(const struct xdp_md *ctx, __u16 type, __u32 size)
{
	struct cursor cursor = packet_start(ctx);

	return take_link_headers(&cursor) == type ? take(&cursor, size) : NULL;
}

static __always_inline const __u32 *next_hop4(const struct xdp_md *ctx)
{
	const struct ipv4 *ip = network_header(ctx, ETHER_IPV4, sizeof(*ip));

	if (!ip)
		return NULL;
	return bpf_map_lookup_elem(&routes4, &(struct route4_key){ 32, ip->destination });
}

SEC("xdp")
int route4(struct xdp_md *ctx)
{
	const __u32 *hop = next_hop4(ctx);

	return hop ? (int)*hop : XDP_PASS;
}

SEC("xdp")
int redirect4(struct xdp_md *ctx)
{
	const __u32 *hop = next_hop4(ctx);

	return hop ? (int)bpf_redirect(*hop, 0) : XDP_PASS;
}

SEC("xdp")
int route6(struct xdp_md *ctx)
{
	const struct ipv6 *ip = network_header(ctx, ETHER_IPV6, sizeof(*ip));
	struct route6_key key = { 128 };
	const __u32 *hop;

	if (!ip)
		return XDP_PASS;
	__builtin_memcpy(key.address, ip->destination, sizeof(key.address));
	hop = bpf_map_lookup_elem(&routes6, &key);
	return hop ? (int)*hop : XDP_PASS;
}

SEC("xdp")
int count(struct xdp_md *ctx)
{
	const struct ipv4 *ip = network_header(ctx, ETHER_IPV4, sizeof(*ip));
	const __u32 length = ctx->data_end - ctx->data;
	struct traffic *seen;
	__be32 source;

	if (!ip)
		return XDP_PASS;
	source = ip->source;
	seen = bpf_map_lookup_elem(&sources, &source);
	if (seen) {
		seen->packets++;
		seen->bytes += length;
	} else {
		bpf_map_update_elem(&sources, &source, &(struct traffic){ 1, length }, BPF_ANY);
	}
	return XDP_PASS;
}

/* The verdict is the number, from 1, of the first rule that an untagged packet matches, or 0. */
SEC("xdp")
int first_match(struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);
	const struct ethernet *ethernet = take(&cursor, sizeof(*ethernet));
	const struct ports *ports;
	const struct ipv4 *ip;
	__u16 port;

	if (!ethernet || ethernet->type != bpf_htons(ETHER_IPV4))
		return 0;
	ip = take_ipv4(&cursor);
	if (!ip || ip->fragment & bpf_htons(FRAGMENT_OFFSET))
		return 0;
	ports = take_ports(&cursor, ip->protocol);
	if (!ports)
		return 0;
	port = bpf_ntohs(ports->destination);
	for (__u32 i = 0; i < RULE_COUNT; i++) {
		const __u32 index = i;
		const struct rule *rule = bpf_map_lookup_elem(&rules, &index);

		if (rule && (ip->source & rule->source_mask) == rule->source &&
		    (ip->destination & rule->destination_mask) == rule->destination &&
		    ip->protocol == rule->protocol && port >= rule->first_port &&
		    port <= rule->last_port)
			return (int)i + 1;
	}
	return 0;
}
