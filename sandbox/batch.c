/*
 * A batch crosses in chunks, one to a slot, so that the worker runs the first
 * while the host packs the next. A chunk's packets are all copied, or all lie
 * in one block and run in place.
 */
#include <string.h>

#include "sandbox/answers.h"

enum {
	/* A chunk of copies is closed at either of these, for the worker to start on it. */
	CHUNK_PACKETS = 64,
	CHUNK_BYTES = 16 << 10,
	PACKETS_AHEAD = 16, /* how far prefetches run ahead of reading */
	BYTES_AHEAD = 512,  /* and of writing */
	HALF_HEADERS = 48,
};

struct batch {
	struct sandbox *sandbox;
	struct kelp_packet *packets;
	u32 *verdicts;
	size_t n;
	size_t sent, done; /* packets */
	u32 collected;	   /* the number of the last slot whose answer is taken */
	struct chunk chunks[SLOT_COUNT];
};

static bool block_holds(const struct block *block, const struct crossing *crossing,
			const struct kelp_packet *packet)
{
	const uintptr_t offset = (uintptr_t)packet->data - (uintptr_t)block->bytes;
	const u64 headroom = crossing->resizes ? packet->headroom : 0;
	const u64 tailroom = crossing->resizes ? packet->tailroom : 0;

	return offset < block->size && offset >= headroom &&
	       packet->len + tailroom <= block->size - offset;
}

static u32 find_block(const struct sandbox *sandbox, const struct kelp_packet *packet)
{
	for (u32 i = 0; i < KELP_MAX_ALLOCS; i++)
		if (block_holds(&sandbox->blocks[i], &sandbox->crossing, packet))
			return i;
	return NO_BLOCK;
}

static void describe(struct wire_packet *wire, struct kelp_packet *packet, u32 offset)
{
	*wire = (struct wire_packet){ offset, packet->len, packet->wire_len };
	packet->redirect = 0;
	packet->status = KELP_STATUS_OK;
}

static void describe_contexts(struct slot *slot, struct chunk chunk, bool has_rooms)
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

static u32 pack_in_place(struct slot *slot, struct kelp_packet *packets, size_t left,
			 struct block block, struct crossing crossing)
{
	const u32 limit = MIN(left, SLOT_PACKETS);
	u32 i;

	for (i = 0; i < limit && block_holds(&block, &crossing, &packets[i]); i++)
		describe(&slot->packets[i], &packets[i], packets[i].data - block.bytes);
	return i;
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
	__builtin_prefetch((void *)(data + MIN(reach, CACHE_LINE)));
}

/* Packs what fits in @space, which is at least the first packet. */
static u32 pack_copies(struct slot *slot, struct kelp_packet *packets, size_t left,
		       struct block space, struct crossing crossing)
{
	const u32 limit = MIN(left, CHUNK_PACKETS);
	u32 used = 0, i;

	for (i = 0; i < limit && used < CHUNK_BYTES; i++) {
		struct kelp_packet *packet = &packets[i];
		const u32 offset = used + (crossing.resizes ? packet->headroom : 0);
		const u32 end = used + crossing_space(&crossing, packet);

		if (unlikely(end > space.size))
			break;
		if (i + PACKETS_AHEAD < left)
			fetch_headers(packet + PACKETS_AHEAD, crossing.reach);
		claim_line((uintptr_t)space.bytes + offset + BYTES_AHEAD);
		copy_packet(space.bytes + offset, packet->data, crossing_bytes(&crossing, packet));
		describe(&slot->packets[i], packet, offset);
		used = end;
	}
	return i;
}

static int collect_oldest(struct batch *batch)
{
	struct sandbox *sandbox = batch->sandbox;
	const u32 number = batch->collected + 1;
	const struct chunk *chunk = &batch->chunks[number % SLOT_COUNT];
	struct patience patience = sandbox_patience(sandbox, (double)sandbox->crossing.fuel *
								     NS_PER_FUEL * chunk->count);
	const int err = sandbox_await(sandbox, number, &patience);

	if (err)
		return err;
	if (!answer_take_verdicts(channel_slot(&sandbox->end, number), &sandbox->crossing, chunk))
		return sandbox_lose_liar(sandbox);
	batch->collected = number;
	batch->done += chunk->count;
	return 0;
}

/* Takes answers until at most @limit chunks are with the worker. */
static int collect(struct batch *batch, u32 limit)
{
	int err = 0;

	while (!err && batch->sandbox->posted - batch->collected > limit)
		err = collect_oldest(batch);
	return err;
}

/* There is one spill block, so its last packet must be back before it takes another. */
static int prepare_spill(struct batch *batch, size_t size)
{
	struct sandbox *sandbox = batch->sandbox;
	int err = collect(batch, 0);

	if (err || size <= sandbox->blocks[SPILL_BLOCK].size)
		return err;
	sandbox_detach(sandbox, SPILL_BLOCK);
	err = sandbox_attach(sandbox, SPILL_BLOCK, 2 * size, true);
	batch->collected = sandbox->posted;
	if (err && !sandbox->is_lost)
		return sandbox_lose(sandbox, "could not be given memory for a large packet");
	return err;
}

static int send_chunk(struct batch *batch)
{
	struct sandbox *sandbox = batch->sandbox;
	const struct crossing *crossing = &sandbox->crossing;
	struct chunk chunk = { &batch->packets[batch->sent], &batch->verdicts[batch->sent], 0,
			       NULL };
	struct post post = { .kind = POST_PACKETS, .block = find_block(sandbox, chunk.packets) };
	const size_t left = batch->n - batch->sent, first = crossing_space(crossing, chunk.packets);
	const bool spills = post.block == NO_BLOCK && first > SLOT_BYTES;
	const int err = spills ? prepare_spill(batch, first) : collect(batch, SLOT_COUNT - 1);
	struct slot *slot = sandbox_next_slot(sandbox);

	if (err)
		return err;
	if (post.block == NO_BLOCK) {
		const struct block space = spills ? sandbox->blocks[SPILL_BLOCK] :
						    (struct block){ slot->bytes, SLOT_BYTES };

		for (size_t i = 0; !batch->sent && i < MIN(left, PACKETS_AHEAD); i++)
			fetch_headers(&chunk.packets[i], crossing->reach);
		post.count = pack_copies(slot, chunk.packets, left, space, *crossing);
		post.block = spills ? SPILL_BLOCK : NO_BLOCK;
		chunk.copies = space.bytes;
	} else {
		post.count = pack_in_place(slot, chunk.packets, left, sandbox->blocks[post.block],
					   *crossing);
	}
	chunk.count = post.count;
	if (crossing->has_contexts) {
		describe_contexts(slot, chunk, crossing->resizes);
		post.flags = POST_HAS_CONTEXTS | (crossing->resizes ? POST_RESIZES : 0);
	}
	batch->chunks[sandbox_post(sandbox, &post) % SLOT_COUNT] = chunk;
	batch->sent += chunk.count;
	channel_nudge(&sandbox->end);
	return 0;
}

int sandbox_run(struct sandbox *sandbox, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	struct batch batch; /* an initialiser would clear all the chunks too */
	int err = sandbox_check(sandbox);

	batch.sandbox = sandbox;
	batch.packets = packets;
	batch.verdicts = verdicts;
	batch.n = n;
	batch.sent = batch.done = 0;
	batch.collected = sandbox->posted;
	while (!err && batch.sent < n)
		err = send_chunk(&batch);
	if (!err)
		err = collect(&batch, 0);
	for (size_t i = batch.done; i < n; i++) {
		packets[i].redirect = 0;
		packets[i].status = KELP_STATUS_WORKER_LOST;
		verdicts[i] = sandbox->crossing.drop_verdict;
	}
	return err;
}
