/*
 * For Linux, whose test run repeats one frame: turns that frame into the next one
 * from a map, and hands it on by a tail call. The target may move the frame's head.
 */
#include "../../examples/packet.h"
#include "feeder.h"

struct feeder_state state;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct fed_frame);
} frames SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, FEEDER_TARGETS);
	__type(key, __u32);
	__type(value, __u32);
} targets SEC(".maps");

/* A short frame is padded for the copy, which so has no branch to mispredict. */
SEC("xdp")
int feed(struct xdp_md *ctx)
{
	const int length = (int)state.length;
	const struct fed_frame *frame = bpf_map_lookup_elem(&frames, &(__u32){ state.next });
	struct cursor cursor = packet_start(ctx);
	__u64 *words;

	if (!frame || bpf_xdp_adjust_head(ctx, (int)(cursor.end - cursor.next) - length) ||
	    bpf_xdp_adjust_tail(ctx, (int)frame->padded_length - length))
		return -1;
	cursor = packet_start(ctx);
	words = take(&cursor, FED_BYTES);
	if (!words)
		return -1;
#pragma unroll
	for (int i = 0; i < FED_BYTES / 8; i++)
		words[i] = frame->words[i];
	if (bpf_xdp_adjust_tail(ctx, (int)frame->length - (int)frame->padded_length))
		return -1;
	state.length = frame->length;
	state.next = state.next + 1 < state.count ? state.next + 1 : 0;
	if (state.target)
		bpf_tail_call(ctx, &targets, 1);
	else
		bpf_tail_call(ctx, &targets, 0);
	return -1;
}

SEC("xdp")
int empty(void)
{
	return XDP_PASS;
}
