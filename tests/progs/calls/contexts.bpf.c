/* Programs that read and change what a packet has beside its bytes. */
#include "kelp_prog.h"

SEC("xdp")
int label(struct xdp_md *ctx)
{
	__u32 *meta;

	if (bpf_xdp_adjust_meta(ctx, -4))
		return XDP_DROP;
	meta = (void *)(long)ctx->data_meta;
	if ((void *)(meta + 1) > (void *)(long)ctx->data)
		return XDP_DROP;
	*meta = ctx->rx_queue_index;
	return XDP_PASS;
}

/* It neither writes nor moves the packet. */
SEC("tc")
int read_label(struct __sk_buff *skb)
{
	const __u32 *meta = (void *)(long)skb->data_meta;

	if ((void *)(meta + 1) > (void *)(long)skb->data)
		return TC_ACT_SHOT;
	skb->mark += *meta;
	skb->priority = skb->hash;
	skb->cb[4] = skb->cb[0] + skb->queue_mapping;
	return TC_ACT_OK;
}

SEC("tc")
int retag(struct __sk_buff *skb)
{
	const __u16 tag = (__u16)skb->vlan_tci;

	return (int)(bpf_skb_vlan_pop(skb) | bpf_skb_vlan_push(skb, bpf_htons(0x88a8), tag + 1));
}
