/* One of everything that the loader handles. */
#include "kelp_prog.h"

enum mode { MODE_OFF, MODE_ON = 7 };

struct record {
	__be32 address;
	struct bpf_spin_lock lock;
	__u8 low : 3, high : 5;
	enum mode mode;
	union {
		__s16 pair[2];
		char name[4];
	};
};

struct table {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(pinning, 1);
	__type(key, __u32);
	__type(value, struct record);
} records SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 4);
	__uint(key_size, 4);
	__array(values, struct table);
} tables SEC(".maps") = { .values = { [2] = &records } };

static struct {
	__uint(type, 20); /* a reuseport_sockarray */
	__type(key, __u32);
	__type(value, __u32);
} sockets SEC(".maps");

int second(struct xdp_md *ctx);

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 4);
	__uint(key_size, 4);
	__array(values, int(struct xdp_md *));
} stages SEC(".maps") = { .values = { [3] = second } };

const volatile __u32 limit = 100;
const volatile __u16 port SEC(".rodata.config") = 80;
__u64 total = 5;
__u32 zeroed[4];

extern int kernel_function(int) __attribute__((section(".ksyms")));
extern unsigned jiffies __attribute__((section(".ksyms")));

__noinline int global_step(int n)
{
	static int calls;

	return n + calls++;
}

static __noinline int static_step(int n)
{
	return global_step(n) * limit;
}

static long each_round(__u32 round, void *data __attribute__((unused)))
{
	total += static_step(round);
	return 0;
}

static __noinline int ask_kernel(int n)
{
	return kernel_function(n) + ((long (*)(void))14)(); /* bpf_get_current_pid_tgid */
}

SEC("xdp") int first(struct xdp_md *ctx)
{
	__u32 key = zeroed[2];

	bpf_loop(port, each_round, NULL, 0);
	if (!bpf_map_lookup_elem(&tables, &key))
		bpf_tail_call(ctx, &stages, 3);
	return XDP_PASS;
}

SEC("xdp") int second(struct xdp_md *ctx)
{
	return global_step(ctx->ingress_ifindex);
}

SEC("odd_name") int typed_by_btf(struct __sk_buff *skb)
{
	return skb->len;
}

SEC("odd_name") int untyped(void *ctx __attribute__((unused)))
{
	return 0;
}

SEC("tc") int needy(struct __sk_buff *skb)
{
	__u32 key = jiffies;

	return ask_kernel(skb->len) + !bpf_map_lookup_elem(&sockets, &key);
}

SEC("kprobe/somewhere") int foreign(void *ctx __attribute__((unused)))
{
	return 0;
}

struct __sk_buff___part {
	__u32 mark, absent;
} __attribute__((preserve_access_index));

enum { FIELD_EXISTS = 2 };

SEC("tc") int partial_context(struct __sk_buff___part *skb)
{
	return skb->mark + __builtin_preserve_field_info(skb->absent, FIELD_EXISTS);
}
