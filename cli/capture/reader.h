/*
 * Finds the records in each chunk of a file. Chunks must come in order.
 * The file is pcap or pcapng or, if cat made it, several parts that are each one or the other.
 */
#pragma once

#include "cli/capture/chunk.h"
#include "cli/capture/link.h"

#define MAGIC_SIZE 4
#define PART_MARK_SIZE 12	/* bytes that tell the header of a part from a record */
#define NOT_A_PACKET UINT64_MAX /* a time for format.peek() to leave alone */
#define MAGIC_MICRO 0xa1b2c3d4	/* of a pcap file */
#define MAGIC_NANO 0xa1b23c4d

struct reader;

/* What differs between pcap and pcapng. */
struct format {
	bool (*has_magic)(const u8 *bytes);
	bool (*has_mark)(const u8 *bytes);
	/*
	 * Adds the whole records from @at on to the chunk, and returns their end. Where another
	 * part begins it stops, and leaves the reader with no format.
	 */
	size_t (*parse)(struct reader *reader, struct chunk *chunk, size_t at);
	/*
	 * For a guess at where records lie. If one could begin at @bytes, of which there are @size,
	 * this returns its size and, if it is a packet, sets @time_ns. Otherwise it returns 0.
	 */
	size_t (*peek)(const struct reader *reader, u8 *bytes, size_t size, u64 *time_ns);
	/* Whether these bytes, in this machine's order, claim to be the record of one packet. */
	bool (*is_packet)(const u8 *bytes, size_t size);
	/* Tells @stretch of the coming records and returns their link, or NULL if none fits. */
	struct capture_link *(*describe)(const struct reader *reader, struct kelp_stretch *stretch);
	/* In the copy of a note, lifts any snap length that a grown packet could pass. */
	void (*raise_snap_length)(u8 *note, bool swapped);
	/* The bytes that the record holds at the data of packet @index, which may show fewer. */
	u32 (*stored_length)(const struct chunk *chunk, size_t index);
	/* Appends the record of the chunk's packet @index, with @packet's bytes and lengths. */
	void (*put_changed)(const struct chunk *chunk, size_t index,
			    const struct kelp_packet *packet, struct bytes *out);
};

extern const struct format pcap_format, pcapng_format;

/* NULL if there is none. */
const struct format *format_of_magic(const u8 bytes[MAGIC_SIZE]);

/* The header of a pcap file, as it is written. */
struct pcap_header {
	u32 link_type; /* with the bits that describe a frame check sequence */
	u32 snap_length;
	bool nano, swapped;
};

enum { PCAP_HEADER_SIZE = 24, PCAP_RECORD_HEADER_SIZE = 16 };

struct pcap_header pcap_header_load(const u8 *bytes, bool swapped);
void pcap_header_store(u8 *bytes, struct pcap_header header);
int pcap_header_dlt(struct pcap_header header);
u8 pcap_header_fcs_size(struct pcap_header header);

/* Stores the header of a record of such a file, which holds @length bytes of @packet. */
void pcap_record_store(u8 *bytes, struct pcap_header header, const struct kelp_packet *packet,
		       u32 length);

struct pcap_layout {
	struct capture_link *link;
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
	bool nano; /* widen microsecond pcap timestamps */
	u32 ingress;
	struct links *links;
	const char *path; /* for messages, as is the next */
	bool compressed;

	const struct format *format; /* NULL until the first bytes have come */
	bool swapped;
	struct pcap_layout pcap;
	struct pcapng_interface *interfaces; /* of this section */
	size_t interface_count;
	u32 longest_packet; /* on any interface so far */

	struct bytes unfinished; /* the start of a record that no chunk has completed yet */
	size_t wanted;		 /* that record is at least this long */
	u64 offset;		 /* in the file, of that record or of the chunk being parsed */
	u64 packet_count;	 /* before that offset */
	bool ended;
};

void reader_parse(struct reader *reader, struct chunk *chunk);
void reader_release(struct reader *reader);

/*
 * For records that another has found, from the start of any that is unfinished here on.
 * The first takes the @size bytes that follow the chunk's, unless they are not one packet's.
 */
bool reader_take_packet(const struct reader *reader, struct chunk *chunk, size_t size);
void reader_pass_over(struct reader *reader, u64 size, u64 packets);

/* For the formats: whether the header of a part lies where a record should. */
bool reader_sees_part(const u8 bytes[PART_MARK_SIZE]);

/* For the formats. Ends the file at the record @at bytes into the chunk, and returns false. */
bool reader_fail(struct reader *reader, struct chunk *chunk, size_t at, const char *format, ...)
	PRINTF_LIKE(4, 5);

static inline void reader_add_note(struct chunk *chunk, enum note_kind kind, struct span span,
				   bool swapped, struct capture_link *link)
{
	chunk->notes[chunk->note_count++] =
		(struct note){ span, chunk->count, swapped, kind, link };
	chunk->has_headers |= kind != NOTE_OTHER;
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
