/* kelp's helpers, with the kernel's signatures and the program types that may call them. */
#include "bytecode/abi/helpers.h"

#include <linux/bpf.h>

#include "kelp.h"

enum {
	XDP = BIT(KELP_TYPE_XDP),
	TC = BIT(KELP_TYPE_TC),
	SKB = TC | BIT(KELP_TYPE_SOCKET),
	NET = XDP | SKB,
	ALL = NET | BIT(KELP_TYPE_RAW),
};

enum {
	RUN = HELPER_NEEDS_RUN,
	READS = RUN | HELPER_READS_PACKET,
	WRITES = READS | HELPER_WRITES_PACKET,
	MOVES = WRITES | HELPER_MOVES_PACKET,
	TIME = HELPER_PACKET_TIME,
	ZERO = HELPER_GIVES_ZERO,
	CHANGES = HELPER_WRITES_MAP,
	SPENDS = HELPER_SPENDS_FUEL,
};

#define KIND(name) BIT(BPF_MAP_TYPE_##name)
#define PER_CPU (KIND(PERCPU_ARRAY) | KIND(PERCPU_HASH) | KIND(LRU_PERCPU_HASH))
#define WALKABLE (KIND(ARRAY) | KIND(HASH) | KIND(LRU_HASH) | PER_CPU)
#define KEYED (WALKABLE | KIND(LPM_TRIE))
#define PORTS (KIND(DEVMAP) | KIND(DEVMAP_HASH) | KIND(XSKMAP))
#define READABLE (KEYED | PORTS | KIND(ARRAY_OF_MAPS) | KIND(HASH_OF_MAPS))
#define QUEUES (KIND(QUEUE) | KIND(STACK))

#define CTX ARG_CONTEXT
#define NUM ARG_NUMBER
#define IN ARG_READ, ARG_SIZE
#define IN_OR_EMPTY ARG_READ, ARG_SIZE_OR_ZERO
#define IN_OR_NULL ARG_READ_OR_NULL, ARG_SIZE_OR_ZERO
#define OUT ARG_FILL, ARG_SIZE

#define HELPER(name, types, flags, result, map_kinds, ...)                              \
	[BPF_FUNC_##name] = { #name, BPF_FUNC_##name, RESULT_##result, { __VA_ARGS__ }, \
			      flags, types,	      map_kinds }

/* Most helpers take no map and return a number. */
#define PLAIN(name, types, flags, ...) HELPER(name, types, flags, NUMBER, 0, __VA_ARGS__)

static const struct helper helpers[] = {
	/* Maps. */
	HELPER(map_lookup_elem, ALL, 0, VALUE_OR_NULL, READABLE, ARG_MAP, ARG_KEY),
	HELPER(map_lookup_percpu_elem, ALL, 0, VALUE_OR_NULL, PER_CPU, ARG_MAP, ARG_KEY, NUM),
	HELPER(map_update_elem, ALL, CHANGES, NUMBER, KEYED, ARG_MAP, ARG_KEY, ARG_VALUE, NUM),
	HELPER(map_delete_elem, ALL, CHANGES, NUMBER, KEYED, ARG_MAP, ARG_KEY),
	HELPER(map_push_elem, ALL, CHANGES, NUMBER, QUEUES, ARG_MAP, ARG_VALUE, NUM),
	HELPER(map_pop_elem, ALL, CHANGES, NUMBER, QUEUES, ARG_MAP, ARG_VALUE_OUT),
	HELPER(map_peek_elem, ALL, 0, NUMBER, QUEUES, ARG_MAP, ARG_VALUE_OUT),
	HELPER(spin_lock, ALL, ZERO, NONE, 0, ARG_LOCK),
	HELPER(spin_unlock, ALL, ZERO, NONE, 0, ARG_LOCK),

	/* Control. A tail call's target may do anything to the packet. */
	HELPER(for_each_map_elem, ALL, 0, NUMBER, WALKABLE, ARG_MAP, ARG_CALLBACK,
	       ARG_CALLBACK_DATA, NUM),
	PLAIN(loop, ALL, 0, NUM, ARG_CALLBACK, ARG_CALLBACK_DATA, NUM),
	HELPER(tail_call, NET, MOVES, NUMBER, KIND(PROG_ARRAY), CTX, ARG_MAP, NUM),

	/* Time, chance and the processor. */
	PLAIN(ktime_get_ns, ALL, TIME, ARG_NONE),
	PLAIN(ktime_get_boot_ns, ALL, TIME, ARG_NONE),
	PLAIN(ktime_get_coarse_ns, ALL, TIME, ARG_NONE),
	PLAIN(ktime_get_tai_ns, ALL, TIME, ARG_NONE),
	PLAIN(jiffies64, ALL, RUN, ARG_NONE),
	PLAIN(get_prandom_u32, ALL, 0, ARG_NONE),
	PLAIN(get_smp_processor_id, ALL, ZERO, ARG_NONE),
	PLAIN(get_numa_node_id, ALL, ZERO, ARG_NONE),

	/* Events. */
	PLAIN(trace_printk, ALL, RUN | SPENDS, IN, ARG_FORMATTED, ARG_FORMATTED, ARG_FORMATTED),
	PLAIN(trace_vprintk, ALL, RUN | SPENDS, IN, IN_OR_NULL),
	HELPER(perf_event_output, NET, READS, NUMBER, KIND(PERF_EVENT_ARRAY), CTX, ARG_MAP, NUM,
	       IN_OR_EMPTY),
	HELPER(ringbuf_output, ALL, RUN, NUMBER, KIND(RINGBUF), ARG_MAP, IN_OR_EMPTY, NUM),
	HELPER(ringbuf_reserve, ALL, RUN, RESERVATION_OR_NULL, KIND(RINGBUF), ARG_MAP,
	       ARG_CONSTANT_SIZE, NUM),
	HELPER(ringbuf_submit, ALL, RUN, NONE, 0, ARG_RESERVATION, NUM),
	HELPER(ringbuf_discard, ALL, RUN, NONE, 0, ARG_RESERVATION, NUM),
	HELPER(ringbuf_query, ALL, RUN, NUMBER, KIND(RINGBUF), ARG_MAP, NUM),

	/* XDP frames. */
	PLAIN(xdp_adjust_head, XDP, MOVES, CTX, NUM),
	PLAIN(xdp_adjust_meta, XDP, MOVES, CTX, NUM),
	PLAIN(xdp_adjust_tail, XDP, MOVES | SPENDS, CTX, NUM),
	PLAIN(xdp_get_buff_len, XDP, RUN, CTX),
	PLAIN(xdp_load_bytes, XDP, READS, CTX, NUM, OUT),
	PLAIN(xdp_store_bytes, XDP, WRITES, CTX, NUM, IN),

	/* Socket buffers. What may reallocate one in the kernel counts as moving it. */
	PLAIN(skb_load_bytes, SKB, READS, CTX, NUM, OUT),
	PLAIN(skb_load_bytes_relative, SKB, READS, CTX, NUM, OUT, NUM),
	PLAIN(skb_store_bytes, TC, MOVES, CTX, NUM, IN, NUM),
	PLAIN(skb_pull_data, TC, MOVES, CTX, NUM),
	PLAIN(skb_change_head, TC, MOVES, CTX, NUM, NUM),
	PLAIN(skb_change_tail, TC, MOVES | SPENDS, CTX, NUM, NUM),
	PLAIN(skb_change_proto, TC, MOVES, CTX, NUM, NUM),
	PLAIN(skb_adjust_room, TC, MOVES, CTX, NUM, NUM, NUM),
	PLAIN(skb_vlan_push, TC, MOVES, CTX, NUM, NUM),
	PLAIN(skb_vlan_pop, TC, MOVES, CTX),
	PLAIN(skb_change_type, TC, RUN, CTX, NUM),
	PLAIN(skb_set_tstamp, TC, RUN, CTX, NUM, NUM),
	PLAIN(skb_ecn_set_ce, TC, WRITES, CTX),
	PLAIN(get_hash_recalc, TC, READS, CTX),
	PLAIN(set_hash, TC, RUN, CTX, NUM),
	PLAIN(set_hash_invalid, TC, RUN, CTX),

	/* Checksums. */
	PLAIN(csum_diff, XDP | TC, 0, IN_OR_NULL, IN_OR_NULL, NUM),
	PLAIN(l3_csum_replace, TC, MOVES, CTX, NUM, NUM, NUM, NUM),
	PLAIN(l4_csum_replace, TC, MOVES, CTX, NUM, NUM, NUM, NUM),
	PLAIN(csum_update, TC, 0, CTX, NUM),
	PLAIN(csum_level, TC, RUN, CTX, NUM),

	/* Redirection. */
	PLAIN(redirect, XDP | TC, RUN, NUM, NUM),
	PLAIN(redirect_peer, TC, RUN, NUM, NUM),
	HELPER(redirect_map, XDP, RUN, NUMBER, PORTS | KIND(CPUMAP), ARG_MAP, NUM, NUM),
	PLAIN(clone_redirect, TC, MOVES, CTX, NUM, NUM),

	/* Questions for the system. */
	PLAIN(fib_lookup, XDP | TC, RUN, CTX, ARG_UPDATE, ARG_SIZE, NUM),
	PLAIN(skb_get_tunnel_key, TC, RUN, CTX, OUT, NUM),
	PLAIN(skb_set_tunnel_key, TC, RUN, CTX, IN, NUM),
	PLAIN(skb_get_tunnel_opt, TC, RUN, CTX, OUT),
	PLAIN(skb_set_tunnel_opt, TC, RUN, CTX, IN),
	HELPER(skb_under_cgroup, TC, RUN, NUMBER, KIND(CGROUP_ARRAY), CTX, ARG_MAP, NUM),
	PLAIN(skb_cgroup_id, TC, RUN, CTX),
	PLAIN(skb_ancestor_cgroup_id, TC, RUN, CTX, NUM),
	PLAIN(get_cgroup_classid, TC, RUN, CTX),
};

const struct helper *helper_by_id(u64 id)
{
	return id < ARRAY_SIZE(helpers) && helpers[id].name ? &helpers[id] : NULL;
}

#define WITH_POINTERS(name, ...) \
	{ #name, BPF_FUNC_##name, RESULT_NUMBER, { IN, __VA_ARGS__ }, READS | SPENDS, ALL, 0 }

const struct helper *helper_with_pointers(u32 id)
{
	static const struct helper forms[] = {
		WITH_POINTERS(trace_printk, ARG_FORMATTED, ARG_FORMATTED, ARG_FORMATTED),
		WITH_POINTERS(trace_vprintk, ARG_FORMATTED, ARG_NUMBER),
	};

	return &forms[id == BPF_FUNC_trace_vprintk];
}

/* Newer kernel headers pass a number after the name. */
#define AS_NAME(name, ...) [BPF_FUNC_##name] = #name

const char *helper_name(u64 id)
{
	static const char *const names[] = { __BPF_FUNC_MAPPER(AS_NAME) };

	return id != BPF_FUNC_unspec && id < ARRAY_SIZE(names) ? names[id] : NULL;
}
