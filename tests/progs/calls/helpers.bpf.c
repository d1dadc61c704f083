/* Programs that call the helpers that a script names, so that one object can test them all. */
#include "../bare.h"
#include "script.h"

#define ON(name, ...)         \
	case BPF_FUNC_##name: \
		return CALL(name, __VA_ARGS__)

MAP(array, ARRAY, 4, 8, 3, 0);
MAP(cpu_array, PERCPU_ARRAY, 4, 8, 3, 0);
MAP(hash, HASH, 8, 8, 3, 0);
MAP(cpu_hash, PERCPU_HASH, 8, 8, 3, 0);
MAP(lru, LRU_HASH, 8, 8, 1024, 0);
MAP(trie, LPM_TRIE, 8, 8, 3, BPF_F_NO_PREALLOC);
MAP(queue, QUEUE, 0, 8, 2, 0);
MAP(stack, STACK, 0, 8, 2, 0);
MAP(ring, RINGBUF, 0, 0, 4096, 0);
MAP(devices, DEVMAP, 4, 4, 3, 0);
MAP(device_hash, DEVMAP_HASH, 4, 4, 2, 0);

struct script script;

unsigned long long load_half(void *skb, unsigned long long offset) __asm__("llvm.bpf.load.half");

/* A size that the verifiers know to be within the buffer, and at least @least. */
INLINE __u64 bounded(__u64 size, __u64 least)
{
	return (size - least) % SCRIPT_BYTES + least;
}

INLINE __s64 xdp_step(struct xdp_md *ctx, const struct step *step)
{
	const __u64 a = step->args[0], b = step->args[1], c = step->args[2];
	__u8 *buffer = script.buffer;

	switch (step->helper) {
		ON(xdp_adjust_head, ctx, a);
		ON(xdp_adjust_tail, ctx, a);
		ON(xdp_get_buff_len, ctx);
		ON(xdp_load_bytes, ctx, a, buffer, bounded(b, 1));
		ON(xdp_store_bytes, ctx, a, buffer, bounded(b, 1));
		ON(csum_diff, buffer, a % 32, buffer + 32, b % 32, c);
		ON(redirect, a, b);
		ON(redirect_map, &devices, a, b);
		ON(fib_lookup, ctx, buffer, bounded(a, 1), b);
		ON(ringbuf_output, &ring, buffer, bounded(a, 0), b);
		ON(ringbuf_query, &ring, a);
		ON(trace_vprintk, buffer, 40, buffer + 40, a % 32 & 24);
	default:
		return 0;
	}
}

SEC("xdp")
int xdp_helpers(struct xdp_md *ctx)
{
#pragma unroll
	for (int i = 0; i < SCRIPT_STEPS; i++) {
		script.results[i] = xdp_step(ctx, &script.steps[i]);
		script.views[i] = (struct view){
			.len = (void *)(long)ctx->data_end - (void *)(long)ctx->data,
			.ifindex = ctx->ingress_ifindex,
		};
	}
	return XDP_PASS;
}

INLINE __s64 tc_step(struct __sk_buff *ctx, const struct step *step)
{
	const __u64 a = step->args[0], b = step->args[1], c = step->args[2], d = step->args[3];
	__u8 *buffer = script.buffer;

	switch (step->helper) {
		ON(skb_load_bytes, ctx, a, buffer, bounded(b, 1));
		ON(skb_load_bytes_relative, ctx, a, buffer, bounded(b, 1), c);
		ON(skb_store_bytes, ctx, a, buffer, bounded(b, 1), c);
		ON(skb_pull_data, ctx, a);
		ON(skb_change_head, ctx, a, b);
		ON(skb_change_tail, ctx, a, b);
		ON(skb_change_proto, ctx, a, b);
		ON(skb_adjust_room, ctx, a, b, c);
		ON(skb_vlan_push, ctx, a, b);
		ON(skb_vlan_pop, ctx);
		ON(skb_change_type, ctx, a);
		ON(skb_set_tstamp, ctx, a, b);
		ON(skb_ecn_set_ce, ctx);
		ON(get_hash_recalc, ctx);
		ON(set_hash, ctx, a);
		ON(set_hash_invalid, ctx);
		ON(l3_csum_replace, ctx, a, b, c, d);
		ON(l4_csum_replace, ctx, a, b, c, d);
		ON(csum_update, ctx, a);
		ON(csum_level, ctx, a);
		ON(redirect, a, b);
		ON(redirect_peer, a, b);
		ON(skb_set_tunnel_key, ctx, buffer, bounded(a, 1), b);
		ON(skb_get_tunnel_key, ctx, buffer, bounded(a, 1), b);
		ON(skb_set_tunnel_opt, ctx, buffer, bounded(a, 1));
		ON(skb_get_tunnel_opt, ctx, buffer, bounded(a, 1));
	case STEP_LEGACY_LOAD:
		return load_half(ctx, a);
	default:
		return 0;
	}
}

SEC("tc")
int tc_helpers(struct __sk_buff *ctx)
{
#pragma unroll
	for (int i = 0; i < SCRIPT_STEPS; i++) {
		script.results[i] = tc_step(ctx, &script.steps[i]);
		script.views[i] = (struct view){
			.len = ctx->len,
			.protocol = ctx->protocol,
			.pkt_type = ctx->pkt_type,
			.hash = ctx->hash,
			.ifindex = ctx->ifindex,
			.vlan_present = ctx->vlan_present,
			.vlan_tci = ctx->vlan_present ? ctx->vlan_tci : 0,
			.vlan_proto = ctx->vlan_present ? ctx->vlan_proto : 0,
			.tstamp_type = ctx->tstamp_type,
			.tstamp = ctx->tstamp,
		};
	}
	/* A test run leaves a held tag out of its output, where kelp would put it in. */
	for (int i = 0; i < SCRIPT_STEPS + 2 && ctx->vlan_present; i++)
		CALL(skb_vlan_pop, ctx);
	return 1;
}

/* A value, or -1 for none. */
INLINE __s64 read_value(__s64 found)
{
	return found ? *(__s64 *)found : -1;
}

INLINE __s64 keyed_step(void *map, const struct step *step)
{
	const __u64 key = step->args[1], value = step->args[2], flags = step->args[3];
	__s64 found;

	switch (step->helper) {
		ON(map_update_elem, map, &key, &value, flags);
		ON(map_delete_elem, map, &key);
	case STEP_UPDATE_THEN_READ:
		found = CALL(map_lookup_elem, map, &key);
		CALL(map_update_elem, map, &key, &value, flags);
		return read_value(found);
	default:
		return read_value(CALL(map_lookup_elem, map, &key));
	}
}

INLINE __s64 queue_step(void *map, const struct step *step)
{
	const __u64 value = step->args[2];

	switch (step->helper) {
		ON(map_push_elem, map, &value, step->args[3]);
		ON(map_pop_elem, map, script.buffer);
	default:
		return CALL(map_peek_elem, map, script.buffer);
	}
}

/* The first argument is the kind of map. */
INLINE __s64 map_step(const struct step *step)
{
	switch (step->args[0]) {
	case BPF_MAP_TYPE_ARRAY:
		return keyed_step(&array, step);
	case BPF_MAP_TYPE_PERCPU_ARRAY:
		return keyed_step(&cpu_array, step);
	case BPF_MAP_TYPE_HASH:
		return keyed_step(&hash, step);
	case BPF_MAP_TYPE_PERCPU_HASH:
		return keyed_step(&cpu_hash, step);
	case BPF_MAP_TYPE_LRU_HASH:
		return keyed_step(&lru, step);
	case BPF_MAP_TYPE_LPM_TRIE:
		return keyed_step(&trie, step);
	case BPF_MAP_TYPE_QUEUE:
		return queue_step(&queue, step);
	case BPF_MAP_TYPE_STACK:
		return queue_step(&stack, step);
	default:
		return 0;
	}
}

SEC("xdp")
int map_helpers(void)
{
	script.results[0] = map_step(&script.steps[0]);
	return XDP_PASS;
}
