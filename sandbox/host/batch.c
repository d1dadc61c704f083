/*
 * A batch crosses in chunks, one to a slot, so that the worker runs the first
 * while the host packs the next. A chunk's packets are all copied, or all lie
 * in one block and run in place.
 */
#include "sandbox/host/pack.h"

/* Streamed bytes take longer to arrive, which only a batch of this size makes up for. */
enum { LEAST_STREAMED = 128 };

struct batch {
	struct sandbox *sandbox;
	struct kelp_packet *packets;
	u32 *verdicts;
	size_t n;
	size_t sent, done; /* packets */
	u32 collected;	   /* the number of the last slot whose answer is taken */
	struct chunk chunks[SLOT_COUNT];
};

static u32 find_block(const struct sandbox *sandbox, const struct kelp_packet *packet)
{
	for (u32 i = 0; i < KELP_MAX_ALLOCS; i++)
		if (block_holds(sandbox->blocks[i], packet, sandbox->crossing.has_rooms))
			return i;
	return NO_BLOCK;
}

static int collect_oldest(struct batch *batch)
{
	struct sandbox *sandbox = batch->sandbox;
	const u32 number = batch->collected + 1;
	const struct chunk *chunk = &batch->chunks[number % SLOT_COUNT];
	struct deadline deadline = sandbox_deadline(sandbox, (double)sandbox->crossing.fuel *
								     NS_PER_FUEL * chunk->count);
	const int err = sandbox_await(sandbox, number, &deadline);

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

static void pack(const struct batch *batch, struct slot *slot, struct post *post,
		 struct chunk *chunk)
{
	const struct crossing *crossing = &batch->sandbox->crossing;
	const struct shared_block *blocks = batch->sandbox->blocks;
	const size_t left = batch->n - batch->sent;
	const bool streams = crossing->window.limit && batch->n >= LEAST_STREAMED;

	if (post->block < KELP_MAX_ALLOCS) {
		pack_in_place(slot, chunk, left, blocks[post->block], crossing->has_rooms);
		return;
	}
	if (!batch->sent)
		pack_look_ahead(chunk->packets, left, streams ? WINDOW_SIZE : crossing->reach);
	if (post->block == SPILL_BLOCK)
		pack_copies(slot, chunk, left, blocks[SPILL_BLOCK], *crossing);
	else if (streams)
		pack_windows(slot, chunk, left, crossing->window);
	else
		pack_copies(slot, chunk, left, (struct shared_block){ slot->bytes, SLOT_BYTES },
			    *crossing);
}

static int send_chunk(struct batch *batch)
{
	struct sandbox *sandbox = batch->sandbox;
	const struct crossing *crossing = &sandbox->crossing;
	struct chunk chunk = { .packets = &batch->packets[batch->sent],
			       .verdicts = &batch->verdicts[batch->sent] };
	struct post post = { .kind = POST_PACKETS, .block = find_block(sandbox, chunk.packets) };
	const size_t first = crossing_space(crossing, chunk.packets);
	const bool spills = post.block == NO_BLOCK && first > SLOT_BYTES;
	const int err = spills ? prepare_spill(batch, first) : collect(batch, SLOT_COUNT - 1);
	struct slot *slot = sandbox_next_slot(sandbox);

	if (err)
		return err;
	if (spills)
		post.block = SPILL_BLOCK;
	pack(batch, slot, &post, &chunk);
	post.count = chunk.count;
	if (crossing->has_contexts) {
		pack_contexts(slot, chunk, crossing->has_rooms);
		post.flags = POST_HAS_CONTEXTS | (crossing->has_rooms ? POST_RESIZES : 0);
	}
	if (unlikely(crossing->has_host_contexts)) {
		pack_host_contexts(slot, chunk, crossing);
		post.flags |= POST_HAS_HOST_CONTEXTS;
	}
	batch->chunks[sandbox_post(sandbox, &post) % SLOT_COUNT] = chunk;
	batch->sent += chunk.count;
	channel_nudge(&sandbox->end);
	return 0;
}

int sandbox_run(struct sandbox *sandbox, struct kelp_packet *packets, size_t n, u32 *verdicts,
		struct overlap overlap)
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
	/* On one core nothing overlaps, and other work would push the packets out of its cache. */
	if (!err && sandbox->process.follows)
		err = collect(&batch, 0);
	if (overlap.run) {
		/* No nudge has woken a worker that never spins. */
		if (sandbox->end.channel->never_spins)
			channel_wake(&sandbox->end);
		overlap.run(overlap.context);
	}
	if (!err)
		err = collect(&batch, 0);
	for (size_t i = batch.done; i < n; i++) {
		packets[i].redirect = 0;
		packets[i].status = KELP_STATUS_WORKER_LOST;
		verdicts[i] = sandbox->crossing.drop_verdict;
	}
	return err;
}
