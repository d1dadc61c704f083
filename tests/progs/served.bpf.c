/* What the clients of tests/exec/ load, under kelp exec and in Linux. */
#define KELP_OPAQUE
#include "kelp_prog.h"

char LICENSE[] SEC("license") = "GPL";

enum { ETH_HLEN = 14, MONOTONIC = 1 };

struct sighting {
	__u32 size;
	__u32 first_byte;
};

struct tally {
	__u64 packets, bytes;
};

struct alarm {
	struct bpf_timer timer;
};

const volatile __u32 longest = 1000;
__u32 step = 1;
__u64 seen, rung, refused, tai;

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, __u32);
} stages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
} sightings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, 4);
	__uint(value_size, 4);
} samples SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16);
	__type(key, __u32);
	__type(value, struct tally);
} tallies SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} by_cpu SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(max_entries, 1);
			__type(key, __u32);
			__type(value, __u32);
		});
} tables SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct alarm);
} alarms SEC(".maps");

/* The first byte of a frame chooses the stage that goes on with it. */
SEC("xdp") int enter(struct xdp_md *ctx)
{
	const __u8 *data = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end;

	if (data + ETH_HLEN > end || end - data > longest)
		return XDP_ABORTED;
	seen += step;
	bpf_tail_call(ctx, &stages, data[0]);
	return XDP_PASS;
}

SEC("xdp") int report(struct xdp_md *ctx)
{
	const __u8 *data = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end;
	struct sighting *sighting;

	if (data + 1 > end)
		return XDP_ABORTED;
	sighting = bpf_ringbuf_reserve(&sightings, sizeof(*sighting), 0);
	if (!sighting) {
		refused++;
		return XDP_DROP;
	}
	*sighting = (struct sighting){ (__u32)(end - data), data[0] };
	bpf_ringbuf_submit(sighting, 0);
	return XDP_TX;
}

SEC("xdp") int count(struct xdp_md *ctx)
{
	const __u32 key = ctx->ingress_ifindex, zero = 0;
	__u32 *own = bpf_map_lookup_elem(&by_cpu, &zero);
	struct tally *tally;

	bpf_map_update_elem(&tallies, &key, &(struct tally){ 0 }, BPF_NOEXIST);
	tally = bpf_map_lookup_elem(&tallies, &key);
	if (!tally || !own)
		return XDP_ABORTED;
	tally->packets++;
	tally->bytes += ctx->data_end - ctx->data;
	++*own;
	return XDP_DROP;
}

SEC("xdp") int sample(struct xdp_md *ctx)
{
	const __u64 with_two_bytes = 2ULL << 32;

	return (int)bpf_perf_event_output(ctx, &samples, BPF_F_CURRENT_CPU | with_two_bytes, &step,
					  sizeof(step));
}

SEC("xdp") int nested(struct xdp_md *ctx __attribute__((unused)))
{
	const __u32 zero = 0;
	void *table = bpf_map_lookup_elem(&tables, &zero);
	__u32 *value = table ? bpf_map_lookup_elem(table, &zero) : 0;

	return value ? (int)++*value : -1;
}

/* Each run puts four bytes before the frame, and counts itself in any metadata. */
SEC("xdp") int grow(struct xdp_md *ctx)
{
	__u8 *data;
	__u32 *meta;

	if (bpf_xdp_adjust_head(ctx, -4))
		return XDP_DROP;
	data = (void *)(long)ctx->data;
	meta = (void *)(long)ctx->data_meta;
	if (data + 4 > (__u8 *)(long)ctx->data_end)
		return XDP_ABORTED;
	*(__u32 *)data = 0x04030201;
	if ((__u8 *)(meta + 1) <= data)
		++*meta;
	return XDP_PASS;
}

SEC("xdp.frags") int measure(struct xdp_md *ctx)
{
	return (int)(bpf_xdp_get_buff_len(ctx) << 16 | (ctx->data_end - ctx->data));
}

static int ring(void *map __attribute__((unused)), __u32 *key __attribute__((unused)),
		struct alarm *alarm __attribute__((unused)))
{
	rung++;
	bpf_ringbuf_output(&sightings, &(struct sighting){ 0, 0xa1 }, sizeof(struct sighting), 0);
	return 0;
}

SEC("xdp") int wind(struct xdp_md *ctx __attribute__((unused)))
{
	struct alarm *alarm = bpf_map_lookup_elem(&alarms, &(__u32){ 0 });

	if (!alarm)
		return XDP_ABORTED;
	bpf_timer_init(&alarm->timer, &alarms, MONOTONIC);
	bpf_timer_set_callback(&alarm->timer, ring);
	return (int)bpf_timer_start(&alarm->timer, 2000000, 0);
}

SEC("xdp") int rewind_alarm(struct xdp_md *ctx __attribute__((unused)))
{
	struct alarm *alarm = bpf_map_lookup_elem(&alarms, &(__u32){ 0 });

	return alarm ? (int)bpf_timer_start(&alarm->timer, 2000000, 0) : -1;
}

SEC("xdp") int survey(struct xdp_md *ctx)
{
	__u32 mtu = 0;

	tai = bpf_ktime_get_tai_ns();
	bpf_check_mtu(ctx, 0, &mtu, 0, 0);
	return (int)mtu;
}

SEC("tc") int mark(struct __sk_buff *skb)
{
	skb->mark++;
	skb->priority += skb->gso_size;
	skb->cb[0] = skb->len;
	skb->cb[1] = skb->protocol;
	skb->cb[2] = skb->pkt_type;
	skb->cb[3] = skb->ifindex << 8 | skb->ingress_ifindex;
	skb->cb[4] += skb->wire_len;
	skb->tstamp += 5;
	return (int)bpf_skb_change_tail(skb, skb->len + 2, 0);
}

SEC("socket") int peek(struct __sk_buff *skb)
{
	__u8 first = 0;

	bpf_printk("peeking at %u bytes", skb->len);
	bpf_skb_load_bytes(skb, 0, &first, 1);
	return (int)(skb->len << 8 | first);
}

SEC("cgroup_skb/ingress") int elsewhere(struct __sk_buff *skb __attribute__((unused)))
{
	return 1;
}
