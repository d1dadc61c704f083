/* Programs for tail calls, callbacks, locks, inner maps, reservations and contexts. */
#include "bare.h"

#define NOINLINE static __attribute__((noinline))

struct locked {
	__u32 before;
	struct bpf_spin_lock lock;
	__u64 after;
};

struct {
	int (*type)[BPF_MAP_TYPE_HASH];
	int (*max_entries)[256];
	__u32 *key;
	struct locked *value;
} locks SEC(".maps");

struct counts {
	int (*type)[BPF_MAP_TYPE_ARRAY];
	int (*max_entries)[4];
	__u32 *key;
	__u64 *value;
} first SEC(".maps"), second SEC(".maps");

struct {
	int (*type)[BPF_MAP_TYPE_ARRAY_OF_MAPS];
	int (*max_entries)[4];
	__u32 *key;
	struct counts *values[];
} outer SEC(".maps") = { .values = { [0] = &first, [2] = &second } };

int grow(struct xdp_md *ctx);

struct {
	int (*type)[BPF_MAP_TYPE_PROG_ARRAY];
	int (*max_entries)[4];
	__u32 *key;
	int (*values[])(struct xdp_md *);
} jumps SEC(".maps") = { .values = { [2] = grow } };

MAP(sizes, PERCPU_HASH, 4, 8, 256, 0);
MAP(ring, RINGBUF, 0, 0, 1 << 20, 0);

__u64 total;

/* The last byte of the source address picks each program's path. */
INLINE __u32 selector(struct xdp_md *ctx)
{
	__u8 *data = (void *)(long)ctx->data;

	return data + 12 <= (__u8 *)(long)ctx->data_end ? data[11] : 0;
}

SEC("xdp")
int again(struct xdp_md *ctx)
{
	total++;
	CALL(tail_call, ctx, &jumps, 1);
	return XDP_DROP;
}

SEC("xdp")
int grow(struct xdp_md *ctx)
{
	return CALL(xdp_adjust_head, ctx, -4) ? XDP_ABORTED : XDP_TX;
}

NOINLINE int jump_from_below(struct xdp_md *ctx, __u32 slot)
{
	CALL(tail_call, ctx, &jumps, slot);
	return slot;
}

SEC("xdp")
int tail_calls(struct xdp_md *ctx)
{
	const __u32 choice = selector(ctx);

	if (choice & 8) {
		const int result = jump_from_below(ctx, choice % 8);

		total += 1000 * result + selector(ctx);
	} else {
		CALL(tail_call, ctx, &jumps, choice % 8);
	}
	return XDP_PASS;
}

struct progress {
	__u64 sum, limit;
};

static long add_round(__u32 index, struct progress *progress)
{
	progress->sum += index;
	return progress->sum > progress->limit;
}

static long age_size(void *map, const __u32 *key, __u64 *value, struct progress *progress)
{
	progress->sum += *key * ++*value;
	if (*value > 5)
		CALL(map_delete_elem, map, key);
	return 0;
}

static long stop_at_limit(void *map __attribute__((unused)), const __u32 *key, __u64 *value,
			  struct progress *progress)
{
	*value += *key;
	return *key >= progress->limit;
}

SEC("xdp")
int callbacks(struct xdp_md *ctx)
{
	const __u32 choice = selector(ctx);
	struct progress progress = { .limit = choice };
	const __u64 zero = 0;
	__u64 *size;

	/* Linux 6.18 does not extend the sign of the error for too many rounds. */
	progress.sum +=
		(int)CALL(loop, choice == 1 ? 1 << 24 : choice % 32, add_round, &progress, 0);
	CALL(map_update_elem, &sizes, &choice, &zero, BPF_NOEXIST);
	size = (void *)CALL(map_lookup_percpu_elem, &sizes, &choice, 1 << 20);
	progress.sum += CALL(for_each_map_elem, &sizes, age_size, &progress, 0) + !size;
	progress.sum += CALL(for_each_map_elem, &first, stop_at_limit, &progress, 0);
	total = total * 3 + progress.sum;
	return XDP_PASS;
}

SEC("xdp")
int shared_state(struct xdp_md *ctx)
{
	const __u32 choice = selector(ctx), slot = choice % 5, index = choice / 5 % 5;
	void *inner = (void *)CALL(map_lookup_elem, &outer, &slot);
	__u64 *count = inner ? (void *)CALL(map_lookup_elem, inner, &index) : 0;
	struct locked *locked = (void *)CALL(map_lookup_elem, &locks, &slot);
	struct locked fresh = { .before = choice };
	__u64 *record;

	if (count)
		__sync_fetch_and_add(count, choice);
	if (locked) {
		CALL(spin_lock, &locked->lock);
		locked->after += locked->before;
		CALL(spin_unlock, &locked->lock);
	}
	if (choice % 7 == 0)
		CALL(map_update_elem, &locks, &slot, &fresh, BPF_F_LOCK);
	record = (void *)CALL(ringbuf_reserve, &ring, 12, 0);
	if (!record)
		return XDP_DROP;
	*record = choice;
	if (choice & 1)
		CALL(ringbuf_submit, record, 0);
	else
		CALL(ringbuf_discard, record, 0);
	total += CALL(ringbuf_query, &ring, BPF_RB_PROD_POS);
	return XDP_PASS;
}

unsigned long long load_word(void *skb, unsigned long long offset) __asm__("llvm.bpf.load.word");

SEC("socket")
int socket_filter(struct __sk_buff *ctx)
{
	__u32 word;

	ctx->cb[2] += ctx->len + ctx->ingress_ifindex;
	total += ctx->protocol + ctx->cb[2] + CALL(skb_load_bytes, ctx, 70, &word, sizeof(word));
	total += word;
	return load_word(ctx, 58) % 1000 + 1;
}
