/* Programs that take long or send much, for the tests of pauses and signals. */
#include "kelp_prog.h"

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 22);
} ring SEC(".maps");

struct {
	__u64 number;
	char rest[(1 << 20) - 8];
} record;

volatile __u64 packets;

/* A megabyte for each packet. */
SEC("xdp")
int flood(struct xdp_md *ctx __attribute__((unused)))
{
	record.number = packets++;
	return bpf_ringbuf_output(&ring, &record, sizeof(record), 0) ? XDP_DROP : XDP_PASS;
}

SEC("xdp")
int count(struct xdp_md *ctx __attribute__((unused)))
{
	packets++;
	return XDP_PASS;
}

SEC("xdp")
int endless(struct xdp_md *ctx __attribute__((unused)))
{
	for (packets++;;)
		(void)packets;
}

SEC("xdp")
int annotate(struct xdp_md *ctx)
{
	__u32 *meta;

	if (bpf_xdp_adjust_meta(ctx, -8) || bpf_xdp_adjust_head(ctx, (int)ctx->ingress_ifindex - 4))
		return XDP_ABORTED;
	meta = (void *)(long)ctx->data_meta;
	if ((void *)(meta + 2) > (void *)(long)ctx->data)
		return XDP_DROP;
	meta[1] = 0xfeedbeef;
	return XDP_PASS;
}

/* The most that the frame can grow in front, times 10,000, plus the most behind. */
SEC("xdp")
int measure_rooms(struct xdp_md *ctx)
{
	int head = 0, tail = 0;

	for (int step = 4096; step; step >>= 1) {
		head += bpf_xdp_adjust_head(ctx, -step) ? 0 : step;
		tail += bpf_xdp_adjust_tail(ctx, step) ? 0 : step;
	}
	return head * 10000 + tail;
}
