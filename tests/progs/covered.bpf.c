/* Each way into code, for counts of what ran. A test finds a line by the word in its comment. */
#define KELP_OPAQUE
#include "kelp_prog.h"

enum { PASS, DROP, BY_FUNCTION, BY_TAIL_CALL, EMPTY_SLOT, BY_CALLBACK, BY_TIMER, SWITCHED_OFF };

struct alarm {
	struct bpf_timer timer;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct alarm);
} alarms SEC(".maps");

/* For each CPU, so that -j spreads even a few packets. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(max_entries, 8);
	__type(key, __u32);
	__type(value, __u64);
} drops SEC(".maps");

int later(struct xdp_md *ctx);

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 4);
	__type(key, __u32);
	__array(values, int(struct xdp_md *));
} stages SEC(".maps") = { .values = { [BY_TAIL_CALL] = later } };

const volatile _Bool is_switched_on;
volatile __u64 seen[4];

static __always_inline int drop(__u32 cause)
{
	__u64 *count = bpf_map_lookup_elem(&drops, &cause);

	if (count) /* counting */
		__sync_fetch_and_add(count, 1);
	return XDP_DROP;
}

static __attribute__((noinline)) int judge(__u32 byte)
{
	if (byte > 9) { /* judged */
		seen[0]++;
		return XDP_TX;
	}
	return XDP_ABORTED;
}

static long each_round(__u32 round, void *data __attribute__((unused)))
{
	seen[1] += round; /* round */
	return 0;
}

static int ring(void *map __attribute__((unused)), __u32 *key __attribute__((unused)),
		struct alarm *alarm __attribute__((unused)))
{
	seen[2]++; /* rung */
	return 0;
}

static __always_inline void set_alarm(void)
{
	struct alarm *alarm = bpf_map_lookup_elem(&alarms, &(__u32){ 0 });

	if (!alarm)
		return;
	bpf_timer_init(&alarm->timer, &alarms, 1);
	bpf_timer_set_callback(&alarm->timer, ring);
	bpf_timer_start(&alarm->timer, 5, 0);
}

SEC("xdp")
int later(struct xdp_md *ctx)
{
	if (ctx->ingress_ifindex == 7)	   /* later */
		return bpf_redirect(3, 0); /* redirected */
	return XDP_TX;
}

SEC("xdp")
int first(struct xdp_md *ctx)
{
	const __u8 *data = (void *)(long)ctx->data;

	if (data + 2 > (__u8 *)(long)ctx->data_end) /* short */
		return drop(0);
	if (data[0] == DROP) /* chosen */
		return drop(1);
	if (data[0] == BY_FUNCTION)
		return judge(data[1]);
	if (data[1] == 0xff)
		bpf_tail_call(ctx, &stages, data[0]); /* tail */
	if (data[0] == BY_CALLBACK)
		bpf_loop(data[1], each_round, NULL, 0);
	if (data[0] == BY_TIMER)
		set_alarm();
	if (is_switched_on)
		seen[3]++; /* dead */
	return XDP_PASS;
}

static __attribute__((noinline)) struct xdp_md *await(void)
{
	return kelp_next(XDP_PASS); /* slept */
}

SEC("kelp/flow")
int flow(struct xdp_md *ctx __attribute__((unused)))
{
	for (int i = 0; i < 2; i++) {
		if (!await()) {
			bpf_printk("over"); /* ended */
			return XDP_PASS;
		}
		seen[1]++; /* woke */
	}
	return XDP_DROP;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
