#include "verifier/linux/helper_rules.h"

#include <linux/bpf.h>

#include "bytecode/abi/externs.h"

static const u8 rules[__BPF_FUNC_MAX_ID] = {
	[BPF_FUNC_map_lookup_elem] = RULE_TAKES_PACKET,
	[BPF_FUNC_map_lookup_percpu_elem] = RULE_TAKES_PACKET,
	[BPF_FUNC_map_update_elem] = RULE_TAKES_PACKET,
	[BPF_FUNC_map_delete_elem] = RULE_TAKES_PACKET,
	[BPF_FUNC_map_push_elem] = RULE_TAKES_PACKET,
	[BPF_FUNC_csum_diff] = RULE_TAKES_PACKET,
	[BPF_FUNC_sk_lookup_tcp] = RULE_TAKES_PACKET,
	[BPF_FUNC_sk_lookup_udp] = RULE_TAKES_PACKET,
	[BPF_FUNC_skc_lookup_tcp] = RULE_TAKES_PACKET,
	[BPF_FUNC_tcp_gen_syncookie] = RULE_GPL | RULE_TAKES_PACKET,
	[BPF_FUNC_tcp_check_syncookie] = RULE_GPL | RULE_TAKES_PACKET,
	[BPF_FUNC_tcp_raw_gen_syncookie_ipv4] = RULE_GPL | RULE_TAKES_PACKET,
	[BPF_FUNC_tcp_raw_gen_syncookie_ipv6] = RULE_GPL | RULE_TAKES_PACKET,
	[BPF_FUNC_tcp_raw_check_syncookie_ipv4] = RULE_GPL | RULE_TAKES_PACKET,
	[BPF_FUNC_tcp_raw_check_syncookie_ipv6] = RULE_GPL | RULE_TAKES_PACKET,
	[BPF_FUNC_trace_printk] = RULE_GPL,
	[BPF_FUNC_trace_vprintk] = RULE_GPL,
	[BPF_FUNC_snprintf] = RULE_GPL,
	[BPF_FUNC_perf_event_output] = RULE_GPL,
	[BPF_FUNC_probe_read_kernel] = RULE_GPL,
	[BPF_FUNC_probe_read_kernel_str] = RULE_GPL,
	[BPF_FUNC_fib_lookup] = RULE_GPL,
	[BPF_FUNC_check_mtu] = RULE_GPL,
	[BPF_FUNC_timer_init] = RULE_GPL,
	[BPF_FUNC_timer_set_callback] = RULE_GPL,
	[BPF_FUNC_timer_start] = RULE_GPL,
	[BPF_FUNC_timer_cancel] = RULE_GPL,
	[BPF_FUNC_xdp_load_bytes] = RULE_NO_ZERO_SIZE,
	[BPF_FUNC_xdp_store_bytes] = RULE_NO_ZERO_SIZE,
	[BPF_FUNC_skb_load_bytes] = RULE_NO_ZERO_SIZE,
	[BPF_FUNC_skb_load_bytes_relative] = RULE_NO_ZERO_SIZE,
	[BPF_FUNC_skb_store_bytes] = RULE_NO_ZERO_SIZE,
};

u32 helper_rules(const struct helper *helper)
{
	return helper_is_extern(helper) ? RULE_TAKES_PACKET : rules[helper->id];
}
