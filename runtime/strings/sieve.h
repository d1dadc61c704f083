/*
 * A sieve marks, quickly, the places in a text where one of its strings may end. It never misses
 * one, and it sees case as it is.
 */
#pragma once

#include "runtime/strings/text.h"

enum sieve_kind {
	SIEVE_BYTES,   /* for one string: compares its rarest bytes */
	SIEVE_NIBBLES, /* for a few, in eight groups: looks up each half of some of their bytes */
	SIEVE_GRAMS,   /* for many: looks a few bytes up in a Bloom filter, at every stride */
};

enum {
	MAX_STRETCH = 2048, /* of text that is sifted at once */
	MARK_BITS = 64,
	/* So much is read before and after a text. What lies there changes only false marks. */
	SIEVE_REACH = 32,
	SIEVE_MARGIN = 128,
	BYTE_PROBES = 4,
	NIBBLE_PROBES = 4,
	NIBBLE_GROUPS = 8,
	NIBBLE_VALUES = 16,
	MAX_GRAM = 8,
	MAX_STRIDE = 8,
	GRAM_DISTANCES = 16,
	MAX_FILTER_BITS = 17, /* so that the filter stays in the second cache */
};

/* A probe's distance counts back from a string's last byte. */
struct byte_probe {
	u8 distance, byte;
};

/* By a nibble's value, a bit for each group that allows it. */
struct nibble_probe {
	u8 low[NIBBLE_VALUES], high[NIBBLE_VALUES];
	u8 distance;
};

/* Each string has a gram for each remainder of a distance by the stride, so one is met. */
struct grams {
	u32 *filter;	/* by a hash; a gram sets a bit in each byte of one word */
	u16 *distances; /* by a second hash: a bit for each distance that a gram may have */
	u32 mask;	/* of the bytes in a gram's first word */
	u8 length, stride;
	u8 filter_shift, distances_shift;
};

struct sieve {
	enum sieve_kind kind;
	union {
		struct byte_probe bytes[BYTE_PROBES];
		struct nibble_probe nibbles[NIBBLE_PROBES];
		struct grams grams;
	};
};

/*
 * A gram's hashes, from its first and its last four bytes, as numbers or as vectors. The second
 * hash also chooses its bits in the filter, by three bits of each byte.
 */
#define GRAM_HASH(first, last) ((first) * 0x9e3779b1U + (last) * 0x2c1b3c6dU)
#define GRAM_REHASH(hash) ((hash) * 0x85ebca6bU)
#define GRAM_BIT_NUMBERS(rehash) ((rehash) >> 5 & 0x07070707U)

static inline u32 gram_last_word(const struct grams *grams)
{
	return grams->length > sizeof(u32) ? grams->length - sizeof(u32) : 0;
}

/* What a sieve will be, and its likely cost in cycles for each byte of text. */
struct sieve_plan {
	enum sieve_kind kind;
	u8 gram, stride;
	float cost;
};

/* What a plan needs to know of some strings. */
struct census {
	u32 count, shortest;
	float likeness; /* the mean of byte_likelihood() over their bytes */
};

/* A guess at how often text has this @byte, in 4096ths. */
u32 byte_likelihood(u8 byte);

struct sieve_plan sieve_plan(struct census census);

/* The most that sieve_build() takes of its room. */
enum { SIEVE_BASE_BYTES = 32 << 10, SIEVE_BYTES_PER_STRING = 256 };

/* The @strings are in order of length. */
void sieve_build(struct sieve *sieve, struct sieve_plan plan, const struct string *strings,
		 u32 count, struct room *room);
