#include "cli/capture/pcapng_block.h"

/* Of a packet's flags, what was found on receiving its bytes: a good checksum, or link errors. */
#define FLAGS_OF_RECEPTION 0xffff0400

/* Names are laid out as options are, and have an end of their own. */
static size_t skip_names(const struct pcapng_block *block)
{
	struct block_option record;
	size_t at = NAMES_RECORDS;

	while (next_option(block, &at, &record))
		continue;
	return at;
}

static size_t skip_secrets(const struct pcapng_block *block)
{
	if (block->size < SECRETS_DATA)
		return block->size;
	return SECRETS_DATA +
	       ALIGN_UP((size_t)load32(block->start + SECRETS_LENGTH, block->swapped), 4);
}

/* The result may lie past the end. Only its vendor knows where a custom block's options are. */
static size_t find_options(const struct pcapng_block *block)
{
	switch (block->type) {
	case BLOCK_SECTION:
		return SECTION_OPTIONS;
	case BLOCK_INTERFACE:
		return INTERFACE_OPTIONS;
	case BLOCK_PACKET:
	case BLOCK_OLD_PACKET:
		return packet_options(load32(block->start + PACKET_LENGTH, block->swapped));
	case BLOCK_NAMES:
		return skip_names(block);
	case BLOCK_STATISTICS:
		return STATISTICS_OPTIONS;
	case BLOCK_SECRETS:
		return skip_secrets(block);
	default:
		return block->size;
	}
}

u32 block_drop_uncopyable(const struct pcapng_block *block)
{
	size_t at = find_options(block), rest = at, dropped = 0;
	struct block_option option;
	u32 size;

	for (; next_option(block, &at, &option); rest = at) {
		if (option_must_not_be_copied(&option))
			dropped += option.size;
		else if (dropped)
			memmove(block->start + rest - dropped, option.start, option.size);
	}
	if (!dropped)
		return block->size;
	size = block->size - dropped;
	memmove(block->start + rest - dropped, block->start + rest, block->size - rest);
	store32(block->start + BLOCK_LENGTH, size, block->swapped);
	store32(block->start + size - BLOCK_TRAILER_SIZE, size, block->swapped);
	return size;
}

/* Whether it is still the frame that was received, though less of it may be kept. */
static bool is_same_frame(const struct kelp_packet *old, const struct kelp_packet *packet)
{
	return packet->wire_len == old->wire_len && packet->len <= old->len &&
	       !memcmp(packet->data, old->data, packet->len);
}

void block_put_packet_options(const struct pcapng_block *block, const struct kelp_packet *old,
			      const struct kelp_packet *packet, struct bytes *out)
{
	size_t at = packet_options(old->len);
	const bool is_same = at + BLOCK_TRAILER_SIZE >= block->size || is_same_frame(old, packet);
	struct block_option option = { .code = OPTION_PACKET_HASH };

	while (next_option(block, &at, &option)) {
		u8 *value;

		if (option.code == OPTION_PACKET_HASH && !(is_same && packet->len == old->len))
			continue;
		value = bytes_append(out, option.start, option.size) + OPTION_HEADER_SIZE;
		if (option.code == OPTION_PACKET_FLAGS && option.length == sizeof(u32) && !is_same)
			store32(value, load32(value, block->swapped) & ~FLAGS_OF_RECEPTION,
				block->swapped);
	}
	if (option.code == OPTION_END)
		store32(bytes_extend(out, OPTION_HEADER_SIZE), OPTION_END, false);
}
