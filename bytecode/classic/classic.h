/*
 * What kelp adds to classic BPF: searching a set, in place of a long list of comparisons.
 *
 * A program first notes where the packet keeps the fields to look up, which libpcap's code
 * works out, and then searches once. The sets follow the last instruction.
 */
#pragma once

#include "base/types.h"

enum {
	/* The field of side jt is at k, or at X + k if jf is set. */
	CLASSIC_LOCATE = 0x17,
	/*
	 * A = whether the set that starts at instruction k matches the located fields, which are
	 * then forgotten. X is lost. The packet is rejected if comparing with one member after
	 * another would read past its end.
	 */
	CLASSIC_SEARCH = 0x27,

	MAX_SET_MEMBERS = 1 << 17,
	KEY_WORDS = 4,
};

/* Sides 0 and 1 are a source and a destination. So are the next, for a set's ipv4_set. */
enum { IPV4_SIDE = 2, ALL_SIDES = 4 };

/* To be searched with IPv6, an IPv4 address follows this word, which no member may overlap. */
enum { IPV4_SPACE = 0x1ffffffe };

enum set_field { FIELD_PORT, FIELD_IPV4, FIELD_ETHER, FIELD_IPV6, FIELD_COUNT };

enum set_sides {
	SIDES_ONE,
	SIDES_EITHER,
	SIDES_BOTH, /* in the same member */
	SIDES_COUNT,
};

/* A range of ports, or an address prefix with its first bits highest in words[0]. */
struct set_member {
	u32 words[KEY_WORDS];
	u32 length;
	u16 first_port, last_port;
};

struct classic_set {
	u32 count;
	/* The sources of this many members, from the first, are tried before any destination. */
	u32 leading;
	/*
	 * Unless 0, where an IPv4 set with the same sides starts, which is searched along with this
	 * IPv6 one. No packet has the fields of both.
	 */
	u32 ipv4_set;
	u8 field; /* enum set_field */
	u8 sides; /* enum set_sides */
	/* Whether a prefix needs the words after it to be in the packet, too. */
	u8 reads_whole_field;
	u8 padding;
	struct set_member members[];
};

static inline u32 field_bytes(enum set_field field)
{
	static const u8 bytes[FIELD_COUNT] = { 2, 4, 6, 16 };

	return bytes[field];
}

static inline u32 field_words(enum set_field field)
{
	return (field_bytes(field) + 3) / 4;
}

/* The part of the mask of a prefix of @length bits that falls in @word. */
static inline u32 prefix_mask(u32 length, u32 word)
{
	return length <= word * 32 ? 0 : (u32)(~0ULL << (32 - MIN(length - word * 32, 32)));
}

static inline bool prefix_covers(const struct set_member *outer, const struct set_member *inner)
{
	for (u32 word = 0; word < KEY_WORDS; word++)
		if ((outer->words[word] ^ inner->words[word]) & prefix_mask(outer->length, word))
			return false;
	return outer->length <= inner->length;
}
