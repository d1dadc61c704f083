/* Events and a table, for the tests of how `kelp run` shows them. */
#include "kelp_prog.h"

struct sighting {
	__be32 source;
	__s32 level;
	char note[8];
};

struct brief {
	__s32 level;
};

const struct brief *unused_brief;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
	__type(value, struct sighting);
} sightings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} samples SEC(".maps");

struct score {
	char name[4];
	__s32 balance;
	__be16 port;
	double share;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 8);
	__type(key, __u32);
	__type(value, struct score);
} scores SEC(".maps");

SEC("tc")
int report(struct __sk_buff *skb)
{
	struct sighting sighting = { bpf_htonl(0x0a000001), -3, "=a,\"b" };
	__u8 first = 0;

	bpf_skb_load_bytes(skb, 0, &first, 1);
	if (first == 1)
		bpf_printk("one, %d\n", skb->len);
	else if (first == 2)
		bpf_ringbuf_output(&sightings, &sighting, sizeof(sighting), 0);
	else if (first == 3)
		bpf_perf_event_output(skb, &samples, 2ULL << 32 | BPF_F_CURRENT_CPU, &sighting, 4);
	return 0;
}
