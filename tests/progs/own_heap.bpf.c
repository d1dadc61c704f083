/* Its verdict has the packets of this CPU in its second byte, and those of the flow in its first.
 */
#include "kelp_prog.h"

struct tally {
	__u32 packets;
};

struct root {
	struct tally *tally;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct root);
} roots SEC(".maps");

__u64 packets;
const volatile __u32 step = 1;

static __u32 count(void)
{
	struct root *root = bpf_map_lookup_elem(&roots, &(__u32){ 0 });
	struct tally *tally;

	__sync_fetch_and_add(&packets, 1);
	if (!root)
		return 0;
	tally = root->tally ?: kelp_new(struct tally);
	root->tally = tally;
	return tally ? tally->packets += step : 0;
}

SEC("kelp/flow") int watch(void)
{
	for (__u32 seen = 1; kelp_next(count() << 8 | seen); seen++)
		continue;
	return XDP_PASS;
}
