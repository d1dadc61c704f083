/*
 * The helpers that are not compared with a kernel's test run: events, redirects,
 * system tables, metadata and a packet's room. test_kernel_helpers.c has the rest.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <linux/pkt_cls.h>

#include "runtime/helpers/helpers.h"
#include "tests/support/rig.h"
#include "tests/support/test.h"

#define KEY(number) (&(u32){ number })
#define CONTEXT ADDRESS(rig.instance)
#define MAP(index) ADDRESS(rig.instance->maps[index])

enum { RING, PERF, DEVICES, CPUS, CGROUPS };
enum { ROOM = 64 };

static const u8 frame[60] = { 2,    0,	  0, 0, 0,  1, 2, 0, 0, 0,  0,	2, 0x08,
			      0x00, 0x45, 0, 0, 46, 0, 0, 0, 0, 64, 17, 0, 0,
			      10,   0,	  0, 1, 10, 0, 0, 2, 0, 53, 4,	0 };
static const u8 zeros[ROOM];
static struct rig rig;

static void start(enum kelp_type type)
{
	const struct map_def defs[] = {
		[RING] = MAP_DEF("ring", RINGBUF, 0, 0, 4096),
		[PERF] = MAP_DEF("perf", PERF_EVENT_ARRAY, 4, 4, 0),
		[DEVICES] = MAP_DEF("devices", DEVMAP, 4, 4, 4),
		[CPUS] = MAP_DEF("cpus", CPUMAP, 4, 4, 4),
		[CGROUPS] = MAP_DEF("cgroups", CGROUP_ARRAY, 4, 4, 3),
	};

	rig_open(&rig, type, defs, ARRAY_SIZE(defs));
	rig_enter(&rig, frame, sizeof(frame), ROOM, ROOM);
}

static int close_rig(void **state UNUSED)
{
	rig_close(&rig);
	return 0;
}

static const struct event *take_event(enum event_kind kind, const void *bytes, u32 size)
{
	const struct event *event = events_peek(&rig.instance->events);

	assert_non_null(event);
	assert_int_equal(event->kind, kind);
	assert_int_equal(event->size, size);
	assert_memory_equal(event->data, bytes, size);
	events_pop(&rig.instance->events);
	return event;
}

static void fill_table(const char *name, const void *key, const void *value)
{
	assert_int_equal(
		map_host_update(instance_find_map(rig.instance, name), key, value, BPF_ANY), 0);
}

static void every_declared_helper_has_a_body(void **state UNUSED)
{
	for (u32 id = 0; id < __BPF_FUNC_MAX_ID; id++) {
		const struct helper *helper = helper_by_id(id);

		if (!helper || id == BPF_FUNC_loop || id == BPF_FUNC_for_each_map_elem)
			continue;
		assert_string_equal(helper->name, helper_name(id));
		assert_non_null(helper_function(helper));
	}
}

static void time_is_the_packets_and_chance_follows_the_seed(void **state UNUSED)
{
	s64 first;

	start(KELP_TYPE_XDP);
	rig.packet.time_ns = 5000000123;
	assert_int_equal(CALL(&rig, ktime_get_coarse_ns, 0), 5000000123);
	assert_int_equal(CALL(&rig, jiffies64, 0), 5000);
	first = CALL(&rig, get_prandom_u32, 0);
	assert_in_range(first, 0, UINT32_MAX);
	assert_int_not_equal(CALL(&rig, get_prandom_u32, 0), first);
	rig_close(&rig);
	start(KELP_TYPE_XDP);
	assert_int_equal(CALL(&rig, get_prandom_u32, 0), first);
}

static void an_xdp_frame_grows_to_its_room_and_no_further(void **state UNUSED)
{
	start(KELP_TYPE_XDP);
	rig.packet.wire_len = 100;
	assert_int_equal(CALL(&rig, xdp_adjust_meta, CONTEXT, -8), 0);
	assert_memory_equal(rig.packet.data - 8, zeros, 8);
	memcpy(rig.packet.data - 8, "metadata", 8);
	assert_int_equal(CALL(&rig, xdp_adjust_head, CONTEXT, 7 - ROOM), -EINVAL);
	assert_int_equal(CALL(&rig, xdp_adjust_head, CONTEXT, 8 - ROOM), 0);
	assert_memory_equal(rig.buffer, "metadata", 8);
	assert_memory_equal(rig.packet.data, zeros, ROOM - 16);
	assert_int_equal(CALL(&rig, xdp_adjust_meta, CONTEXT, -4), -EINVAL);
	assert_int_equal(CALL(&rig, xdp_adjust_tail, CONTEXT, ROOM + 1), -EINVAL);
	assert_int_equal(CALL(&rig, xdp_adjust_tail, CONTEXT, ROOM), 0);
	assert_memory_equal(rig.buffer + ROOM + sizeof(frame), zeros, ROOM);
	assert_int_equal(rig.packet.len, rig.buffer_size - 8);
	assert_int_equal(rig.packet.wire_len, rig.packet.len + 40);
	assert_int_equal(rig.packet.headroom, 8);
	assert_int_equal(rig.packet.tailroom, 0);
	assert_int_equal(rig.instance->counters.failed_resizes, 3);
}

static void metadata_comes_in_whole_words_up_to_a_limit(void **state UNUSED)
{
	start(KELP_TYPE_XDP);
	rig_enter(&rig, frame, sizeof(frame), 1000, 0);
	assert_int_equal(CALL(&rig, xdp_adjust_meta, CONTEXT, 4), -EINVAL);
	assert_int_equal(CALL(&rig, xdp_adjust_meta, CONTEXT, INT32_MIN), -EINVAL);
	assert_int_equal(CALL(&rig, xdp_adjust_meta, CONTEXT, -6), -EACCES);
	assert_int_equal(CALL(&rig, xdp_adjust_meta, CONTEXT, -256), -EACCES);
	assert_int_equal(CALL(&rig, xdp_adjust_meta, CONTEXT, -252), 0);
	assert_int_equal(CALL(&rig, xdp_adjust_meta, CONTEXT, 248), 0);
	memcpy(rig.packet.data - 4, "meta", 4);
	assert_int_equal(CALL(&rig, xdp_adjust_head, CONTEXT, 14), 0);
	assert_int_equal(rig.instance->meta_len, 4);
	assert_memory_equal(rig.packet.data - 4, "meta", 4);
	rig_enter(&rig, frame, sizeof(frame), 0, 0);
	assert_int_equal(rig.instance->meta_len, 0);
}

static void a_socket_buffer_describes_its_frame(void **state UNUSED)
{
	static const u8 broadcast[14] = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, [12] = 0x08, 0x06 };
	const struct __sk_buff *skb;

	start(KELP_TYPE_SOCKET);
	skb = &rig.instance->context.skb;
	assert_int_equal(skb->pkt_type, PACKET_HOST);
	rig_enter(&rig, broadcast, sizeof(broadcast), 0, 0);
	assert_int_equal(skb->pkt_type, PACKET_BROADCAST);
	assert_int_equal(skb->protocol, htons(0x0806));
	rig.packet.wire_len = 1500;
	run_enter(rig.instance, &rig.packet);
	assert_int_equal(skb->len, 14);
	assert_int_equal(skb->wire_len, 1500);
}

static void a_jumbo_frame_can_shed_more_than_its_room_can_record(void **state UNUSED)
{
	static const u8 jumbo[200000];

	start(KELP_TYPE_XDP);
	rig_enter(&rig, jumbo, sizeof(jumbo), ROOM, ROOM);
	assert_int_equal(CALL(&rig, xdp_adjust_head, CONTEXT, 90000), 0);
	assert_int_equal(CALL(&rig, xdp_adjust_tail, CONTEXT, -90000), 0);
	assert_int_equal(CALL(&rig, xdp_get_buff_len, CONTEXT), 20000);
	assert_int_equal(rig.packet.headroom, UINT16_MAX);
	assert_int_equal(rig.packet.tailroom, UINT16_MAX);
}

/* The packet ends at an unmapped page, so a helper that overruns it faults. */
static void no_helper_overruns_a_short_socket_buffer(void **state UNUSED)
{
	u8 tagged[sizeof(frame)], buffer[8];

	memcpy(tagged, frame, sizeof(frame));
	memcpy(tagged + 12, (u8[]){ 0x81, 0, 0, 5, 0x08, 0, 0x4f }, 7);
	start(KELP_TYPE_TC);
	for (u32 i = 0; i < 2 * sizeof(frame); i++) {
		const u32 len = i / 2;

		rig_enter(&rig, i % 2 ? tagged : frame, len, ROOM, 0);
		assert_int_not_equal(CALL(&rig, get_hash_recalc, CONTEXT), 0);
		assert_int_equal(CALL(&rig, skb_ecn_set_ce, CONTEXT), 0);
		assert_int_equal(CALL(&rig, skb_load_bytes, CONTEXT, 10, ADDRESS(buffer), 8),
				 len < 18 ? -EFAULT : 0);
		assert_int_equal(run_legacy_load(rig.instance, 12, 2) < 0, len < 14);
		CALL(&rig, skb_vlan_pop, CONTEXT);
		CALL(&rig, skb_adjust_room, CONTEXT, 4, BPF_ADJ_ROOM_NET);
		CALL(&rig, skb_change_proto, CONTEXT, htons(0x86dd));
		CALL(&rig, skb_change_proto, CONTEXT, htons(0x0800));
		CALL(&rig, skb_vlan_push, CONTEXT, 0, 1);
		CALL(&rig, clone_redirect, CONTEXT, 1);
		run_leave(rig.instance, TC_ACT_OK);
		assert_ptr_equal(rig.packet.data - rig.packet.headroom, rig.buffer);
		assert_int_equal(rig.packet.headroom + rig.packet.len, rig.buffer_size);
	}
}

static void a_pushed_tag_leaves_in_the_frame_and_its_clones(void **state UNUSED)
{
	u8 tagged[sizeof(frame) + 4];

	memcpy(mempcpy(mempcpy(tagged, frame, 12), (u8[]){ 0x81, 0, 0, 42 }, 4), frame + 12,
	       sizeof(frame) - 12);
	start(KELP_TYPE_TC);
	assert_int_equal(CALL(&rig, skb_vlan_push, CONTEXT, htons(0x8100), 42), 0);
	assert_int_equal(rig.packet.len, sizeof(frame));
	assert_int_equal(CALL(&rig, skb_change_head, CONTEXT, ROOM - 3), -ENOMEM);
	assert_int_equal(CALL(&rig, clone_redirect, CONTEXT, 7, 2), -EINVAL);
	assert_int_equal(CALL(&rig, clone_redirect, CONTEXT, 7), 0);
	assert_int_equal(take_event(EVENT_CLONE, tagged, sizeof(tagged))->source, 7);
	run_leave(rig.instance, TC_ACT_OK);
	assert_int_equal(rig.packet.len, sizeof(tagged));
	assert_memory_equal(rig.packet.data, tagged, sizeof(tagged));
}

static void congestion_is_marked_behind_a_tag(void **state UNUSED)
{
	const u8 tagged[38] = { [12] = 0x81, 0, 0, 5, 0x08, 0, 0x45, 2, [28] = 0x12, 0x34 };

	start(KELP_TYPE_TC);
	rig_enter(&rig, tagged, sizeof(tagged), 0, 0);
	assert_int_equal(CALL(&rig, skb_ecn_set_ce, CONTEXT), 1);
	assert_memory_equal(rig.packet.data, tagged, 19);
	assert_int_equal(rig.packet.data[19], 3);
	assert_int_equal(rig.packet.data[29], 0x33);
}

static s64 hash_of(u8 source, u8 destination, u8 source_port, u8 destination_port)
{
	u8 bytes[sizeof(frame)];

	memcpy(bytes, frame, sizeof(frame));
	memcpy(bytes + 29, (u8[]){ source, 10, 0, 0, destination, 0, source_port, 0 }, 8);
	bytes[37] = destination_port;
	rig_enter(&rig, bytes, sizeof(bytes), 0, 0);
	return CALL(&rig, get_hash_recalc, CONTEXT);
}

static void the_flow_hash_is_the_same_in_both_directions(void **state UNUSED)
{
	start(KELP_TYPE_TC);
	assert_int_equal(hash_of(1, 2, 3, 4), hash_of(2, 1, 4, 3));
	assert_int_not_equal(hash_of(1, 2, 3, 4), hash_of(1, 2, 4, 3));
	assert_int_not_equal(hash_of(1, 2, 3, 4), hash_of(1, 5, 3, 4));
}

static void a_redirect_names_its_target(void **state UNUSED)
{
	start(KELP_TYPE_XDP);
	map_host_update(rig.instance->maps[DEVICES], KEY(1), KEY(9), BPF_ANY);
	map_host_update(rig.instance->maps[CPUS], KEY(2), KEY(192), BPF_ANY);
	assert_int_equal(CALL(&rig, redirect_map, MAP(DEVICES), 0, XDP_PASS), XDP_PASS);
	assert_int_equal(rig.instance->counters.missed_redirects, 1);
	assert_int_equal(CALL(&rig, redirect_map, MAP(DEVICES), 1), XDP_REDIRECT);
	run_leave(rig.instance, XDP_PASS);
	assert_int_equal(rig.packet.redirect, 0);
	run_leave(rig.instance, XDP_REDIRECT);
	assert_int_equal(rig.packet.redirect, 9);
	run_leave(rig.instance, CALL(&rig, redirect_map, MAP(CPUS), 2));
	assert_int_equal(rig.packet.redirect, 2);
	run_leave(rig.instance, CALL(&rig, redirect_map, MAP(DEVICES), 0, BPF_F_BROADCAST));
	assert_int_equal(rig.packet.redirect, KELP_REDIRECT_ALL);
	run_leave(rig.instance, CALL(&rig, redirect, 5));
	assert_int_equal(rig.packet.redirect, 5);
}

static void events_come_in_order_with_their_packet(void **state UNUSED)
{
	const struct event *event;

	start(KELP_TYPE_XDP);
	assert_int_equal(CALL(&rig, ringbuf_output, MAP(RING), ADDRESS("one"), 3), 0);
	rig_enter(&rig, frame, sizeof(frame), 0, 0);
	assert_int_equal(CALL(&rig, perf_event_output, CONTEXT, MAP(PERF),
			      2ULL << 32 | BPF_F_CURRENT_CPU, ADDRESS("two"), 3),
			 0);
	assert_int_equal(CALL(&rig, perf_event_output, CONTEXT, MAP(PERF), 61ULL << 32), -EFAULT);
	assert_int_equal(CALL(&rig, perf_event_output, CONTEXT, MAP(PERF), 1), -E2BIG);
	assert_int_equal(CALL(&rig, perf_event_output, CONTEXT, MAP(PERF), BIT(63)), -EINVAL);
	assert_int_equal(take_event(EVENT_RING, "one", 3)->packet, 0);
	event = take_event(EVENT_PERF, "two\2\0", 5);
	assert_int_equal(event->source, PERF);
	assert_int_equal(event->packet, 1);
	assert_int_equal(event->packet_size, 2);
	assert_int_equal(event->time_ns, rig.packet.time_ns);
	assert_null(events_peek(&rig.instance->events));
}

static void a_ring_fills_within_a_packet_and_drains_between(void **state UNUSED)
{
	u8 *first, *second;

	start(KELP_TYPE_XDP);
	first = as_pointer(CALL(&rig, ringbuf_reserve, MAP(RING), 2000));
	second = as_pointer(CALL(&rig, ringbuf_reserve, MAP(RING), 2000));
	assert_int_equal(CALL(&rig, ringbuf_reserve, MAP(RING), 72), 0);
	assert_int_equal(CALL(&rig, ringbuf_query, MAP(RING), BPF_RB_AVAIL_DATA), 4016);
	assert_int_equal(rig.instance->maps[RING]->lost_events, 1);
	memset(first, 1, 2000);
	memset(second, 2, 2000);
	CALL(&rig, ringbuf_discard, ADDRESS(first));
	CALL(&rig, ringbuf_submit, ADDRESS(second));
	take_event(EVENT_RING, second, 2000);
	assert_null(events_peek(&rig.instance->events));
	rig_enter(&rig, frame, sizeof(frame), 0, 0);
	assert_memory_equal(as_pointer(CALL(&rig, ringbuf_reserve, MAP(RING), 4080)), zeros, ROOM);
}

static void the_queue_keeps_its_order_and_has_a_limit(void **state UNUSED)
{
	struct event_queue queue = { 0 };
	u64 next = 0;

	for (u64 number = 0; number < 100000; number++) {
		events_push(&queue, 1, number % 50)->packet = number;
		if (number % 3) {
			assert_int_equal(events_peek(&queue)->packet, next++);
			events_pop(&queue);
		}
	}
	assert_null(events_push(&queue, 1, MAX_EVENT_BYTES - 4096));
	assert_non_null(events_push(&queue, 2, MAX_EVENT_BYTES - 4096));
	events_release(&queue);
}

static void check_print(const char *expected, const char *format, u64 a, u64 b, u64 c)
{
	static u16 string_limits[] = { 3, 100, 100 };
	static const struct call_facts call = { .string_limits = string_limits };
	const u64 length =
		helper_function(helper_with_pointers(helper_by_id(BPF_FUNC_trace_printk)))(
			ADDRESS(format), ADDRESS(&call), a, b, c, rig.instance);

	assert_int_equal(length, expected ? strlen(expected) : (u64)-EINVAL);
	if (expected)
		take_event(EVENT_PRINT, expected, length);
}

static void printk_has_the_kernels_conversions(void **state UNUSED)
{
	static const u8 address[16] = { 10, 1, 2, 3, [15] = 0xff };
	const u64 values[4] = { 1, 2, 3, 4 };

	start(KELP_TYPE_XDP);
	check_print("-1 4294967295 ffffffffffffffff\n", "%d %u %llx\n", -1, -1, -1);
	check_print("-0042|7  |  +5%", "%05i|%-3lu|%+4d%%", -42, 7, 5);
	check_print("k AB   hi", "%c %X %4s", 'k', 0xab, ADDRESS("hi"));
	check_print("10.1.2.3 010.001.002.003", "%pI4 %pi4", ADDRESS(address), ADDRESS(address), 0);
	check_print("0a01:0203:0000:0000:0000:0000:0000:00ff", "%pI6", ADDRESS(address), 0, 0);
	check_print("0a01:0203:0000:0000:0000:0000:0000:00ff.", "%pI6c.", ADDRESS(address), 0, 0);
	check_print("10.1.2.3|10.1.2.3|hi", "%pI4h|%20pI4|%8pks", ADDRESS(address),
		    ADDRESS(address), ADDRESS("hi"));
	check_print("0000000000000005|   5|0005", "%pxyz|%4px|%04px", 5, 5, 5);
	check_print("0x5|  0x5|0x5", "%ps|%5pSR|%5pB", 5, 5, 5);
	check_print("cut cutlery []", "%s %s [%s]", ADDRESS("cutlery"), ADDRESS("cutlery"), 0);
	check_print(NULL, "%d %d %d %d", 0, 0, 0);
	check_print(NULL, "%n", 0, 0, 0);
	check_print(NULL, "\033[2J", 0, 0, 0);
	check_print(NULL, "100%", 0, 0, 0);
	assert_int_equal(CALL(&rig, trace_printk, ADDRESS("open"), 4), -EINVAL);
	assert_int_equal(CALL(&rig, trace_printk, ADDRESS("[%s] %pI4"), 10, 1, 1), 10);
	take_event(EVENT_PRINT, "[] 0.0.0.0", 10);
	assert_int_equal(CALL(&rig, trace_vprintk, ADDRESS("%d%d%d%d"), 9, ADDRESS(values), 32), 4);
	take_event(EVENT_PRINT, "1234", 4);
	assert_int_equal(CALL(&rig, trace_vprintk, ADDRESS("%d"), 3, ADDRESS(values), 4), -EINVAL);
	assert_int_equal(CALL(&rig, trace_printk, ADDRESS("%5000d"), 7, 1), 5000);
	assert_int_equal(events_peek(&rig.instance->events)->size, 1023);
}

static s64 route(struct bpf_fib_lookup *query, const char *destination, u16 length)
{
	*query = (struct bpf_fib_lookup){ .family = strchr(destination, ':') ? AF_INET6 : AF_INET,
					  .tot_len = length };
	inet_pton(query->family, destination, query->ipv6_dst);
	return CALL(&rig, fib_lookup, CONTEXT, ADDRESS(query), sizeof(*query));
}

static void routes_come_from_the_table(void **state UNUSED)
{
	const struct kelp_route gateway = { .ifindex = 3,
					    .mtu = 1400,
					    .metric = 7,
					    .gateway = { 192, 0, 2, 1 },
					    .smac = { 2, 1 },
					    .dmac = { 2, 2 } };
	struct bpf_fib_lookup query;

	start(KELP_TYPE_XDP);
	assert_int_equal(route(&query, "10.1.1.1", 0), BPF_FIB_LKUP_RET_NOT_FWDED);
	fill_table(KELP_ROUTES4, (u8[8]){ 8, [4] = 10 }, &gateway);
	fill_table(KELP_ROUTES4, (u8[8]){ 16, [4] = 10, 9 },
		   &(struct kelp_route){ .result = BPF_FIB_LKUP_RET_BLACKHOLE });
	fill_table(KELP_ROUTES6, (u8[20]){ 0 }, &(struct kelp_route){ .ifindex = 4 });
	assert_int_equal(route(&query, "10.1.1.1", 1400), BPF_FIB_LKUP_RET_SUCCESS);
	assert_int_equal(query.ifindex, 3);
	assert_int_equal(query.rt_metric, 7);
	assert_memory_equal(&query.ipv4_dst, gateway.gateway, 4);
	assert_memory_equal(query.smac, gateway.smac, 6);
	assert_memory_equal(query.dmac, gateway.dmac, 6);
	assert_int_equal(route(&query, "10.1.1.1", 1401), BPF_FIB_LKUP_RET_FRAG_NEEDED);
	assert_int_equal(query.mtu_result, 1400);
	assert_int_equal(route(&query, "10.9.1.1", 0), BPF_FIB_LKUP_RET_BLACKHOLE);
	assert_int_equal(route(&query, "11.0.0.1", 0), BPF_FIB_LKUP_RET_NOT_FWDED);
	assert_int_equal(route(&query, "2001:db8::1", 0), BPF_FIB_LKUP_RET_NO_NEIGH);
	assert_int_equal(query.ifindex, 4);
	assert_int_equal(route(&query, "fe80::1", 0), BPF_FIB_LKUP_RET_NOT_FWDED);
	assert_int_equal(rig.instance->counters.unanswered_routes, 1);
}

static void tunnels_come_from_the_table_and_leave_as_events(void **state UNUSED)
{
	const struct kelp_tunnel tunnel = {
		.id = 42, .remote = { 10, 0, 0, 9 }, .ttl = 5, .options_len = 4, .options = "opts"
	};
	struct bpf_tunnel_key key;
	char options[8];

	start(KELP_TYPE_TC);
	assert_int_equal(CALL(&rig, skb_get_tunnel_key, CONTEXT, ADDRESS(&key), sizeof(key)),
			 -EINVAL);
	assert_int_equal(rig.instance->counters.unanswered_tunnels, 1);
	fill_table(KELP_TUNNELS, KEY(1), &tunnel);
	assert_int_equal(CALL(&rig, skb_get_tunnel_key, CONTEXT, ADDRESS(&key), sizeof(key)), 0);
	assert_int_equal(key.remote_ipv4, 0x0a000009);
	assert_int_equal(CALL(&rig, skb_get_tunnel_opt, CONTEXT, ADDRESS(options), 8), 4);
	assert_memory_equal(options, "opts\0\0\0", 8);
	assert_int_equal(CALL(&rig, skb_set_tunnel_key, CONTEXT, ADDRESS(&key), sizeof(key)), 0);
	assert_int_equal(CALL(&rig, skb_set_tunnel_opt, CONTEXT, ADDRESS(options), 4), 0);
	run_leave(rig.instance, TC_ACT_OK);
	take_event(EVENT_TUNNEL, &tunnel, sizeof(tunnel));
}

static void cgroups_come_from_the_table(void **state UNUSED)
{
	static const s64 answers[] = { 1, 0, -EAGAIN, -E2BIG };

	start(KELP_TYPE_TC);
	assert_int_equal(CALL(&rig, skb_under_cgroup, CONTEXT, MAP(CGROUPS), 0), -ENOENT);
	assert_int_equal(rig.instance->counters.unanswered_cgroups, 1);
	fill_table(KELP_CGROUPS, KEY(1), &(struct kelp_cgroup){ 77, { 1, 20, 300 } });
	fill_table("cgroups", KEY(0), KEY(20));
	fill_table("cgroups", KEY(1), KEY(21));
	for (u32 i = 0; i < ARRAY_SIZE(answers); i++)
		assert_int_equal(CALL(&rig, skb_under_cgroup, CONTEXT, MAP(CGROUPS), i),
				 answers[i]);
	assert_int_equal(CALL(&rig, skb_cgroup_id, CONTEXT), 300);
	assert_int_equal(CALL(&rig, skb_ancestor_cgroup_id, CONTEXT, 1), 20);
	assert_int_equal(CALL(&rig, skb_ancestor_cgroup_id, CONTEXT, -1), 0);
	assert_int_equal(CALL(&rig, get_cgroup_classid, CONTEXT), 77);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, close_rig)
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_declared_helper_has_a_body),
		TEST(time_is_the_packets_and_chance_follows_the_seed),
		TEST(an_xdp_frame_grows_to_its_room_and_no_further),
		TEST(metadata_comes_in_whole_words_up_to_a_limit),
		TEST(a_socket_buffer_describes_its_frame),
		TEST(a_jumbo_frame_can_shed_more_than_its_room_can_record),
		TEST(no_helper_overruns_a_short_socket_buffer),
		TEST(a_pushed_tag_leaves_in_the_frame_and_its_clones),
		TEST(congestion_is_marked_behind_a_tag),
		TEST(the_flow_hash_is_the_same_in_both_directions),
		TEST(a_redirect_names_its_target),
		TEST(events_come_in_order_with_their_packet),
		TEST(a_ring_fills_within_a_packet_and_drains_between),
		cmocka_unit_test(the_queue_keeps_its_order_and_has_a_limit),
		TEST(printk_has_the_kernels_conversions),
		TEST(routes_come_from_the_table),
		TEST(tunnels_come_from_the_table_and_leave_as_events),
		TEST(cgroups_come_from_the_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
