/* Every kind of member and map that `kelp run --maps` can fill. */
#include "kelp_prog.h"

#define MAP(name, kind, flags, entries, key_type, value_type) \
	struct {                                              \
		__uint(type, BPF_MAP_TYPE_##kind);            \
		__uint(map_flags, flags);                     \
		__uint(max_entries, entries);                 \
		__type(key, key_type);                        \
		__type(value, value_type);                    \
	} name SEC(".maps")

enum colour { RED, GREEN, BLUE = 7 };

struct endpoint {
	union {
		__be32 v4;
		__be32 v6[4];
	};
	__be16 port;
	__u8 mac[6];
};

struct mixture {
	__u8 flag : 1, level : 3;
	__s8 delta : 4;
	enum colour colour;
	__u64 big;
	__s16 grid[2][2];
	char name[8];
};

struct plain {
	__u32 ip;
	__u16 port;
};

struct prefix {
	__u32 length;
	__u32 data;
};

struct tagged_prefix {
	__u32 length;
	__u32 tag;
	__be32 address;
};

MAP(endpoints, HASH, 0, 4, struct endpoint, struct mixture);
MAP(plains, LRU_HASH, 0, 2, struct plain, __s32);
MAP(few, ARRAY, 0, 2, __u32, __u64);
MAP(many, PERCPU_ARRAY, 0, 1000, __u32, __u64);
MAP(prefixes, LPM_TRIE, BPF_F_NO_PREALLOC, 8, struct prefix, __u8);
MAP(tagged, LPM_TRIE, BPF_F_NO_PREALLOC, 8, struct tagged_prefix, __u8);
MAP(jumps, PROG_ARRAY, 0, 4, __u32, __u32);

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4);
	__uint(key_size, 4);
	__uint(value_size, 3);
} untyped SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_STACK);
	__uint(max_entries, 4);
	__type(value, __u32);
} pile SEC(".maps");

struct inner {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, __u32);
} spare SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 4);
	__type(key, __u32);
	__array(values, struct inner);
} outer SEC(".maps");

const volatile __u32 fallback = XDP_PASS;
struct plain home = { 1, 2 };

SEC("xdp")
int bounce(struct xdp_md *ctx __attribute__((unused)))
{
	return XDP_TX;
}

/* The verdict comes from jumps[0], else the top of pile, else outer[0][0], else fallback. */
SEC("xdp")
int entry(struct xdp_md *ctx)
{
	__u32 zero = 0, popped, *found;
	void *inner;

	bpf_tail_call(ctx, &jumps, 0);
	if (!bpf_map_pop_elem(&pile, &popped))
		return popped;
	inner = bpf_map_lookup_elem(&outer, &zero);
	found = inner ? bpf_map_lookup_elem(inner, &zero) : NULL;
	return found ? *found : fallback;
}
