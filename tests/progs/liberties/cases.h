/*
 * CASE(LIBERTY, name) makes two programs of one body. In the first, @takes is 1 and it takes that
 * liberty alone; the second is its neighbour, which Linux accepts.
 */
#pragma once

#define KELP_OPAQUE
#include "kelp_prog.h"

#define UNUSED __attribute__((unused))

#define CASE_IN(section, context, liberty, name)                                \
	static __always_inline int name##_body(struct context *ctx, int takes); \
	SEC(section) int liberty##__##name(struct context *ctx)                 \
	{                                                                       \
		return name##_body(ctx, 1);                                     \
	}                                                                       \
	SEC(section) int neighbour__##name(struct context *ctx)                 \
	{                                                                       \
		return name##_body(ctx, 0);                                     \
	}                                                                       \
	static __always_inline int name##_body(UNUSED struct context *ctx, int takes)

#define CASE(liberty, name) CASE_IN("xdp", xdp_md, liberty, name)
#define TC_CASE(liberty, name) CASE_IN("tc", __sk_buff, liberty, name)

/* These keep a case's shape from the optimiser. */
#define HIDE(variable) asm volatile("" : "+r"(variable))
#define KEEP(array) asm volatile("" : : "r"(array) : "memory")

#define DATA(ctx) ((__u8 *)(long)(ctx)->data)
#define END(ctx) ((__u8 *)(long)(ctx)->data_end)

#define MAP(name, kind, key_type, value_type)      \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, 1);            \
		__type(key, key_type);             \
		__type(value, value_type);         \
	} name SEC(".maps")

static __always_inline __u64 any_number(void)
{
	return bpf_ktime_get_ns();
}

static __always_inline void *look_up(void *map)
{
	__u32 key = any_number();

	return bpf_map_lookup_elem(map, &key);
}
