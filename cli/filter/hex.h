/* A packet's bytes, laid out as by tcpdump's -x, -X and -A. Nothing in them can steer a terminal.
 */
#pragma once

#include "cli/maps/writer.h"

static inline void hex_put_byte(char *to, u8 byte)
{
	static const char digits[] = "0123456789abcdef";

	to[0] = digits[byte >> 4];
	to[1] = digits[byte & 0xf];
}

/* Each of these starts with a line break, and leaves its last line open. */
void hex_put_rows(struct writer *out, const u8 *bytes, u32 size);
void hex_put_rows_with_text(struct writer *out, const u8 *bytes, u32 size);
void hex_put_text(struct writer *out, const u8 *bytes, u32 size);
