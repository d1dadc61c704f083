/* Gathers libpcap's packets into batches. They are copied, because libpcap reuses its buffer. */
#pragma once

#include <pcap/pcap.h>
#include <stdbool.h>
#include <string.h>

#include <kelp.h>

enum { BATCH_PACKETS = 256, LONGEST_PACKET = 262144 };

struct batch {
	size_t count, used;
	struct kelp_packet packets[BATCH_PACKETS];
	uint32_t verdicts[BATCH_PACKETS];
	uint8_t bytes[2 * LONGEST_PACKET];
};

/* For a capture that was opened with nanosecond times. */
static inline struct kelp_packet packet_of(const struct pcap_pkthdr *header, const uint8_t *data)
{
	return (struct kelp_packet){
		.data = (uint8_t *)data,
		.len = header->caplen < LONGEST_PACKET ? header->caplen : LONGEST_PACKET,
		.wire_len = header->len,
		.time_ns = header->ts.tv_sec * 1000000000ULL + header->ts.tv_usec,
	};
}

/* Returns whether the batch is now full. */
static inline bool batch_add(struct batch *batch, struct kelp_packet packet)
{
	packet.data = memcpy(batch->bytes + batch->used, packet.data, packet.len);
	batch->packets[batch->count++] = packet;
	batch->used += packet.len;
	return batch->count == BATCH_PACKETS || batch->used > LONGEST_PACKET;
}
