/* Moves the ends of a long frame as its first bytes say, and writes there what it then finds. */
#include "kelp_prog.h"

struct report {
	__s32 head, tail, offset; /* the orders, which give way to the results */
	__u32 first_len, full_len, loaded;
};

SEC("xdp.frags")
int probe(struct xdp_md *ctx)
{
	struct report report;
	__u32 offset;

	if (bpf_xdp_load_bytes(ctx, 0, &report, sizeof(report)))
		return XDP_DROP;
	offset = (__u32)report.offset;
	report.head = (__s32)bpf_xdp_adjust_head(ctx, report.head);
	report.tail = (__s32)bpf_xdp_adjust_tail(ctx, report.tail);
	report.loaded = 0;
	report.offset = (__s32)bpf_xdp_load_bytes(ctx, offset, &report.loaded, 4);
	bpf_xdp_store_bytes(ctx, offset, &offset, sizeof(offset));
	report.first_len = ctx->data_end - ctx->data;
	report.full_len = (__u32)bpf_xdp_get_buff_len(ctx);
	return bpf_xdp_store_bytes(ctx, 0, &report, sizeof(report)) ? XDP_DROP : XDP_PASS;
}
