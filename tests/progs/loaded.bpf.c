/* A map of each kind that a file treats in its own way. */
#include "kelp_prog.h"

#define MAP(kind, entries, ...)                    \
	struct {                                   \
		__uint(type, BPF_MAP_TYPE_##kind); \
		__uint(max_entries, entries);      \
		__VA_ARGS__;                       \
	}
#define WORDS               \
	__type(key, __u32); \
	__type(value, __u32)

struct prefix {
	__u32 length;
	__be32 address;
};

MAP(HASH, 3, WORDS) hash SEC(".maps");
MAP(ARRAY, 4, WORDS) array SEC(".maps");
MAP(PERCPU_ARRAY, 2, WORDS) each SEC(".maps");
MAP(QUEUE, 4, __type(value, __u32)) fifo SEC(".maps");
MAP(HASH, 4, __type(key, __u16); __type(value, __u32)) ports SEC(".maps");
MAP(LPM_TRIE, 4, __uint(map_flags, BPF_F_NO_PREALLOC); __type(key, struct prefix);
    __type(value, __u32))
trie SEC(".maps");
MAP(HASH_OF_MAPS, 4, __type(key, __u32); __array(values, MAP(HASH, 4, WORDS))) outer SEC(".maps");

const volatile __u32 constant = 1;
__u32 variable;
double ratio;

SEC("xdp") int sum(struct xdp_md *ctx __attribute__((unused)))
{
	const __u32 key = 1;
	void *inner = bpf_map_lookup_elem(&outer, &key);
	const __u32 *value = inner ? bpf_map_lookup_elem(inner, &key) : NULL;

	return constant + variable + (value ? *value : 0);
}
