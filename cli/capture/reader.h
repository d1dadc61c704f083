/* Finds the records in each chunk of a pcap or pcapng file. Chunks must come in order. */
#pragma once

#include "cli/capture/chunk.h"

#define READER_MAX_LINKS 64
#define MAGIC_MICRO 0xa1b2c3d4 /* of a pcap file */
#define MAGIC_NANO 0xa1b23c4d

struct reader;

/* What differs between pcap and pcapng. */
struct format {
	bool (*has_magic)(const u8 *bytes);
	/* Adds the whole records at the start of the chunk to it, and returns their size. */
	size_t (*parse)(struct reader *reader, struct chunk *chunk);
	/* In the copy of a note, lifts any snap length that a grown packet could pass. */
	void (*raise_snap_length)(u8 *note, bool swapped);
	/* The bytes that the record holds at the data of packet @index, which may show fewer. */
	u32 (*stored_length)(const struct chunk *chunk, size_t index);
	/* Appends the record of the chunk's packet @index, with @packet's bytes and lengths. */
	void (*put_changed)(const struct chunk *chunk, size_t index,
			    const struct kelp_packet *packet, struct bytes *out);
};

extern const struct format pcap_format, pcapng_format;

struct pcap_layout {
	u32 record_header_size; /* 0 until the file header has been read */
	u32 snap_length, longest_packet;
	u32 ns_per_tick;
	u16 minor_version;
	u8 fcs_size;
};

struct pcapng_interface {
	struct capture_link *link;
	u32 snap_length;
	u32 ns_per_tick; /* 0 unless that is a whole number */
	u64 ticks_per_second;
	u64 offset_ns;
	u8 fcs_size;
	bool needs_import;
};

struct reader {
	bool nano;	 /* widen microsecond pcap timestamps */
	bool compressed; /* for messages */
	u32 ingress;

	const struct format *format; /* NULL until the first bytes have come */
	bool swapped;
	struct pcap_layout pcap;
	struct pcapng_interface *interfaces; /* of this section */
	size_t interface_count;
	u32 longest_packet; /* on any interface so far */

	struct capture_link links[READER_MAX_LINKS];
	size_t link_count;

	struct bytes unfinished; /* the start of a record that no chunk has completed yet */
	size_t wanted;		 /* that record is at least this long */
	u64 offset;		 /* in the file, of that record or of the chunk being parsed */
	u64 packet_count;	 /* before that offset */
	bool ended;
};

void reader_parse(struct reader *reader, struct chunk *chunk);
void reader_release(struct reader *reader);

/* Finds or adds the link, in the current byte order. Returns NULL if there are too many. */
struct capture_link *reader_link(struct reader *reader, int dlt);

/* For the formats. Ends the file at the record @at bytes into the chunk, and returns false. */
bool reader_fail(struct reader *reader, struct chunk *chunk, size_t at, const char *format, ...)
	PRINTF_LIKE(4, 5);

static inline void reader_add_note(struct chunk *chunk, struct span span, bool swapped)
{
	chunk->notes[chunk->note_count++] = (struct note){ span, chunk->count, swapped };
}

/* Each record's length is found in the one before, so without this every miss is waited for. */
static inline void reader_prefetch(const u8 *record)
{
	__builtin_prefetch(record + 2048);
	__builtin_prefetch(record + 2048 + 64); /* even the shortest frames take over a line */
}

/* For a reader of blocks that are known to be sound: the time of a packet, in nanoseconds. */
struct pcapng_block;
void pcapng_read_interface_options(const struct pcapng_block *block,
				   struct pcapng_interface *interface);
u64 pcapng_packet_time(const struct pcapng_interface *interfaces, const struct pcapng_block *block);
