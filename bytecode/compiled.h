/*
 * FORMAT_COMPILED: an expression as the host's compiler hands it to an engine, which verifies
 * it like any other program. The header is followed by the instructions, by any filter for
 * a socket, which only the host reads, and by constant tables, which become .rodata. A wide load of
 * kind WIDE_MAP_VALUE has in its first imm an offset into those. One of kind WIDE_MAP stands for
 * the ring buffer, if there is one.
 */
#pragma once

#include "base/types.h"

/* This reaches to the ports over IPv6, behind a VLAN tag. */
enum { WINDOW_SIZE = 64 };

/*
 * The few bytes of a packet that most expressions need, a bit for each, or all zero if one reads
 * too widely. Those that are @indexed lie further on by the length of an IPv4 header, which the
 * byte at @length_at gives.
 */
struct window {
	u64 fixed, indexed, length_at;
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
