/* Programs that look at a frame's Ethernet header, or change it, for the tests of other links. */
#include "kelp_prog.h"

enum { SOURCE_AT = 6, TYPE_AT = 12, HEADER_SIZE = 14, GROWTH = 21 };

const volatile __u16 new_type;

SEC("tc")
int describe(struct __sk_buff *skb)
{
	__u8 head[HEADER_SIZE + 1] = { 0 };

	bpf_skb_load_bytes(skb, 0, head, sizeof(head));
	bpf_printk("%x %x %x", bpf_ntohs(skb->protocol), head[SOURCE_AT], head[HEADER_SIZE]);
	bpf_printk("%d %d %d", skb->pkt_type, skb->len, skb->wire_len);
	return 0;
}

/* Puts zeros in front of the payload, and gives the frame another type and source. */
SEC("xdp")
int retype(struct xdp_md *ctx)
{
	__u8 head[HEADER_SIZE + GROWTH] = {
		[SOURCE_AT] = 0x77, [TYPE_AT] = new_type >> 8, new_type
	};

	if (bpf_xdp_adjust_head(ctx, -GROWTH) || bpf_xdp_store_bytes(ctx, 0, head, sizeof(head)))
		return XDP_ABORTED;
	return XDP_PASS;
}

SEC("tc")
int tag(struct __sk_buff *skb)
{
	return bpf_skb_vlan_push(skb, bpf_htons(0x8100), 5) ? 2 : 0;
}
