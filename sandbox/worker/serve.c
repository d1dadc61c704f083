#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sandbox/process.h"
#include "sandbox/worker/policy.h"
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

static struct wire_outcome outcome_of(const struct kelp_packet *packet,
				      const struct wire_packet *before, const u8 *base)
{
	return (struct wire_outcome){ packet->status, packet->redirect,
				      (s32)(packet->data - (base + before->offset)), packet->len,
				      packet->wire_len };
}

/* Whether any packet has more to tell than its verdict. */
static bool has_outcomes(const struct kelp_packet *packets, const struct slot *slot, const u8 *base,
			 u32 count, bool resizes)
{
	u64 unusual = 0;

#pragma GCC unroll 4
	for (u32 i = 0; i < count; i++)
		unusual |= packets[i].redirect | (u64)packets[i].status << 32;
	for (u32 i = 0; resizes && i < count; i++) {
		const struct wire_outcome outcome =
			outcome_of(&packets[i], &slot->packets[i], base);

		unusual |= outcome.moved | (outcome.len ^ slot->packets[i].len) |
			   (outcome.wire_len ^ slot->packets[i].wire_len);
	}
	return unusual;
}

static void serve_packets(struct worker *worker, struct slot *slot)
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
	unpack(worker->packets, slot, base, post.count);
	/* The next post, if it has been made, then arrives while these packets run. */
	__builtin_prefetch(channel_slot(&worker->end, worker->number + 1));
	engine_run(&worker->engine, worker->packets, post.count, worker->verdicts);
	unusual = has_outcomes(worker->packets, slot, base, post.count, post.flags & POST_RESIZES);
	for (u32 i = 0; unusual && i < post.count; i++)
		answer->outcomes[i] = outcome_of(&worker->packets[i], &slot->packets[i], base);
	/* The host is watching the first of these lines, so they are written in one go. */
	memcpy(answer->verdicts, worker->verdicts, post.count * sizeof(u32));
	answer->has_outcomes = unusual;
}

static void send_piece(struct worker *worker, struct slot *slot)
{
	const size_t size = MIN(worker->reply.size - worker->replied, SLOT_BYTES);

	if (size)
		memcpy(slot->bytes, worker->reply.bytes + worker->replied, size);
	worker->replied += size;
}

static void send_reply(struct worker *worker, struct slot *slot, int result)
{
	const struct reply *reply = &worker->reply;

	slot->reply = (struct wire_reply){ result, worker->error.kind, reply->count, reply->cursor,
					   reply->size };
	if (result)
		memcpy(slot->message, worker->error.message, strlen(worker->error.message) + 1);
	worker->replied = 0;
	send_piece(worker, slot);
}

static void receive_piece(struct worker *worker, const struct slot *slot)
{
	if (reply_add(&worker->request, slot->bytes, slot->post.size, NULL))
		worker->request_is_cut = true;
}

/* A worker that has only reported may be given its program again. */
static void renew_engine(struct engine *engine)
{
	const struct host_line host = engine->host;

	engine_release(engine);
	*engine = (struct engine){ .host = host };
}

static int serve_whole_request(struct worker *worker, const struct wire_request *wire)
{
	const u8 *bytes = worker->request.bytes;
	const struct request request = {
		.args = wire->args,
		.data = { bytes, wire->data_size },
		.keys = { bytes + wire->data_size, wire->keys_size },
		.name = { bytes + wire->data_size + wire->keys_size, wire->name_size },
	};
	int err;

	if (request.args.op == REQUEST_LOAD)
		renew_engine(&worker->engine);
	err = engine_serve(&worker->engine, &request, &worker->reply, &worker->error);
	if (err || request.args.op != REQUEST_START)
		return err;
	errno = -policy_enter_running();
	return errno ? error_errno(&worker->error,
				   "the sandbox's worker could not confine itself") :
		       0;
}

static int serve_request(struct worker *worker, const struct slot *slot)
{
	int err;

	receive_piece(worker, slot);
	if (worker->request_is_cut)
		err = error_no_memory(&worker->error);
	else
		err = serve_whole_request(worker, &slot->request);
	worker->request_is_cut = false;
	if (worker->request.size > 2 * BULK_BYTES)
		reply_release(&worker->request);
	reply_clear(&worker->request);
	return err;
}

static int attach_block(struct worker *worker, const struct post *post)
{
	const int protection = PROT_READ | (post->flags & POST_WRITABLE ? PROT_WRITE : 0);
	u8 *bytes;
	int err = 0;

	while (channel_drain(&worker->end))
		continue;
	bytes = mmap(NULL, post->size, protection, MAP_SHARED, FD_BLOCK, 0);
	if (bytes == MAP_FAILED)
		err = error_errno(&worker->error, "the sandbox's worker cannot map packet memory");
	else
		worker->blocks[post->block] = (struct block){ bytes, post->size };
	close(FD_BLOCK);
	return err;
}

void worker_serve(struct worker *worker, struct slot *slot)
{
	const struct post *post = &slot->post;
	int result = 0;

	switch (post->kind) {
	case POST_PACKETS:
		serve_packets(worker, slot);
		return;
	case POST_PIECE:
		receive_piece(worker, slot);
		return;
	case POST_MORE:
		send_piece(worker, slot);
		return;
	}
	reply_clear(&worker->reply);
	if (post->kind == POST_REQUEST)
		result = serve_request(worker, slot);
	else if (post->kind == POST_ATTACH)
		result = attach_block(worker, post);
	else
		block_unmap(&worker->blocks[post->block]);
	send_reply(worker, slot, result);
}
