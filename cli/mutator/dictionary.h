/* What a program compares packets with. It holds no pointer, since the plugin maps it. */
#pragma once

#include "base/random.h"
#include "cli/mutator/sequence.h"

enum { MAX_NUMBERS = 4096, MAX_TEXTS = 512, MAX_TEXT = 255, MAX_ENDPOINTS = 1024 };
enum { MAX_WANTED = 32 };

struct text_token {
	u8 size;
	u8 bytes[MAX_TEXT];
};

/* Members of one entry of a map that look like parts of a flow, and must match all at once. */
struct endpoints {
	u8 address_size; /* 4, 16, or 0 with no address */
	u8 address_count, port_count;
	u8 protocol; /* or 0 */
	u8 addresses[2][16];
	u8 ports[2][2];
};

/*
 * What the last input was compared with, at branches that have only ever gone one way. AFL++
 * changes one input many times in a row, so these are the constants that the next change most
 * needs.
 */
struct wanted {
	u32 count;
	u64 numbers[MAX_WANTED];
};

struct dictionary {
	struct wanted wanted;
	u32 number_count, text_count, endpoint_count;
	u32 code_number_count; /* the first numbers, which are in instructions */
	u64 numbers[MAX_NUMBERS];
	struct text_token texts[MAX_TEXTS];
	struct endpoints endpoints[MAX_ENDPOINTS];
};

/* The source of all choices. */
struct chooser {
	struct random random;
	const struct dictionary *dictionary;
};

static inline u32 below(struct chooser *chooser, u32 bound)
{
	return (u32)random_below(&chooser->random, MAX(bound, 1));
}

static inline bool one_in(struct chooser *chooser, u32 times)
{
	return !below(chooser, times);
}

#define ONE_OF(chooser, array) ((array)[below(chooser, ARRAY_SIZE(array))])

/* Each power of two up to @bound is as likely as another. */
static inline u32 mostly_small(struct chooser *chooser, u32 bound)
{
	const u32 power = 2U << below(chooser, log2_up(bound));

	return below(chooser, MIN(bound, power));
}

/* A constant of the program's or a neighbour of one, which fits @size bytes if any is found to. */
u64 choose_constant(struct chooser *chooser, u32 size);

/* These give NULL if there is none. */
const struct text_token *choose_text(struct chooser *chooser);
const struct endpoints *choose_endpoints(struct chooser *chooser);
