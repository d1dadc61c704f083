/* Growing byte buffers, and unaligned numbers in either byte order. */
#pragma once

#include <string.h>

#include "cli/report.h"

struct bytes {
	u8 *data;
	size_t size, capacity;
};

/* Makes @bytes longer by @size and returns the new part, which is not initialised. */
static inline u8 *bytes_extend(struct bytes *bytes, size_t size)
{
	bytes->size += size;
	if (bytes->size >= bytes->capacity) {
		bytes->capacity = 2 * bytes->size + 1;
		bytes->data = must_resize(bytes->data, bytes->capacity, 1);
	}
	return bytes->data + bytes->size - size;
}

static inline u8 *bytes_append(struct bytes *bytes, const void *data, size_t size)
{
	return memcpy(bytes_extend(bytes, size), data, size);
}

#define DEFINE_LOAD_AND_STORE(bits)                                         \
	static inline u##bits load##bits(const u8 *at, bool swapped)        \
	{                                                                   \
		u##bits value;                                              \
		memcpy(&value, at, sizeof(value));                          \
		return swapped ? __builtin_bswap##bits(value) : value;      \
	}                                                                   \
	static inline void store##bits(u8 *at, u##bits value, bool swapped) \
	{                                                                   \
		value = swapped ? __builtin_bswap##bits(value) : value;     \
		memcpy(at, &value, sizeof(value));                          \
	}

DEFINE_LOAD_AND_STORE(16)
DEFINE_LOAD_AND_STORE(32)
DEFINE_LOAD_AND_STORE(64)

static inline u16 load_be16(const u8 *at)
{
	return at[0] << 8 | at[1];
}

static inline u32 load_be32(const u8 *at)
{
	return (u32)load_be16(at) << 16 | load_be16(at + 2);
}

static inline void store_be16(u8 *at, u16 value)
{
	at[0] = value >> 8;
	at[1] = (u8)value;
}
