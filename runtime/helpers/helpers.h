/*
 * The helpers' bodies. Each takes registers as the program left them, so it
 * narrows a number to the kernel's type for it. The verifier has proved its
 * buffers valid, but they may be unaligned and may overlap the packet.
 */
#pragma once

#include "runtime/maps/impl.h"

/* clang-format off */
#define RUNTIME_HELPERS(X)									\
	X(map_lookup_elem) X(map_lookup_percpu_elem) X(map_update_elem) X(map_delete_elem)	\
	X(map_push_elem) X(map_pop_elem) X(map_peek_elem) X(tail_call)				\
	X(jiffies64) X(get_prandom_u32)								\
	X(trace_printk) X(trace_vprintk) X(perf_event_output)					\
	X(ringbuf_output) X(ringbuf_reserve) X(ringbuf_submit) X(ringbuf_discard)		\
	X(ringbuf_query)									\
	X(xdp_adjust_head) X(xdp_adjust_meta) X(xdp_adjust_tail) X(xdp_get_buff_len)		\
	X(xdp_load_bytes) X(xdp_store_bytes)							\
	X(skb_load_bytes) X(skb_load_bytes_relative) X(skb_store_bytes) X(skb_pull_data)	\
	X(skb_change_type) X(skb_set_tstamp) X(skb_ecn_set_ce)					\
	X(get_hash_recalc) X(set_hash) X(set_hash_invalid)					\
	X(skb_change_head) X(skb_change_tail) X(skb_change_proto) X(skb_adjust_room)		\
	X(skb_vlan_push) X(skb_vlan_pop)							\
	X(csum_diff) X(l3_csum_replace) X(l4_csum_replace) X(csum_update) X(csum_level)		\
	X(redirect) X(redirect_peer) X(redirect_map) X(clone_redirect)				\
	X(fib_lookup) X(skb_get_tunnel_key) X(skb_set_tunnel_key) X(skb_get_tunnel_opt)		\
	X(skb_set_tunnel_opt) X(skb_under_cgroup) X(skb_cgroup_id) X(skb_ancestor_cgroup_id)	\
	X(get_cgroup_classid)
/* clang-format on */

#define AS_HELPER_DECLARATION(name) helper_fn helper_##name;
RUNTIME_HELPERS(AS_HELPER_DECLARATION)
helper_fn helper_trace_printk_pointers, helper_trace_vprintk_pointers;
helper_fn *host_helper_function(const struct helper *helper);

/* DEFINE_HELPER(name, parameters...) begins a helper_fn, in which `run` is the run. */
#define DEFINE_HELPER(...) HELPER_HEAD(__VA_ARGS__, unused1, unused2, unused3, unused4, unused5)
#define HELPER_HEAD(name, a, b, c, d, e, ...)                                                   \
	u64 helper_##name(u64 a UNUSED, u64 b UNUSED, u64 c UNUSED, u64 d UNUSED, u64 e UNUSED, \
			  struct instance *instance UNUSED)

/* What a helper that must fill @buffer does in place of that. */
static inline u64 fail_to_fill(u64 buffer, u32 size, int err)
{
	memset(as_pointer(buffer), 0, size);
	return err;
}

/* Queues an event of the current packet, for the caller to fill; NULL if it is lost. */
struct event *run_emit(struct instance *instance, enum event_kind kind, struct map *map, u64 size);

/* One's-complement addition, for checksums. */
static inline u16 checksum_add(u16 a, u16 b)
{
	const u32 sum = (u32)a + b;

	return sum + (sum >> 16);
}
