#include "cli/output/records.h"

#include <pcap/pcap.h>
#include <stdlib.h>

#include "cli/capture/pcapng_block.h"

enum { PCAP_LENGTH_AT = 8, PCAP_RECORD_HEADER = 16, MAGIC_OF_ORDER = 0x1a2b3c4d };

static struct pcapng_block block_of(const struct records *records, const u8 *bytes)
{
	return (struct pcapng_block){ (u8 *)bytes, load32(bytes, records->swapped),
				      load32(bytes + BLOCK_LENGTH, records->swapped),
				      records->swapped };
}

static struct record next_block(struct records *records, const u8 *bytes)
{
	struct pcapng_interface interface = { 0 };
	struct pcapng_block block;

	if (load32(bytes, false) == BLOCK_SECTION) {
		records->swapped = load32(bytes + SECTION_MAGIC, false) != MAGIC_OF_ORDER;
		records->interfaces.size = 0;
	}
	block = block_of(records, bytes);
	switch (block.type) {
	case BLOCK_SECTION:
		return (struct record){ RECORD_START, bytes, .size = block.size };
	case BLOCK_INTERFACE:
		pcapng_read_interface_options(&block, &interface);
		bytes_append(&records->interfaces, &interface, sizeof(interface));
		return (struct record){ RECORD_PREAMBLE, bytes, .size = block.size };
	case BLOCK_SECRETS:
		return (struct record){ RECORD_PREAMBLE, bytes, .size = block.size };
	case BLOCK_PACKET:
	case BLOCK_OLD_PACKET:
	case BLOCK_SIMPLE_PACKET:
		return (struct record){
			RECORD_PACKET, bytes, block.size,
			pcapng_packet_time((void *)records->interfaces.data, &block) / NS_PER_SECOND
		};
	default:
		return (struct record){ RECORD_OTHER, bytes, .size = block.size };
	}
}

struct record records_next(struct records *records, const u8 *bytes)
{
	const bool is_first = !records->has_started;
	const u32 magic = load32(bytes, false);

	records->has_started = true;
	records->is_pcapng |= magic == BLOCK_SECTION && reader_sees_part(bytes);
	if (records->is_pcapng)
		return next_block(records, bytes);
	if (is_first) {
		records->swapped = magic != MAGIC_MICRO && magic != MAGIC_NANO;
		return (struct record){ RECORD_START, bytes,
					.size = sizeof(struct pcap_file_header) };
	}
	return (struct record){ RECORD_PACKET, bytes,
				PCAP_RECORD_HEADER +
					load32(bytes + PCAP_LENGTH_AT, records->swapped),
				load32(bytes, records->swapped) };
}

/* 0 stands for no limit. */
static void lower_snap_length(u8 *at, u32 snap_length, bool swapped)
{
	store32(at, MIN(load32(at, swapped) ?: snap_length, snap_length), swapped);
}

static void put_snapped_pcap(const struct record *record, u32 snap_length, bool swapped,
			     struct bytes *out)
{
	if (record->kind == RECORD_START) {
		lower_snap_length(bytes_append(out, record->bytes, record->size) +
					  offsetof(struct pcap_file_header, snaplen),
				  snap_length, swapped);
		return;
	}
	snap_length = MIN(snap_length, record->size - PCAP_RECORD_HEADER);
	store32(bytes_append(out, record->bytes, PCAP_RECORD_HEADER + snap_length) + PCAP_LENGTH_AT,
		snap_length, swapped);
}

/* A simple block's length follows from its interface's snap length, which has been lowered. */
static void put_snapped_packet(const struct pcapng_block *block, u32 snap_length, struct bytes *out)
{
	const bool is_simple = block->type == BLOCK_SIMPLE_PACKET;
	const u32 data_at = is_simple ? SIMPLE_DATA : PACKET_DATA;
	const struct kelp_packet old = {
		.data = block->start + data_at,
		.len = is_simple ? block->size - data_at - BLOCK_TRAILER_SIZE :
				   load32(block->start + PACKET_LENGTH, block->swapped),
	};
	const struct kelp_packet packet = { .data = old.data, .len = snap_length };
	const size_t start = out->size, padding = -snap_length % sizeof(u32);

	if (old.len <= snap_length) {
		bytes_append(out, block->start, block->size);
		return;
	}
	bytes_append(out, block->start, data_at + snap_length);
	memset(bytes_extend(out, padding), 0, padding);
	if (!is_simple) {
		store32(out->data + start + PACKET_LENGTH, snap_length, block->swapped);
		block_put_packet_options(block, &old, &packet, out);
	}
	bytes_extend(out, BLOCK_TRAILER_SIZE);
	store32(out->data + out->size - BLOCK_TRAILER_SIZE, out->size - start, block->swapped);
	store32(out->data + start + BLOCK_LENGTH, out->size - start, block->swapped);
}

void records_put_snapped(const struct records *records, const struct record *record,
			 u32 snap_length, struct bytes *out)
{
	const struct pcapng_block block = block_of(records, record->bytes);

	if (!records->is_pcapng)
		put_snapped_pcap(record, snap_length, records->swapped, out);
	else if (record->kind == RECORD_PACKET)
		put_snapped_packet(&block, snap_length, out);
	else if (block.type == BLOCK_INTERFACE)
		lower_snap_length(bytes_append(out, block.start, block.size) +
					  INTERFACE_SNAP_LENGTH,
				  snap_length, block.swapped);
	else
		bytes_append(out, block.start, block.size);
}

void records_release(struct records *records)
{
	free(records->interfaces.data);
}
