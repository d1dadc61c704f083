/*
 * CO-RE relocations, one to a program. Each gets a packet whose bytes count up from 0, and passes
 * it if the answer is right. Those named file_* need the types of core_target.bpf.c.
 */
#include "kelp_prog.h"

enum { OFFSET, SIZE, EXISTS, SIGNED, LSHIFT, RSHIFT };

#define FIELD(type, member, what) __builtin_preserve_field_info(((type *)0)->member, what)
#define TYPE_EXISTS(type) __builtin_preserve_type_info(*(type *)0, 0)
#define TYPE_SIZE(type) __builtin_preserve_type_info(*(type *)0, 1)
#define TYPE_ID(type, in_target) __builtin_btf_type_id(*(type *)0, in_target)
#define ENUM_EXISTS(type, name) __builtin_preserve_enum_value(*(type *)name, 0)
#define ENUM_VALUE(type, name) __builtin_preserve_enum_value(*(type *)name, 1)

#define AT(type) ((type *)data)
#define WORD(type, member) (*(__u64 *)(data + FIELD(type, member, OFFSET)))
#define BITS(type, member, as) \
	((as)(WORD(type, member) << FIELD(type, member, LSHIFT)) >> FIELD(type, member, RSHIFT))

/* The answer is hidden from the compiler, which would judge it by the declared type. */
#define PROBE(name, want, ...)                                        \
	SEC("xdp") int name(struct xdp_md *ctx)                       \
	{                                                             \
		__u8 *data = (void *)(long)ctx->data;                 \
		__u64 answer;                                         \
                                                                      \
		if (data + 128 > (__u8 *)(long)ctx->data_end)         \
			return XDP_ABORTED;                           \
		answer = (__VA_ARGS__);                               \
		asm volatile("" : "+r"(answer));                      \
		return answer == (__u64)(want) ? XDP_PASS : XDP_DROP; \
	}

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct iphdr___part {
	__u32 daddr;
	__u8 protocol, version : 4, absent;
	struct {
		__u32 saddr;
	} addrs;
	union {
		__u64 ttl;
		__u8 id;
	};
	__s32 tos;
	void *check;
};

struct ipv6hdr___part {
	struct {
		union {
			__u32 u6_addr32[8];
		} in6_u;
	} daddr;
};

struct tcphdr___part {
	__u8 doff : 4, syn : 1;
};

struct ipv6_sr_hdr___part {
	struct in6_addr {
		__u8 byte;
	} segments[0];
};

struct xdp_md___part {
	__u32 newer, data_end;
};

struct __sk_buff___part {
	__u32 family;
};

struct bpf_sock___part {
	__u32 rx_queue_mapping;
};

struct bpf_ringbuf___part {
	int mask;
};

union udphdr___wrong {
	__u16 len;
};

struct task_struct___part {
	int pid;
};

struct sample___local {
	__u16 count;
	__s32 small : 3;
	__u32 across : 12, far;
};

struct twin___local {
	int same, differs;
};

struct pair___local {
	int only_in_one, differs;
};

struct huge___local {
	int last;
};

#pragma clang attribute pop

typedef __u64 __be16___wide;

enum bpf_func_id___local { BPF_FUNC_nosuch___a = 1, BPF_FUNC_loop___a, BPF_FUNC_d_path___a };
enum bpf_map_type___local { BPF_MAP_TYPE_RINGBUF___a = 1, BPF_MAP_TYPE_STACK_TRACE___a };
enum tcx_action_base___local { TCX_NEXT___a = 1 };
enum xdp_action___local { XDP_TX___a = 1, XDP_NEWER___a };
enum wide___local { WIDE___a = 1 };

#define IP struct iphdr___part
#define IP6 struct ipv6hdr___part
#define SAMPLE struct sample___local

PROBE(load, 9, AT(IP)->protocol)
PROBE(load_from_anonymous, 0x13121110, AT(IP)->daddr)
PROBE(load_from_nested, 0x0f0e0d0c, AT(IP)->addrs.saddr)
PROBE(load_from_second, 29, *__builtin_preserve_access_index(&AT(IP)[1].protocol))
PROBE(load_element, 0x23222120, AT(IP6)->daddr.in6_u.u6_addr32[2])
PROBE(load_narrower, 8, AT(IP)->ttl)
PROBE(load_wider, 0x0504, AT(IP)->id)
PROBE(store_narrower, 0x09ff, AT(IP)->ttl = ctx->rx_queue_index - 1, *(volatile __u16 *)(data + 8))
PROBE(store, 77, AT(IP)->protocol = 77, *(volatile __u8 *)(data + 9))
PROBE(flexible_array, 8 + 3 * 16, FIELD(struct ipv6_sr_hdr___part, segments[3], OFFSET))
PROBE(element_outside, 0, FIELD(IP6, daddr.in6_u.u6_addr32[4], EXISTS))
PROBE(member_size, 16, FIELD(IP6, daddr, SIZE))
PROBE(member_exists, 1, FIELD(IP, tos, EXISTS))
PROBE(member_absent, 0, FIELD(IP, absent, EXISTS))
PROBE(member_of_other_kind, 0, FIELD(IP, check, EXISTS))
PROBE(member_unsigned, 0, FIELD(IP, tos, SIGNED))
PROBE(member_signed, 1, FIELD(struct bpf_sock___part, rx_queue_mapping, SIGNED))
PROBE(context_member, 88, FIELD(struct __sk_buff___part, family, OFFSET))
PROBE(context_cannot_grow, 0, FIELD(struct xdp_md___part, newer, EXISTS))
PROBE(bitfield_offset, 12, FIELD(struct tcphdr___part, syn, OFFSET))
PROBE(bitfield_size, 2, FIELD(struct tcphdr___part, syn, SIZE))
PROBE(bitfield_value, 0xa, data[12] = 0xa5, BITS(struct tcphdr___part, doff, __u64))
PROBE(shifts_of_plain_member, 9, BITS(IP, protocol, __u64))
PROBE(type_exists, 1, TYPE_EXISTS(IP))
PROBE(type_of_other_kind, 0, TYPE_EXISTS(union udphdr___wrong))
PROBE(type_absent, 0, TYPE_EXISTS(struct task_struct___part))
PROBE(type_size, 40, TYPE_SIZE(IP6))
PROBE(type_size_of_typedef, 2, TYPE_SIZE(__be16___wide))
PROBE(type_size_of_absent, 0, TYPE_SIZE(struct task_struct___part))
PROBE(type_id, 1, TYPE_ID(IP, 1) && TYPE_ID(IP, 1) != TYPE_ID(IP6, 1))
PROBE(type_id_of_absent, 0, TYPE_ID(struct task_struct___part, 1))
PROBE(type_id_local, 1, TYPE_ID(struct task_struct___part, 0) != 0)
PROBE(rings_exist, 1, TYPE_EXISTS(struct bpf_ringbuf___part))
PROBE(helper_exists, 1, ENUM_EXISTS(enum bpf_func_id___local, BPF_FUNC_loop___a))
PROBE(helper_absent, 0, ENUM_EXISTS(enum bpf_func_id___local, BPF_FUNC_nosuch___a))
PROBE(helper_of_linux, 0, ENUM_EXISTS(enum bpf_func_id___local, BPF_FUNC_d_path___a))
PROBE(helper_number, 147, ENUM_VALUE(enum bpf_func_id___local, BPF_FUNC_d_path___a))
PROBE(map_kind_exists, 1, ENUM_EXISTS(enum bpf_map_type___local, BPF_MAP_TYPE_RINGBUF___a))
PROBE(map_kind_of_linux, 0, ENUM_EXISTS(enum bpf_map_type___local, BPF_MAP_TYPE_STACK_TRACE___a))
PROBE(negative_enumerator, -1, ENUM_VALUE(enum tcx_action_base___local, TCX_NEXT___a))
PROBE(enumerator, XDP_TX, ENUM_VALUE(enum xdp_action___local, XDP_TX___a))
PROBE(guarded_member, 7, FIELD(IP, absent, EXISTS) ? AT(IP)->absent : 7)
PROBE(guarded_enumerator, 7,
      ENUM_EXISTS(enum bpf_func_id___local, BPF_FUNC_nosuch___a) ?
	      ENUM_VALUE(enum bpf_func_id___local, BPF_FUNC_nosuch___a) :
	      7)

PROBE(file_load, 0x07060504, AT(SAMPLE)->count)
PROBE(file_signed_bitfield, -3, data[8] = 5 << 2, BITS(SAMPLE, small, __s64))
PROBE(file_bitfield_across_words, 8, FIELD(SAMPLE, across, SIZE))
PROBE(file_newer_enumerator, 9, ENUM_VALUE(enum xdp_action___local, XDP_NEWER___a))
PROBE(file_candidates_agree, 4, FIELD(struct twin___local, same, OFFSET))
PROBE(file_candidates_narrow, 8, FIELD(struct pair___local, only_in_one, OFFSET))
PROBE(file_candidates_narrowed, 4, FIELD(struct pair___local, differs, OFFSET))

static __attribute__((noinline)) int pid_of(struct task_struct___part *task)
{
	return task->pid;
}

PROBE(bad_member, 0, AT(IP)->absent)
PROBE(bad_type, 0, FIELD(IP, absent, EXISTS) ? AT(IP)->absent : pid_of((void *)data))
PROBE(bad_enumerator, 0, ENUM_VALUE(enum wide___local, WIDE___a))
PROBE(bad_width, 0, AT(IP)->tos)
PROBE(bad_size, 0, TYPE_SIZE(struct bpf_ringbuf___part))
PROBE(bad_twins, 0, FIELD(struct twin___local, differs, OFFSET))
PROBE(bad_distance, 0, AT(struct huge___local)->last)
PROBE(bad_otherwise, 0, FIELD(IP, absent, EXISTS) ? AT(IP)->absent : data[128])
