/*
 * The numbers that a compiled host has built in, which are the same on both targets.
 *
 * A row here never changes, except that a new member takes its room from a reserved one.
 */
#include "kelp.h"
#include "kelp_tables.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

struct pin {
	const char *name, *property;
	size_t actual, pinned;
};

/* clang-format off */
#define VALUE(name, value) { #name, "value", name, value }
#define TYPE(type, size, alignment) \
	{ #type, "size", sizeof(type), size }, \
	{ #type, "alignment", _Alignof(type), alignment }
#define MEMBER(type, member, offset, size) \
	{ #type "." #member, "offset", offsetof(type, member), offset }, \
	{ #type "." #member, "size", sizeof(__typeof__(((type *)0)->member)), size }
/* clang-format on */

static const struct pin pins[] = {
	VALUE(KELP_STATUS_OK, 0),
	VALUE(KELP_STATUS_OUT_OF_FUEL, 1),
	VALUE(KELP_STATUS_BAD_LENGTH, 2),
	VALUE(KELP_STATUS_WORKER_LOST, 3),
	VALUE(KELP_STATUS_HEAP_FULL, 4),
	VALUE(KELP_STATUS_NOT_RUN, 5),
	VALUE(KELP_STATUS_GUARD, 6),

	TYPE(struct kelp_packet, 48, 8),
	MEMBER(struct kelp_packet, data, 0, 8),
	MEMBER(struct kelp_packet, len, 8, 4),
	MEMBER(struct kelp_packet, wire_len, 12, 4),
	MEMBER(struct kelp_packet, time_ns, 16, 8),
	MEMBER(struct kelp_packet, headroom, 24, 2),
	MEMBER(struct kelp_packet, tailroom, 26, 2),
	MEMBER(struct kelp_packet, ingress, 28, 4),
	MEMBER(struct kelp_packet, redirect, 32, 4),
	MEMBER(struct kelp_packet, status, 36, 4),
	MEMBER(struct kelp_packet, reserved, 40, 8),

	VALUE(KELP_NO_WAIT, 0),
	VALUE(KELP_WAIT, 1),
	VALUE(KELP_READ_ONLY, 0),
	VALUE(KELP_READ_WRITE, 1),
	TYPE(struct kelp_batch, 32, 8),
	MEMBER(struct kelp_batch, packets, 0, 8),
	MEMBER(struct kelp_batch, count, 8, 8),
	MEMBER(struct kelp_batch, verdicts, 16, 8),
	MEMBER(struct kelp_batch, tag, 24, 8),

	TYPE(struct kelp_matches, 16, 8),
	MEMBER(struct kelp_matches, rules, 0, 8),
	MEMBER(struct kelp_matches, count, 8, 8),

	VALUE(KELP_TYPE_AUTO, 0),
	VALUE(KELP_TYPE_XDP, 1),
	VALUE(KELP_TYPE_TC, 2),
	VALUE(KELP_TYPE_SOCKET, 3),
	VALUE(KELP_TYPE_RAW, 4),
	VALUE(KELP_TYPE_CLASSIC, 5),

	VALUE(KELP_RECORDS_PCAP, 0),
	VALUE(KELP_RECORDS_PCAPNG, 1),
	VALUE(KELP_STRETCH_PICK_SNAPPED, 1),
	VALUE(KELP_STRETCH_COPY, 2),

	TYPE(struct kelp_stretch, 80, 8),
	MEMBER(struct kelp_stretch, fd, 0, 4),
	MEMBER(struct kelp_stretch, size, 4, 4),
	MEMBER(struct kelp_stretch, offset, 8, 8),
	MEMBER(struct kelp_stretch, records, 16, 4),
	MEMBER(struct kelp_stretch, snap_length, 20, 4),
	MEMBER(struct kelp_stretch, ns_per_tick, 24, 4),
	MEMBER(struct kelp_stretch, interfaces, 28, 4),
	MEMBER(struct kelp_stretch, ingress, 32, 4),
	MEMBER(struct kelp_stretch, quiet, 36, 4),
	MEMBER(struct kelp_stretch, flags, 40, 4),
	MEMBER(struct kelp_stretch, reserved, 44, 12),
	MEMBER(struct kelp_stretch, from_ns, 56, 8),
	MEMBER(struct kelp_stretch, to_ns, 64, 8),
	MEMBER(struct kelp_stretch, stop_ns, 72, 8),

	TYPE(struct kelp_pick, 24, 4),
	MEMBER(struct kelp_pick, offset, 0, 4),
	MEMBER(struct kelp_pick, size, 4, 4),
	MEMBER(struct kelp_pick, index, 8, 4),
	MEMBER(struct kelp_pick, verdict, 12, 4),
	MEMBER(struct kelp_pick, status, 16, 4),
	MEMBER(struct kelp_pick, redirect, 20, 4),

	TYPE(struct kelp_skimmed, 98384, 4),
	MEMBER(struct kelp_skimmed, size, 0, 4),
	MEMBER(struct kelp_skimmed, records, 4, 4),
	MEMBER(struct kelp_skimmed, packets, 8, 4),
	MEMBER(struct kelp_skimmed, pick_count, 12, 4),
	MEMBER(struct kelp_skimmed, counts, 16, 64),
	MEMBER(struct kelp_skimmed, picks, 80, 98304),

	VALUE(KELP_TARGET_HOST, 0),
	VALUE(KELP_TARGET_X86_64, 1),
	VALUE(KELP_TARGET_ARM64, 2),

	VALUE(KELP_IN_PROCESS, 1),
	VALUE(KELP_INTERPRET, 2),
	VALUE(KELP_NO_LANES, 4),
	VALUE(KELP_EXACT_LEN, 8),
	VALUE(KELP_EXPR_SWAPPED, 16),
	VALUE(KELP_CHECK_HEAP, 32),
	VALUE(KELP_NAME_CODE, 64),
	VALUE(KELP_NO_SPIN, 128),
	VALUE(KELP_PAUSE_FOR_EVENTS, 256),
	VALUE(KELP_CONTEXTS, 4096),
	VALUE(KELP_EXPR_SOCKET, 8192),
	VALUE(KELP_ONE_CORE, 32768),
	VALUE(KELP_COUNT_TRAFFIC, 65536),
	VALUE(KELP_SLICES, 1 << 17),
	VALUE(KELP_NO_FEEDBACK, 1 << 18),
	VALUE(KELP_COVER, 1 << 19),
	VALUE(KELP_LINUX, 1 << 21),
	VALUE(KELP_SHARE_MAPS, 16384),
	VALUE(KELP_EXPR_DEEP, 512),
	VALUE(KELP_EXPR_FILES, 1024),
	VALUE(KELP_GUARD, 2048),

	TYPE(struct kelp_setting, 24, 8),
	MEMBER(struct kelp_setting, name, 0, 8),
	MEMBER(struct kelp_setting, value, 8, 8),
	MEMBER(struct kelp_setting, size, 16, 8),

	VALUE(KELP_ARG_NONE, 0),
	VALUE(KELP_ARG_NUMBER, 1),
	VALUE(KELP_ARG_IN, 2),
	VALUE(KELP_ARG_OUT, 3),
	VALUE(KELP_ARG_SIZE, 4),

	TYPE(union kelp_arg, 8, 8),
	MEMBER(union kelp_arg, number, 0, 8),
	MEMBER(union kelp_arg, in, 0, 8),
	MEMBER(union kelp_arg, out, 0, 8),

	MEMBER(struct kelp_packet, context, 40, 8),
	TYPE(struct kelp_context, 64, 4),
	MEMBER(struct kelp_context, mark, 0, 4),
	MEMBER(struct kelp_context, priority, 4, 4),
	MEMBER(struct kelp_context, cb, 8, 20),
	MEMBER(struct kelp_context, hash, 28, 4),
	MEMBER(struct kelp_context, queue, 32, 4),
	MEMBER(struct kelp_context, vlan_proto, 36, 2),
	MEMBER(struct kelp_context, vlan_tci, 38, 2),
	MEMBER(struct kelp_context, meta_len, 40, 4),
	MEMBER(struct kelp_context, reserved, 44, 20),
	TYPE(struct kelp_helper, 32, 8),
	MEMBER(struct kelp_helper, name, 0, 8),
	MEMBER(struct kelp_helper, function, 8, 8),
	MEMBER(struct kelp_helper, context, 16, 8),
	MEMBER(struct kelp_helper, args, 24, 5),

	TYPE(struct kelp_options, 128, 8),
	MEMBER(struct kelp_options, flags, 0, 4),
	MEMBER(struct kelp_options, type, 4, 4),
	MEMBER(struct kelp_options, program, 8, 8),
	MEMBER(struct kelp_options, settings, 16, 8),
	MEMBER(struct kelp_options, setting_count, 24, 4),
	MEMBER(struct kelp_options, exact_len, 28, 4),
	MEMBER(struct kelp_options, fuel, 32, 8),
	MEMBER(struct kelp_options, seed, 40, 8),
	MEMBER(struct kelp_options, netmask, 48, 4),
	MEMBER(struct kelp_options, target, 52, 4),
	MEMBER(struct kelp_options, timeout_ms, 56, 4),
	MEMBER(struct kelp_options, heap_limit, 60, 4),
	MEMBER(struct kelp_options, flow_limit, 64, 4),
	MEMBER(struct kelp_options, flow_timeout_ms, 68, 4),
	MEMBER(struct kelp_options, spare, 72, 8),
	MEMBER(struct kelp_options, helpers, 80, 8),
	MEMBER(struct kelp_options, helper_count, 88, 4),
	MEMBER(struct kelp_options, btf_size, 92, 4),
	MEMBER(struct kelp_options, btf, 96, 8),
	MEMBER(struct kelp_options, interface, 104, 4),
	MEMBER(struct kelp_options, cpus, 108, 4),
	MEMBER(struct kelp_options, share_with, 112, 8),
	MEMBER(struct kelp_options, memory_limit_mb, 120, 4),
	MEMBER(struct kelp_options, reserved, 124, 4),

	VALUE(KELP_ERROR_NONE, 0),
	VALUE(KELP_ERROR_REFUSED, 1),
	VALUE(KELP_ERROR_INPUT, 2),
	VALUE(KELP_ERROR_UNSUPPORTED, 3),
	VALUE(KELP_ERROR_SYSTEM, 4),

	TYPE(struct kelp_error, 4096, 8),
	MEMBER(struct kelp_error, code, 0, 4),
	MEMBER(struct kelp_error, kind, 4, 4),
	MEMBER(struct kelp_error, reserved, 8, 24),
	MEMBER(struct kelp_error, message, 32, 4064),

	VALUE(KELP_FORMAT_AUTO, 0),
	VALUE(KELP_FORMAT_ELF, 1),
	VALUE(KELP_FORMAT_ASSEMBLY, 2),
	VALUE(KELP_FORMAT_INSTRUCTIONS, 3),
	VALUE(KELP_FORMAT_EXPRESSION, 4),
	VALUE(KELP_FORMAT_CLASSIC, 5),
	VALUE(KELP_FORMAT_CLASSIC_TEXT, 6),
	VALUE(KELP_FORMAT_COMPILED, 7),

	TYPE(struct kelp_source, 48, 8),
	MEMBER(struct kelp_source, name, 0, 8),
	MEMBER(struct kelp_source, bytes, 8, 8),
	MEMBER(struct kelp_source, size, 16, 8),
	MEMBER(struct kelp_source, format, 24, 4),
	MEMBER(struct kelp_source, dlt, 28, 4),
	MEMBER(struct kelp_source, reserved, 32, 16),

	TYPE(struct kelp_buffer, 16, 8),
	MEMBER(struct kelp_buffer, data, 0, 8),
	MEMBER(struct kelp_buffer, size, 8, 8),

	VALUE(KELP_INFO_WRITES_PACKETS, 1),
	VALUE(KELP_INFO_RESIZES_PACKETS, 2),
	VALUE(KELP_INFO_EMITS_EVENTS, 4),
	VALUE(KELP_INFO_COMPILED, 8),
	VALUE(KELP_INFO_LANES, 16),
	VALUE(KELP_INFO_FLOWS, 32),
	VALUE(KELP_INFO_SPENDS_FUEL, 64),

	TYPE(struct kelp_info, 64, 8),
	MEMBER(struct kelp_info, type, 0, 4),
	MEMBER(struct kelp_info, flags, 4, 4),
	MEMBER(struct kelp_info, packet_reach, 8, 4),
	MEMBER(struct kelp_info, drop_verdict, 12, 4),
	MEMBER(struct kelp_info, cpu, 16, 4),
	MEMBER(struct kelp_info, cpus, 20, 4),
	MEMBER(struct kelp_info, reserved, 24, 40),

	VALUE(KELP_PAUSE_SOON, 0),
	VALUE(KELP_PAUSE_AT_ONCE, 1),

	VALUE(KELP_UPDATE_ANY, 0),
	VALUE(KELP_UPDATE_NEW, 1),
	VALUE(KELP_UPDATE_EXISTING, 2),

	TYPE(struct kelp_map_info, 96, 8),
	MEMBER(struct kelp_map_info, index, 0, 4),
	MEMBER(struct kelp_map_info, kind, 4, 4),
	MEMBER(struct kelp_map_info, key_size, 8, 4),
	MEMBER(struct kelp_map_info, value_size, 12, 4),
	MEMBER(struct kelp_map_info, max_entries, 16, 4),
	MEMBER(struct kelp_map_info, flags, 20, 4),
	MEMBER(struct kelp_map_info, failed_updates, 24, 8),
	MEMBER(struct kelp_map_info, evictions, 32, 8),
	MEMBER(struct kelp_map_info, lost_events, 40, 8),
	MEMBER(struct kelp_map_info, cpus, 48, 8),
	MEMBER(struct kelp_map_info, reserved, 56, 40),

	TYPE(struct kelp_string, 256, 1),
	MEMBER(struct kelp_string, length, 0, 1),
	MEMBER(struct kelp_string, text, 1, 255),

	TYPE(struct kelp_elements, 40, 8),
	MEMBER(struct kelp_elements, keys, 0, 8),
	MEMBER(struct kelp_elements, values, 8, 8),
	MEMBER(struct kelp_elements, key_size, 16, 8),
	MEMBER(struct kelp_elements, value_size, 24, 8),
	MEMBER(struct kelp_elements, count, 32, 8),

	VALUE(KELP_EVENT_RING, 0),
	VALUE(KELP_EVENT_PERF, 1),
	VALUE(KELP_EVENT_PRINT, 2),
	VALUE(KELP_EVENT_CLONE, 3),
	VALUE(KELP_EVENT_TUNNEL, 4),

	TYPE(struct kelp_event, 48, 8),
	MEMBER(struct kelp_event, data, 0, 8),
	MEMBER(struct kelp_event, size, 8, 4),
	MEMBER(struct kelp_event, kind, 12, 4),
	MEMBER(struct kelp_event, packet, 16, 8),
	MEMBER(struct kelp_event, time_ns, 24, 8),
	MEMBER(struct kelp_event, source, 32, 4),
	MEMBER(struct kelp_event, packet_size, 36, 4),
	MEMBER(struct kelp_event, reserved, 40, 8),

	TYPE(struct kelp_counters, 192, 8),
	MEMBER(struct kelp_counters, failed_updates, 0, 8),
	MEMBER(struct kelp_counters, evictions, 8, 8),
	MEMBER(struct kelp_counters, lost_events, 16, 8),
	MEMBER(struct kelp_counters, failed_resizes, 24, 8),
	MEMBER(struct kelp_counters, missed_tail_calls, 32, 8),
	MEMBER(struct kelp_counters, missed_redirects, 40, 8),
	MEMBER(struct kelp_counters, unanswered_routes, 48, 8),
	MEMBER(struct kelp_counters, unanswered_tunnels, 56, 8),
	MEMBER(struct kelp_counters, unanswered_cgroups, 64, 8),
	MEMBER(struct kelp_counters, flows, 72, 8),
	MEMBER(struct kelp_counters, timed_out_flows, 80, 8),
	MEMBER(struct kelp_counters, evicted_flows, 88, 8),
	MEMBER(struct kelp_counters, failed_flows, 96, 8),
	MEMBER(struct kelp_counters, unanswered_interfaces, 104, 8),
	MEMBER(struct kelp_counters, unanswered_sockets, 112, 8),
	MEMBER(struct kelp_counters, unanswered_connections, 120, 8),
	MEMBER(struct kelp_counters, fired_timers, 128, 8),
	MEMBER(struct kelp_counters, failed_timers, 136, 8),
	MEMBER(struct kelp_counters, pending_timers, 144, 8),
	MEMBER(struct kelp_counters, timer_overruns, 152, 8),
	MEMBER(struct kelp_counters, stream_holes, 160, 8),
	MEMBER(struct kelp_counters, stream_conflicts, 168, 8),
	MEMBER(struct kelp_counters, broken_streams, 176, 8),
	MEMBER(struct kelp_counters, lost_datagrams, 184, 8),

	TYPE(struct kelp_pauses, 24, 8),
	MEMBER(struct kelp_pauses, count, 0, 8),
	MEMBER(struct kelp_pauses, total_ns, 8, 8),
	MEMBER(struct kelp_pauses, longest_ns, 16, 8),

	TYPE(struct kelp_heap_stats, 128, 8),
	MEMBER(struct kelp_heap_stats, limit, 0, 8),
	MEMBER(struct kelp_heap_stats, used, 8, 8),
	MEMBER(struct kelp_heap_stats, peak, 16, 8),
	MEMBER(struct kelp_heap_stats, refused, 24, 8),
	MEMBER(struct kelp_heap_stats, minor, 32, 24),
	MEMBER(struct kelp_heap_stats, major, 56, 24),
	MEMBER(struct kelp_heap_stats, class_count, 80, 8),
	MEMBER(struct kelp_heap_stats, reserved, 88, 40),

	VALUE(KELP_CLASS_ARRAY, 1),
	VALUE(KELP_CLASS_BYTES, 2),
	VALUE(KELP_CLASS_BIG, 3),
	VALUE(KELP_CLASS_DOUBLE, 4),

	VALUE(KELP_OUTCOME_PASSES, 1),
	VALUE(KELP_OUTCOME_REDIRECTS, 2),
	VALUE(KELP_OUTCOME_FAULT, 4),

	TYPE(struct kelp_outcome, 16, 8),
	MEMBER(struct kelp_outcome, name, 0, 8),
	MEMBER(struct kelp_outcome, verdict, 8, 4),
	MEMBER(struct kelp_outcome, flags, 12, 4),

	TYPE(struct kelp_usage, 88, 8),
	MEMBER(struct kelp_usage, fuel, 0, 8),
	MEMBER(struct kelp_usage, memory, 8, 8),
	MEMBER(struct kelp_usage, maps, 16, 8),
	MEMBER(struct kelp_usage, heap, 24, 8),
	MEMBER(struct kelp_usage, flows, 32, 8),
	MEMBER(struct kelp_usage, events, 40, 8),
	MEMBER(struct kelp_usage, code, 48, 8),
	MEMBER(struct kelp_usage, is_frozen, 56, 4),
	MEMBER(struct kelp_usage, reserved, 60, 28),
	TYPE(struct kelp_traffic, 192, 8),
	MEMBER(struct kelp_traffic, packets, 0, 8),
	MEMBER(struct kelp_traffic, bytes, 8, 8),
	MEMBER(struct kelp_traffic, failed, 16, 8),
	MEMBER(struct kelp_traffic, outcomes, 24, 128),
	MEMBER(struct kelp_traffic, reserved, 152, 40),

	VALUE(KELP_TIER_FOLLOWS, 1),
	VALUE(KELP_TIER_SAMPLING, 2),
	VALUE(KELP_TIER_COMPILING, 4),
	VALUE(KELP_TIER_HAS_LANES, 8),
	VALUE(KELP_TIER_IN_LANES, 16),
	VALUE(KELP_TIER_OUTRUN, 32),
	VALUE(KELP_TUNE_COMPILE, 1),
	VALUE(KELP_TUNE_WAIT, 2),
	VALUE(KELP_TUNE_SAMPLE, 4),

	TYPE(struct kelp_tier, 56, 8),
	MEMBER(struct kelp_tier, tier, 0, 4),
	MEMBER(struct kelp_tier, flags, 4, 4),
	MEMBER(struct kelp_tier, constant_maps, 8, 4),
	MEMBER(struct kelp_tier, reserved, 12, 28),
	MEMBER(struct kelp_tier, replacements, 40, 8),
	MEMBER(struct kelp_tier, retirements, 48, 8),

	VALUE(KELP_FILL_ADD, 0),
	VALUE(KELP_FILL_REPLACE, 1),
	VALUE(KELP_FILL_NOTHING, 2),

	TYPE(struct kelp_map_text, 48, 8),
	MEMBER(struct kelp_map_text, name, 0, 8),
	MEMBER(struct kelp_map_text, bytes, 8, 8),
	MEMBER(struct kelp_map_text, size, 16, 8),
	MEMBER(struct kelp_map_text, map, 24, 8),
	MEMBER(struct kelp_map_text, reserved, 32, 16),

	TYPE(struct kelp_item, 552, 8),
	MEMBER(struct kelp_item, value_size, 0, 4),
	MEMBER(struct kelp_item, is_constant, 4, 4),
	MEMBER(struct kelp_item, reserved, 8, 24),
	MEMBER(struct kelp_item, name, 32, 520),

	VALUE(KELP_PLACE_BEGINS_FUNCTION, 1),
	VALUE(KELP_PLACE_BRANCHES, 2),
	VALUE(KELP_PLACE_CONTINUES, 4),
	VALUE(KELP_PLACE_RETURNS, 8),
	TYPE(struct kelp_place, 64, 8),
	MEMBER(struct kelp_place, program, 0, 8),
	MEMBER(struct kelp_place, function, 8, 8),
	MEMBER(struct kelp_place, file, 16, 8),
	MEMBER(struct kelp_place, text, 24, 8),
	MEMBER(struct kelp_place, instruction, 32, 4),
	MEMBER(struct kelp_place, line, 36, 4),
	MEMBER(struct kelp_place, column, 40, 4),
	MEMBER(struct kelp_place, flags, 44, 4),
	MEMBER(struct kelp_place, size, 48, 4),
	MEMBER(struct kelp_place, reserved, 52, 12),
	VALUE(KELP_COUNT_RUNS, 0),
	VALUE(KELP_COUNT_CALLS, 1),
	VALUE(KELP_COUNT_JUMPS, 2),
	VALUE(KELP_COUNT_FALLS, 3),
	VALUE(KELP_COUNT_VERDICTS, 4),
	TYPE(struct kelp_count, 16, 8),
	MEMBER(struct kelp_count, place, 0, 4),
	MEMBER(struct kelp_count, kind, 4, 4),
	MEMBER(struct kelp_count, count, 8, 8),

	TYPE(struct kelp_guard, 528, 8),
	MEMBER(struct kelp_guard, stopped, 0, 8),
	MEMBER(struct kelp_guard, instruction, 8, 4),
	MEMBER(struct kelp_guard, line, 12, 4),
	MEMBER(struct kelp_guard, column, 16, 4),
	MEMBER(struct kelp_guard, reserved, 20, 28),
	MEMBER(struct kelp_guard, program, 48, 160),
	MEMBER(struct kelp_guard, file, 208, 160),
	MEMBER(struct kelp_guard, test, 368, 160),
	TYPE(struct kelp_class_stats, 128, 8),
	MEMBER(struct kelp_class_stats, allocations, 0, 8),
	MEMBER(struct kelp_class_stats, bytes, 8, 8),
	MEMBER(struct kelp_class_stats, reserved, 16, 32),
	MEMBER(struct kelp_class_stats, name, 48, 80),

	TYPE(struct kelp_object, 8, 4),
	MEMBER(struct kelp_object, class_id, 0, 4),
	MEMBER(struct kelp_object, size, 4, 4),

	VALUE(KELP_REPORT_VERIFY, 0),
	VALUE(KELP_REPORT_VERIFY_JSON, 1),
	VALUE(KELP_REPORT_VERIFY_STATES, 2),
	VALUE(KELP_REPORT_INSPECT, 3),
	VALUE(KELP_REPORT_INSPECT_JSON, 4),
	VALUE(KELP_REPORT_ASSEMBLY, 5),
	VALUE(KELP_REPORT_INSTRUCTIONS, 6),
	VALUE(KELP_REPORT_IR, 7),
	VALUE(KELP_REPORT_MACHINE_CODE, 8),
	VALUE(KELP_REPORT_CLASSIC, 9),
	VALUE(KELP_REPORT_COMPILED, 10),
	VALUE(KELP_REPORT_SOCKET_FILTER, 11),
	VALUE(KELP_REPORT_LIBERTIES, 12),

	TYPE(struct kelp_route, 60, 4),
	MEMBER(struct kelp_route, ifindex, 0, 4),
	MEMBER(struct kelp_route, mtu, 4, 4),
	MEMBER(struct kelp_route, metric, 8, 4),
	MEMBER(struct kelp_route, result, 12, 4),
	MEMBER(struct kelp_route, gateway, 16, 16),
	MEMBER(struct kelp_route, source, 32, 16),
	MEMBER(struct kelp_route, smac, 48, 6),
	MEMBER(struct kelp_route, dmac, 54, 6),

	TYPE(struct kelp_tunnel, 300, 4),
	MEMBER(struct kelp_tunnel, id, 0, 4),
	MEMBER(struct kelp_tunnel, label, 4, 4),
	MEMBER(struct kelp_tunnel, remote, 8, 16),
	MEMBER(struct kelp_tunnel, local, 24, 16),
	MEMBER(struct kelp_tunnel, is_ipv6, 40, 1),
	MEMBER(struct kelp_tunnel, tos, 41, 1),
	MEMBER(struct kelp_tunnel, ttl, 42, 1),
	MEMBER(struct kelp_tunnel, options_len, 43, 1),
	MEMBER(struct kelp_tunnel, options, 44, 256),

	TYPE(struct kelp_cgroup, 64, 4),
	MEMBER(struct kelp_cgroup, classid, 0, 4),
	MEMBER(struct kelp_cgroup, path, 4, 60),

	TYPE(struct kelp_interface, 4, 4),
	MEMBER(struct kelp_interface, mtu, 0, 4),

	TYPE(struct kelp_tuple, 40, 2),
	MEMBER(struct kelp_tuple, source, 0, 16),
	MEMBER(struct kelp_tuple, destination, 16, 16),
	MEMBER(struct kelp_tuple, source_port, 32, 2),
	MEMBER(struct kelp_tuple, destination_port, 34, 2),
	MEMBER(struct kelp_tuple, protocol, 36, 1),
	MEMBER(struct kelp_tuple, is_ipv6, 37, 1),
	MEMBER(struct kelp_tuple, zone, 38, 2),

	TYPE(struct kelp_tcp, 32, 4),
	MEMBER(struct kelp_tcp, snd_cwnd, 0, 4),
	MEMBER(struct kelp_tcp, srtt_us, 4, 4),
	MEMBER(struct kelp_tcp, rtt_min, 8, 4),
	MEMBER(struct kelp_tcp, snd_ssthresh, 12, 4),
	MEMBER(struct kelp_tcp, rcv_nxt, 16, 4),
	MEMBER(struct kelp_tcp, snd_nxt, 20, 4),
	MEMBER(struct kelp_tcp, snd_una, 24, 4),
	MEMBER(struct kelp_tcp, mss_cache, 28, 4),

	TYPE(struct kelp_socket, 64, 8),
	MEMBER(struct kelp_socket, cookie, 0, 8),
	MEMBER(struct kelp_socket, state, 8, 4),
	MEMBER(struct kelp_socket, ifindex, 12, 4),
	MEMBER(struct kelp_socket, mark, 16, 4),
	MEMBER(struct kelp_socket, priority, 20, 4),
	MEMBER(struct kelp_socket, uid, 24, 4),
	MEMBER(struct kelp_socket, is_ipv6_only, 28, 1),
	MEMBER(struct kelp_socket, uses_syncookies, 29, 1),
	MEMBER(struct kelp_socket, reserved, 30, 2),
	MEMBER(struct kelp_socket, tcp, 32, 32),

	TYPE(struct kelp_connection, 64, 8),
	MEMBER(struct kelp_connection, status, 0, 8),
	MEMBER(struct kelp_connection, expires_ms, 8, 8),
	MEMBER(struct kelp_connection, mark, 16, 4),
	MEMBER(struct kelp_connection, zone_directions, 20, 4),
	MEMBER(struct kelp_connection, reply, 24, 40),
};

static void nothing_has_moved(UNUSED void **state)
{
	for (const struct pin *pin = pins; pin < pins + ARRAY_SIZE(pins); pin++)
		if (pin->actual != pin->pinned)
			fail_msg("the %s of %s is %zu, and was %zu", pin->property, pin->name,
				 pin->actual, pin->pinned);
}

static bool is_pinned(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(pins); i++)
		if (!strcmp(pins[i].name, name))
			return true;
	return false;
}

static void every_type_and_enumerator_is_pinned(UNUSED void **state)
{
	const struct outcome found = run_shell(
		"sed -nE 's/^((struct|union) \\w+) \\{.*/\\1/p; /^enum/,/^}/s/^\\t(KELP_\\w+).*/\\1/p' "
		"'" SOURCE_DIR
		"'/include/kelp{,_batches,_context,_heap,_limits,_report,_tuning,_tables,_maps,_verdicts}.h");
	char name[128];
	int length;

	assert_contains(found.out, "struct kelp_route\n");
	assert_contains(found.out, "KELP_STATUS_OK\n");
	for (const char *at = found.out; sscanf(at, " %127[^\n]%n", name, &length) == 1;
	     at += length)
		if (!is_pinned(name))
			fail_msg("%s needs a row in " __FILE__, name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_has_moved),
		cmocka_unit_test(every_type_and_enumerator_is_pinned),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
