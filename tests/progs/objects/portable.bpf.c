/* For every compiler: globals, maps and functions, none of which is the first of its section. */
#include "kelp_prog.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} runs SEC(".maps"), total SEC(".maps");

int base = 10, step = 20;
static int weights[4] = { 1, 2, 3, 4 };

int stepped(int number);
int based(int number);

__noinline int stepped(int number)
{
	return number * step;
}

__noinline int based(int number)
{
	return number + base;
}

static __noinline int weighed(int number)
{
	return weights[number & 3]++;
}

static __noinline int tripled(int number)
{
	return 3 * number;
}

SEC("xdp") int portable(struct xdp_md *ctx)
{
	__u8 *data = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end;
	__u32 key = 0, *count = bpf_map_lookup_elem(&runs, &key);
	__u32 *sum = bpf_map_lookup_elem(&total, &key);

	if (data + 1 > end || !count || !sum)
		return 0;
	*count += 1;
	*sum += tripled(*count);
	return bpf_htonl(*count) + *sum + stepped(*data + 1) + based(weighed(*data) + *data);
}
