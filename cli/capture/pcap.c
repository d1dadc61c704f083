/*
 * The pcap format, with the variants that libpcap reads.
 *
 * Headers are rewritten in place as tcpdump would write them: version 2.4, in
 * this machine's byte order. The exception is a link whose packets depend on
 * the file's byte order, which is then kept.
 */
#include <pcap/dlt.h>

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
};

enum record_header {
	RECORD_SECONDS = 0,
	RECORD_FRACTION = 4,
	RECORD_LENGTH = 8,
	RECORD_WIRE_LENGTH = 12,
	RECORD_HEADER_SIZE = PCAP_RECORD_HEADER_SIZE,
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

static bool version_is_known(const u8 *header, bool swapped)
{
	const u16 major = load16(header + FILE_MAJOR, swapped);
	const u16 minor = load16(header + FILE_MINOR, swapped);

	return (major == 2 && minor <= 4) || (major == DGUX_MAJOR_VERSION && minor == 0);
}

static bool has_mark(const u8 *bytes)
{
	return version_is_known(bytes, !is_magic(load32(bytes, false)));
}

struct pcap_header pcap_header_load(const u8 *bytes, bool swapped)
{
	return (struct pcap_header){ .link_type = load32(bytes + FILE_LINK_TYPE, swapped),
				     .snap_length = load32(bytes + FILE_SNAP_LENGTH, swapped),
				     .nano = load32(bytes, swapped) == MAGIC_NANO,
				     .swapped = swapped };
}

void pcap_header_store(u8 *bytes, struct pcap_header header)
{
	store32(bytes, header.nano ? MAGIC_NANO : MAGIC_MICRO, header.swapped);
	store16(bytes + FILE_MAJOR, 2, header.swapped);
	store16(bytes + FILE_MINOR, 4, header.swapped);
	store64(bytes + FILE_UNUSED, 0, header.swapped);
	store32(bytes + FILE_SNAP_LENGTH, header.snap_length, header.swapped);
	store32(bytes + FILE_LINK_TYPE, header.link_type, header.swapped);
}

int pcap_header_dlt(struct pcap_header header)
{
	return link_dlt_of_type(header.link_type & LINK_TYPE_MASK);
}

u8 pcap_header_fcs_size(struct pcap_header header)
{
	return header.link_type & LINK_HAS_FCS ?
		       (header.link_type >> LINK_FCS_WORDS_SHIFT) * sizeof(u16) :
		       0;
}

void pcap_record_store(u8 *bytes, struct pcap_header header, const struct kelp_packet *packet,
		       u32 length)
{
	const u64 seconds = MIN(packet->time_ns / NS_PER_SECOND, UINT32_MAX);
	const u64 ns = packet->time_ns - seconds * NS_PER_SECOND;

	store32(bytes + RECORD_SECONDS, seconds, header.swapped);
	store32(bytes + RECORD_FRACTION, header.nano ? ns : ns / 1000, header.swapped);
	store32(bytes + RECORD_LENGTH, length, header.swapped);
	store32(bytes + RECORD_WIRE_LENGTH, packet->wire_len, header.swapped);
}

static bool is_written_swapped(const struct capture_link *link)
{
	return link->swapped && link_has_native_family(link->dlt);
}

static bool widens_time(const struct reader *reader)
{
	return reader->nano && reader->pcap.ns_per_tick != 1;
}

static bool parse_file_header(struct reader *reader, struct chunk *chunk, size_t at)
{
	u8 *bytes = chunk->bytes + at;
	const bool swapped = !is_magic(load32(bytes, false));
	const bool is_patched = load32(bytes, swapped) == MAGIC_PATCHED;
	const u16 minor = load16(bytes + FILE_MINOR, swapped);
	struct pcap_header header = pcap_header_load(bytes, swapped);
	const int dlt = pcap_header_dlt(header);
	struct capture_link *link;

	if (!version_is_known(bytes, swapped))
		return reader_fail(reader, chunk, at, "unknown pcap version %u.%u",
				   load16(bytes + FILE_MAJOR, swapped), minor);
	link = links_find(reader->links, dlt, swapped);
	if (!link)
		return reader_fail(reader, chunk, at, "more than %d link types", MAX_LINKS);
	header.snap_length = link_snap_length(dlt, header.snap_length);
	/* The patched library made up an Ethernet header after it had snapped the packet. */
	if (is_patched && dlt == DLT_EN10MB)
		header.snap_length = MIN(header.snap_length + ETHERNET_HEADER_SIZE, INT32_MAX);
	reader->swapped = swapped;
	reader->pcap = (struct pcap_layout){
		.link = link,
		.record_header_size = is_patched ? PATCHED_HEADER_SIZE : RECORD_HEADER_SIZE,
		.snap_length = header.snap_length,
		.longest_packet = link_longest_packet(dlt, header.snap_length),
		.ns_per_tick = header.nano ? 1 : 1000,
		.minor_version = minor,
		.fcs_size = pcap_header_fcs_size(header),
	};
	header.link_type = link_type_of_dlt(dlt) | (header.link_type & ~LINK_TYPE_MASK);
	header.nano |= reader->nano;
	header.swapped = is_written_swapped(link);
	pcap_header_store(bytes, header);
	reader_add_note(chunk, NOTE_PCAP_HEADER, (struct span){ at, PCAP_HEADER_SIZE },
			header.swapped, link);
	return true;
}

static void rewrite_record_header(const struct reader *reader, struct kelp_packet *packet,
				  u32 seconds, u32 fraction, u32 length)
{
	bool swapped = is_written_swapped(reader->pcap.link);
	u8 *header = packet->data - RECORD_HEADER_SIZE;

	link_import(reader->pcap.link, packet);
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
	size_t count = chunk->count;
	u32 length = 0;

	for (; at + header_size <= size; at += header_size + length, count++) {
		u32 seconds = load32(bytes + at + RECORD_SECONDS, swapped);
		u32 fraction = load32(bytes + at + RECORD_FRACTION, swapped);
		u32 wire_length = load32(bytes + at + RECORD_WIRE_LENGTH, swapped);
		size_t data = at + header_size;

		reader_prefetch(bytes + at);
		length = load32(bytes + at + RECORD_LENGTH, swapped);
		/* As a record, the header of a part would be empty, or longer than on the wire. */
		if (unlikely(length - 1 >= wire_length || length > layout.longest_packet) &&
		    reader_sees_part(bytes + at)) {
			reader->format = NULL;
			break;
		}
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
	chunk->has_snapped |= has_snapped;
	if (!reader->format)
		return at;
	reader->wanted = at + header_size <= size ? header_size + length : 0;
	if (length > layout.longest_packet)
		reader_fail(reader, chunk, at, "damaged record (a captured length of %u bytes)",
			    length);
	return at;
}

static bool has_plain_records(const struct pcap_layout *layout)
{
	return layout->record_header_size == RECORD_HEADER_SIZE && layout->minor_version == 4 &&
	       !link_needs_import(layout->link);
}

static size_t parse(struct reader *reader, struct chunk *chunk, size_t at)
{
	const size_t first = chunk->count;
	struct capture_link **links = chunk->links, *link;

	if (!reader->pcap.record_header_size) {
		if (chunk->size - at < PCAP_HEADER_SIZE || !parse_file_header(reader, chunk, at))
			return at;
		at += PCAP_HEADER_SIZE;
	}
	if (has_plain_records(&reader->pcap) && !widens_time(reader))
		at = parse_records(reader, chunk, at, true);
	else
		at = parse_records(reader, chunk, at, false);
	if (reader->pcap.fcs_size)
		chunk_declare_fcs(chunk, first, chunk->count, reader->pcap.fcs_size);
	link = reader->pcap.link;
	for (size_t i = first, count = chunk->count; i < count; i++)
		links[i] = link;
	chunk->one_link &= first == chunk->count || links[0] == link;
	return at;
}

static size_t peek(const struct reader *reader, u8 *bytes, size_t size, u64 *time_ns)
{
	const struct pcap_layout *layout = &reader->pcap;
	u32 length, wire_length;
	u64 ns;

	if (size < RECORD_HEADER_SIZE)
		return 0;
	length = load32(bytes + RECORD_LENGTH, reader->swapped);
	wire_length = load32(bytes + RECORD_WIRE_LENGTH, reader->swapped);
	ns = (u64)load32(bytes + RECORD_FRACTION, reader->swapped) * layout->ns_per_tick;
	if (!length || length > wire_length || wire_length > layout->longest_packet ||
	    ns >= NS_PER_SECOND)
		return 0;
	*time_ns = load32(bytes + RECORD_SECONDS, reader->swapped) * NS_PER_SECOND + ns;
	return layout->record_header_size + length;
}

static bool is_packet(const u8 *bytes, size_t size)
{
	return size > RECORD_HEADER_SIZE && !reader_sees_part(bytes) &&
	       load32(bytes + RECORD_LENGTH, false) == size - RECORD_HEADER_SIZE;
}

static struct capture_link *describe(const struct reader *reader, struct kelp_stretch *stretch)
{
	const struct pcap_layout *layout = &reader->pcap;

	stretch->records = KELP_RECORDS_PCAP;
	stretch->snap_length = MIN(layout->snap_length, layout->longest_packet);
	stretch->ns_per_tick = layout->ns_per_tick;
	return has_plain_records(layout) && !layout->fcs_size ? layout->link : NULL;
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
	.has_mark = has_mark,
	.parse = parse,
	.peek = peek,
	.is_packet = is_packet,
	.describe = describe,
	.raise_snap_length = raise_snap_length,
	.stored_length = stored_length,
	.put_changed = put_changed,
};
