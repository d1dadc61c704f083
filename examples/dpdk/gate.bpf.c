/* The forwarder's program: drops blocked IPv4 sources, and all packets past a limit. */
#include "packet.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 65536);
	__type(key, __be32);
	__type(value, __u8);
} blocked SEC(".maps");

/* One count for all cores. A limit of 0 is none, and then they do not contend for it. */
__u64 limit, admitted;

SEC("xdp")
int gate(struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);
	const struct ipv4 *ip =
		take_link_headers(&cursor) == ETHER_IPV4 ? take_ipv4(&cursor) : NULL;

	if (ip && bpf_map_lookup_elem(&blocked, &ip->source))
		return XDP_DROP;
	if (limit && __sync_fetch_and_add(&admitted, 1) >= limit)
		return XDP_DROP;
	return XDP_PASS;
}
