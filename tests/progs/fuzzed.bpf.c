/* Programs with something for `kelp fuzz` to find. */
#include "../../examples/packet.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16);
	__type(key, __be32);
	__type(value, __u64);
} knocked SEC(".maps");

struct knock {
	struct ports ports;
	__be16 length, checksum;
	__be32 word;
};

/* It takes two packets from one source, with their own words, and a minute between them. */
SEC("xdp") int knocking(struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);
	const __u64 now = bpf_ktime_get_ns();
	const struct knock *knock;
	const struct ipv4 *ip;
	const __u64 *first;
	__be32 source;

	if (take_link_headers(&cursor) != ETHER_IPV4)
		return XDP_PASS;
	ip = take_ipv4(&cursor);
	knock = take(&cursor, sizeof(*knock));
	if (!ip || !knock || ip->protocol != PROTOCOL_UDP)
		return XDP_PASS;
	source = ip->source;
	if (knock->word == bpf_htonl(0x6b6e6f63))
		return bpf_map_update_elem(&knocked, &source, &now, BPF_ANY) ? XDP_DROP : XDP_TX;
	first = bpf_map_lookup_elem(&knocked, &source);
	if (!first || now - *first < 60000000000)
		return XDP_PASS;
	bpf_printk("waited");
	return knock->word == bpf_htonl(0x6f70656e) ? XDP_ABORTED : XDP_PASS;
}

volatile __u64 rounds;

SEC("kelp/flow") int lingering(struct xdp_md *ctx)
{
	while (ctx)
		ctx = kelp_next(XDP_PASS);
	while (++rounds)
		continue;
	return XDP_PASS;
}
