/*
 * The pcap format, with the variants that libpcap reads.
 *
 * Headers are rewritten in place as tcpdump would write them: version 2.4, in
 * this machine's byte order. The exception is a link whose packets depend on
 * the file's byte order, which is then kept.
 */
#include <pcap/dlt.h>

#include "cli/capture/link.h"
#include "cli/capture/reader.h"

#define MAGIC_PATCHED 0xa1b2cd34 /* from old Red Hat and SuSE: longer record headers */

#define LINK_TYPE_MASK 0x03ffffff /* the bits above describe the frame check sequence */
#define LINK_HAS_FCS 0x04000000
#define LINK_FCS_WORDS_SHIFT 28
#define DGUX_MAJOR_VERSION 543
#define ETHERNET_HEADER_SIZE 14

enum file_header {
	FILE_MAJOR = 4,
	FILE_MINOR = 6,
	FILE_UNUSED = 8,
	FILE_SNAP_LENGTH = 16,
	FILE_LINK_TYPE = 20,
	FILE_HEADER_SIZE = 24,
};

enum record_header {
	RECORD_SECONDS = 0,
	RECORD_FRACTION = 4,
	RECORD_LENGTH = 8,
	RECORD_WIRE_LENGTH = 12,
	RECORD_HEADER_SIZE = 16,
	PATCHED_HEADER_SIZE = 24,
};

static bool is_magic(u32 magic)
{
	return magic == MAGIC_MICRO || magic == MAGIC_NANO || magic == MAGIC_PATCHED;
}

static bool has_magic(const u8 *bytes)
{
	return is_magic(load32(bytes, false)) || is_magic(load32(bytes, true));
}

static bool is_written_swapped(const struct capture_link *link)
{
	return link->swapped && link_has_native_family(link->dlt);
}

static bool widens_time(const struct reader *reader)
{
	return reader->nano && reader->pcap.ns_per_tick != 1;
}

static void rewrite_file_header(const struct reader *reader, u8 *header, u32 link_flags)
{
	bool swapped = is_written_swapped(reader->links);
	bool nano = reader->nano || reader->pcap.ns_per_tick == 1;

	store32(header, nano ? MAGIC_NANO : MAGIC_MICRO, swapped);
	store16(header + FILE_MAJOR, 2, swapped);
	store16(header + FILE_MINOR, 4, swapped);
	store64(header + FILE_UNUSED, 0, swapped);
	store32(header + FILE_SNAP_LENGTH, reader->pcap.snap_length, swapped);
	store32(header + FILE_LINK_TYPE, link_type_of_dlt(reader->links->dlt) | link_flags,
		swapped);
}

static bool parse_file_header(struct reader *reader, struct chunk *chunk)
{
	u8 *header = chunk->bytes;
	bool swapped = !is_magic(load32(header, false));
	u32 magic = load32(header, swapped), link_type = load32(header + FILE_LINK_TYPE, swapped);
	u16 major = load16(header + FILE_MAJOR, swapped);
	u16 minor = load16(header + FILE_MINOR, swapped);
	int dlt = link_dlt_of_type(link_type & LINK_TYPE_MASK);
	u32 snap_length = link_snap_length(dlt, load32(header + FILE_SNAP_LENGTH, swapped));

	if (!(major == 2 && minor <= 4) && !(major == DGUX_MAJOR_VERSION && minor == 0))
		return reader_fail(reader, chunk, 0, "unknown pcap version %u.%u", major, minor);
	/* The patched library made up an Ethernet header after it had snapped the packet. */
	if (magic == MAGIC_PATCHED && dlt == DLT_EN10MB)
		snap_length = MIN(snap_length + ETHERNET_HEADER_SIZE, INT32_MAX);
	reader->swapped = swapped;
	reader->pcap = (struct pcap_layout){
		.record_header_size =
			magic == MAGIC_PATCHED ? PATCHED_HEADER_SIZE : RECORD_HEADER_SIZE,
		.snap_length = snap_length,
		.longest_packet = link_longest_packet(dlt, snap_length),
		.ns_per_tick = magic == MAGIC_NANO ? 1 : 1000,
		.minor_version = minor,
		.fcs_size = link_type & LINK_HAS_FCS ?
				    (link_type >> LINK_FCS_WORDS_SHIFT) * sizeof(u16) :
				    0,
	};
	reader_link(reader, dlt);
	rewrite_file_header(reader, header, link_type & ~LINK_TYPE_MASK);
	reader_add_note(chunk, (struct span){ 0, FILE_HEADER_SIZE },
			is_written_swapped(reader->links));
	return true;
}

static void rewrite_record_header(const struct reader *reader, struct kelp_packet *packet,
				  u32 seconds, u32 fraction, u32 length)
{
	bool swapped = is_written_swapped(reader->links);
	u8 *header = packet->data - RECORD_HEADER_SIZE;

	link_import(reader->links, packet);
	if (widens_time(reader) && fraction > UINT32_MAX / 1000) {
		/* A damaged fraction of over four seconds has no room as nanoseconds. */
		seconds = MIN(packet->time_ns / NS_PER_SECOND, UINT32_MAX);
		fraction = packet->time_ns % NS_PER_SECOND;
		packet->time_ns = seconds * NS_PER_SECOND + fraction;
	} else if (widens_time(reader)) {
		fraction *= 1000;
	}
	store32(header + RECORD_SECONDS, seconds, swapped);
	store32(header + RECORD_FRACTION, fraction, swapped);
	store32(header + RECORD_LENGTH, length, swapped);
	store32(header + RECORD_WIRE_LENGTH, packet->wire_len, swapped);
}

/* Compiled twice: @ordinary records are already in their output form. */
static inline __attribute__((always_inline)) size_t parse_records(struct reader *reader,
								  struct chunk *chunk, size_t at,
								  bool ordinary)
{
	const struct pcap_layout layout = reader->pcap;
	const size_t header_size = ordinary ? RECORD_HEADER_SIZE : layout.record_header_size;
	const bool swapped = !ordinary && reader->swapped;
	const size_t size = chunk->size;
	struct kelp_packet *packets = chunk->packets;
	struct span *records = chunk->records;
	u8 *bytes = chunk->bytes;
	const u32 ingress = reader->ingress;
	bool has_snapped = !ordinary;
	size_t count = 0;
	u32 length = 0;

	for (; at + header_size <= size; at += header_size + length, count++) {
		u32 seconds = load32(bytes + at + RECORD_SECONDS, swapped);
		u32 fraction = load32(bytes + at + RECORD_FRACTION, swapped);
		u32 wire_length = load32(bytes + at + RECORD_WIRE_LENGTH, swapped);
		size_t data = at + header_size;

		reader_prefetch(bytes + at);
		length = load32(bytes + at + RECORD_LENGTH, swapped);
		/* The lengths changed places during version 2.3. */
		if (!ordinary && (layout.minor_version < 3 ||
				  (layout.minor_version == 3 && length > wire_length)))
			SWAP(length, wire_length);
		if (length > layout.longest_packet || data + length > size)
			break;
		/* As in libpcap, a filter sees only the snap length. The record stays whole. */
		packets[count] = (struct kelp_packet){
			.data = bytes + data,
			.len = MIN(length, layout.snap_length),
			.wire_len = wire_length,
			.time_ns = seconds * NS_PER_SECOND + (u64)fraction * layout.ns_per_tick,
			.ingress = ingress,
		};
		has_snapped |= packets[count].len < wire_length;
		records[count] =
			(struct span){ data - RECORD_HEADER_SIZE, RECORD_HEADER_SIZE + length };
		if (!ordinary)
			rewrite_record_header(reader, &packets[count], seconds, fraction, length);
	}
	chunk->count = count;
	chunk->has_snapped = has_snapped;
	reader->wanted = at + header_size <= size ? header_size + length : 0;
	if (length > layout.longest_packet)
		reader_fail(reader, chunk, at, "damaged record (a captured length of %u bytes)",
			    length);
	return at;
}

static size_t parse(struct reader *reader, struct chunk *chunk)
{
	struct capture_link **links = chunk->links;
	size_t at = 0;

	if (!reader->pcap.record_header_size) {
		if (chunk->size < FILE_HEADER_SIZE || !parse_file_header(reader, chunk))
			return 0;
		at = FILE_HEADER_SIZE;
	}
	if (reader->pcap.record_header_size == RECORD_HEADER_SIZE &&
	    reader->pcap.minor_version == 4 && !widens_time(reader) &&
	    !link_needs_import(reader->links))
		at = parse_records(reader, chunk, at, true);
	else
		at = parse_records(reader, chunk, at, false);
	if (reader->pcap.fcs_size)
		chunk_declare_fcs(chunk, 0, chunk->count, reader->pcap.fcs_size);
	/* There is one link, so entries from earlier chunks stay right. */
	while (chunk->links_set < chunk->count)
		links[chunk->links_set++] = reader->links;
	return at;
}

static void raise_snap_length(u8 *header, bool swapped)
{
	u32 snap_length = load32(header + FILE_SNAP_LENGTH, swapped);

	store32(header + FILE_SNAP_LENGTH, MAX(snap_length, DEFAULT_SNAP_LENGTH), swapped);
}

static u32 stored_length(const struct chunk *chunk, size_t index)
{
	return chunk->records[index].size - RECORD_HEADER_SIZE;
}

static void put_changed(const struct chunk *chunk, size_t index, const struct kelp_packet *packet,
			struct bytes *out)
{
	const struct kelp_packet *old = &chunk->packets[index];
	bool swapped = is_written_swapped(chunk->links[index]);
	u8 *header = bytes_append(out, old->data - RECORD_HEADER_SIZE, RECORD_HEADER_SIZE);

	store32(header + RECORD_LENGTH, packet->len, swapped);
	store32(header + RECORD_WIRE_LENGTH, packet->wire_len, swapped);
	bytes_append(out, packet->data, packet->len);
}

const struct format pcap_format = {
	.has_magic = has_magic,
	.parse = parse,
	.raise_snap_length = raise_snap_length,
	.stored_length = stored_length,
	.put_changed = put_changed,
};
