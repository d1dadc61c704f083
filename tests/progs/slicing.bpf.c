/* Programs of each type that loop in every place where a slice can end. */
#define KELP_OPAQUE
#include "kelp_prog.h"

#define NOINLINE static __attribute__((noinline))

struct alarm {
	struct bpf_timer timer;
	__u64 rings;
};

struct pair {
	struct bpf_spin_lock lock;
	volatile __u32 first, second;
};

#define ARRAY(name, entries, value_type)          \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(max_entries, entries);     \
		__type(key, __u32);               \
		__type(value, value_type);        \
	} name SEC(".maps")

ARRAY(alarms, 4, struct alarm);
ARRAY(pairs, 1, struct pair);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, __u32);
	__type(value, __u64);
} seen SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

int onward(struct xdp_md *ctx);

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, int(struct xdp_md *));
} jumps SEC(".maps") = { .values = { onward } };

struct node {
	struct node *next;
	__u64 numbers[7];
};

KELP_EXTERN __u64 ask(__u64 number);

volatile __u64 digest;
struct node *list;

NOINLINE __u64 churn(__u32 rounds)
{
	for (__u32 i = 0; i < rounds % 64; i++)
		digest = digest * 31 + i;
	return digest;
}

/* The loop comes while a record is reserved. */
NOINLINE void send(void)
{
	__u64 *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (record) {
		*record = churn(bpf_get_prandom_u32());
		bpf_ringbuf_submit(record, 0);
	}
}

static long visit(void *map, __u32 *key, __u64 *value, void *unused __attribute__((unused)))
{
	*value += churn(*key % 4);
	if (*value % 8 == 0)
		bpf_map_delete_elem(map, key);
	return 0;
}

static long count(__u32 index, __u64 *sum)
{
	*sum += churn(index);
	return 0;
}

SEC("xdp") int onward(struct xdp_md *ctx)
{
	if (churn(bpf_get_prandom_u32()) % 3)
		bpf_tail_call(ctx, &jumps, 0);
	bpf_xdp_adjust_tail(ctx, (int)(digest % 9) - 4);
	return churn(9) % 2 ? XDP_TX : (int)bpf_redirect(digest % 5 + 1, 0);
}

SEC("xdp") int rewrites(struct xdp_md *ctx)
{
	const __u32 key = bpf_get_prandom_u32() % 32;
	__u64 sum = 0;
	__u8 *at;

	bpf_xdp_adjust_head(ctx, (int)(key % 4 * 4) - 8);
	bpf_xdp_adjust_meta(ctx, key % 2 ? -4 : 0);
	for (at = (void *)(long)ctx->data; at + 1 <= (__u8 *)(long)ctx->data_end; at++)
		*at = sum += *at;
	at = (void *)(long)ctx->data_meta;
	if (at + 4 <= (__u8 *)(long)ctx->data)
		*at = sum;
	bpf_map_update_elem(&seen, &key, &sum, BPF_ANY);
	bpf_for_each_map_elem(&seen, visit, NULL, 0);
	bpf_loop(key % 5, count, &sum, 0);
	digest += sum;
	send();
	bpf_tail_call(ctx, &jumps, 0);
	return XDP_ABORTED;
}

SEC("tc") int marks(struct __sk_buff *skb)
{
	skb->mark += churn(skb->len);
	bpf_skb_vlan_push(skb, 0x0081, skb->mark % 4096);
	skb->cb[0] ^= churn(skb->mark) + ask(digest);
	send();
	return (int)(digest % 3);
}

SEC("socket") int weighs(struct __sk_buff *skb)
{
	__u32 sum = 0;

	for (__u32 i = 0; i < 100; i++) {
		__u8 byte;

		if (!bpf_skb_load_bytes(skb, i, &byte, 1))
			sum += byte;
	}
	return (int)(sum + churn(sum));
}

static int wake(void *map __attribute__((unused)), const __u32 *key, struct alarm *alarm)
{
	digest += *key + bpf_ktime_get_ns();
	send();
	if (++alarm->rings % 4)
		bpf_timer_start(&alarm->timer, 1000000, 0);
	return 0;
}

/* It has no loop of its own. */
SEC("xdp") int sets_alarms(struct xdp_md *ctx __attribute__((unused)))
{
	const __u32 key = bpf_get_prandom_u32() % 4;
	struct alarm *alarm = bpf_map_lookup_elem(&alarms, &key);

	if (alarm) {
		bpf_timer_init(&alarm->timer, &alarms, 0);
		bpf_timer_set_callback(&alarm->timer, wake);
		bpf_timer_start(&alarm->timer, 2000000, 0);
	}
	return (int)(digest % 4);
}

SEC("xdp") int locks(struct xdp_md *ctx __attribute__((unused)))
{
	const __u32 key = 0, rounds = bpf_get_prandom_u32() % 64;
	struct pair *pair = bpf_map_lookup_elem(&pairs, &key);

	if (!pair)
		return XDP_ABORTED;
	churn(rounds);
	bpf_spin_lock(&pair->lock);
	for (__u32 i = 0; i < rounds; i++)
		pair->first++;
	pair->second = pair->first;
	bpf_spin_unlock(&pair->lock);
	digest += pair->second;
	return (int)(churn(rounds) % 4);
}

/* With a small heap it collects often. Some packets run out of fuel. */
SEC("xdp") int allocates(struct xdp_md *ctx __attribute__((unused)))
{
	for (__u32 i = bpf_get_prandom_u32() % 128; i; i--) {
		struct node *node = kelp_new(struct node);

		if (!node) {
			list = NULL;
			continue;
		}
		node->numbers[0] = digest++;
		node->next = list;
		list = i % 4 ? list : node;
	}
	for (struct node *node = list; node; node = node->next)
		digest += node->numbers[0];
	return (int)(digest % 4);
}

/* Each packet lengthens the list, or else has one loop's worth of garbage. */
SEC("xdp") int hoards(struct xdp_md *ctx)
{
	struct node *node = kelp_new(struct node);

	if (node && ctx->ingress_ifindex) {
		node->next = list;
		list = node;
	}
	return node ? XDP_PASS : XDP_DROP;
}

SEC("kelp/flow") int follows(struct xdp_md *ctx)
{
	__u64 own = 0;

	do {
		own += churn(kelp_wire_length());
		send();
		ctx = kelp_next(own % 2 ? XDP_PASS : XDP_DROP);
	} while (ctx);
	digest += own + kelp_ending();
	send();
	return XDP_PASS;
}
