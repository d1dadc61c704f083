/* Stands for a kernel's types, against which core.bpf.c is relocated. */
#include "kelp_prog.h"

struct __attribute__((packed)) sample {
	__u32 first;
	union {
		__u32 count;
	};
	__s32 before : 2, small : 3, gap : 22;
	__u32 across : 12;
} sample;

struct twin {
	int differs, same;
} twin;

struct twin___2 {
	int first, same, differs;
} other_twin;

struct pair {
	int differs;
} pair;

struct pair___2 {
	int first, differs, only_in_one;
} other_pair;

struct huge {
	char first[1 << 15];
	int last;
} *huge;

enum xdp_action___2 { XDP_NEWER = 9, XDP_TX___2 } action;

/* These must change nothing. */
enum bpf_func_id { BPF_FUNC_nosuch = 1 } helper;

struct iphdr {
	__u8 protocol, absent;
} ip;

struct xdp_md___2 {
	__u32 known[6], newer;
} context;

SEC("xdp") int pass(struct xdp_md *ctx __attribute__((unused)))
{
	return XDP_PASS;
}
