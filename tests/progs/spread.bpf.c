/* Programs for `kelp run -j`, --shard and --then. */
#include "kelp_prog.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} seen SEC(".maps");

struct note {
	__u32 length;
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
	__type(value, struct note);
} notes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 22);
} wide SEC(".maps");

__u64 all;

SEC("xdp")
int flood(struct xdp_md *ctx __attribute__((unused)))
{
	void *record = bpf_ringbuf_reserve(&wide, 1 << 20, 0);

	if (!record)
		return XDP_DROP;
	bpf_ringbuf_submit(record, 0);
	return XDP_PASS;
}

SEC("xdp")
int endless(struct xdp_md *ctx __attribute__((unused)))
{
	for (;;)
		(void)*(volatile __u64 *)&all;
}

SEC("xdp")
int tell_cpu(struct xdp_md *ctx __attribute__((unused)))
{
	__u32 *count = bpf_map_lookup_elem(&seen, &(__u32){ 0 });

	if (count)
		++*count;
	__sync_fetch_and_add(&all, 1);
	return bpf_get_smp_processor_id();
}

/* All that it does depends on the flow alone: it drops every third packet, and rewrites the rest.
 */
SEC("kelp/flow")
int number(struct xdp_md *ctx)
{
	for (__u32 count = 1; ctx; count++) {
		__u8 *data = (void *)(long)ctx->data;
		const struct note note = { ctx->data_end - ctx->data };

		if (data + 1 <= (__u8 *)(long)ctx->data_end)
			*data = count;
		bpf_printk("number %u", count);
		bpf_ringbuf_output(&notes, (void *)&note, sizeof(note), 0);
		ctx = kelp_next(count % 3 ? XDP_PASS : XDP_DROP);
	}
	bpf_printk("over");
	return XDP_PASS;
}

/* By its first byte: 1 is dropped, and any other goes on with that byte as its metadata. */
SEC("xdp")
int mark(struct xdp_md *ctx)
{
	__u32 *count = bpf_map_lookup_elem(&seen, &(__u32){ 0 }), *meta;
	__u8 *data;

	if (bpf_xdp_adjust_meta(ctx, -4))
		return XDP_ABORTED;
	meta = (void *)(long)ctx->data_meta;
	data = (void *)(long)ctx->data;
	if ((__u8 *)(meta + 1) > data || data + 1 > (__u8 *)(long)ctx->data_end)
		return XDP_ABORTED;
	*meta = *data;
	if (count)
		++*count;
	bpf_printk("mark");
	return *data == 1 ? XDP_DROP : XDP_PASS;
}
