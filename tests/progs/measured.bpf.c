/*
 * A parser that is also built natively, so that gcov can say which lines a packet runs.
 * There its one argument names a file with the packet.
 */
#ifdef __bpf__
#include "kelp_prog.h"
#define INLINE static __always_inline
#else
#include <linux/bpf.h>
#include <stdio.h>
#define INLINE static /* gcov would count each return from inlined code as a run */
#define bpf_get_prandom_u32() fflush(stdout)
#endif

enum { SIZE = 16, PLAIN = 0, TAGGED, LISTED, SUMMED };

struct {
	__u32 passed, dropped, tagged, bytes;
} totals;

INLINE int drop(void)
{
	totals.dropped++;
	return XDP_DROP;
}

static __attribute__((noinline)) __u32 sum(const __u8 *bytes)
{
	__u32 total = 0;

	for (int i = 0; i < (bytes[2] & 7); i++) {
		if (bytes[8 + i] == 0xff)
			break;
		total += bytes[8 + i];
	}
	return total;
}

INLINE int is_listed(__u8 value)
{
	if (value < 10)
		return 0;
	bpf_get_prandom_u32();
	return value & 1;
}

INLINE int judge(const __u8 *bytes)
{
	__u32 weight = bytes[1];

	switch (bytes[0]) {
	case TAGGED:
		totals.tagged += bytes[3];
		if (bytes[3] > 100)
			weight = weight * 3 + bytes[4];
		break;
	case LISTED:
		if (is_listed(bytes[2]) || is_listed(bytes[3]))
			return drop();
		break;
	case SUMMED:
		weight += sum(bytes);
		break;
	}
	if (weight > 200)
		return drop();
	totals.bytes += weight;
	totals.passed++;
	return XDP_PASS;
}

#ifdef __bpf__
SEC("xdp")
int measured(struct xdp_md *ctx)
{
	const __u8 *bytes = (void *)(long)ctx->data;

	return bytes + SIZE > (__u8 *)(long)ctx->data_end ? XDP_ABORTED : judge(bytes);
}
#else
int main(int argc, char **argv)
{
	FILE *file = fopen(argv[argc - 1], "r");
	__u8 bytes[SIZE];

	return file && fread(bytes, SIZE, 1, file) ? judge(bytes) : XDP_ABORTED;
}
#endif
