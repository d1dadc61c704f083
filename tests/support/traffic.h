/*
 * Made-up Ethernet traffic for benchmarks and tests. Each packet is drawn on
 * its own, so no two are alike and the order tells a branch predictor nothing.
 *
 * Of all frames 70% are IPv4, 25% IPv6 and 5% ARP, and 10% carry a VLAN tag.
 * Of IP packets 65% are TCP, 30% UDP and 5% ICMP. A few IPv4 packets have
 * options or are fragments. Half of all addresses are in 10.0.0.0/24 or
 * 2001:db8::/120, and most ports are those of common services. Checksums are not set.
 */
#pragma once

#include <stdio.h>

#include "kelp.h"
#include "tests/support/random.h"

#define TRAFFIC_MAX_FRAME 1514

enum traffic_sizes {
	TRAFFIC_SMALL, /* 60 bytes, or as little more as the headers need */
	TRAFFIC_MIXED, /* a quarter of 60 bytes, a fifth of 1514, and the rest between */
};

/* Writes one frame and returns its length. */
u32 traffic_frame(struct random *random, enum traffic_sizes sizes, u8 bytes[TRAFFIC_MAX_FRAME]);

/* Mixed frames, each starting a cache line. One free() releases them; NULL if out of memory. */
struct kelp_packet *traffic_packets(size_t count);

/* Laid out likewise, but every frame is the same one: HTTPS over IPv4, of a middling length. */
struct kelp_packet *traffic_uniform_packets(size_t count);

enum traffic_format { TRAFFIC_PCAP, TRAFFIC_PCAPNG };

/* Writes a capture up to @size bytes or @limit packets. Returns the number of packets. */
u64 traffic_write(FILE *file, enum traffic_format format, enum traffic_sizes sizes, u64 size,
		  u64 limit);

static inline u64 traffic_write_pcap(FILE *file, enum traffic_sizes sizes, u64 size)
{
	return traffic_write(file, TRAFFIC_PCAP, sizes, size, UINT64_MAX);
}
