/* The blocks of pcapng, and their options. */
#pragma once

#include "cli/capture/bytes.h"
#include "cli/capture/capture.h"

enum block_type {
	BLOCK_INTERFACE = 1,
	BLOCK_OLD_PACKET = 2,
	BLOCK_SIMPLE_PACKET = 3,
	BLOCK_NAMES = 4,
	BLOCK_STATISTICS = 5,
	BLOCK_PACKET = 6,
	BLOCK_SECRETS = 10,
	BLOCK_SECTION = 0x0a0d0d0a,
	BLOCK_CUSTOM = 0xbad,
	BLOCK_CUSTOM_NO_COPY = 0x40000bad, /* meaningless once other blocks are removed */
};

/* Offsets from the start of a block. Each block ends with its length again. */
enum block_layout {
	BLOCK_LENGTH = 4,
	BLOCK_TRAILER_SIZE = 4,
	BLOCK_MIN_SIZE = 12,

	SECTION_MAGIC = 8,
	SECTION_MAJOR = 12,
	SECTION_LENGTH = 16,
	SECTION_OPTIONS = 24,

	INTERFACE_LINK_TYPE = 8,
	INTERFACE_SNAP_LENGTH = 12,
	INTERFACE_OPTIONS = 16,

	PACKET_INTERFACE = 8,
	PACKET_TIME_HIGH = 12,
	PACKET_TIME_LOW = 16,
	PACKET_LENGTH = 20,
	PACKET_WIRE_LENGTH = 24,
	PACKET_DATA = 28,

	SIMPLE_WIRE_LENGTH = 8,
	SIMPLE_DATA = 12,

	NAMES_RECORDS = 8,
	STATISTICS_INTERFACE = 8,
	STATISTICS_OPTIONS = 20,
	SECRETS_LENGTH = 12,
	SECRETS_DATA = 16,
};

enum option_code {
	OPTION_END = 0,
	OPTION_PACKET_FLAGS = 2,
	OPTION_PACKET_HASH = 3,
	OPTION_TIME_RESOLUTION = 9,
	OPTION_FCS_LENGTH = 13,
	OPTION_TIME_OFFSET = 14,
	OPTION_CUSTOM_TEXT = 2988,
	OPTION_CUSTOM_BYTES = 2989,
	OPTION_TEXT_NO_COPY = 19372,
	OPTION_BYTES_NO_COPY = 19373,
};

#define OPTION_HEADER_SIZE 4
#define BYTE_ORDER_MAGIC 0x1a2b3c4d
#define UNKNOWN_SECTION_LENGTH UINT64_MAX

struct pcapng_block {
	u8 *start;
	u32 type, size;
	bool swapped;
};

struct block_option {
	const u8 *start, *value;
	u16 code, length;
	size_t size; /* with header and padding */
};

static inline struct pcapng_block block_at(u8 *start, bool swapped)
{
	return (struct pcapng_block){ start, load32(start, swapped),
				      load32(start + BLOCK_LENGTH, swapped), swapped };
}

/* These two are for the three kinds of packet block. */
static inline size_t block_data_offset(const struct pcapng_block *block)
{
	return block->type == BLOCK_SIMPLE_PACKET ? SIMPLE_DATA : PACKET_DATA;
}

static inline u32 block_interface(const struct pcapng_block *block)
{
	if (block->type == BLOCK_PACKET)
		return load32(block->start + PACKET_INTERFACE, block->swapped);
	if (block->type == BLOCK_OLD_PACKET)
		return load16(block->start + PACKET_INTERFACE, block->swapped);
	return 0;
}

static inline struct block_option option_at(const struct pcapng_block *block, size_t at)
{
	const u8 *start = block->start + at;
	const u16 length = load16(start + sizeof(u16), block->swapped);

	return (struct block_option){ start, start + OPTION_HEADER_SIZE,
				      load16(start, block->swapped), length,
				      OPTION_HEADER_SIZE + ALIGN_UP((size_t)length, 4) };
}

/* Takes the option at offset @at of the block and moves past it. Returns false at the end. */
static inline bool next_option(const struct pcapng_block *block, size_t *at,
			       struct block_option *option)
{
	size_t end = block->size - BLOCK_TRAILER_SIZE;

	if (*at + OPTION_HEADER_SIZE > end)
		return false;
	*option = option_at(block, *at);
	*at += option->size;
	return option->code != OPTION_END && *at <= end;
}

/* Where the options begin in an enhanced or obsolete packet block that holds @len bytes. */
static inline size_t packet_options(u32 len)
{
	return PACKET_DATA + ALIGN_UP((size_t)len, 4);
}

static inline bool option_must_not_be_copied(const struct block_option *option)
{
	return option->code == OPTION_TEXT_NO_COPY || option->code == OPTION_BYTES_NO_COPY;
}

/* The size of the FCS that one of a packet's options declares, or 0. */
static inline u8 option_fcs_size(const struct pcapng_block *block,
				 const struct block_option *option)
{
	enum { FCS_SHIFT = 5, FCS_MASK = 0xf };

	if (option->code != OPTION_PACKET_FLAGS || option->length != sizeof(u32))
		return 0;
	return load32(option->value, block->swapped) >> FCS_SHIFT & FCS_MASK;
}

/* Closes @block up over the options that must not be copied, and returns the size that is left. */
u32 block_drop_uncopyable(const struct pcapng_block *block);

/*
 * Puts a swapped block in this machine's byte order, but for the bytes of any packet.
 * Fails, and changes nothing, if its layout is not known.
 */
bool block_make_native(struct pcapng_block *block);

/* Appends those options of a block that held @old which are still true of @packet. */
void block_put_packet_options(const struct pcapng_block *block, const struct kelp_packet *old,
			      const struct kelp_packet *packet, struct bytes *out);
