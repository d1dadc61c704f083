/* The format strings of bpf_trace_printk, as the kernel reads them. */
#pragma once

#include "base/types.h"

enum {
	MAX_PRINTED = 12,   /* arguments */
	MAX_MESSAGE = 1023, /* the kernel cuts a longer one here */
};

enum piece_kind {
	PIECE_INVALID,
	PIECE_TEXT, /* takes no argument */
	PIECE_CHARACTER,
	PIECE_SIGNED,
	PIECE_UNSIGNED,
	PIECE_HEX,
	PIECE_POINTER, /* printed as a number */
	PIECE_SYMBOL,  /* likewise, since none is known */
	PIECE_STRING,
	PIECE_IPV4,
	PIECE_IPV6,
};

/* Whether its argument points at what is printed. */
static inline bool piece_follows_pointer(enum piece_kind kind)
{
	return kind == PIECE_STRING || kind == PIECE_IPV4 || kind == PIECE_IPV6;
}

static inline bool piece_is_integer(enum piece_kind kind)
{
	return kind == PIECE_SIGNED || kind == PIECE_UNSIGNED || kind == PIECE_HEX;
}

struct format_piece {
	enum piece_kind kind;
	char letter; /* the text's one character, or the one that selects the style */
	char sign;   /* '+' or ' ' to put before a number that is not negative; else 0 */
	bool is_wide, pads_right, pads_with_zeros;
	u32 width;
};

/* Reads one piece of a terminated format that is not at its end, and steps past it. */
struct format_piece format_next(const char **format);
