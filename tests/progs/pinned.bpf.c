/* Maps of the shapes that bpftool prints in ways of its own. Linux loads this too. */
#include "kelp_prog.h"

enum colour { RED = 1, GREEN };

struct peer {
	__be32 address;
	__be16 port;
	__u8 mac[6];
};

struct record {
	__s32 balance;
	enum colour colour;
	__u32 low : 3, high : 13;
	__s32 tilt : 4;
	_Bool is_up;
	char letter;
	char name[8], blob[4];
	__u64 total;
	void *pointer;
	union {
		__u32 word;
		__u8 bytes[4];
	};
	struct {
		__u16 inner;
	};
	union {
		__u16 narrow;
		__u32 wide;
	} either;
	__s8 small;
	unsigned __int128 huge;
};

struct counts {
	__u64 packets, bytes;
};

struct prefix {
	__u32 length;
	__u8 address[4];
};

#define MAP(name, kind, key_type, value_type, flags) \
	struct {                                     \
		__uint(type, BPF_MAP_TYPE_##kind);   \
		__uint(max_entries, 2);              \
		__uint(map_flags, flags);            \
		__type(key, key_type);               \
		__type(value, value_type);           \
	} name SEC(".maps")

MAP(peers, HASH, struct peer, struct record, 0);
MAP(totals, PERCPU_ARRAY, __u32, struct counts, 0);
MAP(networks_to_refuse, LPM_TRIE, struct prefix, __u32, BPF_F_NO_PREALLOC);

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_HASH);
	__uint(max_entries, 2);
	__uint(key_size, 20);
	__uint(value_size, 4);
} untyped SEC(".maps");

__u32 limit = 5;
__be16 port = 7;

SEC("xdp")
int pass(struct xdp_md *ctx __attribute__((unused)))
{
	return limit + port;
}
