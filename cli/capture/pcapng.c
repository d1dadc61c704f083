/*
 * The pcapng format. Blocks are kept as they are, in their section's own byte
 * order, so interfaces, comments and unknown blocks all reach the output.
 * Only what is marked as not to be copied is taken out.
 */
#include "cli/capture/pcapng_block.h"
#include "cli/capture/reader.h"

#define MAX_INTERFACES 65536
#define MAX_BLOCK_OVERHEAD (16 << 20) /* what a block may hold besides a packet */
#define RESOLUTION_IS_BINARY 0x80

/* Returns 0 if a second has more ticks than 64 bits can count. */
static u64 ticks_per_second(u8 resolution)
{
	u64 base = resolution & RESOLUTION_IS_BINARY ? 2 : 10, ticks = 1;

	for (int i = 0; i < (resolution & ~RESOLUTION_IS_BINARY); i++)
		if (__builtin_mul_overflow(ticks, base, &ticks))
			return 0;
	return ticks;
}

/* The specification says bits, but its example, which writers follow too, is in bytes. */
static u8 fcs_size_of_length(u8 length)
{
	return length < 8 ? length : length / 8;
}

/* The functions that return text return NULL, or what is wrong with the block. */
static const char *parse_interface_options(const struct pcapng_block *block,
					   struct pcapng_interface *interface)
{
	struct block_option option;
	size_t at = INTERFACE_OPTIONS;

	interface->ticks_per_second = 1000000;
	while (next_option(block, &at, &option)) {
		if (option.code == OPTION_TIME_RESOLUTION) {
			interface->ticks_per_second =
				option.length == 1 ? ticks_per_second(*option.value) : 0;
		} else if (option.code == OPTION_TIME_OFFSET) {
			if (option.length != sizeof(u64))
				return "damaged interface block (its time offset)";
			interface->offset_ns = load64(option.value, block->swapped) * NS_PER_SECOND;
		} else if (option.code == OPTION_FCS_LENGTH && option.length == 1) {
			interface->fcs_size = fcs_size_of_length(*option.value);
		}
	}
	if (at > block->size - BLOCK_TRAILER_SIZE)
		return "damaged interface block (an option runs past its end)";
	if (!interface->ticks_per_second)
		return "damaged interface block (its time resolution)";
	if (NS_PER_SECOND % interface->ticks_per_second == 0)
		interface->ns_per_tick = NS_PER_SECOND / interface->ticks_per_second;
	return NULL;
}

static const char *parse_interface(struct reader *reader, const struct pcapng_block *block)
{
	struct pcapng_interface interface = { 0 };
	const char *problem;
	int dlt;

	if (block->size < INTERFACE_OPTIONS + BLOCK_TRAILER_SIZE)
		return "damaged interface block (too short)";
	problem = parse_interface_options(block, &interface);
	if (problem)
		return problem;
	if (reader->interface_count == MAX_INTERFACES)
		return "more than 65536 interfaces in a section";
	dlt = link_dlt_of_type(load16(block->start + INTERFACE_LINK_TYPE, block->swapped));
	interface.link = links_find(reader->links, dlt, reader->swapped);
	if (!interface.link)
		return "more than 64 link types";
	interface.needs_import = link_needs_import(interface.link);
	interface.snap_length =
		link_snap_length(dlt, load32(block->start + INTERFACE_SNAP_LENGTH, block->swapped));
	reader->longest_packet =
		MAX(reader->longest_packet, link_longest_packet(dlt, interface.snap_length));
	reader->interfaces = must_resize(
		reader->interfaces, BIT(log2_up(reader->interface_count + 1)), sizeof(interface));
	reader->interfaces[reader->interface_count++] = interface;
	return NULL;
}

static const char *parse_section(struct reader *reader, const struct pcapng_block *block)
{
	if (block->size < SECTION_OPTIONS + BLOCK_TRAILER_SIZE)
		return "damaged section header (too short)";
	if (load16(block->start + SECTION_MAJOR, block->swapped) != 1)
		return "unknown pcapng version";
	store64(block->start + SECTION_LENGTH, UNKNOWN_SECTION_LENGTH, block->swapped);
	reader->swapped = block->swapped;
	reader->interface_count = 0;
	return NULL;
}

static inline u64 time_ns(const struct pcapng_interface *interface,
			  const struct pcapng_block *block)
{
	u64 ticks = (u64)load32(block->start + PACKET_TIME_HIGH, block->swapped) << 32 |
		    load32(block->start + PACKET_TIME_LOW, block->swapped);

	if (likely(interface->ns_per_tick))
		return interface->offset_ns + ticks * interface->ns_per_tick;
	return interface->offset_ns +
	       (u64)((unsigned __int128)ticks * NS_PER_SECOND / interface->ticks_per_second);
}

void pcapng_read_interface_options(const struct pcapng_block *block,
				   struct pcapng_interface *interface)
{
	parse_interface_options(block, interface);
}

u64 pcapng_packet_time(const struct pcapng_interface *interfaces, const struct pcapng_block *block)
{
	const struct pcapng_interface *interface = &interfaces[block_interface(block)];

	return block->type == BLOCK_SIMPLE_PACKET ? interface->offset_ns :
						    time_ns(interface, block);
}

/* A packet's own flags come before what its interface says. */
static u8 find_fcs_size(const struct pcapng_interface *interface, const struct pcapng_block *block,
			u32 len)
{
	struct block_option option;
	size_t at = packet_options(len);

	while (block->type != BLOCK_SIMPLE_PACKET && next_option(block, &at, &option))
		if (option_fcs_size(block, &option))
			return option_fcs_size(block, &option);
	return interface->fcs_size;
}

static struct span span_to_copy(const struct chunk *chunk, const struct pcapng_block *block)
{
	return (struct span){ block->start - chunk->bytes, block_drop_uncopyable(block) };
}

static const char *parse_packet(const struct reader *reader, struct chunk *chunk,
				const struct pcapng_block *block)
{
	struct kelp_packet *packet = &chunk->packets[chunk->count];
	size_t overhead = block_data_offset(block) + BLOCK_TRAILER_SIZE;
	const struct pcapng_interface *interface;
	u8 fcs_size;

	if (block->size < overhead)
		return "damaged packet block (too short)";
	if (block_interface(block) >= reader->interface_count)
		return "damaged packet block (its interface has not been described)";
	interface = &reader->interfaces[block_interface(block)];
	*packet = (struct kelp_packet){ .data = block->start + block_data_offset(block),
					.ingress = reader->ingress };
	if (block->type == BLOCK_SIMPLE_PACKET) {
		packet->wire_len = load32(block->start + SIMPLE_WIRE_LENGTH, block->swapped);
		packet->len = MIN(packet->wire_len, interface->snap_length);
		packet->time_ns = interface->offset_ns;
	} else {
		packet->len = load32(block->start + PACKET_LENGTH, block->swapped);
		packet->wire_len = load32(block->start + PACKET_WIRE_LENGTH, block->swapped);
		packet->time_ns = time_ns(interface, block);
	}
	if (packet->len > block->size - overhead)
		return "damaged packet block (shorter than its packet)";
	if (unlikely(interface->needs_import)) {
		link_import(interface->link, packet);
		chunk->needs_restoring = true;
	}
	fcs_size = find_fcs_size(interface, block, packet->len);
	if (unlikely(fcs_size))
		chunk_declare_fcs(chunk, chunk->count, chunk->count + 1, fcs_size);
	chunk->has_snapped |= packet->len < packet->wire_len;
	chunk->records[chunk->count] = span_to_copy(chunk, block);
	chunk->links[chunk->count++] = interface->link;
	if (interface->link != chunk->links[0])
		chunk->one_link = false;
	return NULL;
}

static const char *parse_block(struct reader *reader, struct chunk *chunk,
			       const struct pcapng_block *block)
{
	enum note_kind kind = NOTE_OTHER;
	const char *problem = NULL;

	if (load32(block->start + block->size - BLOCK_TRAILER_SIZE, block->swapped) != block->size)
		return "damaged block (its two lengths differ)";
	if (likely(block->type == BLOCK_PACKET) || block->type == BLOCK_SIMPLE_PACKET ||
	    block->type == BLOCK_OLD_PACKET)
		return parse_packet(reader, chunk, block);
	if (block->type == BLOCK_SECTION) {
		kind = NOTE_SECTION;
		problem = parse_section(reader, block);
	} else if (block->type == BLOCK_INTERFACE) {
		kind = NOTE_INTERFACE;
		problem = parse_interface(reader, block);
	}
	if (!problem && block->type != BLOCK_CUSTOM_NO_COPY)
		reader_add_note(chunk, kind, span_to_copy(chunk, block), block->swapped,
				kind == NOTE_INTERFACE ?
					reader->interfaces[reader->interface_count - 1].link :
					NULL);
	return problem;
}

static const char *frame_block(const struct reader *reader, u8 *start, struct pcapng_block *block)
{
	*block = block_at(start, reader->swapped);
	if (unlikely(block->type == BLOCK_SECTION)) {
		*block = block_at(start, load32(start + SECTION_MAGIC, false) != BYTE_ORDER_MAGIC);
		if (load32(start + SECTION_MAGIC, block->swapped) != BYTE_ORDER_MAGIC)
			return "damaged section header (no byte-order mark)";
	}
	if (block->size < BLOCK_MIN_SIZE || block->size % 4 ||
	    block->size > reader->longest_packet + MAX_BLOCK_OVERHEAD)
		return "damaged block (an impossible length)";
	return NULL;
}

/*
 * Whether a packet of @len bytes and its options fill @block exactly, and leave nothing for
 * parse_packet() to do. Most have no options, for which this is one comparison.
 */
static inline bool has_plain_options(const struct pcapng_block *block, u32 len)
{
	size_t at = packet_options(len) + BLOCK_TRAILER_SIZE;

	while (unlikely(at != block->size)) {
		struct block_option option;

		if (at + OPTION_HEADER_SIZE > block->size)
			return false;
		option = option_at(block, at - BLOCK_TRAILER_SIZE);
		at += option.size;
		if (at > block->size || option_must_not_be_copied(&option) ||
		    option_fcs_size(block, &option))
			return false;
	}
	return true;
}

/*
 * Takes the blocks from @at on that are like the last one: whole, sound and ordinary
 * packets of one interface. Whatever stops it is left to parse_block().
 */
static size_t parse_similar(const struct reader *reader, struct chunk *chunk, size_t at, u32 id)
{
	const struct pcapng_interface interface = reader->interfaces[id];
	const size_t overhead = PACKET_DATA + BLOCK_TRAILER_SIZE, size = chunk->size;
	const size_t longest = reader->longest_packet;
	struct kelp_packet *packets = chunk->packets;
	struct capture_link **links = chunk->links;
	struct span *records = chunk->records;
	const u32 ingress = reader->ingress;
	size_t count = chunk->count;
	bool has_snapped = false;
	u8 *bytes = chunk->bytes;

	for (; !interface.needs_import && at + overhead <= size; count++) {
		const struct pcapng_block block = block_at(bytes + at, false);
		const u32 len = load32(block.start + PACKET_LENGTH, false);

		reader_prefetch(block.start);
		if (block.type != BLOCK_PACKET || block_interface(&block) != id ||
		    block.size > MIN(size - at, longest) || !has_plain_options(&block, len) ||
		    load32(block.start + block.size - BLOCK_TRAILER_SIZE, false) != block.size)
			break;
		packets[count] = (struct kelp_packet){
			.data = block.start + PACKET_DATA,
			.len = len,
			.wire_len = load32(block.start + PACKET_WIRE_LENGTH, false),
			.time_ns = time_ns(&interface, &block),
			.ingress = ingress,
		};
		has_snapped |= len < packets[count].wire_len;
		records[count] = (struct span){ at, block.size };
		links[count] = interface.link;
		at += block.size;
	}
	if (interface.fcs_size)
		chunk_declare_fcs(chunk, chunk->count, count, interface.fcs_size);
	chunk->count = count;
	chunk->has_snapped |= has_snapped;
	return at;
}

static size_t parse(struct reader *reader, struct chunk *chunk, size_t at)
{
	struct pcapng_block block;

	while (at + BLOCK_MIN_SIZE <= chunk->size) {
		const char *problem = frame_block(reader, chunk->bytes + at, &block);

		reader_prefetch(block.start);
		if (block.type != BLOCK_SECTION && reader_sees_part(block.start)) {
			reader->format = NULL;
			break;
		}
		if (!problem && at + block.size > chunk->size) {
			reader->wanted = block.size;
			break;
		}
		problem = problem ?: parse_block(reader, chunk, &block);
		if (problem) {
			reader_fail(reader, chunk, at, "%s", problem);
			break;
		}
		at += block.size;
		if (block.type == BLOCK_PACKET && !block.swapped)
			at = parse_similar(reader, chunk, at, block_interface(&block));
	}
	return at;
}

static bool has_magic(const u8 *bytes)
{
	return load32(bytes, false) == BLOCK_SECTION;
}

static bool has_mark(const u8 *bytes)
{
	return load32(bytes + SECTION_MAGIC, false) == BYTE_ORDER_MAGIC ||
	       load32(bytes + SECTION_MAGIC, true) == BYTE_ORDER_MAGIC;
}

static size_t peek(const struct reader *reader, u8 *bytes, size_t size, u64 *time)
{
	struct pcapng_block block;

	if (size < PACKET_DATA || frame_block(reader, bytes, &block) || block.size > size ||
	    load32(bytes + block.size - BLOCK_TRAILER_SIZE, block.swapped) != block.size)
		return 0;
	if (block.type != BLOCK_PACKET)
		return block.size;
	if (block_interface(&block) >= reader->interface_count)
		return 0;
	*time = time_ns(&reader->interfaces[block_interface(&block)], &block);
	return block.size;
}

static bool is_packet(const u8 *bytes, size_t size)
{
	return size > PACKET_DATA && load32(bytes, false) == BLOCK_PACKET &&
	       load32(bytes + BLOCK_LENGTH, false) == size;
}

static bool is_plain_as(const struct pcapng_interface *interface,
			const struct pcapng_interface *first)
{
	return interface->link == first->link && interface->ns_per_tick == first->ns_per_tick &&
	       interface->ns_per_tick && !interface->offset_ns && !interface->fcs_size &&
	       !interface->needs_import;
}

static struct capture_link *describe(const struct reader *reader, struct kelp_stretch *stretch)
{
	const struct pcapng_interface *first = reader->interfaces;
	u32 count = 0;

	while (count < reader->interface_count && is_plain_as(&first[count], first))
		count++;
	if (!count)
		return NULL;
	stretch->records = KELP_RECORDS_PCAPNG;
	stretch->snap_length = reader->longest_packet;
	stretch->ns_per_tick = first->ns_per_tick;
	stretch->interfaces = count;
	return first->link;
}

static void raise_snap_length(u8 *note, bool swapped)
{
	u32 snap_length;

	if (load32(note, swapped) != BLOCK_INTERFACE)
		return;
	snap_length = load32(note + INTERFACE_SNAP_LENGTH, swapped);
	if (snap_length && snap_length < DEFAULT_SNAP_LENGTH)
		store32(note + INTERFACE_SNAP_LENGTH, DEFAULT_SNAP_LENGTH, swapped);
}

static u32 stored_length(const struct chunk *chunk, size_t index)
{
	const struct pcapng_block block =
		block_at(chunk->bytes + chunk->records[index].offset, chunk->links[index]->swapped);

	if (block.type == BLOCK_SIMPLE_PACKET)
		return chunk->packets[index].len;
	return load32(block.start + PACKET_LENGTH, block.swapped);
}

/* A simple block cannot state a captured length, so it becomes a full one. */
static void put_changed(const struct chunk *chunk, size_t index, const struct kelp_packet *packet,
			struct bytes *out)
{
	bool swapped = chunk->links[index]->swapped;
	struct pcapng_block block = block_at(chunk->bytes + chunk->records[index].offset, swapped);
	size_t start = out->size, padded = ALIGN_UP(packet->len, 4);
	u8 *header = bytes_extend(out, PACKET_DATA + padded);
	struct kelp_packet copy = *packet, old = chunk->packets[index];

	old.len = stored_length(chunk, index);
	if (block.type == BLOCK_SIMPLE_PACKET)
		store32(memset(header, 0, PACKET_DATA), BLOCK_PACKET, swapped);
	else
		memcpy(header, block.start, PACKET_DATA);
	store32(header + PACKET_LENGTH, packet->len, swapped);
	store32(header + PACKET_WIRE_LENGTH, packet->wire_len, swapped);
	copy.data = memcpy(header + PACKET_DATA, packet->data, packet->len);
	memset(copy.data + copy.len, 0, padded - copy.len);
	link_export(chunk->links[index], &copy);
	if (block.type != BLOCK_SIMPLE_PACKET)
		block_put_packet_options(&block, &old, packet, out);
	bytes_extend(out, BLOCK_TRAILER_SIZE);
	store32(out->data + out->size - BLOCK_TRAILER_SIZE, out->size - start, swapped);
	store32(out->data + start + BLOCK_LENGTH, out->size - start, swapped);
}

const struct format pcapng_format = {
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
