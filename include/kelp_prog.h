/* SPDX-License-Identifier: MIT */
/*
 * What a filter program needs, with no other header: clang -target bpf -O2 -g.
 *
 * The names and layouts are the kernel's, so the same source loads there too.
 * If <linux/bpf.h>, vmlinux.h or libbpf's headers are used, include them first;
 * each part below steps aside for the header that it stands in for.
 */
#ifndef KELP_PROG_H
#define KELP_PROG_H

/* NOLINTBEGIN: these names are reserved to the system, and helpers are numbers cast to pointers. */

#ifndef __VMLINUX_H__
typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;

/* kelp reads and writes members of these types in network order. */
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u64 __be64;
typedef __u16 __sum16;
typedef __u32 __wsum;
#endif

#if !defined(__LINUX_BPF_H__) && !defined(_UAPI__LINUX_BPF_H__) && !defined(__VMLINUX_H__)

/* data, data_end and data_meta become pointers: (void *)(long)ctx->data. */
struct xdp_md {
	__u32 data, data_end, data_meta;
	__u32 ingress_ifindex, rx_queue_index, egress_ifindex;
};

enum xdp_action { XDP_ABORTED, XDP_DROP, XDP_PASS, XDP_TX, XDP_REDIRECT };

/* The context of tc and socket programs. */
struct __sk_buff {
	__u32 len, pkt_type, mark, queue_mapping, protocol;
	__u32 vlan_present, vlan_tci, vlan_proto;
	__u32 priority, ingress_ifindex, ifindex, tc_index;
	__u32 cb[5];
	__u32 hash, tc_classid;
	__u32 data, data_end;
	__u32 napi_id;
	__u32 family, remote_ip4, local_ip4, remote_ip6[4], local_ip6[4], remote_port, local_port;
	__u32 data_meta;
	void *flow_keys;
	__u64 tstamp;
	__u32 wire_len, gso_segs;
	struct bpf_sock *sk;
	__u32 gso_size;
	__u8 tstamp_type;
	__u64 hwtstamp;
};

enum bpf_map_type {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PROG_ARRAY = 3,
	BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
	BPF_MAP_TYPE_PERCPU_HASH = 5,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_CGROUP_ARRAY = 8,
	BPF_MAP_TYPE_LRU_HASH = 9,
	BPF_MAP_TYPE_LRU_PERCPU_HASH = 10,
	BPF_MAP_TYPE_LPM_TRIE = 11,
	BPF_MAP_TYPE_ARRAY_OF_MAPS = 12,
	BPF_MAP_TYPE_HASH_OF_MAPS = 13,
	BPF_MAP_TYPE_DEVMAP = 14,
	BPF_MAP_TYPE_SOCKMAP = 15,
	BPF_MAP_TYPE_CPUMAP = 16,
	BPF_MAP_TYPE_XSKMAP = 17,
	BPF_MAP_TYPE_SOCKHASH = 18,
	BPF_MAP_TYPE_QUEUE = 22,
	BPF_MAP_TYPE_STACK = 23,
	BPF_MAP_TYPE_DEVMAP_HASH = 25,
	BPF_MAP_TYPE_RINGBUF = 27,
	BPF_MAP_TYPE_BLOOM_FILTER = 30,
};

/* A map's map_flags. */
enum {
	BPF_F_NO_PREALLOC = 1 << 0,
	BPF_F_NO_COMMON_LRU = 1 << 1,
	BPF_F_RDONLY_PROG = 1 << 7,
	BPF_F_WRONLY_PROG = 1 << 8,
	BPF_F_INNER_MAP = 1 << 12,
};

/* For bpf_map_update_elem() and bpf_map_push_elem(). */
enum { BPF_ANY, BPF_NOEXIST, BPF_EXIST, BPF_F_LOCK = 4 };

struct bpf_spin_lock {
	__u32 val;
};

/* For bpf_perf_event_output() and the ring buffer helpers. */
enum { BPF_F_CURRENT_CPU = 0xffffffffULL };
enum { BPF_RB_NO_WAKEUP = 1, BPF_RB_FORCE_WAKEUP = 2 };
enum { BPF_RB_AVAIL_DATA, BPF_RB_RING_SIZE, BPF_RB_CONS_POS, BPF_RB_PROD_POS };

/* For the redirect helpers. */
enum { BPF_F_INGRESS = 1 << 0, BPF_F_BROADCAST = 1 << 3, BPF_F_EXCLUDE_INGRESS = 1 << 4 };

struct bpf_redir_neigh {
	__u32 nh_family;
	union {
		__be32 ipv4_nh;
		__u32 ipv6_nh[4];
	};
};

/* For bpf_check_mtu(). */
enum { BPF_MTU_CHK_SEGS = 1 << 0 };
enum { BPF_MTU_CHK_RET_SUCCESS, BPF_MTU_CHK_RET_FRAG_NEEDED, BPF_MTU_CHK_RET_SEGS_TOOBIG };

/* For the helpers that read and rewrite an skb. */
enum { BPF_F_RECOMPUTE_CSUM = 1 << 0, BPF_F_INVALIDATE_HASH = 1 << 1 };
enum { BPF_F_PSEUDO_HDR = 1 << 4, BPF_F_MARK_MANGLED_0 = 1 << 5, BPF_F_MARK_ENFORCE = 1 << 6 };
enum bpf_hdr_start_off { BPF_HDR_START_MAC, BPF_HDR_START_NET };
enum bpf_adj_room_mode { BPF_ADJ_ROOM_NET, BPF_ADJ_ROOM_MAC };

enum {
	BPF_F_ADJ_ROOM_FIXED_GSO = 1 << 0,
	BPF_F_ADJ_ROOM_ENCAP_L3_IPV4 = 1 << 1,
	BPF_F_ADJ_ROOM_ENCAP_L3_IPV6 = 1 << 2,
	BPF_F_ADJ_ROOM_ENCAP_L4_GRE = 1 << 3,
	BPF_F_ADJ_ROOM_ENCAP_L4_UDP = 1 << 4,
};

struct bpf_fib_lookup {
	__u8 family, l4_protocol;
	__be16 sport, dport;
	union {
		__u16 tot_len, mtu_result;
	};
	__u32 ifindex;
	union {
		__u8 tos;
		__be32 flowinfo;
		__u32 rt_metric;
	};
	union {
		__be32 ipv4_src;
		__u32 ipv6_src[4];
	};
	union {
		__be32 ipv4_dst;
		__u32 ipv6_dst[4];
	};
	__be16 h_vlan_proto, h_vlan_TCI;
	__u8 smac[6], dmac[6];
};

enum { BPF_FIB_LOOKUP_DIRECT = 1 << 0, BPF_FIB_LOOKUP_OUTPUT = 1 << 1 };

enum {
	BPF_FIB_LKUP_RET_SUCCESS,
	BPF_FIB_LKUP_RET_BLACKHOLE,
	BPF_FIB_LKUP_RET_UNREACHABLE,
	BPF_FIB_LKUP_RET_PROHIBIT,
	BPF_FIB_LKUP_RET_NOT_FWDED,
	BPF_FIB_LKUP_RET_FWD_DISABLED,
	BPF_FIB_LKUP_RET_UNSUPP_LWT,
	BPF_FIB_LKUP_RET_NO_NEIGH,
	BPF_FIB_LKUP_RET_FRAG_NEEDED,
};

struct bpf_tunnel_key {
	__u32 tunnel_id;
	union {
		__u32 remote_ipv4, remote_ipv6[4];
	};
	__u8 tunnel_tos, tunnel_ttl;
	__u16 tunnel_ext;
	__u32 tunnel_label;
	union {
		__u32 local_ipv4, local_ipv6[4];
	};
};

enum { BPF_F_TUNINFO_IPV6 = 1 << 0, BPF_F_ZERO_CSUM_TX = 1 << 1 };

struct bpf_sock_tuple {
	union {
		struct {
			__be32 saddr, daddr;
			__be16 sport, dport;
		} ipv4;
		struct {
			__be32 saddr[4], daddr[4];
			__be16 sport, dport;
		} ipv6;
	};
};

enum { BPF_F_CURRENT_NETNS = -1 };

/* Its src_port alone is in host order. */
struct bpf_sock {
	__u32 bound_dev_if, family, type, protocol, mark, priority;
	__u32 src_ip4, src_ip6[4], src_port;
	__be16 dst_port;
	__u32 dst_ip4, dst_ip6[4], state;
	__s32 rx_queue_mapping;
};

struct bpf_tcp_sock {
	__u32 snd_cwnd, srtt_us, rtt_min, snd_ssthresh, rcv_nxt, snd_nxt, snd_una, mss_cache;
};

enum {
	BPF_TCP_ESTABLISHED = 1,
	BPF_TCP_SYN_SENT,
	BPF_TCP_SYN_RECV,
	BPF_TCP_FIN_WAIT1,
	BPF_TCP_FIN_WAIT2,
	BPF_TCP_TIME_WAIT,
	BPF_TCP_CLOSE,
	BPF_TCP_CLOSE_WAIT,
	BPF_TCP_LAST_ACK,
	BPF_TCP_LISTEN,
	BPF_TCP_CLOSING,
	BPF_TCP_NEW_SYN_RECV,
};

#endif /* in place of <linux/bpf.h> */

/* The verdicts of a tc program. */
#ifndef TC_ACT_OK
#define TC_ACT_UNSPEC (-1)
#define TC_ACT_OK 0
#define TC_ACT_SHOT 2
#define TC_ACT_PIPE 3
#define TC_ACT_STOLEN 4
#define TC_ACT_REDIRECT 7
#endif

#ifndef __BPF_HELPERS__

#define SEC(name) __attribute__((section(name), used))
#define __kconfig __attribute__((section(".kconfig")))

/* The attributes of a map, which travel in the types of its members. */
#define __uint(attribute, number) int(*attribute)[number]
#define __type(attribute, type) __typeof__(type) *attribute
#define __array(attribute, type) __typeof__(type) *attribute[]

#undef __always_inline
#define __always_inline inline __attribute__((always_inline))
#ifndef __noinline
#define __noinline __attribute__((noinline))
#endif
#ifndef NULL
#define NULL ((void *)0)
#endif
#ifndef offsetof
#define offsetof(type, member) __builtin_offsetof(type, member)
#endif

/* Before version 14, GCC calls nothing through a pointer. */
#if __has_attribute(kernel_helper)
#define KELP_HELPER(id, result, name, ...) \
	result bpf_##name(__VA_ARGS__) __attribute__((kernel_helper(id)))
#else
#define KELP_HELPER(id, result, name, ...) \
	static result (*const bpf_##name)(__VA_ARGS__) __attribute__((unused)) = (void *)id
#endif

/* Maps. */
KELP_HELPER(1, void *, map_lookup_elem, void *map, const void *key);
KELP_HELPER(195, void *, map_lookup_percpu_elem, void *map, const void *key, __u32 cpu);
KELP_HELPER(2, long, map_update_elem, void *map, const void *key, const void *value, __u64 flags);
KELP_HELPER(3, long, map_delete_elem, void *map, const void *key);
KELP_HELPER(87, long, map_push_elem, void *map, const void *value, __u64 flags);
KELP_HELPER(88, long, map_pop_elem, void *map, void *value);
KELP_HELPER(89, long, map_peek_elem, void *map, void *value);
KELP_HELPER(93, long, spin_lock, struct bpf_spin_lock *lock);
KELP_HELPER(94, long, spin_unlock, struct bpf_spin_lock *lock);

/* Control. */
KELP_HELPER(164, long, for_each_map_elem, void *map, void *callback, void *data, __u64 flags);
KELP_HELPER(181, long, loop, __u32 rounds, void *callback, void *data, __u64 flags);
KELP_HELPER(12, long, tail_call, void *ctx, void *programs, __u32 index);

/* The packet's time, and other numbers. */
KELP_HELPER(5, __u64, ktime_get_ns, void);
KELP_HELPER(125, __u64, ktime_get_boot_ns, void);
KELP_HELPER(160, __u64, ktime_get_coarse_ns, void);
KELP_HELPER(208, __u64, ktime_get_tai_ns, void);
KELP_HELPER(118, __u64, jiffies64, void);
KELP_HELPER(7, __u32, get_prandom_u32, void);
KELP_HELPER(8, __u32, get_smp_processor_id, void);
KELP_HELPER(42, long, get_numa_node_id, void);

/* Events. */
KELP_HELPER(6, long, trace_printk, const char *format, __u32 size, ...);
KELP_HELPER(177, long, trace_vprintk, const char *format, __u32 size, const void *args,
	    __u32 args_size);
KELP_HELPER(25, long, perf_event_output, void *ctx, void *map, __u64 flags, const void *data,
	    __u64 size);
KELP_HELPER(130, long, ringbuf_output, void *ring, const void *data, __u64 size, __u64 flags);
KELP_HELPER(131, void *, ringbuf_reserve, void *ring, __u64 size, __u64 flags);
KELP_HELPER(132, void, ringbuf_submit, void *reserved, __u64 flags);
KELP_HELPER(133, void, ringbuf_discard, void *reserved, __u64 flags);
KELP_HELPER(134, __u64, ringbuf_query, void *ring, __u64 what);

/* XDP packets. */
KELP_HELPER(44, long, xdp_adjust_head, struct xdp_md *ctx, int delta);
KELP_HELPER(54, long, xdp_adjust_meta, struct xdp_md *ctx, int delta);
KELP_HELPER(65, long, xdp_adjust_tail, struct xdp_md *ctx, int delta);
KELP_HELPER(188, __u64, xdp_get_buff_len, struct xdp_md *ctx);
KELP_HELPER(189, long, xdp_load_bytes, struct xdp_md *ctx, __u32 offset, void *to, __u32 size);
KELP_HELPER(190, long, xdp_store_bytes, struct xdp_md *ctx, __u32 offset, const void *from,
	    __u32 size);

/* tc and socket packets. */
KELP_HELPER(26, long, skb_load_bytes, const void *skb, __u32 offset, void *to, __u32 size);
KELP_HELPER(68, long, skb_load_bytes_relative, const void *skb, __u32 offset, void *to, __u32 size,
	    __u32 header);
KELP_HELPER(9, long, skb_store_bytes, struct __sk_buff *skb, __u32 offset, const void *from,
	    __u32 size, __u64 flags);
KELP_HELPER(39, long, skb_pull_data, struct __sk_buff *skb, __u32 size);
KELP_HELPER(43, long, skb_change_head, struct __sk_buff *skb, __u32 added, __u64 flags);
KELP_HELPER(38, long, skb_change_tail, struct __sk_buff *skb, __u32 length, __u64 flags);
KELP_HELPER(31, long, skb_change_proto, struct __sk_buff *skb, __be16 protocol, __u64 flags);
KELP_HELPER(50, long, skb_adjust_room, struct __sk_buff *skb, __s32 delta, __u32 mode, __u64 flags);
KELP_HELPER(18, long, skb_vlan_push, struct __sk_buff *skb, __be16 protocol, __u16 tci);
KELP_HELPER(19, long, skb_vlan_pop, struct __sk_buff *skb);
KELP_HELPER(32, long, skb_change_type, struct __sk_buff *skb, __u32 type);
KELP_HELPER(192, long, skb_set_tstamp, struct __sk_buff *skb, __u64 time, __u32 type);
KELP_HELPER(97, long, skb_ecn_set_ce, struct __sk_buff *skb);
KELP_HELPER(34, __u32, get_hash_recalc, struct __sk_buff *skb);
KELP_HELPER(48, long, set_hash, struct __sk_buff *skb, __u32 hash);
KELP_HELPER(41, void, set_hash_invalid, struct __sk_buff *skb);

/* Checksums. */
KELP_HELPER(28, __s64, csum_diff, const void *from, __u32 from_size, const void *to, __u32 to_size,
	    __wsum seed);
KELP_HELPER(10, long, l3_csum_replace, struct __sk_buff *skb, __u32 offset, __u64 from, __u64 to,
	    __u64 size);
KELP_HELPER(11, long, l4_csum_replace, struct __sk_buff *skb, __u32 offset, __u64 from, __u64 to,
	    __u64 flags);
KELP_HELPER(40, __s64, csum_update, struct __sk_buff *skb, __wsum sum);
KELP_HELPER(135, long, csum_level, struct __sk_buff *skb, __u64 level);

/* Redirection. */
KELP_HELPER(23, long, redirect, __u32 ifindex, __u64 flags);
KELP_HELPER(155, long, redirect_peer, __u32 ifindex, __u64 flags);
KELP_HELPER(152, long, redirect_neigh, __u32 ifindex, struct bpf_redir_neigh *next_hop, int size,
	    __u64 flags);
KELP_HELPER(51, long, redirect_map, void *map, __u64 key, __u64 flags);
KELP_HELPER(13, long, clone_redirect, struct __sk_buff *skb, __u32 ifindex, __u64 flags);

/* Questions to the system, which kelp answers from the host's tables. */
KELP_HELPER(69, long, fib_lookup, void *ctx, struct bpf_fib_lookup *query, int size, __u32 flags);
KELP_HELPER(163, long, check_mtu, void *ctx, __u32 ifindex, __u32 *length, __s32 change,
	    __u64 flags);
KELP_HELPER(20, long, skb_get_tunnel_key, struct __sk_buff *skb, struct bpf_tunnel_key *key,
	    __u32 size, __u64 flags);
KELP_HELPER(21, long, skb_set_tunnel_key, struct __sk_buff *skb, const struct bpf_tunnel_key *key,
	    __u32 size, __u64 flags);
KELP_HELPER(29, long, skb_get_tunnel_opt, struct __sk_buff *skb, void *options, __u32 size);
KELP_HELPER(30, long, skb_set_tunnel_opt, struct __sk_buff *skb, const void *options, __u32 size);
KELP_HELPER(33, long, skb_under_cgroup, struct __sk_buff *skb, void *map, __u32 index);
KELP_HELPER(79, __u64, skb_cgroup_id, struct __sk_buff *skb);
KELP_HELPER(83, __u64, skb_ancestor_cgroup_id, struct __sk_buff *skb, int level);
KELP_HELPER(17, __u32, get_cgroup_classid, struct __sk_buff *skb);
KELP_HELPER(151, __u64, skb_cgroup_classid, struct __sk_buff *skb);
KELP_HELPER(24, __u32, get_route_realm, struct __sk_buff *skb);
KELP_HELPER(66, long, skb_get_xfrm_state, struct __sk_buff *skb, __u32 index, void *state,
	    __u32 size, __u64 flags);

/* Sockets, likewise. */
KELP_HELPER(46, __u64, get_socket_cookie, void *skb);
KELP_HELPER(47, __u32, get_socket_uid, struct __sk_buff *skb);
KELP_HELPER(84, struct bpf_sock *, sk_lookup_tcp, void *ctx, struct bpf_sock_tuple *tuple,
	    __u32 size, __u64 netns, __u64 flags);
KELP_HELPER(85, struct bpf_sock *, sk_lookup_udp, void *ctx, struct bpf_sock_tuple *tuple,
	    __u32 size, __u64 netns, __u64 flags);
KELP_HELPER(99, struct bpf_sock *, skc_lookup_tcp, void *ctx, struct bpf_sock_tuple *tuple,
	    __u32 size, __u64 netns, __u64 flags);
KELP_HELPER(86, long, sk_release, void *sk);
KELP_HELPER(124, long, sk_assign, void *skb, void *sk, __u64 flags);
KELP_HELPER(95, struct bpf_sock *, sk_fullsock, struct bpf_sock *sk);
KELP_HELPER(98, struct bpf_sock *, get_listener_sock, struct bpf_sock *sk);
KELP_HELPER(96, struct bpf_tcp_sock *, tcp_sock, struct bpf_sock *sk);
KELP_HELPER(137, struct tcp_sock *, skc_to_tcp_sock, void *sk);
KELP_HELPER(136, struct tcp6_sock *, skc_to_tcp6_sock, void *sk);
KELP_HELPER(140, struct udp6_sock *, skc_to_udp6_sock, void *sk);
KELP_HELPER(138, struct tcp_timewait_sock *, skc_to_tcp_timewait_sock, void *sk);
KELP_HELPER(139, struct tcp_request_sock *, skc_to_tcp_request_sock, void *sk);
KELP_HELPER(178, struct unix_sock *, skc_to_unix_sock, void *sk);
KELP_HELPER(196, struct mptcp_sock *, skc_to_mptcp_sock, void *sk);

/* SYN cookies. */
KELP_HELPER(110, __s64, tcp_gen_syncookie, void *sk, void *ip, __u32 ip_size, void *tcp,
	    __u32 tcp_size);
KELP_HELPER(100, long, tcp_check_syncookie, void *sk, void *ip, __u32 ip_size, void *tcp,
	    __u32 tcp_size);
KELP_HELPER(204, __s64, tcp_raw_gen_syncookie_ipv4, void *ip, void *tcp, __u32 tcp_size);
KELP_HELPER(205, __s64, tcp_raw_gen_syncookie_ipv6, void *ip, void *tcp, __u32 tcp_size);
KELP_HELPER(206, long, tcp_raw_check_syncookie_ipv4, void *ip, void *tcp);
KELP_HELPER(207, long, tcp_raw_check_syncookie_ipv6, void *ip, void *tcp);

/* Timers. Every clock is the packets'. The flag 1 makes the time of a start absolute. */
struct bpf_timer;
KELP_HELPER(169, long, timer_init, struct bpf_timer *timer, void *map, __u64 clock);
KELP_HELPER(170, long, timer_set_callback, struct bpf_timer *timer, void *callback);
KELP_HELPER(171, long, timer_start, struct bpf_timer *timer, __u64 nanoseconds, __u64 flags);
KELP_HELPER(172, long, timer_cancel, struct bpf_timer *timer);

/* Dynptrs. */
struct bpf_dynptr;
KELP_HELPER(197, long, dynptr_from_mem, void *data, __u32 size, __u64 flags,
	    struct bpf_dynptr *made);
KELP_HELPER(198, long, ringbuf_reserve_dynptr, void *ring, __u32 size, __u64 flags,
	    struct bpf_dynptr *made);
KELP_HELPER(199, void, ringbuf_submit_dynptr, struct bpf_dynptr *record, __u64 flags);
KELP_HELPER(200, void, ringbuf_discard_dynptr, struct bpf_dynptr *record, __u64 flags);
KELP_HELPER(201, long, dynptr_read, void *to, __u32 size, const struct bpf_dynptr *from,
	    __u32 offset, __u64 flags);
KELP_HELPER(202, long, dynptr_write, const struct bpf_dynptr *to, __u32 offset, const void *from,
	    __u32 size, __u64 flags);
KELP_HELPER(203, void *, dynptr_data, const struct bpf_dynptr *of, __u32 offset,
	    __u32 constant_size);

/* Strings, and the program's own memory. */
KELP_HELPER(182, long, strncmp, const char *text, __u32 size, const char *constant);
KELP_HELPER(105, long, strtol, const char *text, unsigned long size, __u64 base, long *result);
KELP_HELPER(106, long, strtoul, const char *text, unsigned long size, __u64 base,
	    unsigned long *result);
KELP_HELPER(165, long, snprintf, char *to, __u32 size, const char *format, const __u64 *args,
	    __u32 args_size);
KELP_HELPER(113, long, probe_read_kernel, void *to, __u32 size, const void *from);
KELP_HELPER(115, long, probe_read_kernel_str, void *to, __u32 size, const void *from);

#undef KELP_HELPER

/* Up to three arguments travel in registers, and up to twelve in an array. */
#define bpf_printk(format, ...)                                                               \
	({                                                                                    \
		static const char kelp_format[] = format;                                     \
		KELP_13TH(__VA_ARGS__, KELP_MANY, KELP_MANY, KELP_MANY, KELP_MANY, KELP_MANY, \
			  KELP_MANY, KELP_MANY, KELP_MANY, KELP_MANY, KELP_FEW, KELP_FEW,     \
			  KELP_FEW, )(kelp_format, ##__VA_ARGS__);                            \
	})
#define KELP_13TH(a, b, c, d, e, f, g, h, i, j, k, l, chosen, ...) chosen
#define KELP_FEW(format, ...) bpf_trace_printk(format, sizeof(format), ##__VA_ARGS__)
#define KELP_MANY(format, ...)                                                           \
	({                                                                               \
		_Pragma("clang diagnostic push");                                        \
		_Pragma("clang diagnostic ignored \"-Wint-conversion\"");                \
		const __u64 kelp_args[] = { __VA_ARGS__ };                               \
		_Pragma("clang diagnostic pop");                                         \
		bpf_trace_vprintk(format, sizeof(format), kelp_args, sizeof(kelp_args)); \
	})

#endif /* in place of <bpf/bpf_helpers.h> */

/* kelp runs little-endian objects only. These are constant for a constant, so they suit a case. */
#ifndef bpf_htons
#define bpf_htons(value) __builtin_bswap16(value)
#define bpf_ntohs(value) __builtin_bswap16(value)
#define bpf_htonl(value) __builtin_bswap32(value)
#define bpf_ntohl(value) __builtin_bswap32(value)
#define bpf_cpu_to_be64(value) __builtin_bswap64(value)
#define bpf_be64_to_cpu(value) __builtin_bswap64(value)
#endif

/*
 * The structures of timers, dynptrs and iterators, and the kernel's functions for them. Programs
 * often declare these themselves, and C allows that only once, so they take #define KELP_OPAQUE.
 */
#if defined(KELP_OPAQUE) && !defined(__VMLINUX_H__)
#define KELP_KFUNC extern __attribute__((section(".ksyms")))

#if !defined(__LINUX_BPF_H__) && !defined(_UAPI__LINUX_BPF_H__)
struct bpf_timer {
	__u64 opaque[2];
};

struct bpf_dynptr {
	__u64 opaque[2];
};

struct bpf_iter_num {
	__u64 opaque[1];
};
#endif

KELP_KFUNC int bpf_dynptr_from_skb(struct __sk_buff *skb, __u64 flags, struct bpf_dynptr *made);
KELP_KFUNC int bpf_dynptr_from_xdp(struct xdp_md *ctx, __u64 flags, struct bpf_dynptr *made);
KELP_KFUNC void *bpf_dynptr_slice(const struct bpf_dynptr *of, __u32 offset, void *buffer,
				  __u32 constant_size);
KELP_KFUNC void *bpf_dynptr_slice_rdwr(const struct bpf_dynptr *of, __u32 offset, void *buffer,
				       __u32 constant_size);
KELP_KFUNC int bpf_dynptr_adjust(const struct bpf_dynptr *dynptr, __u32 start, __u32 end);
KELP_KFUNC int bpf_dynptr_clone(const struct bpf_dynptr *dynptr, struct bpf_dynptr *made);
KELP_KFUNC __u32 bpf_dynptr_size(const struct bpf_dynptr *dynptr);
KELP_KFUNC _Bool bpf_dynptr_is_null(const struct bpf_dynptr *dynptr);
KELP_KFUNC _Bool bpf_dynptr_is_rdonly(const struct bpf_dynptr *dynptr);

KELP_KFUNC void bpf_rcu_read_lock(void);
KELP_KFUNC void bpf_rcu_read_unlock(void);
KELP_KFUNC void bpf_preempt_disable(void);
KELP_KFUNC void bpf_preempt_enable(void);

#ifndef bpf_for
KELP_KFUNC int bpf_iter_num_new(struct bpf_iter_num *numbers, int start, int end);
KELP_KFUNC int *bpf_iter_num_next(struct bpf_iter_num *numbers);
KELP_KFUNC void bpf_iter_num_destroy(struct bpf_iter_num *numbers);

/* Runs the next statement while kelp_item points at each number, and @condition holds. */
#define KELP_COUNT(start, end, condition)                                                     \
	for (struct bpf_iter_num kelp_numbers __attribute__((cleanup(bpf_iter_num_destroy))), \
	     *kelp_started = (bpf_iter_num_new(&kelp_numbers, start, end), &kelp_numbers);    \
	     ({                                                                               \
		     const int *kelp_item = bpf_iter_num_next(kelp_started);                  \
		     kelp_item && (condition);                                                \
	     });)

/* Linux learns the range of @i only from the tests, so these are made for it. */
#define bpf_for(i, start, end) \
	KELP_COUNT(start, end, ((i) = *kelp_item, (i) >= (start) && (i) < (end)))
#define bpf_repeat(rounds) KELP_COUNT(0, rounds, 1)
#endif

#undef KELP_KFUNC
#endif /* KELP_OPAQUE */

/*
 * The heap. In a program that uses it, every pointer member of an object, of a map's
 * value or of a global is a reference. Nothing is ever freed by hand.
 */

/* Nil (NULL), an integer, or a reference to any object. */
typedef struct kelp_value *kelp_value;

/* Arrays whose length is chosen at run time. Only the functions below reach into them. */
struct kelp_array {
	char opaque;
};

struct kelp_bytes {
	char opaque;
};

/* The bits of an IEEE 754 double. KELP_DOUBLE(0.5) makes them from a constant. */
typedef __u64 kelp_double;
#define KELP_DOUBLE(constant)       \
	((union {                   \
		 double number;     \
		 kelp_double bits;  \
	 }){ .number = (constant) } \
		 .bits)

#define KELP_EXTERN extern __attribute__((section(".ksyms")))
#define KELP_PURE extern __attribute__((section(".ksyms"), const))
#define KELP_CLASS(type) __builtin_btf_type_id(*(__typeof__(type) *)0, 0)

/* A zeroed object of a structure type. Whatever allocates gives NULL at the heap's limit. */
#define kelp_new(type) ((__typeof__(type) *)kelp_new_object(KELP_CLASS(type)))
#define kelp_ref(pointer) ((kelp_value)(pointer))
/* The object that a value refers to, or NULL unless it is of that type. */
#define kelp_as(type, value) ((__typeof__(type) *)kelp_as_class(value, KELP_CLASS(type)))

KELP_EXTERN void *kelp_new_object(__u64 class_id);
KELP_PURE void *kelp_as_class(kelp_value value, __u64 class_id);

/* An array holds up to 16 MiB. The _at functions give NULL for what lies outside it. */
KELP_EXTERN struct kelp_array *kelp_new_array(__u64 length);
KELP_PURE __u64 kelp_array_length(const struct kelp_array *array);
KELP_PURE kelp_value *kelp_array_at(struct kelp_array *array, __u64 index);

KELP_EXTERN struct kelp_bytes *kelp_new_bytes(__u64 length);
KELP_PURE __u64 kelp_bytes_length(const struct kelp_bytes *bytes);
KELP_PURE void *kelp_bytes_at(struct kelp_bytes *bytes, __u64 offset, __u64 constant_size);
/* These return 0, or -ERANGE without copying anything; a failed read gives zeros. */
KELP_EXTERN long kelp_bytes_read(const struct kelp_bytes *bytes, __u64 offset, void *to,
				 __u64 size);
KELP_EXTERN long kelp_bytes_write(struct kelp_bytes *bytes, __u64 offset, const void *from,
				  __u64 size);
KELP_EXTERN long kelp_bytes_copy(struct kelp_bytes *to, __u64 to_offset,
				 const struct kelp_bytes *from, __u64 from_offset, __u64 size);

/* The percentage of the heap's limit that older objects take, dead or alive. */
KELP_EXTERN __u64 kelp_heap_pressure(void);

/*
 * Integers of up to 63 bits are tagged, and larger ones are boxed. They saturate at 256
 * bits. Nil counts as 0; arithmetic on any other object gives nil.
 */
KELP_EXTERN kelp_value kelp_int(__s64 number);
KELP_EXTERN kelp_value kelp_add(kelp_value a, kelp_value b);
KELP_EXTERN kelp_value kelp_sub(kelp_value a, kelp_value b);
KELP_EXTERN kelp_value kelp_mul(kelp_value a, kelp_value b);
KELP_PURE long kelp_is_int(kelp_value value); /* tagged */
KELP_PURE long kelp_is_big(kelp_value value);
KELP_PURE __s64 kelp_to_int(kelp_value value);		      /* saturating */
KELP_PURE __u64 kelp_int_word(kelp_value value, __u64 index); /* of its two's complement */
KELP_PURE long kelp_compare(kelp_value a, kelp_value b);      /* -1, 0 or 1 */

KELP_PURE kelp_double kelp_fadd(kelp_double a, kelp_double b);
KELP_PURE kelp_double kelp_fsub(kelp_double a, kelp_double b);
KELP_PURE kelp_double kelp_fmul(kelp_double a, kelp_double b);
KELP_PURE kelp_double kelp_fdiv(kelp_double a, kelp_double b);
KELP_PURE kelp_double kelp_fsqrt(kelp_double a);
KELP_PURE long kelp_fless(kelp_double a, kelp_double b);
KELP_PURE long kelp_fequal(kelp_double a, kelp_double b);
KELP_PURE kelp_double kelp_itof(__s64 number);
KELP_PURE __s64 kelp_ftoi(kelp_double a); /* towards 0, saturating; 0 for a NaN */
KELP_EXTERN kelp_value kelp_box(kelp_double a);
KELP_PURE long kelp_is_double(kelp_value value);
KELP_PURE kelp_double kelp_unbox(kelp_value value); /* a NaN unless it is a double */

/* Sets of strings: maps that the host fills, and that a program of any type searches text for. */
#ifndef KELP_MAX_STRING
#define KELP_MAX_STRING 255
#define KELP_MAP_TYPE_STRINGS 4096
#define KELP_F_NO_CASE (1 << 27) /* a map flag: ASCII letters are kept and found in lower case */

/* A key. A map may declare a shorter text. What follows the length, of at least 1, is ignored. */
struct kelp_string {
	__u8 length;
	char text[KELP_MAX_STRING];
};
#endif

/* One search through a text that comes in pieces. Zeroed, it stands at the text's start. */
struct kelp_search {
	__u32 end;    /* the bytes that the last call consumed: up to its match's end, or all */
	__u16 length; /* of that match, which may have begun in earlier pieces; 0 if none */
	__u16 kept;
	__u8 recent[KELP_MAX_STRING + 1];
};

/* Starts another text, as after a gap. */
static inline __attribute__((always_inline)) void kelp_search_reset(struct kelp_search *search)
{
	search->kept = 0;
}

/*
 * These give the value of the match that ends first, the longest of those that end there, or
 * NULL. A call with the bytes from search->end on finds the next. A range that reaches past the
 * end of @bytes stops there.
 */
KELP_EXTERN void *kelp_strings_find(void *set, struct kelp_search *search, const void *data,
				    __u64 size);
KELP_EXTERN void *kelp_strings_find_in_bytes(void *set, struct kelp_search *search,
					     const struct kelp_bytes *bytes, __u64 offset,
					     __u64 size);

/*
 * Flows. A program in SEC("kelp/flow") starts at a flow's first packet, and what it
 * returns is the verdict for the rest of the flow. Only such a program may call these.
 */

/* Gives this packet its verdict, and returns with the flow's next, or with NULL at its end. */
KELP_EXTERN struct xdp_md *kelp_next(__u32 verdict);

/*
 * These describe the packet as it arrived, at its innermost IP header. They are 0 if there is no
 * packet, and all but the last are 0 if it is not IP.
 */
KELP_EXTERN __u64 kelp_direction(void); /* 0 from the client, 1 towards it */
KELP_EXTERN __u64 kelp_protocol(void);
KELP_EXTERN __u64 kelp_network_offset(void);
KELP_EXTERN __u64 kelp_transport_offset(void); /* 0 in a later fragment */
KELP_EXTERN __u64 kelp_datagram_end(void);     /* the offset at which any padding starts */
KELP_EXTERN __u64 kelp_wire_length(void);      /* of the whole frame, before any snapping */

struct kelp_endpoints {
	__u8 addresses[2][16]; /* the client's first; IPv4 as ::ffff:a.b.c.d */
	__u16 ports[2];	       /* in host order */
	__u8 version, protocol;
	__u16 reserved;
};

/* Also works at the flow's end. Returns the IP version, or 0. */
KELP_EXTERN __u64 kelp_get_endpoints(struct kelp_endpoints *endpoints);

/*
 * The payload is what follows the TCP, UDP or SCTP header, and otherwise the IP header. That of a
 * fragment which completes its datagram is the whole datagram's. Without IP it is the frame.
 */
struct kelp_transport {
	__u32 offset;	       /* of the payload in the packet; 0 if it was put together */
	__u32 length, missing; /* what is there of it, and what a snap length has cut off */
	__u32 sequence, acknowledged;
	__u32 datagram; /* numbers a fragment's datagram, from 1 */
	__u32 flags;	/* TCP's in the low byte, and enum kelp_transport_flags */
};

enum kelp_transport_flags {
	KELP_IS_SEGMENT = 1 << 8, /* of TCP, whole, and with a header that can be read */
	KELP_IS_STRAY = 1 << 9,	  /* its SYN or RST does not fit the connection */
	KELP_IS_PART = 1 << 10,	  /* a fragment whose datagram is not complete */
	KELP_FRAGMENTS_DISAGREE = 1 << 11,
};

KELP_EXTERN __u64 kelp_get_transport(struct kelp_transport *transport); /* returns the flags */

/* These take a range of the payload. The first two are like kelp_bytes_read() and _copy(). */
KELP_EXTERN long kelp_payload_read(__u64 offset, void *to, __u64 size);
KELP_EXTERN long kelp_payload_to_bytes(__u64 offset, struct kelp_bytes *to, __u64 to_offset,
				       __u64 size);
KELP_EXTERN __u64 kelp_payload_differs(__u64 offset, const struct kelp_bytes *other,
				       __u64 other_offset, __u64 size);
KELP_EXTERN void *kelp_strings_find_in_payload(void *set, struct kelp_search *search, __u64 offset,
					       __u64 size);

enum kelp_stream_news { KELP_HOLE, KELP_CONFLICT, KELP_BROKEN, KELP_MENDED };

/* For kelp_stream.h: adds one to the host's counters. */
KELP_EXTERN void kelp_count_stream(__u64 news);

enum kelp_ending {
	KELP_NOT_ENDED,
	KELP_CLOSED, /* both sides have sent a FIN */
	KELP_RESET,
	KELP_IDLE,
	KELP_EVICTED,
	KELP_FLUSHED,
	KELP_REPLACED, /* by a new connection on the same ports */
	KELP_NO_KEY,   /* its one packet belongs to no flow */
};

/* Why kelp_next() gave NULL: an enum kelp_ending. */
KELP_EXTERN __u64 kelp_ending(void);

/* NOLINTEND */

#endif
