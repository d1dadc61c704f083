/*
 * The packet records of capture files, as far as kelp_skim() knows them.
 * Another process may be writing the file, so each field is read once.
 */
#pragma once

#include "base/types.h"
#include "kelp.h"

enum {
	PCAP_SECONDS = 0,
	PCAP_FRACTION = 4,
	PCAP_LENGTH = 8,
	PCAP_WIRE_LENGTH = 12,
	PCAP_RECORD_HEADER = 16,

	PCAPNG_TYPE = 0,
	PCAPNG_SIZE = 4,
	PCAPNG_INTERFACE = 8,
	PCAPNG_TIME_HIGH = 12,
	PCAPNG_TIME_LOW = 16,
	PCAPNG_LENGTH = 20,
	PCAPNG_WIRE_LENGTH = 24,
	PCAPNG_RECORD_HEADER = 28,
	PCAPNG_TRAILER = 4,
	PCAPNG_PACKET_TYPE = 6,
};

static inline u32 record_field(const u8 *record, size_t offset)
{
	typedef u32 unaligned __attribute__((aligned(1), may_alias));

	return *(const volatile unaligned *)(record + offset);
}

static inline u32 record_header_size(enum kelp_records records)
{
	return records == KELP_RECORDS_PCAP ? PCAP_RECORD_HEADER : PCAPNG_RECORD_HEADER;
}

/* What the record claims, which may be anything. */
static inline size_t record_size(enum kelp_records records, const u8 *record)
{
	if (records == KELP_RECORDS_PCAP)
		return (size_t)record_field(record, PCAP_LENGTH) + PCAP_RECORD_HEADER;
	return record_field(record, PCAPNG_SIZE);
}
