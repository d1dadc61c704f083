/*
 * The layout of a key, a value or a global, and how people write each part.
 *
 * A shape is a tree with a node for each place, not for each type, because one
 * __u32 is a counter and the next an address. Hosts are little-endian, as the
 * programs are.
 */
#pragma once

#include "shapes/complaint.h"

typedef unsigned __int128 u128;

enum shape_kind {
	SHAPE_OPAQUE, /* bytes with no type information */
	SHAPE_INTEGER,
	SHAPE_BOOL,
	SHAPE_ENUM,
	SHAPE_FLOAT,
	SHAPE_REFERENCE, /* a value of the heap */
	SHAPE_ARRAY,
	SHAPE_STRUCT,
	SHAPE_UNION,
};

/* How a place is printed. What is printed always tells its own notation to the reader. */
enum notation {
	NOTATION_NUMBER, /* or a list or an object: what the C type says */
	NOTATION_HEX,
	NOTATION_TEXT,
	NOTATION_IPV4,
	NOTATION_IPV6,
	NOTATION_MAC,
	NOTATION_HTONS,
	NOTATION_HTONL,
	NOTATION_COUNT,
};

struct enumerator {
	const char *name;
	u64 value;
};

struct shape {
	const char *name;  /* of a member; NULL if it is anonymous or no member */
	const char *label; /* the nearest name, for messages */
	u32 name_len;
	enum shape_kind kind;
	enum notation notation;
	u32 offset, size; /* in bytes, from the nearest enclosing shape that is not anonymous */
	u8 shift, width;  /* of a bitfield, in bits; a width of 0 means whole bytes */
	bool is_signed, is_big_endian;
	bool is_char;	     /* plain char, or an array of it */
	bool is_settled;     /* the user has shown or said which notation they want */
	bool may_be_port;    /* named like a port, but its type gives no byte order */
	bool is_prefix;	     /* the key of an LPM trie: a 32-bit length, then the data */
	bool is_string;	     /* the key of a set of strings, which is opaque */
	bool ignores_case;   /* of such a key */
	u32 count;	     /* of members, elements or enumerators */
	struct shape *parts; /* the members, or the one element */
	struct enumerator *enumerators;
	u8 *scratch; /* size bytes, for whoever is reading or printing this struct or union */
};

/* The member that holds the bits of a struct or union which no other member does. */
#define PADDING_NAME "$padding"

enum {
	PREFIX_LENGTH_SIZE = sizeof(u32),
	MAX_WHOLE_ARRAY = 64, /* a longer one is printed without the zeros that go without saying */
};

void shape_release(struct shape *shape);

static inline u64 shape_bits(const struct shape *shape)
{
	return shape->width ? shape->width : (u64)shape->size * 8;
}

static inline bool shape_has_members(const struct shape *shape)
{
	return shape->kind == SHAPE_STRUCT || shape->kind == SHAPE_UNION;
}

/* Whether a bare string of hex digits stands for @shape. */
bool shape_is_bytes(const struct shape *shape);

/* Whether @shape is an LPM key whose data is one IPv4 or IPv6 address. */
bool shape_is_cidr(const struct shape *shape);

/* Looks through anonymous members too, as C does. */
struct shape *shape_member(const struct shape *shape, const char *name, size_t len);

/* Offers each name that shape_member() would find. */
void shape_offer_members(const struct shape *shape, struct complaint *complaint);

/* The smallest member of a union that holds all its set bits, else the largest. */
const struct shape *shape_active_member(const struct shape *shape, const u8 *bytes);

/* Whether an enum, which may be a narrow bitfield, has room for the enumerator @value. */
bool shape_holds(const struct shape *shape, u64 value);

/* In all of these, @bytes is where the shape itself starts. */
u128 shape_load(const struct shape *shape, const u8 *bytes);
void shape_store(const struct shape *shape, u8 *bytes, u128 value);
bool shape_is_zero(const struct shape *shape, const u8 *bytes);
void shape_fill(const struct shape *shape, u8 *bytes, bool bit);
void shape_copy(const struct shape *shape, u8 *bytes, const u8 *from);

const char *notation_name(enum notation notation);
bool notation_fits(enum notation notation, const struct shape *shape);

void reverse_bytes(u8 *bytes, size_t size);
