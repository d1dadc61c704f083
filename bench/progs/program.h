/*
 * The frame of a benchmark program, which is one function of a packet's bytes.
 *
 * For BPF, PROGRAM(NAME) makes it an XDP program. For any other target it makes
 * NAME_packet(), for a call a packet, and NAME_batch(), which does for each packet
 * what kelp's compiled batch loop does.
 */
#pragma once

#include "../../examples/packet.h"

#ifdef __bpf__

#define PROGRAM(name)                                 \
	SEC("xdp") int name##_xdp(struct xdp_md *ctx) \
	{                                             \
		return (int)name(packet_start(ctx));  \
	}

#else

#include "kelp.h"

enum { PREFETCH_PACKETS = 24 };

static __always_inline void run_batch(__u32 (*program)(struct cursor), struct kelp_packet *packets,
				      size_t n, uint32_t *verdicts)
{
	for (struct kelp_packet *packet = packets, *last = packets + n - 1; packet <= last;
	     packet++, verdicts++) {
		const __u8 *ahead =
			(packet + PREFETCH_PACKETS < last ? packet + PREFETCH_PACKETS : last)->data;

		__builtin_prefetch(ahead + 12);
		packet->redirect = packet->status = 0;
		if (__builtin_expect(packet->len > KELP_MAX_PACKET, 0)) {
			packet->status = KELP_STATUS_BAD_LENGTH;
			*verdicts = XDP_DROP;
			continue;
		}
		*verdicts = program((struct cursor){ packet->data, packet->data + packet->len });
	}
}

#define PROGRAM(name)                                                                \
	uint32_t name##_packet(uint8_t *data, uint32_t len)                          \
	{                                                                            \
		return name((struct cursor){ data, data + len });                    \
	}                                                                            \
	void name##_batch(struct kelp_packet *packets, size_t n, uint32_t *verdicts) \
	{                                                                            \
		run_batch(name, packets, n, verdicts);                               \
	}

#endif
