/* Running the packets of a slot. */
#include <string.h>

#include "sandbox/worker/worker.h"

/* Of copied bytes, this many are fetched together with the descriptors that point at them. */
enum { FIRST_LINES = 16 };

static void fetch(const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i += CACHE_LINE)
		__builtin_prefetch((const u8 *)bytes + i);
}

static void unpack(struct kelp_packet *packets, const struct slot *slot, u8 *base, u32 count)
{
#pragma GCC unroll 4
	for (u32 i = 0; i < count; i++) {
		const struct wire_packet wire = slot->packets[i];

		packets[i].data = base + wire.offset;
		packets[i].len = wire.len;
		packets[i].wire_len = wire.wire_len;
		__builtin_prefetch(packets[i].data);
	}
	if (!(slot->post.flags & POST_HAS_CONTEXTS))
		return;
	for (u32 i = 0; i < count; i++) {
		const struct wire_context *context = &slot->contexts[i];

		packets[i].time_ns = context->time_ns;
		packets[i].ingress = context->ingress;
		packets[i].headroom = context->headroom;
		packets[i].tailroom = context->tailroom;
	}
}

static void attach_contexts(struct worker *worker, struct slot *slot)
{
	for (u32 i = 0; i < slot->post.count; i++) {
		struct kelp_context *context = &slot->host_contexts[i];

		worker->packets[i].context = context->reserved[0] ? context : NULL;
		worker->meta_lengths[i] = (u8)context->meta_len;
	}
}

static struct wire_outcome outcome_of(const struct worker *worker, const struct slot *slot,
				      const u8 *base, u32 index)
{
	const struct kelp_packet *packet = &worker->packets[index];

	return (struct wire_outcome){
		.status = (u16)packet->status,
		.meta_len = worker->meta_lengths[index],
		.redirect = packet->redirect,
		.moved = (s32)(packet->data - (base + slot->packets[index].offset)),
		.len = packet->len,
		.wire_len = packet->wire_len,
	};
}

/* Whether any packet has more to tell than its verdict. */
static bool has_outcomes(const struct worker *worker, const struct slot *slot, const u8 *base,
			 struct post post)
{
	u64 unusual = 0;

#pragma GCC unroll 4
	for (u32 i = 0; i < post.count; i++)
		unusual |= worker->packets[i].redirect | (u64)worker->packets[i].status << 32;
	for (u32 i = 0; post.flags & POST_RESIZES && i < post.count; i++) {
		const struct wire_outcome outcome = outcome_of(worker, slot, base, i);

		unusual |= outcome.meta_len | outcome.moved | (outcome.len ^ slot->packets[i].len) |
			   (outcome.wire_len ^ slot->packets[i].wire_len);
	}
	return unusual;
}

void worker_run_packets(struct worker *worker, struct slot *slot)
{
	const struct post post = slot->post;
	u8 *base = post.block == NO_BLOCK ? slot->bytes : worker->blocks[post.block].bytes;
	struct wire_verdicts *answer = &slot->verdicts;
	bool unusual;

	fetch(slot->packets, post.count * sizeof(*slot->packets));
	if (post.flags & POST_HAS_CONTEXTS)
		fetch(slot->contexts, post.count * sizeof(*slot->contexts));
	if (post.block == NO_BLOCK)
		fetch(slot->bytes, MIN(post.count, FIRST_LINES) * CACHE_LINE);
	if (post.flags & POST_RESIZES)
		memset(worker->meta_lengths, 0, post.count);
	if (post.flags & POST_HAS_HOST_CONTEXTS)
		attach_contexts(worker, slot);
	unpack(worker->packets, slot, base, post.count);
	/* The next post, if it has been made, then arrives while these packets run. */
	__builtin_prefetch(channel_slot(&worker->end, worker->number + 1));
	engine_run(&worker->engine, worker->packets, post.count, worker->verdicts);
	unusual = has_outcomes(worker, slot, base, post);
	for (u32 i = 0; unusual && i < post.count; i++)
		answer->outcomes[i] = outcome_of(worker, slot, base, i);
	/* The host is watching the first of these lines, so they are written in one go. */
	memcpy(answer->verdicts, worker->verdicts, post.count * sizeof(u32));
	answer->has_outcomes = unusual;
	answer->has_events = events_bytes(&worker->engine.instance->events) > 0;
}
