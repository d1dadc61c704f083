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

/* Each digit is the size of a number. */
static const struct block_numbers {
	u32 type;
	const char *fields;	 /* after its type and length */
	const char *options[18]; /* by their codes */
} block_numbers[] = {
	{ BLOCK_SECTION, "4228", { 0 } },
	{ BLOCK_INTERFACE, "224", { [8] = "8", [10] = "4", [14] = "8", [16] = "8", [17] = "8" } },
	{ BLOCK_PACKET, "44444", { [2] = "4", [4] = "8", [5] = "8", [6] = "4", [8] = "44" } },
	{ BLOCK_OLD_PACKET, "224444", { [2] = "4" } },
	{ BLOCK_SIMPLE_PACKET, "4", { 0 } },
	{ BLOCK_NAMES, "", { 0 } },
	{ BLOCK_STATISTICS, "444", { [2] = "44", "44", "8", "8", "8", "8", "8" } },
	{ BLOCK_SECRETS, "44", { 0 } },
	{ BLOCK_CUSTOM, "4", { 0 } },
};

static void swap_numbers(u8 *at, size_t size, const char *numbers)
{
	for (size_t width; numbers && *numbers && (width = *numbers - '0') <= size; numbers++) {
		for (size_t i = 0; i < width / 2; i++)
			SWAP(at[i], at[width - 1 - i]);
		at += width;
		size -= width;
	}
}

static const char *numbers_of_option(const struct block_numbers *numbers, u16 code)
{
	if (code == OPTION_CUSTOM_TEXT || code == OPTION_CUSTOM_BYTES)
		return "4";
	return code < ARRAY_SIZE(numbers->options) ? numbers->options[code] : NULL;
}

static void swap_options(const struct pcapng_block *block, size_t at,
			 const struct block_numbers *numbers)
{
	struct block_option option;

	while (next_option(block, &at, &option)) {
		swap_numbers((u8 *)option.start, OPTION_HEADER_SIZE, "22");
		swap_numbers((u8 *)option.value, option.length,
			     numbers_of_option(numbers, option.code));
	}
}

bool block_make_native(struct pcapng_block *block)
{
	const struct block_numbers *numbers = block_numbers;

	while (numbers->type != block->type)
		if (++numbers == block_numbers + ARRAY_SIZE(block_numbers))
			return false;
	swap_options(block, find_options(block), numbers);
	if (block->type == BLOCK_NAMES)
		swap_options(block, NAMES_RECORDS, numbers);
	swap_numbers(block->start + BLOCK_LENGTH + sizeof(u32), block->size - BLOCK_MIN_SIZE,
		     numbers->fields);
	block->swapped = false;
	store32(block->start, block->type, false);
	store32(block->start + BLOCK_LENGTH, block->size, false);
	store32(block->start + block->size - BLOCK_TRAILER_SIZE, block->size, false);
	return true;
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
