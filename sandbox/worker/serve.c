/* Answering posts: requests, which come and go in pieces, blocks and files. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "engine/skim.h"
#include "sandbox/worker/policy.h"
#include "sandbox/worker/worker.h"

static void send_piece(struct worker *worker, struct slot *slot)
{
	const size_t size = MIN(worker->reply.size - worker->replied, SLOT_BYTES);

	if (size)
		memcpy(slot->bytes, worker->reply.bytes + worker->replied, size);
	worker->replied += size;
	if (worker->replied > 4 * BULK_BYTES && worker->replied == worker->reply.size) {
		reply_release(&worker->reply);
		worker->replied = 0;
	}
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
	struct recompiler *recompiler = engine->recompiler;

	engine_release(engine);
	*engine = (struct engine){ .host = host, .recompiler = recompiler };
}

static void take_descriptors(struct worker *worker)
{
	while (channel_drain(&worker->end))
		continue;
}

static void receive_commons(struct worker *worker)
{
	take_descriptors(worker);
	close(FD_BLOCK);
	worker->engine.commons_fd = FD_COMMONS;
}

static int end_loading(struct worker *worker)
{
	arena_free_spares();
	worker->must_fork = worker->engine.tiers.phase != PHASE_OVER;
	worker->end.channel->wants_twin = worker->must_fork;
	if (worker->must_fork)
		return 0;
	twin_forgo(&worker->twin);
	errno = -policy_enter_running();
	return errno ? error_errno(&worker->error,
				   "the sandbox's worker could not confine itself") :
		       0;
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
	if (request.args.op == REQUEST_JOIN)
		receive_commons(worker);
	err = engine_serve(&worker->engine, &request, &worker->reply, &worker->error);
	return err || request.args.op != REQUEST_START ? err : end_loading(worker);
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

static int attach_block(struct worker *worker, const struct slot *slot)
{
	const struct post *post = &slot->post;
	const int protection = PROT_READ | (post->flags & POST_WRITABLE ? PROT_WRITE : 0);
	u8 *bytes;
	int err = 0;

	take_descriptors(worker);
	bytes = mmap(NULL, post->size, protection, MAP_SHARED, FD_BLOCK, (off_t)slot->block_offset);
	if (bytes == MAP_FAILED)
		err = error_errno(&worker->error, "the sandbox's worker cannot map packet memory");
	else
		worker->blocks[post->block] = (struct shared_block){ bytes, post->size };
	close(FD_BLOCK);
	return err;
}

static int skim_file(struct worker *worker, struct slot *slot)
{
	struct kelp_stretch stretch = slot->stretch;
	int err;

	while (channel_drain(&worker->end))
		continue;
	stretch.fd = FD_BLOCK;
	err = engine_skim(&worker->engine, &stretch, &slot->skimmed, &worker->error);
	close(FD_BLOCK);
	return err;
}

void worker_serve(struct worker *worker, struct slot *slot)
{
	const struct post *post = &slot->post;
	int result = 0;

	switch (post->kind) {
	case POST_PACKETS:
		worker_run_packets(worker, slot);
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
		result = attach_block(worker, slot);
	else if (post->kind == POST_SKIM)
		result = skim_file(worker, slot);
	else
		block_unmap(&worker->blocks[post->block]);
	send_reply(worker, slot, result);
}
