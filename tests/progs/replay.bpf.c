/* Small programs for the tests of `kelp run`. Most act on a packet's first byte. */
#include "kelp_prog.h"

struct alert {
	__be32 source;
	__u32 first;
};

const struct alert *unused_alert;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} alerts SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u32);
} seen SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} recent SEC(".maps");

static __always_inline __u32 first_byte(const struct xdp_md *ctx)
{
	const __u8 *data = (void *)(long)ctx->data;

	return (void *)(data + 1) <= (void *)(long)ctx->data_end ? *data : 0;
}

SEC("xdp")
int obey(struct xdp_md *ctx)
{
	return first_byte(ctx);
}

SEC("tc")
int obey_tc(struct __sk_buff *skb)
{
	__s8 first = 0;

	bpf_skb_load_bytes(skb, 0, &first, 1);
	return first;
}

SEC("socket")
int keep_twenty(struct __sk_buff *skb __attribute__((unused)))
{
	return 20;
}

SEC("xdp")
int spin(struct xdp_md *ctx)
{
	for (volatile __u32 rounds = first_byte(ctx) << 10; rounds; rounds--)
		;
	return XDP_PASS;
}

SEC("xdp")
int remember(struct xdp_md *ctx)
{
	__u32 first = first_byte(ctx);

	bpf_map_update_elem(&seen, &first, &first, BPF_ANY);
	bpf_map_update_elem(&recent, &first, &first, BPF_ANY);
	return XDP_PASS;
}

SEC("xdp")
int announce(struct xdp_md *ctx)
{
	struct alert alert = { bpf_htonl(0x0a000001), first_byte(ctx) };

	if (alert.first == 1)
		bpf_printk("\"one\"\tof %d%c", 2, 033);
	else if (alert.first == 2)
		bpf_ringbuf_output(&alerts, &alert, sizeof(alert), 0);
	return XDP_PASS;
}

SEC("xdp")
int grow(struct xdp_md *ctx)
{
	return bpf_xdp_adjust_head(ctx, -8) || bpf_xdp_adjust_tail(ctx, 100) ? XDP_DROP : XDP_PASS;
}

SEC("xdp")
int ingress(struct xdp_md *ctx)
{
	return ctx->ingress_ifindex;
}

SEC("xdp")
int steer(struct xdp_md *ctx)
{
	return bpf_redirect(first_byte(ctx), 0);
}

SEC("xdp")
int dice(struct xdp_md *ctx __attribute__((unused)))
{
	return bpf_get_prandom_u32();
}

SEC("xdp")
int route(struct xdp_md *ctx)
{
	struct bpf_fib_lookup query = { .family = 2,
					.ifindex = 1,
					.ipv4_dst = bpf_htonl(0x0a000001) };

	if (bpf_fib_lookup(ctx, &query, sizeof(query), 0))
		return XDP_DROP;
	return query.ifindex == 9 && query.dmac[5] == 0x42 &&
			       query.ipv4_dst == bpf_htonl(0xc0000201) ?
		       XDP_TX :
		       XDP_ABORTED;
}

SEC("xdp")
int unsafe(struct xdp_md *ctx)
{
	return *(__u8 *)(long)ctx->data;
}
