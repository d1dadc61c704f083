/* What other loaders expect of an object: tagged static programs, options, sections and sizes. */
#include "kelp_prog.h"

#define TAIL(slot) SEC("xdp/tail") __attribute__((btf_decl_tag("tail:stages/" #slot)))

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 8);
	__type(key, __u32);
	__type(value, __u32);
} stages SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
} events SEC(".maps");

extern __u32 LINUX_KERNEL_VERSION __kconfig;
extern __u32 CONFIG_HZ __kconfig;
extern char CONFIG_IPV6 __kconfig;
extern _Bool CONFIG_UNUSUAL __kconfig __attribute__((weak));
extern __u32 CONFIG_REQUIRED __kconfig;

static volatile __u32 counted SEC("tuning") = 40;
static const volatile __u32 fixed SEC("limits") = 2;
char terms[] SEC("license") = "MIT";

static SEC("xdp/tail") __attribute__((noinline)) int subroutine(struct xdp_md *ctx)
{
	return (int)ctx->ingress_ifindex + 30;
}

static TAIL(3) int third(struct xdp_md *ctx)
{
	return subroutine(ctx);
}

SEC("xdp")
int entry(struct xdp_md *ctx)
{
	bpf_tail_call(ctx, &stages, 3);
	return XDP_DROP;
}

static SEC("xdp") int options(struct xdp_md *ctx __attribute__((unused)))
{
	return (int)(LINUX_KERNEL_VERSION >> 16) * 10000 + (int)CONFIG_HZ + CONFIG_IPV6 +
	       CONFIG_UNUSUAL;
}

static SEC("xdp") int required(struct xdp_md *ctx __attribute__((unused)))
{
	return (int)CONFIG_REQUIRED;
}

static SEC("xdp") int sections(struct xdp_md *ctx __attribute__((unused)))
{
	return (int)(++counted + fixed);
}

static SEC("xdp") int sends(struct xdp_md *ctx)
{
	__u32 word = 7;

	return (int)bpf_perf_event_output(ctx, &events, BPF_F_CURRENT_CPU, &word, sizeof(word));
}

static SEC("xdp") int unsafe(struct xdp_md *ctx)
{
	return *(__u8 *)(long)ctx->data;
}
