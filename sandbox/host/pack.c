#include "sandbox/host/pack.h"

#include <string.h>

enum {
	/* A chunk of copies is closed at either of these, for the worker to start on it. */
	CHUNK_PACKETS = 96,
	CHUNK_BYTES = 16 << 10,
	SIFTED_PACKETS = 64,
	PACKETS_AHEAD = 16, /* how far prefetches run ahead of reading */
	BYTES_AHEAD = 512,  /* and of writing */
	HALF_HEADERS = 48,
};

bool pack_lengths(struct slot *slot, struct chunk chunk)
{
	u32 all = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < chunk.count; i++) {
		struct kelp_packet *packet = &chunk.packets[i];

		all |= packet->len | packet->wire_len;
		slot->lengths[i] = (struct wire_lengths){ packet->len, packet->wire_len };
		packet->redirect = 0;
		packet->status = KELP_STATUS_OK;
	}
	for (size_t i = 0; all > UINT16_MAX && i < chunk.count; i++)
		slot->long_lengths[i] = (struct wire_long_lengths){ chunk.packets[i].len,
								    chunk.packets[i].wire_len };
	return all > UINT16_MAX;
}

void pack_contexts(struct slot *slot, struct chunk chunk, bool has_rooms)
{
	const u16 room_mask = has_rooms ? UINT16_MAX : 0;

	for (u32 i = 0; i < chunk.count; i++) {
		const struct kelp_packet *packet = &chunk.packets[i];

		slot->contexts[i] = (struct wire_context){
			.time_ns = packet->time_ns,
			.ingress = packet->ingress,
			.headroom = packet->headroom & room_mask,
			.tailroom = packet->tailroom & room_mask,
		};
	}
}

void pack_host_contexts(struct slot *slot, struct chunk chunk, const struct crossing *crossing)
{
	size_t offset = 0;

	for (u32 i = 0; i < chunk.count; offset += crossing_space(crossing, &chunk.packets[i++])) {
		const struct kelp_packet *packet = &chunk.packets[i];
		const u32 meta_len = packet->context ? packet->context->meta_len : 0;

		slot->host_contexts[i] =
			packet->context ? *packet->context : (struct kelp_context){ 0 };
		slot->host_contexts[i].reserved[0] = !!packet->context;
		if (chunk.copies && meta_len)
			memcpy(chunk.copies + offset + packet->headroom - meta_len,
			       packet->data - meta_len, meta_len);
	}
}

static inline u32 describe_held(struct slot *slot, struct kelp_packet *packets, u32 limit,
				struct shared_block block, bool has_rooms)
{
	u32 i;

	for (i = 0; i < limit && block_holds(block, &packets[i], has_rooms); i++)
		slot->offsets[i] = (u32)(packets[i].data - block.bytes);
	return i;
}

void pack_in_place(struct slot *slot, struct chunk *chunk, size_t left, struct shared_block block,
		   bool has_rooms)
{
	const u32 limit = MIN(left, SLOT_PACKETS);

	/* The loop is compiled twice, and is much shorter without rooms. */
	chunk->count = has_rooms ? describe_held(slot, chunk->packets, limit, block, true) :
				   describe_held(slot, chunk->packets, limit, block, false);
}

/* Most filters reach about 80 bytes and a short frame has 60: one path for both predicts well. */
static void copy_packet(u8 *to, const u8 *from, size_t size)
{
	if (likely(size >= HALF_HEADERS && size <= 2 * HALF_HEADERS)) {
		memcpy(to, from, HALF_HEADERS);
		memcpy(to + size - HALF_HEADERS, from + size - HALF_HEADERS, HALF_HEADERS);
	} else if (size) {
		memcpy(to, from, size);
	}
}

static void fetch_headers(const struct kelp_packet *packet, u32 reach)
{
	const uintptr_t data = (uintptr_t)packet->data;

	__builtin_prefetch((void *)data);
	__builtin_prefetch((void *)(data + MIN(reach - 1, CACHE_LINE)));
}

void pack_look_ahead(const struct kelp_packet *packets, size_t left, u32 reach)
{
	for (size_t i = 0; i < MIN(left, PACKETS_AHEAD); i++)
		fetch_headers(&packets[i], reach);
}

u32 pack_copies(struct slot *slot, struct chunk *chunk, size_t left, struct shared_block space,
		struct crossing crossing)
{
	struct kelp_packet *packets = chunk->packets;
	const u32 limit = MIN(left, CHUNK_PACKETS);
	u32 used = 0, i;

	for (i = 0; i < limit && used < CHUNK_BYTES; i++) {
		struct kelp_packet *packet = &packets[i];
		const u32 offset = used + (crossing.has_rooms ? packet->headroom : 0);
		const u32 end = used + crossing_space(&crossing, packet);

		if (unlikely(end > space.size))
			break;
		if (i + PACKETS_AHEAD < left)
			fetch_headers(packet + PACKETS_AHEAD, crossing.reach);
		channel_fetch_line((uintptr_t)space.bytes + offset + BYTES_AHEAD, TO_WRITE);
		copy_packet(space.bytes + offset, packet->data, crossing_bytes(&crossing, packet));
		slot->offsets[i] = offset;
		used = end;
	}
	chunk->count = i;
	chunk->copies = space.bytes;
	return used;
}

u32 pack_sifted(struct slot *slot, struct chunk *chunk, size_t left, const struct sieve *sieve)
{
	chunk->count = MIN(left, SIFTED_PACKETS);
	chunk->copies = slot->bytes;
	return (u32)sieve_sift(sieve, chunk->packets, chunk->count, left, slot->tiles);
}
