/* Jobs for several CPUs. Each packet starts with a key. */
#include "kelp_prog.h"

#define MAP(name, kind, entries, key_type, flags) \
	struct {                                  \
		__uint(type, kind);               \
		__uint(max_entries, entries);     \
		__uint(map_flags, flags);         \
		__type(key, key_type);            \
		__type(value, __u64);             \
	} name SEC(".maps")

struct prefix {
	__u32 length, address;
};

MAP(rules, BPF_MAP_TYPE_HASH, 1, __u32, 0);
MAP(recent, BPF_MAP_TYPE_LRU_HASH, 1, __u32, 0);
MAP(routes, BPF_MAP_TYPE_LPM_TRIE, 1, struct prefix, BPF_F_NO_PREALLOC);
MAP(verdicts, BPF_MAP_TYPE_PERCPU_ARRAY, 2, __u32, 0);

__u64 seen;

static __always_inline __u32 key_of(const struct xdp_md *ctx)
{
	const __u32 *key = (void *)(long)ctx->data;

	return key + 1 <= (__u32 *)(long)ctx->data_end ? *key : 0;
}

static __always_inline int judge(const __u64 *found)
{
	const __u32 is_found = found != NULL;
	__u64 *count = bpf_map_lookup_elem(&verdicts, &is_found);

	if (count)
		++*count;
	return is_found ? XDP_DROP : XDP_PASS;
}

SEC("xdp") int block(struct xdp_md *ctx)
{
	return judge(bpf_map_lookup_elem(&rules, &(__u32){ key_of(ctx) }));
}

SEC("xdp") int route(struct xdp_md *ctx)
{
	return judge(bpf_map_lookup_elem(&routes, &(struct prefix){ 32, key_of(ctx) }));
}

SEC("xdp") int count(struct xdp_md *ctx)
{
	__u64 *packets = bpf_map_lookup_elem(&rules, &(__u32){ key_of(ctx) });

	if (packets)
		__sync_fetch_and_add(packets, 1);
	return XDP_PASS;
}

SEC("xdp") int track(struct xdp_md *ctx)
{
	const __u32 key = key_of(ctx);
	const __u64 *found = bpf_map_lookup_elem(&recent, &key);

	if (!found)
		bpf_map_update_elem(&recent, &key, &(__u64){ 1 }, BPF_NOEXIST);
	return judge(found);
}

SEC("xdp") int tally(struct xdp_md *ctx __attribute__((unused)))
{
	__sync_fetch_and_add(&seen, 1);
	return XDP_PASS;
}
