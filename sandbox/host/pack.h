/*
 * The ways of putting packets in a slot. Each takes the first of @left packets from
 * chunk->packets, and as many more as suit it, and fills in the rest of @chunk.
 */
#pragma once

#include "sandbox/host/answers.h"

static inline bool block_holds(struct shared_block block, const struct kelp_packet *packet,
			       bool has_rooms)
{
	const uintptr_t offset = (uintptr_t)packet->data - (uintptr_t)block.bytes;
	const u64 headroom = has_rooms ? packet->headroom : 0;
	const u64 tailroom = has_rooms ? packet->tailroom : 0;

	return offset < block.size && offset >= headroom &&
	       packet->len + tailroom <= block.size - offset;
}

/* Those that lie in @block, which the worker has mapped. */
void pack_in_place(struct slot *slot, struct chunk *chunk, size_t left, struct shared_block block,
		   bool has_rooms);

/* Copies all that the program can reach to @space, and returns how much of that it has used. */
u32 pack_copies(struct slot *slot, struct chunk *chunk, size_t left, struct shared_block space,
		struct crossing crossing);

/* Likewise, but only what @sieve lets through, to the slot. */
u32 pack_sifted(struct slot *slot, struct chunk *chunk, size_t left, const struct sieve *sieve);

/* Those two prefetch the packets that follow theirs. This does so for a batch's first. */
void pack_look_ahead(const struct kelp_packet *packets, size_t left, u32 reach);

/* Also clears the packets' outcomes. Returns whether the lengths have the long form. */
bool pack_lengths(struct slot *slot, struct chunk chunk);

/* Also copies the metadata, so it comes after the packets. */
void pack_host_contexts(struct slot *slot, struct chunk chunk, const struct crossing *crossing);

void pack_contexts(struct slot *slot, struct chunk chunk, bool has_rooms);
