/* Calls of a host's helpers, right and wrong. */
#include "kelp_prog.h"

KELP_EXTERN __u64 weigh(__u64 a, __u64 b, __u64 c, __u64 d, __u64 e);
KELP_EXTERN long reverse(const void *from, __u32 size, void *to, __u32 room);

char large[1 << 18];

static __always_inline __u8 *four_bytes(const struct xdp_md *ctx)
{
	__u8 *data = (__u8 *)(long)ctx->data;

	return data + 4 <= (__u8 *)(long)ctx->data_end ? data : NULL;
}

SEC("xdp") int numbers(struct xdp_md *ctx)
{
	return weigh(ctx->ingress_ifindex, 2, 3, 4, 5);
}

/* The helper fills three of the four bytes. */
SEC("xdp") int buffers(struct xdp_md *ctx)
{
	__u8 *data = four_bytes(ctx);

	return data ? reverse(data, 3, data, 4) : 0;
}

SEC("xdp") int endless(void)
{
	while (weigh(1, 0, 0, 0, 0))
		continue;
	return XDP_PASS;
}

SEC("kelp/flow") int at_the_end(void)
{
	__u64 packets = 1;

	while (kelp_next(XDP_PASS))
		packets++;
	return weigh(packets, 0, 0, 0, 0);
}

SEC("xdp") int overruns(struct xdp_md *ctx)
{
	__u8 *data = four_bytes(ctx);

	return data ? reverse(data, 4, data, 5) : 0;
}

SEC("xdp") int leaks(struct xdp_md *ctx)
{
	return weigh((long)ctx, 0, 0, 0, 0);
}

SEC("xdp") int too_much(void)
{
	return reverse(large, sizeof(large), large, 1);
}
