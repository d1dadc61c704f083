#include "sandbox/host/pack.h"

#include <string.h>

#include "sandbox/host/stream.h"

enum {
	/* A chunk of copies is closed at either of these, for the worker to start on it. */
	CHUNK_PACKETS = 96,
	CHUNK_BYTES = 16 << 10,
	PACKETS_AHEAD = 16, /* how far prefetches run ahead of reading */
	BYTES_AHEAD = 512,  /* and of writing */
	HALF_HEADERS = 48,
};

static void describe(struct wire_packet *wire, struct kelp_packet *packet, s32 offset)
{
	*wire = (struct wire_packet){ offset, packet->len, packet->wire_len };
	packet->redirect = 0;
	packet->status = KELP_STATUS_OK;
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
		describe(&slot->packets[i], &packets[i], (s32)(packets[i].data - block.bytes));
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

/* Takes a line back from the worker's cache before a store has to wait for it. */
static void claim_line(uintptr_t address)
{
#ifdef __x86_64__
	__asm__("prefetchw (%0)" : : "r"(address)); /* the builtin needs -mprfchw to give this */
#else
	__builtin_prefetch((void *)address, 1);
#endif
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

void pack_copies(struct slot *slot, struct chunk *chunk, size_t left, struct shared_block space,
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
		claim_line((uintptr_t)space.bytes + offset + BYTES_AHEAD);
		copy_packet(space.bytes + offset, packet->data, crossing_bytes(&crossing, packet));
		describe(&slot->packets[i], packet, (s32)offset);
		used = end;
	}
	chunk->count = i;
	chunk->copies = space.bytes;
}

static bool fits_window(const struct kelp_packet *packet, struct window window)
{
	const u32 end = window.begin + WINDOW_SIZE;

	return packet->len - end <= KELP_MAX_PACKET - end &&
	       (packet->data[window.length_at] & 0xf) <= window.most_words;
}

/* For a packet that ends inside the window, or that may be read beyond it. */
static __attribute__((noinline)) u32 stream_unusual(u8 *to, const struct kelp_packet *packet,
						    u32 begin, u32 limit)
{
	const u32 end = packet->len > KELP_MAX_PACKET ? 0 : MIN(packet->len, limit);
	u32 size = 0;

	for (; begin + size + STREAM_UNIT <= end; size += STREAM_UNIT)
		stream_copy(to + size, packet->data + begin + size, STREAM_UNIT);
	if (begin + size < end) {
		u8 last[STREAM_UNIT] = { 0 };

		memcpy(last, packet->data + begin + size, end - begin - size);
		stream_copy(to + size, last, STREAM_UNIT);
		size += STREAM_UNIT;
	}
	return size;
}

void pack_windows(struct slot *slot, struct chunk *chunk, size_t left, struct window window)
{
	const u32 count = MIN(left, CHUNK_PACKETS);
	struct kelp_packet *packets = chunk->packets;
	struct wire_packet wires[CHUNK_PACKETS];
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		struct kelp_packet *packet = &packets[i];

		if (i + PACKETS_AHEAD < left)
			fetch_headers(packet + PACKETS_AHEAD, window.begin + WINDOW_SIZE);
		describe(&wires[i], packet, (s32)(used - window.begin));
		if (likely(fits_window(packet, window))) {
			stream_copy(slot->bytes + used, packet->data + window.begin, WINDOW_SIZE);
			used += WINDOW_SIZE;
		} else {
			used += stream_unusual(slot->bytes + used, packet, window.begin,
					       window.limit);
		}
	}
	/* The last line of each is filled up. */
	memset(wires + count, 0, (CHUNK_PACKETS - count) * sizeof(*wires));
	stream_copy(slot->bytes + used, (const u8[CACHE_LINE]){ 0 }, -used % CACHE_LINE);
	stream_copy(slot->packets, wires, ALIGN_UP(count * sizeof(*wires), CACHE_LINE));
	stream_finish();
	chunk->count = count;
}
