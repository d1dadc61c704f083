/*
 * A batch crosses in chunks, one to a slot, so that the worker runs the first
 * while the host packs the next. A chunk's packets are all copied, or all lie
 * in one block and run in place.
 */
#include "sandbox/host/pack.h"

enum {
	LEAST_IN_PLACE = 8, /* packets in a row; fewer cost less to copy than to give a slot */
	SLOTS_AHEAD = 2,
};

static u32 find_block(const struct sandbox *sandbox, const struct kelp_packet *packet)
{
	for (u32 i = 0; i < KELP_MAX_ALLOCS; i++)
		if (block_holds(sandbox->blocks[i], packet, sandbox->crossing.has_rooms))
			return i;
	return NO_BLOCK;
}

static void fetch_answer(const struct sandbox *sandbox, u32 number)
{
	const u32 count = sandbox->flight.chunks[number % SLOT_COUNT].count;

	channel_fetch(&channel_slot(&sandbox->end, number)->answered, slot_answer_size(count),
		      TO_READ);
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
	if (flight->count >= DEEP_FLIGHT && wait != KELP_NO_WAIT &&
	    !channel_has(&slot->answered, number))
		channel_stand_back(&sandbox->end);
	if (wait == KELP_NO_WAIT) {
		result = sandbox_poll(sandbox);
	} else {
		struct deadline deadline = sandbox_oldest_deadline(sandbox);

		result = sandbox_await(sandbox, number, &deadline) ?: 1;
	}
	if (result <= 0)
		return result;
	if (flight->count >= DEEP_FLIGHT)
		fetch_answer(sandbox, number + SLOTS_AHEAD);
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

/* The chunk begins after @sent of the @n packets, and is for post->block if that suits it. */
static void pack(const struct sandbox *sandbox, struct slot *slot, struct post *post,
		 struct chunk *chunk, size_t sent, size_t n)
{
	const struct crossing *crossing = &sandbox->crossing;
	const size_t left = n - sent;

	if (post->block < KELP_MAX_ALLOCS) {
		pack_in_place(slot, chunk, left, sandbox->blocks[post->block], crossing->has_rooms);
		if (likely(chunk->count >= MIN(left, LEAST_IN_PLACE)) ||
		    crossing_space(crossing, chunk->packets) > SLOT_BYTES)
			return;
		post->block = NO_BLOCK;
	}
	if (!sent)
		pack_look_ahead(chunk->packets, left,
				sandbox->sieve.tiles ? WINDOW_SIZE : crossing->reach);
	if (post->block == SPILL_BLOCK) {
		pack_copies(slot, chunk, left, sandbox->blocks[SPILL_BLOCK], *crossing);
	} else if (sandbox->sieve.tiles) {
		post->size = pack_sifted(slot, chunk, left, &sandbox->sieve);
		post->flags |= POST_IS_SIFTED;
	} else {
		post->size =
			pack_copies(slot, chunk, left,
				    (struct shared_block){ slot->bytes, SLOT_BYTES }, *crossing);
	}
}

/* The next chunks are likely to be of the same shape. */
static void claim_slot(const struct sandbox *sandbox, const struct post *post)
{
	const struct slot *slot = channel_slot(&sandbox->end, sandbox->posted + SLOTS_AHEAD);

	if (sandbox->flight.count + SLOTS_AHEAD > SLOT_COUNT)
		return;
	channel_fetch(slot, 1, TO_WRITE);
	slot_fetch_packets(slot, post, TO_WRITE);
}

static void post_chunk(struct sandbox *sandbox, struct slot *slot, struct post post,
		       struct chunk chunk)
{
	const struct crossing *crossing = &sandbox->crossing;
	struct flight *flight = &sandbox->flight;

	post.count = chunk.count;
	post.flags |= (flight->is_watched ? POST_IS_WATCHED : 0) |
		      (flight->count >= DEEP_FLIGHT ? POST_IS_DEEP : 0) |
		      (pack_lengths(slot, chunk) ? POST_HAS_LONG_PACKETS : 0);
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
	claim_slot(sandbox, &post);
}

size_t sandbox_send(struct sandbox *sandbox, struct kelp_packet *packets, size_t n, u32 *verdicts)
{
	size_t sent = 0;

	if (unlikely(sandbox->is_lost))
		return 0;
	while (sent < n && sandbox->flight.count < SLOT_COUNT) {
		struct chunk chunk = { .packets = &packets[sent], .verdicts = &verdicts[sent] };
		const size_t first = crossing_space(&sandbox->crossing, chunk.packets);
		struct post post = { POST_PACKETS, .block = find_block(sandbox, chunk.packets) };
		struct slot *slot;

		if (unlikely(post.block == NO_BLOCK && first > SLOT_BYTES)) {
			/* There is one spill block, so its last packet must be back first. */
			if (sandbox->flight.count || grow_spill(sandbox, first))
				break;
			post.block = SPILL_BLOCK;
		}
		slot = sandbox_next_slot(sandbox);
		pack(sandbox, slot, &post, &chunk, sent, n);
		post_chunk(sandbox, slot, post, chunk);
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
