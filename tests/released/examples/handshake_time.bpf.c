/*
 * Prints how long each TCP handshake took on either side of the point of capture, and
 * lets everything pass.
 *
 *   kelp run handshake_time.bpf.o -r in.pcap
 */
#include "kelp_stream.h"

__u64 unfinished;

/* Whether the packet comes from @side, with just these of SYN, ACK and RST. */
static __always_inline int is_step(const struct xdp_md *ctx, enum kelp_side side, __u8 flags)
{
	const struct kelp_tcp *tcp = kelp_tcp_header(ctx);

	return tcp && kelp_direction() == side &&
	       (tcp->flags & (KELP_TCP_SYN | KELP_TCP_ACK | KELP_TCP_RST)) == flags;
}

static __noinline int await_step(enum kelp_side side, __u8 flags)
{
	const struct xdp_md *ctx;

	while ((ctx = kelp_next(XDP_PASS)))
		if (is_step(ctx, side, flags))
			return 1;
	unfinished++;
	return 0;
}

SEC("kelp/flow") int handshake_time(struct xdp_md *ctx)
{
	const __u64 asked = bpf_ktime_get_ns();
	__u64 answered;

	if (!is_step(ctx, KELP_CLIENT, KELP_TCP_SYN) ||
	    !await_step(KELP_SERVER, KELP_TCP_SYN | KELP_TCP_ACK))
		return XDP_PASS;
	answered = bpf_ktime_get_ns();
	if (await_step(KELP_CLIENT, KELP_TCP_ACK))
		bpf_printk("server %llu us, client %llu us", (answered - asked) / 1000,
			   (bpf_ktime_get_ns() - answered) / 1000);
	return XDP_PASS;
}
