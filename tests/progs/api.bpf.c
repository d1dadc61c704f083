/* Something for each part of kelp.h to act on. */
#include "kelp_prog.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u64);
} seen SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4);
	__type(value, __u32);
} waiting SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 22);
} records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, __u32);
} stages SEC(".maps");

struct table {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct table);
} tables SEC(".maps");

const volatile __u32 base = 100;
__u64 packets;
char record[1000] = "record";

SEC("xdp") int count(struct xdp_md *ctx)
{
	const __u32 key = ctx->ingress_ifindex;
	const __u64 now = ++packets;

	bpf_map_update_elem(&seen, &key, &now, BPF_ANY);
	return base;
}

SEC("xdp") int emit(struct xdp_md *ctx)
{
	if (ctx->ingress_ifindex)
		bpf_printk("from %u", ctx->ingress_ifindex);
	else
		bpf_ringbuf_output(&records, record, sizeof(record), 0);
	return XDP_PASS;
}

SEC("xdp") int dispatch(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &stages, 0);
	return XDP_TX;
}

SEC("xdp") int nested(void)
{
	const __u32 zero = 0;
	void *table = bpf_map_lookup_elem(&tables, &zero);
	const __u32 *value = table ? bpf_map_lookup_elem(table, &zero) : NULL;

	return value ? *value : 0;
}

SEC("xdp") int unchecked(struct xdp_md *ctx)
{
	return *(__u8 *)(long)ctx->data;
}

SEC("tc") int other_type(void)
{
	return TC_ACT_OK;
}
