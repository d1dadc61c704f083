/* Programs that trust the two numbers at the start of a packet, and so need guards. */
#include "kelp_prog.h"

#define DATA(ctx) ((__u8 *)(long)(ctx)->data)
#define END(ctx) ((__u8 *)(long)(ctx)->data_end)
#define OPAQUE(value) asm volatile("" : "+r"(value))

#define PROGRAM(name)                                                                    \
	static __always_inline int name##_of(struct xdp_md *ctx, int i, int n);          \
	SEC("xdp") int name(struct xdp_md *ctx)                                          \
	{                                                                                \
		const int *numbers = (int *)DATA(ctx);                                   \
		if (DATA(ctx) + 8 > END(ctx))                                            \
			return XDP_ABORTED;                                              \
		return name##_of(ctx, numbers[0], numbers[1]);                           \
	}                                                                                \
	static __always_inline int name##_of(struct xdp_md *ctx __attribute__((unused)), \
					     int i __attribute__((unused)),              \
					     int n __attribute__((unused)))

#define MAP(name, kind, content, entries)          \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, entries);      \
		__type(key, __u32);                \
		__type(value, content);            \
	} name SEC(".maps")

struct row {
	__u8 bytes[16];
};

struct locked {
	__u8 before[8];
	struct bpf_spin_lock lock;
	__u8 after[12];
};

struct node {
	__u8 bytes[16];
	struct node *next;
	__u64 rest;
};

MAP(rows, ARRAY, struct row, 4);
MAP(locks, ARRAY, struct locked, 1);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} ring SEC(".maps");

__u8 table[4] SEC(".data.table") = { 10, 11, 12, 13 };

static __always_inline struct row *row_at(__u32 key)
{
	return bpf_map_lookup_elem(&rows, &key);
}

PROGRAM(proved)
{
	return table[i & 3];
}

PROGRAM(packet)
{
	return DATA(ctx)[i];
}

/* The second is proved by the guard of the first. */
PROGRAM(twice)
{
	const volatile __u8 *bytes = DATA(ctx);

	return bytes[60] + bytes[40];
}

PROGRAM(metadata)
{
	if (bpf_xdp_adjust_meta(ctx, -4))
		return XDP_ABORTED;
	((volatile __u8 *)(long)ctx->data_meta)[i] = 5;
	return 5;
}

PROGRAM(global)
{
	return table[i];
}

/* The pointer above the bytes is still needed afterwards. */
PROGRAM(stack)
{
	volatile struct {
		__u8 bytes[16];
		__u8 *pointer;
	} local;

	local.pointer = table;
	local.bytes[i] = 1;
	return *local.pointer;
}

/* Past either end lies another element. */
PROGRAM(element)
{
	volatile struct row *row = row_at(1);

	if (!row)
		return XDP_ABORTED;
	row->bytes[i] = 3;
	return 3;
}

PROGRAM(untested)
{
	return 20 + row_at(i)->bytes[2];
}

PROGRAM(untested_index)
{
	return 20 + row_at(i)->bytes[n];
}

__u32 misses;

PROGRAM(half_tested)
{
	struct row *row = row_at(i);

	if (!row)
		*(volatile __u32 *)&misses = 1;
	OPAQUE(row);
	return 20 + row->bytes[n];
}

static __attribute__((noinline)) __u8 *advance(__u8 *bytes, int by)
{
	return bytes + by;
}

/* Two elements of one map, through a call and a slot, and out of bounds on the way. */
PROGRAM(passed)
{
	struct row *first = row_at(0), *second = row_at(2);
	__u8 *volatile kept;

	if (!first || !second)
		return XDP_ABORTED;
	kept = advance(first->bytes, i + 1000);
	return 30 + advance(second->bytes, n)[0] + advance(kept, -1000)[0];
}

static long mark(__u32 round, void *bytes)
{
	((__u8 *)bytes)[round] = 1;
	return 0;
}

PROGRAM(callback)
{
	struct row *row = row_at(1);

	return row ? 40 + bpf_loop(n, mark, row->bytes + i, 0) : XDP_ABORTED;
}

PROGRAM(lock)
{
	__u32 key = 0;
	struct locked *value = bpf_map_lookup_elem(&locks, &key);

	if (!value)
		return XDP_ABORTED;
	bpf_spin_lock(&value->lock);
	((volatile __u8 *)value->after)[i] = 1;
	bpf_spin_unlock(&value->lock);
	return 50;
}

/* Only one such fits the ring. */
PROGRAM(reservation)
{
	volatile __u8 *bytes = bpf_ringbuf_reserve(&ring, 3000, 0);

	if (!bytes)
		return XDP_ABORTED;
	bytes[i] = 1;
	bpf_ringbuf_discard((void *)bytes, 0);
	return 60;
}

PROGRAM(buffer)
{
	struct row *row = row_at(1);

	return row ? 70 + bpf_xdp_load_bytes(ctx, 0, row->bytes + i, n) : XDP_ABORTED;
}

PROGRAM(key)
{
	return bpf_map_lookup_elem(&rows, DATA(ctx) + i) ? 80 : 81;
}

PROGRAM(printed)
{
	bpf_printk("%s", row_at(i)->bytes + n);
	return 85;
}

PROGRAM(object)
{
	volatile struct node *node = kelp_new(struct node);

	if (!node)
		return XDP_ABORTED;
	node->next = kelp_new(struct node);
	node->bytes[i] = 1;
	return node->next ? 90 : XDP_ABORTED;
}

__u64 seen;

PROGRAM(made_up)
{
	seen = (__u64)DATA(ctx);
	return DATA(ctx)[i] + table[n];
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, int(struct xdp_md *));
} targets SEC(".maps") = { .values = { global } };

PROGRAM(tail)
{
	if (n)
		bpf_tail_call(ctx, &targets, 0);
	return DATA(ctx)[i];
}

/* Counts at the index in each packet's last byte. */
SEC("kelp/flow") int flow(struct xdp_md *ctx)
{
	struct node *node = kelp_new(struct node);

	while (node && ctx && DATA(ctx) < END(ctx)) {
		volatile __u8 *count = &node->bytes[END(ctx)[-1]];

		ctx = kelp_next(100 + ++*count);
	}
	return XDP_PASS;
}
