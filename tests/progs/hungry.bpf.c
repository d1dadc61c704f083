/* Programs that take all the memory that they can get, each of one kind. */
#include "kelp_prog.h"

struct block {
	struct block *next;
	char bytes[1016];
};

struct kilobyte {
	char bytes[1024];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 16);
	__type(key, __u32);
	__type(value, struct kilobyte);
} table SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
} output SEC(".maps");

struct block *blocks;
struct kilobyte filler;
__u32 keys;

static inline int fill_map(void)
{
	keys++;
	return !bpf_map_update_elem(&table, &keys, &filler, BPF_ANY);
}

static inline int fill_heap(void)
{
	struct block *block = kelp_new(struct block);

	if (!block)
		return 0;
	block->next = blocks;
	blocks = block;
	return 1;
}

/* The packet's ingress chooses. It is passed if it got its kilobyte. */
SEC("xdp") int takes(struct xdp_md *ctx)
{
	return (ctx->ingress_ifindex ? fill_heap() : fill_map()) ? XDP_PASS : XDP_DROP;
}

/* As many kilobytes as the packet's ingress. */
SEC("xdp") int sends(struct xdp_md *ctx)
{
	for (__u32 i = ctx->ingress_ifindex; i; i--)
		if (bpf_perf_event_output(ctx, &output, BPF_F_CURRENT_CPU, &filler, sizeof(filler)))
			return XDP_DROP;
	return XDP_PASS;
}

SEC("kelp/flow") int waits(struct xdp_md *ctx)
{
	while (ctx)
		ctx = kelp_next(XDP_PASS);
	return XDP_PASS;
}
