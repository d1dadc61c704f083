/* What comes after spread.bpf.c's mark in a chain. It shares the map, and not the globals. */
#include "kelp_prog.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} seen SEC(".maps");

const volatile __u32 unwanted = 2;

SEC("tc")
int shape(struct __sk_buff *skb)
{
	const __u32 *meta = (void *)(long)skb->data_meta;
	const __u32 *count = bpf_map_lookup_elem(&seen, &(__u32){ 0 });

	bpf_printk("shape %u", count ? *count : 0);
	if ((void *)(meta + 1) > (void *)(long)skb->data)
		return TC_ACT_OK;
	skb->mark = *meta;
	return *meta == unwanted ? TC_ACT_SHOT : TC_ACT_OK;
}
