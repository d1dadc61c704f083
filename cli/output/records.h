/*
 * The records of a pcap or pcapng stream on its way out, for what works on each of them.
 * The stream is one that a pass has made, so its records are whole and sound.
 * If it begins as pcap, it may go on as pcapng.
 */
#pragma once

#include "cli/capture/bytes.h"
#include "cli/capture/reader.h"

enum record_kind {
	RECORD_START,	 /* a file's or a section's header */
	RECORD_PREAMBLE, /* what later packets depend on: an interface, or secrets */
	RECORD_PACKET,
	RECORD_OTHER,
};

struct record {
	enum record_kind kind;
	const u8 *bytes;
	u32 size;
	u64 second; /* of a packet, since 1970 */
};

/* Zeroed, it is at the start of a stream. */
struct records {
	bool has_started, is_pcapng, swapped;
	struct bytes interfaces; /* of the section, each a struct pcapng_interface */
};

/* Describes the stream's next record, which lies at @bytes. */
struct record records_next(struct records *records, const u8 *bytes);

/* Appends that record as it would be in a capture of this @snap_length. */
void records_put_snapped(const struct records *records, const struct record *record,
			 u32 snap_length, struct bytes *out);

void records_release(struct records *records);
