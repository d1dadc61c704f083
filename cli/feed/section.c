#include "cli/feed/section.h"

#include <search.h>
#include <stdlib.h>

/* The interfaces that are described by the same block. One part may have several. */
struct likeness {
	struct bytes block;
	struct bytes numbers; /* each a u32 */
	u64 part;	      /* the last to describe one */
	size_t taken;	      /* by that */
};

static int by_block(const void *left, const void *right)
{
	const struct bytes *a = left, *b = right;

	return ORDER(a->size, b->size) ?: memcmp(a->data, b->data, a->size);
}

static void free_likeness(void *node)
{
	struct likeness *likeness = node;

	free(likeness->block.data);
	free(likeness->numbers.data);
	free(likeness);
}

void section_release(struct section *section)
{
	tdestroy(section->interfaces, free_likeness);
}

static struct likeness *find_likeness(struct section *section, const struct pcapng_block *block)
{
	const struct bytes key = { block->start, .size = block->size };
	struct likeness *const *found =
		(struct likeness *const *)tfind(&key, &section->interfaces, by_block);
	struct likeness *likeness;

	if (found)
		return *found;
	likeness = must_resize(NULL, 1, sizeof(*likeness));
	*likeness = (struct likeness){ 0 };
	bytes_append(&likeness->block, block->start, block->size);
	if (!tsearch(likeness, &section->interfaces, by_block))
		exit(report_usage("out of memory"));
	return likeness;
}

/* A block is put together past the chunk's end, and this makes it a part of the chunk. */
static void keep_note(struct chunk *to, enum note_kind kind, u32 size)
{
	reader_add_note(to, kind, (struct span){ to->size, size }, false, NULL);
	chunk_extend(to, size);
}

/* Its type is 0 if that cannot be done. */
static struct pcapng_block draft_native_copy(const struct pcapng_block *block, struct chunk *to)
{
	struct pcapng_block copy = *block;

	copy.start = memcpy(to->bytes + to->size, block->start, block->size);
	if (copy.swapped && !block_make_native(&copy))
		copy.type = 0;
	return copy;
}

static struct pcapng_block draft_block(struct chunk *to, enum block_type type, size_t size)
{
	u8 *start = to->bytes + to->size;

	store32(start, type, false);
	store32(start + BLOCK_LENGTH, size, false);
	store32(start + size - BLOCK_TRAILER_SIZE, size, false);
	return block_at(start, false);
}

void section_put_header(struct chunk *to)
{
	const struct pcapng_block block =
		draft_block(to, BLOCK_SECTION, SECTION_OPTIONS + BLOCK_TRAILER_SIZE);

	store32(block.start + SECTION_MAGIC, BYTE_ORDER_MAGIC, false);
	store32(block.start + SECTION_MAJOR, 1, false);
	store64(block.start + SECTION_LENGTH, UNKNOWN_SECTION_LENGTH, false);
	keep_note(to, NOTE_SECTION, block.size);
}

bool section_changes_snap_length(const struct section *section, const struct pcapng_block *block)
{
	return (load32(block->start + INTERFACE_SNAP_LENGTH, block->swapped) ?:
			DEFAULT_SNAP_LENGTH) < section->snap_length;
}

static u32 keep_interface(struct section *section, u64 part, const struct pcapng_block *draft,
			  struct chunk *to)
{
	struct likeness *likeness;

	if (section_changes_snap_length(section, draft))
		store32(draft->start + INTERFACE_SNAP_LENGTH, section->snap_length, false);
	likeness = find_likeness(section, draft);
	if (likeness->part != part)
		likeness->taken = 0;
	likeness->part = part;
	if (likeness->taken * sizeof(u32) == likeness->numbers.size) {
		bytes_append(&likeness->numbers, &section->interface_count, sizeof(u32));
		section->interface_count++;
		keep_note(to, NOTE_INTERFACE, draft->size);
	}
	return load32(likeness->numbers.data + likeness->taken++ * sizeof(u32), false);
}

u32 section_put_interface(struct section *section, u64 part, const struct pcapng_block *block,
			  struct chunk *to)
{
	const struct pcapng_block draft = draft_native_copy(block, to);

	return keep_interface(section, part, &draft, to);
}

static size_t put_byte_option(u8 *block, size_t at, enum option_code code, u8 value)
{
	store16(block + at, code, false);
	store16(block + at + sizeof(u16), sizeof(value), false);
	store32(block + at + OPTION_HEADER_SIZE, value, false);
	return at + OPTION_HEADER_SIZE + sizeof(u32);
}

u32 section_put_pcap_interface(struct section *section, u64 part, struct pcap_header header,
			       struct chunk *to)
{
	enum { NANOSECONDS = 9 };
	u8 *start = to->bytes + to->size;
	size_t at = INTERFACE_OPTIONS;
	struct pcapng_block draft;

	store32(start + INTERFACE_LINK_TYPE, (u16)header.link_type, false);
	store32(start + INTERFACE_SNAP_LENGTH, header.snap_length, false);
	if (header.nano)
		at = put_byte_option(start, at, OPTION_TIME_RESOLUTION, NANOSECONDS);
	if (pcap_header_fcs_size(header))
		at = put_byte_option(start, at, OPTION_FCS_LENGTH,
				     pcap_header_fcs_size(header) * 8);
	if (at > INTERFACE_OPTIONS) {
		store32(start + at, OPTION_END, false);
		at += OPTION_HEADER_SIZE;
	}
	draft = draft_block(to, BLOCK_INTERFACE, at + BLOCK_TRAILER_SIZE);
	return keep_interface(section, part, &draft, to);
}

static bool renumber_statistics(const struct pcapng_block *block, const struct bytes *numbers)
{
	u8 *number = block->start + STATISTICS_INTERFACE;
	const size_t at = (size_t)load32(number, false) * sizeof(u32);

	if (block->size < STATISTICS_OPTIONS + BLOCK_TRAILER_SIZE || at >= numbers->size)
		return false;
	memcpy(number, numbers->data + at, sizeof(u32));
	return true;
}

void section_put_block(const struct pcapng_block *block, const struct bytes *numbers,
		       struct chunk *to)
{
	const struct pcapng_block draft = draft_native_copy(block, to);

	if (draft.type && (draft.type != BLOCK_STATISTICS || renumber_statistics(&draft, numbers)))
		keep_note(to, draft.type == BLOCK_SECTION ? NOTE_SECTION : NOTE_OTHER, draft.size);
}

u8 *section_put_packet(u32 interface, u64 ticks, const struct kelp_packet *packet, u32 length,
		       struct chunk *to)
{
	const struct pcapng_block block =
		draft_block(to, BLOCK_PACKET, packet_options(length) + BLOCK_TRAILER_SIZE);

	/* The padding, which the bytes may then cover. */
	store32(block.start + packet_options(length) - sizeof(u32), 0, false);
	store32(block.start + PACKET_INTERFACE, interface, false);
	store32(block.start + PACKET_TIME_HIGH, ticks >> 32, false);
	store32(block.start + PACKET_TIME_LOW, ticks, false);
	store32(block.start + PACKET_LENGTH, length, false);
	store32(block.start + PACKET_WIRE_LENGTH, packet->wire_len, false);
	chunk_extend(to, block.size);
	return memcpy(block.start + PACKET_DATA, packet->data, length);
}

u8 *section_put_packet_block(u32 interface, const struct pcapng_block *block, struct chunk *to)
{
	const struct pcapng_block draft = draft_native_copy(block, to);

	store32(draft.start, BLOCK_PACKET, false);
	store32(draft.start + PACKET_INTERFACE, interface, false);
	chunk_extend(to, draft.size);
	return draft.start + PACKET_DATA;
}
