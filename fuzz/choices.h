/*
 * A byte string read as a series of decisions. Any string is a valid series,
 * and past its end the decisions are pseudo-random, so they always repeat.
 */
#pragma once

#include "tests/support/random.h"

struct choices {
	const u8 *next, *end;
	struct random filler; /* seeded by the bytes read so far */
};

static inline struct choices choices_of(const u8 *bytes, size_t size)
{
	return (struct choices){ .next = bytes, .end = bytes + size };
}

static inline size_t choices_left(const struct choices *choices)
{
	return choices->end - choices->next;
}

static inline u8 choose_byte(struct choices *choices)
{
	if (!choices_left(choices))
		return random_u64(&choices->filler);
	choices->filler.state = choices->filler.state * 257 + *choices->next;
	return *choices->next++;
}

/* A little-endian number of @bytes bytes. */
static inline u64 choose_bytes(struct choices *choices, u32 bytes)
{
	u64 value = 0;

	for (u32 i = 0; i < bytes; i++)
		value |= (u64)choose_byte(choices) << 8 * i;
	return value;
}

/* From 0 to @bound - 1. */
static inline u32 choose_below(struct choices *choices, u32 bound)
{
	return choose_bytes(choices, bound <= 1 << 8 ? 1 : bound <= 1 << 16 ? 2 : 4) % bound;
}

/* True one time in @times, and never for a zero byte. */
static inline bool choose_rarely(struct choices *choices, u32 times)
{
	return choose_below(choices, times) == times - 1;
}

static inline void choose_fill(struct choices *choices, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((u8 *)bytes)[i] = choose_byte(choices);
}

#define choose_from(choices, array) ((array)[choose_below(choices, ARRAY_SIZE(array))])

/* Mostly a number at or beside the edge of some type, where ranges and encodings go wrong. */
u64 choose_number(struct choices *choices);
