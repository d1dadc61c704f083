/* Running the packets of a slot. */
#include <string.h>

#include "sandbox/worker/worker.h"

enum { SLOTS_AHEAD = 2 };

static void fetch_post(const struct slot *slot)
{
	slot_fetch_packets(slot, &slot->post, TO_READ);
	channel_fetch(&slot->answered, slot_answer_size(slot->post.count), TO_WRITE);
}

/* What has been posted next then arrives while these packets run. */
static void look_ahead(struct worker *worker)
{
	for (; worker->slots_fetched <= SLOTS_AHEAD; worker->slots_fetched++) {
		const u32 number = worker->number + worker->slots_fetched;
		const struct slot *slot = channel_slot(&worker->end, number);

		if (!channel_has(&slot->posted, number))
			break;
		channel_fetch(channel_slot(&worker->end, number + 1), 1, TO_READ);
		fetch_post(slot);
	}
	worker->slots_fetched--;
}

static struct wire_long_lengths lengths_of(const struct slot *slot, u32 flags, size_t index)
{
	if (unlikely(flags & POST_HAS_LONG_PACKETS))
		return slot->long_lengths[index];
	return (struct wire_long_lengths){ slot->lengths[index].len,
					   slot->lengths[index].wire_len };
}

static inline void unpack_lengths(struct kelp_packet *packets, const struct slot *slot, u32 count,
				  u32 flags)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		const struct wire_long_lengths lengths = lengths_of(slot, flags, i);

		memcpy(&packets[i].len, &lengths, sizeof(lengths));
	}
}

static void unpack_offsets(struct kelp_packet *packets, const struct slot *slot, u8 *base,
			   u32 count)
{
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		packets[i].data = base + slot->offsets[i];
		__builtin_prefetch(packets[i].data);
	}
}

static void unpack_sifted(struct worker *worker, struct slot *slot, u32 count)
{
	if (unlikely(!worker->sieve.tiles))
		sieve_make(&worker->sieve, worker->end.channel->window, SIEVE_SPREADS);
	sieve_spread(&worker->sieve, worker->packets, count, slot->tiles, worker->windows);
}

static void unpack(struct worker *worker, struct slot *slot, u8 *base, struct post post)
{
	struct kelp_packet *packets = worker->packets;
	const u32 count = post.count;

	if (!(post.flags & POST_IS_SIFTED))
		unpack_offsets(packets, slot, base, count);
	if (unlikely(post.flags & POST_HAS_LONG_PACKETS))
		unpack_lengths(packets, slot, count, POST_HAS_LONG_PACKETS);
	else
		unpack_lengths(packets, slot, count, 0);
	if (post.flags & POST_IS_SIFTED)
		unpack_sifted(worker, slot, count);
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
		.moved = slot->post.flags & POST_RESIZES ?
				 (s32)(packet->data - (base + slot->offsets[index])) :
				 0,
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
		const struct wire_long_lengths was = lengths_of(slot, post.flags, i);

		unusual |= outcome.meta_len | outcome.moved | (outcome.len ^ was.len) |
			   (outcome.wire_len ^ was.wire_len);
	}
	return unusual;
}

void worker_run_packets(struct worker *worker, struct slot *slot)
{
	const struct post post = slot->post;
	u8 *base = post.block == NO_BLOCK ? slot->bytes : worker->blocks[post.block].bytes;
	struct wire_verdicts *answer = &slot->verdicts;
	bool unusual;

	if (!worker->slots_fetched) {
		fetch_post(slot);
		channel_fetch(channel_slot(&worker->end, worker->number + 1), 1, TO_READ);
		worker->slots_fetched = 1;
	}
	if (post.flags & POST_RESIZES)
		memset(worker->meta_lengths, 0, post.count);
	if (post.flags & POST_HAS_HOST_CONTEXTS)
		attach_contexts(worker, slot);
	unpack(worker, slot, base, post);
	look_ahead(worker);
	engine_run(&worker->engine, worker->packets, post.count, worker->verdicts);
	unusual = has_outcomes(worker, slot, base, post);
	for (u32 i = 0; unusual && i < post.count; i++)
		answer->outcomes[i] = outcome_of(worker, slot, base, i);
	/* The host is watching the first of these lines, so they are written in one go. */
	memcpy(answer->verdicts, worker->verdicts, post.count * sizeof(u32));
	answer->has_outcomes = unusual;
	answer->has_events = events_bytes(&worker->engine.instance->events) > 0;
}
