/*
 * A batch crosses in chunks, one to a slot, so that the worker runs the first
 * while the host packs the next. A chunk's packets are all copied, or all lie
 * in one block and run in place.
 */
#include "sandbox/host/pack.h"

/* Streamed bytes take longer to arrive, which only a batch of this size makes up for. */
enum { LEAST_STREAMED = 128 };

static u32 find_block(const struct sandbox *sandbox, const struct kelp_packet *packet)
{
	for (u32 i = 0; i < KELP_MAX_ALLOCS; i++)
		if (block_holds(sandbox->blocks[i], packet, sandbox->crossing.has_rooms))
			return i;
	return NO_BLOCK;
}

int sandbox_receive(struct sandbox *sandbox, enum kelp_wait wait)
{
	struct flight *flight = &sandbox->flight;
	const u32 number = sandbox_oldest(sandbox);
	const struct chunk *chunk = &flight->chunks[number % SLOT_COUNT];
	const struct slot *slot = channel_slot(&sandbox->end, number);
	int result;

	if (unlikely(sandbox->is_lost))
		return -EPIPE;
	if (wait == KELP_NO_WAIT) {
		result = sandbox_poll(sandbox);
	} else {
		struct deadline deadline = sandbox_oldest_deadline(sandbox);

		result = sandbox_await(sandbox, number, &deadline) ?: 1;
	}
	if (result <= 0)
		return result;
	if (!answer_take_verdicts(slot, &sandbox->crossing, chunk))
		return sandbox_lose_liar(sandbox);
	flight->has_events = answer_has_events(slot);
	flight->is_overdue = false;
	flight->count--;
	return (int)chunk->count;
}

static int grow_spill(struct sandbox *sandbox, size_t size)
{
	int err;

	if (size <= sandbox->blocks[SPILL_BLOCK].size)
		return 0;
	block_unmap(&sandbox->blocks[SPILL_BLOCK]);
	sandbox_detach(sandbox, SPILL_BLOCK);
	err = sandbox_attach(sandbox, SPILL_BLOCK, 2 * size, true);
	if (err && !sandbox->is_lost)
		return sandbox_lose(sandbox, "could not be given memory for a large packet");
	return err;
}

/* The chunk begins after @sent of the @n packets. */
static void pack(const struct sandbox *sandbox, struct slot *slot, u32 block, struct chunk *chunk,
		 size_t sent, size_t n)
{
	const struct crossing *crossing = &sandbox->crossing;
	const bool streams = crossing->window.limit && n >= LEAST_STREAMED;
	const size_t left = n - sent;

	if (block < KELP_MAX_ALLOCS) {
		pack_in_place(slot, chunk, left, sandbox->blocks[block], crossing->has_rooms);
		return;
	}
	if (!sent)
		pack_look_ahead(chunk->packets, left, streams ? WINDOW_SIZE : crossing->reach);
	if (block == SPILL_BLOCK)
		pack_copies(slot, chunk, left, sandbox->blocks[SPILL_BLOCK], *crossing);
	else if (streams)
		pack_windows(slot, chunk, left, crossing->window);
	else
		pack_copies(slot, chunk, left, (struct shared_block){ slot->bytes, SLOT_BYTES },
			    *crossing);
}

static void post_chunk(struct sandbox *sandbox, struct slot *slot, u32 block, struct chunk chunk)
{
	const struct crossing *crossing = &sandbox->crossing;
	struct flight *flight = &sandbox->flight;
	struct post post = { .kind = POST_PACKETS,
			     .flags = flight->is_watched ? POST_IS_WATCHED : 0,
			     .count = chunk.count,
			     .block = block };

	if (crossing->has_contexts) {
		pack_contexts(slot, chunk, crossing->has_rooms);
		post.flags |= POST_HAS_CONTEXTS | (crossing->has_rooms ? POST_RESIZES : 0);
	}
	if (unlikely(crossing->has_host_contexts)) {
		pack_host_contexts(slot, chunk, crossing);
		post.flags |= POST_HAS_HOST_CONTEXTS;
	}
	flight->chunks[sandbox_post(sandbox, &post) % SLOT_COUNT] = chunk;
	flight->count++;
	channel_nudge(&sandbox->end);
}

size_t sandbox_send(struct sandbox *sandbox, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	size_t sent = 0;

	if (unlikely(sandbox->is_lost))
		return 0;
	while (sent < n && sandbox->flight.count < SLOT_COUNT) {
		struct chunk chunk = { .packets = &packets[sent], .verdicts = &verdicts[sent] };
		const size_t first = crossing_space(&sandbox->crossing, chunk.packets);
		u32 block = find_block(sandbox, chunk.packets);
		struct slot *slot;

		if (unlikely(block == NO_BLOCK && first > SLOT_BYTES)) {
			/* There is one spill block, so its last packet must be back first. */
			if (sandbox->flight.count || grow_spill(sandbox, first))
				break;
			block = SPILL_BLOCK;
		}
		slot = sandbox_next_slot(sandbox);
		pack(sandbox, slot, block, &chunk, sent, n);
		post_chunk(sandbox, slot, block, chunk);
		sent += chunk.count;
	}
	return sent;
}

static int receive_into(struct sandbox *sandbox, size_t *done)
{
	const int count = sandbox_receive(sandbox, KELP_WAIT);

	*done += MAX(count, 0);
	return MIN(count, 0);
}

int sandbox_run(struct sandbox *sandbox, struct kelp_packet *packets, size_t n, u32 *verdicts,
		struct overlap overlap)
{
	size_t sent = 0, done = 0;
	int err = sandbox_check(sandbox);

	while (!err &&
	       (sent += sandbox_send(sandbox, packets + sent, n - sent, verdicts + sent)) < n)
		err = receive_into(sandbox, &done);
	/* On one core nothing overlaps, and other work would push the packets out of its cache. */
	while (!err && sandbox->process.follows && done < n)
		err = receive_into(sandbox, &done);
	if (overlap.run) {
		/* No nudge has woken a worker that never spins. */
		if (sandbox->end.channel->never_spins)
			channel_wake(&sandbox->end);
		overlap.run(overlap.context);
	}
	while (!err && done < n)
		err = receive_into(sandbox, &done);
	if (err)
		leave_packets(packets + done, n - done, verdicts + done, KELP_STATUS_WORKER_LOST,
			      sandbox->crossing.drop_verdict);
	return err;
}
