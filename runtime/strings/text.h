/* The strings of a set as its search structure holds them, and comparing text with them. */
#pragma once

#include "base/types.h"
#include "kelp.h"

enum {
	/* Text is read backwards in words, so this much before a string or a piece is readable. */
	TEXT_MARGIN = 16,
};

struct string {
	const u8 *end; /* in lower case, if the set ignores case */
	void *value;
	u8 length;
	/* These are runtime/strings/suffixes.c's. */
	u8 shared_below, shared_above;
	u8 shortest_suffix;
	u32 suffix;
};

/* Memory that is handed out in order, and given back as a whole. */
struct room {
	u8 *next;
};

static inline void *room_take(struct room *room, size_t size)
{
	u8 *const taken = room->next;

	room->next += ALIGN_UP(size, CACHE_LINE);
	return taken;
}

static inline void *room_take_zeroed(struct room *room, size_t size)
{
	return memset(room_take(room, size), 0, size);
}

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

enum { CASE_BIT = 'a' - 'A' };

/* The eight bytes before @end. The last is the most significant. */
static inline u64 word_before(const u8 *end)
{
	u64 word;

	memcpy(&word, end - sizeof(word), sizeof(word));
	return word;
}

/* Selects the last @count bytes of such a word, for 1 to 8. */
static inline u64 last_bytes(u32 count)
{
	return ~0ULL << (64 - 8 * count);
}

static inline u8 byte_in_lower_case(u8 byte)
{
	return byte >= 'A' && byte <= 'Z' ? byte | CASE_BIT : byte;
}
