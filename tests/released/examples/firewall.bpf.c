/*
 * Allows, denies or limits packets by the longest prefix that holds their source.
 *
 *   kelp run firewall.bpf.o -r in.pcap --maps firewall.json -w passed.pcap --print rules4
 */
#include "packet.h"

enum action { ALLOW, DENY, LIMIT };

struct rule {
	enum action action;
	__u32 limit; /* with LIMIT, the packets that each source may send in one window */
	__u64 hits;
};

struct prefix4 {
	__u32 length;
	__be32 address;
};

struct prefix6 {
	__u32 length;
	__be32 address[4];
};

struct usage {
	__u64 window, packets;
};

const volatile __u64 window_ns = 1000000000;
const volatile _Bool deny_unlisted;

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, struct prefix4);
	__type(value, struct rule);
} rules4 SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 65536);
	__type(key, struct prefix6);
	__type(value, struct rule);
} rules6 SEC(".maps");

/* IPv4 sources are kept as ::ffff:a.b.c.d. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 65536);
	__type(key, __be32[4]);
	__type(value, struct usage);
} sources SEC(".maps");

/* In kelp the clock is the packet's timestamp, so a replay limits as the live run would. */
static __always_inline int is_within_limit(const __be32 source[4], __u32 limit)
{
	struct usage fresh = { .window = bpf_ktime_get_ns() / window_ns, .packets = 1 };
	struct usage *usage = bpf_map_lookup_elem(&sources, source);

	if (usage && usage->window == fresh.window)
		return ++usage->packets <= limit;
	bpf_map_update_elem(&sources, source, &fresh, BPF_ANY);
	return fresh.packets <= limit;
}

static __always_inline int apply(struct rule *rule, const __be32 source[4])
{
	if (!rule)
		return deny_unlisted ? XDP_DROP : XDP_PASS;
	__sync_fetch_and_add(&rule->hits, 1);
	if (rule->action == LIMIT)
		return is_within_limit(source, rule->limit) ? XDP_PASS : XDP_DROP;
	return rule->action == ALLOW ? XDP_PASS : XDP_DROP;
}

static __always_inline int filter_ipv4(const struct ipv4 *ip)
{
	struct prefix4 key = { 32, ip->source };
	__be32 source[4] = { 0, 0, bpf_htonl(0xffff), ip->source };

	return apply(bpf_map_lookup_elem(&rules4, &key), source);
}

static __always_inline int filter_ipv6(const struct ipv6 *ip)
{
	struct prefix6 key = { .length = 128 };

	__builtin_memcpy(key.address, ip->source, sizeof(key.address));
	return apply(bpf_map_lookup_elem(&rules6, &key), key.address);
}

SEC("xdp")
int firewall(struct xdp_md *ctx)
{
	struct cursor cursor = packet_start(ctx);
	const struct ipv4 *ipv4;
	const struct ipv6 *ipv6;

	switch (take_link_headers(&cursor)) {
	case ETHER_IPV4:
		ipv4 = take_ipv4(&cursor);
		return ipv4 ? filter_ipv4(ipv4) : XDP_DROP;
	case ETHER_IPV6:
		ipv6 = take(&cursor, sizeof(*ipv6));
		return ipv6 ? filter_ipv6(ipv6) : XDP_DROP;
	case ETHER_VLAN:
	case ETHER_QINQ:
		return XDP_DROP; /* more tags could hide anything */
	default:
		return XDP_PASS;
	}
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
