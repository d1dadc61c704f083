/* Programs of rising cost, for `kelp run -j`. */
#include "kelp_prog.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} total SEC(".maps");

SEC("xdp")
int count_per_cpu(struct xdp_md *ctx)
{
	__u64 *bytes = bpf_map_lookup_elem(&total, &(__u32){ 0 });

	if (bytes)
		*bytes += ctx->data_end - ctx->data;
	return XDP_PASS;
}

/* Each step waits for the last, so it takes about a nanosecond. */
static __u64 churn(__u64 state, int steps)
{
	for (int i = 0; i < steps; i++)
		state = (state ^ state >> 29) * 0x9e3779b97f4a7c15;
	return state;
}

SEC("xdp")
int costly(struct xdp_md *ctx)
{
	return churn(ctx->data_end - ctx->data, 1000) ? XDP_PASS : XDP_DROP;
}

SEC("kelp/flow")
int costly_flow(struct xdp_md *ctx)
{
	__u64 state = 1;

	for (; ctx; ctx = kelp_next(XDP_PASS))
		state = churn(state + ctx->data_end - ctx->data, 1000);
	return state ? XDP_PASS : XDP_DROP;
}
