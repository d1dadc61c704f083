/* Helpers and map operations at their edges, in the kernel and in both engines. */
#include <arpa/inet.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <sys/utsname.h>

#include "tests/progs/calls/script.h"
#include "tests/support/compare.h"
#include "tests/support/test.h"

#define STEP(name, ...)             \
	{                           \
		BPF_FUNC_##name,    \
		{                   \
			__VA_ARGS__ \
		}                   \
	}
#define RUN(...) run_steps((struct step[SCRIPT_STEPS]){ __VA_ARGS__ })

/* Runs the next statement with @name set to each of the values. */
#define EACH(name, ...)                                                                    \
	for (s64 name##_all[] = { __VA_ARGS__ }, name##_at = 0, name;                      \
	     name##_at < (s64)ARRAY_SIZE(name##_all) && (name = name##_all[name##_at], 1); \
	     name##_at++)

/* The loopback interface of a test run has the address zero. */
#define ADDRESSES 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 1
#define IPV4(tos) \
	0x08, 0, 0x45, tos, 0, 66, 0, 1, 0, 0, 64, 17, 0x66, 0xa8, 10, 0, 0, 1, 10, 0, 0, 2
#define UDP 0x30, 0x39, 0, 53, 0, 46, 0, 0, 0xff, 0xff, 1, 2, 3, 4, 5, 6, 7, 8, 9

enum { FRAME_LEN = 80 };

static const u8 frames[][FRAME_LEN] = {
	{ ADDRESSES, IPV4(1), UDP },
	{ ADDRESSES, 0x86, 0xdd, 0x60, 0x20, 0, 0, 0, 26, 17, 64, 0x20, 1, [54] = UDP },
	{ ADDRESSES, 0x81, 0, 0x20, 5, IPV4(2), UDP },
	{ ADDRESSES, 0x88, 0xa8, 0, 7, 0x81, 0, 0, 5, IPV4(3), UDP },
	{ ADDRESSES, 0x08, 0x06, 0, 1 },
	{ 1, 0x80, 0xc2, 0, 0, 0, 2, 0, 0, 0, 0, 1, 0, 38, 0x42, 0x42, 3 },
};

static struct comparison comparison;
static struct script script; /* as the last run left it */
static u8 buffer[SCRIPT_BYTES];
static u32 frame_count;
static u64 successes, failures;

/* csum_diff and the trie's errors changed in 6.13. */
static void require_recent_kernel(void)
{
	struct utsname system;
	char *minor;
	long major;

	uname(&system);
	major = strtol(system.release, &minor, 10);
	if (major * 1000 + strtol(minor + 1, NULL, 10) < 6013)
		skip_because("helpers are compared with Linux 6.13 or later");
}

static void start(const char *program, u32 frames_used)
{
	require_recent_kernel();
	compare_open(&comparison, TEST_PROG("calls/helpers"),
		     &(struct kelp_options){ .program = program });
	for (u32 i = 0; i < SCRIPT_BYTES; i++)
		buffer[i] = 37 * i + 200;
	frame_count = frames_used;
	successes = failures = 0;
}

/* A test that saw only errors, or none, would prove little. */
static void finish(void)
{
	assert_true(successes && failures);
	compare_maps(&comparison);
	compare_close(&comparison);
}

static void name_case(const struct step *steps, u32 frame)
{
	static char name[512];
	int used = snprintf(name, sizeof(name), "frame %u", frame);

	for (const struct step *step = steps; step < steps + SCRIPT_STEPS && step->helper; step++)
		used += snprintf(name + used, sizeof(name) - used,
				 ", helper %llu (%lld, %lld, %lld, %lld)", step->helper,
				 step->args[0], step->args[1], step->args[2], step->args[3]);
	comparison.case_name = name;
}

static void run_steps(const struct step *steps)
{
	const u32 zero = 0;

	for (u32 i = 0; i < frame_count; i++) {
		script = (struct script){ 0 };
		memcpy(script.steps, steps, sizeof(script.steps));
		memcpy(script.buffer, buffer, sizeof(buffer));
		name_case(steps, i);
		assert_int_equal(compare_update(&comparison, ".bss", &zero, &script, 0), 0);
		compare_run(&comparison, &(struct frame){ frames[i], FRAME_LEN, 1234, 0 }, 1);
		assert_int_equal(compare_lookup(&comparison, ".bss", &zero, &script), 0);
		successes += script.results[0] >= 0;
		failures += script.results[0] < 0;
	}
}

static void xdp_frames_resize(void **state UNUSED)
{
	start("xdp_helpers", 1);
	EACH(first, INT32_MIN, -217, -216, -20, 0, 14, 66, 67, INT32_MAX, BIT(32) + 4)
		EACH(second, -200, -14, 0, 53)
			RUN(STEP(xdp_adjust_head, first), STEP(xdp_adjust_head, second),
			    STEP(xdp_get_buff_len, 0));
	EACH(first, INT32_MIN, -67, -66, -1, 0, 1000, 100000)
		EACH(second, -30, 40)
			RUN(STEP(xdp_adjust_tail, first), STEP(xdp_adjust_tail, second));
	finish();
}

static void xdp_bytes_and_sums(void **state UNUSED)
{
	start("xdp_helpers", 1);
	EACH(offset, 0, 15, 16, 79, 80, 0xffff, 0x10000, -1)
		EACH(size, 1, 64) {
			RUN(STEP(xdp_store_bytes, offset, size));
			/* A failed load clears the buffer in kelp, but not in the kernel. */
			if (script.results[0] == 0)
				RUN(STEP(xdp_load_bytes, offset, size));
		}
	EACH(fill, -1, 0, 0xff) {
		if (fill >= 0)
			memset(buffer, fill, sizeof(buffer));
		EACH(from, 0, 3, 4, 20)
			EACH(to, 0, 2, 4, 28, 31)
				EACH(seed, 0, 1, 0xffff, 0x12345678, UINT32_MAX)
					RUN(STEP(csum_diff, from, to, seed));
	}
	memset(buffer, 0, sizeof(buffer));
	EACH(offset, 80, 0x10000)
		RUN(STEP(xdp_load_bytes, offset, 8));
	finish();
}

static void xdp_redirects_and_rings(void **state UNUSED)
{
	static const char *const formats[] = { "%d|%5u|%llx", "%+04i%%%-7lX", "%c%s.",	"%d %pI6",
					       "%hd",	      "%d %d %d %d",  "%",	"\1",
					       "%sx",	      "%px",	      "%pI6c|", "%pi6c|",
					       "%20pI4h|",    "%pxyz|",	      "%d%4px", "%d%pS",
					       "%d%9pB",      "%8pks|" };
	const u32 one = 1, zero = 0;
	u32 value;

	start("xdp_helpers", 1);
	EACH(key, 0, 1, 2, 3)
		EACH(mode, KELP_UPDATE_NEW, KELP_UPDATE_ANY) {
			compare_update(&comparison, "devices", &key, key == 2 ? &zero : &one, mode);
			compare_lookup(&comparison, "devices", &key, &value);
			compare_update(&comparison, "device_hash", &key, key ? &one : &zero, mode);
		}
	EACH(key, 0, 0, 3) {
		compare_delete(&comparison, "devices", &key);
		compare_delete(&comparison, "device_hash", &key);
	}
	EACH(key, 0, 1, 2, 3)
		EACH(flags, 0, XDP_TX, 4, BPF_F_BROADCAST, BPF_F_EXCLUDE_INGRESS, 32)
			RUN(STEP(redirect_map, key, flags), STEP(redirect, key, flags));
	EACH(flags, 0, BPF_RB_FORCE_WAKEUP, 4)
		RUN(STEP(ringbuf_output, 13, flags), STEP(ringbuf_query, BPF_RB_PROD_POS),
		    STEP(ringbuf_query, BPF_RB_RING_SIZE), STEP(ringbuf_query, 99));
	RUN(STEP(fib_lookup, 63), STEP(fib_lookup, 64, BIT(20)), STEP(fib_lookup, 64));
	for (u32 i = 0; i < ARRAY_SIZE(formats); i++) {
		memset(buffer, 0, sizeof(buffer));
		memcpy(buffer, formats[i], strlen(formats[i]));
		memcpy(buffer + 40, (s64[]){ -42, 0, 1LL << 40 }, 24);
		RUN(STEP(trace_vprintk, 24), STEP(trace_vprintk, 0));
	}
	finish();
}

static void socket_buffer_bytes(void **state UNUSED)
{
	start("tc_helpers", ARRAY_SIZE(frames));
	EACH(offset, 0, 2, 3, 16, 17, 79, 80, 0x10000, INT32_MAX, -1)
		EACH(size, 1, 64)
			EACH(mode, 0, 1, 4)
				RUN(STEP(skb_store_bytes, offset, size, mode),
				    STEP(skb_load_bytes, offset, size),
				    STEP(skb_load_bytes_relative, offset, size, mode),
				    STEP(skb_pull_data, offset));
	EACH(offset, 0, 78, 79, -1, SKF_NET_OFF, SKF_NET_OFF + 64, SKF_NET_OFF + 65,
	     SKF_LL_OFF + 12, SKF_LL_OFF - 1, BIT(32) + 12)
		RUN({ STEP_LEGACY_LOAD, { offset } });
	/* Given a tag in the frame, the kernel marks the tag and not the IP header. */
	frame_count = 2;
	RUN(STEP(skb_ecn_set_ce, 0), STEP(skb_ecn_set_ce, 0));
	EACH(tos, 0, 1, 2, 3) {
		buffer[0] = tos | tos << 4;
		RUN(STEP(skb_store_bytes, 15, 1), STEP(skb_ecn_set_ce, 0));
	}
	finish();
}

static void socket_buffer_fields(void **state UNUSED)
{
	start("tc_helpers", ARRAY_SIZE(frames));
	EACH(value, 0, 1, 2, 3, 4) {
		RUN(STEP(skb_change_type, value), STEP(skb_set_tstamp, 99, value),
		    STEP(skb_set_tstamp, 0, value), STEP(csum_update, value));
		RUN(STEP(redirect, 1, value), STEP(redirect_peer, 1, value << 8));
		RUN(STEP(set_hash, value), STEP(get_hash_recalc, 0),
		    STEP(skb_store_bytes, 0, 1, value), STEP(set_hash_invalid, 0));
		RUN(STEP(csum_level, BPF_CSUM_LEVEL_INC), STEP(csum_level, value),
		    STEP(csum_level, BPF_CSUM_LEVEL_QUERY));
	}
	finish();
}

static void socket_buffers_resize(void **state UNUSED)
{
	const s64 ipv4 = BPF_F_ADJ_ROOM_ENCAP_L3_IPV4, ipv6 = BPF_F_ADJ_ROOM_ENCAP_L3_IPV6;
	const s64 udp = BPF_F_ADJ_ROOM_ENCAP_L4_UDP, ethernet = BPF_F_ADJ_ROOM_ENCAP_L2_ETH;

	start("tc_helpers", ARRAY_SIZE(frames));
	EACH(size, 0, 13, 14, 60, 81, 200, 16065, -1)
		EACH(flags, 0, 1) {
			RUN(STEP(skb_change_tail, size, flags), STEP(skb_change_tail, 90));
			RUN(STEP(skb_change_head, size, flags),
			    STEP(skb_load_bytes_relative, 0, 8, 1));
		}
	EACH(first, 0x0800, 0x86dd, 0x0806)
		EACH(second, 0x0800, 0x86dd)
			RUN(STEP(set_hash, 1), STEP(skb_change_proto, htons(first)),
			    STEP(skb_change_proto, htons(second)), STEP(skb_change_proto, 0, 1));
	EACH(change, -4096, -47, -46, -27, -26, -8, 0, 8, 50, 4096)
		EACH(mode, BPF_ADJ_ROOM_NET, BPF_ADJ_ROOM_MAC, 2)
			EACH(flags, 0, 1, ipv4, ipv6 | udp, ipv4 | ipv6, ipv4 | ethernet,
			     ipv4 | ethernet | BPF_F_ADJ_ROOM_ENCAP_L2(14), BIT(7), BIT(8), BIT(40))
				RUN(STEP(skb_adjust_room, change, mode, flags),
				    STEP(skb_adjust_room, 20, BPF_ADJ_ROOM_MAC, ipv4),
				    STEP(skb_change_tail, 150));
	finish();
}

static void vlan_tags(void **state UNUSED)
{
	start("tc_helpers", ARRAY_SIZE(frames));
	/* Every order of four pushes and pops. */
	for (u32 pushes = 0; pushes < BIT(SCRIPT_STEPS); pushes++) {
		struct step steps[SCRIPT_STEPS];

		for (u32 i = 0; i < SCRIPT_STEPS; i++)
			steps[i] = pushes & BIT(i) ? (struct step)STEP(skb_vlan_push,
								       htons(i % 2 ? 0x88a8 : 1),
								       0x3100 + i) :
						     (struct step)STEP(skb_vlan_pop, 0);
		run_steps(steps);
	}
	RUN(STEP(skb_change_proto, htons(0x86dd)), STEP(skb_change_tail, 16),
	    STEP(skb_vlan_pop, 0));
	finish();
}

/* Bytes 40 to 43 of the first frame are both of one's complement's zeros. */
static void checksums(void **state UNUSED)
{
	const s64 optional = BPF_F_MARK_MANGLED_0;

	start("tc_helpers", 1);
	EACH(offset, 24, 40, 42, 25, 80)
		EACH(from, 0, 0xa866, 0xffff, UINT32_MAX, BIT(32))
			EACH(to, 0, 0x5799, 0xffff, 0x12345678, UINT32_MAX)
				EACH(size, 0, 2, 3, 4) {
					RUN(STEP(l3_csum_replace, offset, from, to, size));
					EACH(flags, BPF_F_PSEUDO_HDR, optional,
					     optional | BPF_F_MARK_ENFORCE, BIT(12))
						RUN(STEP(l4_csum_replace, offset, from, to,
							 size | flags));
				}
	finish();
}

static void tunnel_keys(void **state UNUSED)
{
	struct bpf_tunnel_key key = { .tunnel_id = 7,
				      .remote_ipv6 = { 1, 2, 3, 4 },
				      .tunnel_ttl = 9,
				      .local_ipv6 = { 5, 6, 7, 8 } };

	start("tc_helpers", 1);
	RUN(STEP(skb_set_tunnel_opt, 4), STEP(skb_get_tunnel_key, sizeof(key)),
	    STEP(skb_get_tunnel_opt, 4));
	EACH(label, 0, 0x123456)
		EACH(size, 8, 22, 24, 28, 30, sizeof(key))
			EACH(set, 0, BPF_F_TUNINFO_IPV6, BIT(10))
				EACH(get, 0, BPF_F_TUNINFO_IPV6) {
					key.tunnel_label = label;
					memcpy(buffer, &key, sizeof(key));
					RUN(STEP(skb_set_tunnel_key, size, set),
					    STEP(skb_get_tunnel_key, size, get));
					RUN(STEP(skb_set_tunnel_key, size, set),
					    STEP(skb_set_tunnel_opt, size),
					    STEP(skb_get_tunnel_opt, 24));
				}
	finish();
}

/* Keys 8, 9, 32 and 33 are prefix lengths to a trie, and the upper half is its address. */
static void keyed_maps(void **state UNUSED)
{
	s64 value = 100;

	start("map_helpers", 1);
	EACH(kind, BPF_MAP_TYPE_ARRAY, BPF_MAP_TYPE_PERCPU_ARRAY, BPF_MAP_TYPE_HASH,
	     BPF_MAP_TYPE_PERCPU_HASH, BPF_MAP_TYPE_LRU_HASH, BPF_MAP_TYPE_LPM_TRIE)
		EACH(flags, BPF_EXIST, BPF_NOEXIST, BPF_NOEXIST, BPF_ANY, 3)
			EACH(key, 2, 8 | 10LL << 32, 33, 0, 9 | 10LL << 32, 32 | 0x10aLL << 32) {
				RUN(STEP(map_update_elem, kind, key, value++, flags));
				RUN(STEP(map_lookup_elem, kind, key));
				if (kind != BPF_MAP_TYPE_LPM_TRIE)
					RUN({ STEP_UPDATE_THEN_READ,
					      { kind, key, value++, BPF_EXIST } });
				if (value % 5 == 0)
					RUN(STEP(map_delete_elem, kind, key));
			}
	finish();
}

static void queues_and_stacks(void **state UNUSED)
{
	s64 value = 100;

	start("map_helpers", 1);
	EACH(kind, BPF_MAP_TYPE_QUEUE, BPF_MAP_TYPE_STACK) {
		EACH(flags, BPF_NOEXIST, BPF_ANY, BPF_ANY, BPF_ANY, BPF_EXIST, BPF_F_LOCK) {
			RUN(STEP(map_peek_elem, kind));
			RUN(STEP(map_push_elem, kind, 0, value++, flags));
		}
		for (u32 i = 0; i < 3; i++)
			RUN(STEP(map_pop_elem, kind));
	}
	finish();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(xdp_frames_resize),
		cmocka_unit_test(xdp_bytes_and_sums),
		cmocka_unit_test(xdp_redirects_and_rings),
		cmocka_unit_test(socket_buffer_bytes),
		cmocka_unit_test(socket_buffer_fields),
		cmocka_unit_test(socket_buffers_resize),
		cmocka_unit_test(vlan_tags),
		cmocka_unit_test(checksums),
		cmocka_unit_test(tunnel_keys),
		cmocka_unit_test(keyed_maps),
		cmocka_unit_test(queues_and_stacks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
