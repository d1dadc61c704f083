/*
 * FORMAT_COMPILED: an expression as the host's compiler hands it to an engine, which verifies
 * it like any other program. The header is followed by the instructions, by any filter for
 * a socket, which only the host reads, and by constant tables, which become .rodata. A wide load of
 * kind WIDE_MAP_VALUE has in its first imm an offset into those. One of kind WIDE_MAP stands for
 * the ring buffer, if there is one.
 */
#pragma once

#include "base/types.h"

/* This reaches from a frame's type to the ports over IPv6. Wider windows gained nothing. */
enum { WINDOW_SIZE = 48, MAX_WINDOW_LIMIT = 100 /* with the longest IPv4 header */ };

/*
 * The few bytes of a packet that most expressions need, or all zero if one reads too widely.
 * No byte before @begin or from @limit on is read. Nor is any past the window, unless the low
 * half of the byte at @length_at, which is an IPv4 header's length, is over @most_words.
 */
struct window {
	u32 begin, limit;
	u32 length_at, most_words;
};

struct compiled_header {
	u32 insn_count, table_bytes;
	u32 ring_bytes, socket_insns;
	struct window window;
};

/* Instructions of either kind take eight bytes. */
static inline u64 compiled_socket_filter_at(const struct compiled_header *header)
{
	return sizeof(*header) + header->insn_count * sizeof(u64);
}

static inline u64 compiled_size(const struct compiled_header *header)
{
	return compiled_socket_filter_at(header) + header->socket_insns * sizeof(u64) +
	       header->table_bytes;
}
