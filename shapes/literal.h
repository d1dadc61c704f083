/* Numbers, addresses and bytes as text. Nothing here knows of JSON or of types. */
#pragma once

#include "shapes/shape.h"

/* Past this, tools that keep numbers as doubles round them, so a dump puts integers in quotes. */
#define MAX_EXACT_NUMBER (BIT(53) - 1)

enum {
	MAX_ADDRESS_SIZE = 16,
	INTEGER_TEXT_SIZE = 41, /* a sign, the 39 digits of 2^128, and a NUL */
};

struct integer {
	u128 magnitude;
	bool is_negative;
};

/* Takes decimal or 0x hex. A leading zero is refused, since it may mean octal. */
bool literal_integer(const char *text, struct integer *integer);

/* Takes 5.0 or 1e9, as other tools write them, up to MAX_EXACT_NUMBER. */
bool literal_whole_real(const char *text, struct integer *integer);

/* Writes @integer in decimal at the end of @buffer, and returns where it starts. */
const char *literal_format_integer(struct integer integer, char buffer[INTEGER_TEXT_SIZE]);

/* Returns NOTATION_IPV4, _IPV6 or _MAC, or NOTATION_COUNT if @text is no address. */
enum notation literal_address(const char *text, u8 address[MAX_ADDRESS_SIZE]);

/*
 * Takes pairs of hex digits, run together or apart as bpftool writes them.
 * Stores up to @size bytes and returns how many there are, or -1 if it is not hex.
 */
s64 literal_hex(const char *text, u8 *bytes, size_t size);

/* The notation that wraps @text, as in "htons(80)", or NOTATION_COUNT. */
enum notation literal_wrapper(const char *text, size_t len);

/* Whether @c stands for itself in a JSON string, and is safe on a terminal. */
static inline bool is_plain_char(char c)
{
	return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

/* Whether any bit of @data after the first @bits is set. */
bool has_bits_past(const u8 *data, u32 size, u32 bits);
void clear_bits_past(u8 *data, u32 size, u32 bits);
