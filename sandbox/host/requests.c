/* What the host sends one slot at a time: requests with their replies, blocks and files. */
#include <string.h>
#include <unistd.h>

#include "engine/skim.h"
#include "sandbox/host/answers.h"
#include "sandbox/host/memory_file.h"

/* Budgets end a load well within this many timeouts, and so does the limit on saved state. */
enum { LOAD_TIMEOUTS = 24 };

/* All the slots of one request share its deadline. */
struct exchange {
	struct sandbox *sandbox;
	struct deadline deadline;
	u32 filled; /* bytes in the next slot */
};

/* Leaves the answer in the next slot. */
static int round_trip(struct exchange *exchange, struct post post)
{
	struct sandbox *sandbox = exchange->sandbox;
	const int err = sandbox_await(sandbox, sandbox_post(sandbox, &post), &exchange->deadline);

	sandbox->end.stays++;
	exchange->filled = 0;
	return err;
}

static int send_span(struct exchange *exchange, struct span span)
{
	const struct post full = { .kind = POST_PIECE, .size = SLOT_BYTES };
	int err = 0;

	for (size_t sent = 0, size; !err && sent < span.size; sent += size) {
		size = MIN(span.size - sent, SLOT_BYTES - exchange->filled);
		memcpy(sandbox_next_slot(exchange->sandbox)->bytes + exchange->filled,
		       (const u8 *)span.bytes + sent, size);
		exchange->filled += size;
		if (exchange->filled == SLOT_BYTES)
			err = round_trip(exchange, full);
	}
	return err;
}

static int send_request(struct exchange *exchange, const struct request *request)
{
	const struct span spans[] = { request->data, request->keys, request->name };

	for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
		const int err = send_span(exchange, spans[i]);

		if (err)
			return err;
	}
	sandbox_next_slot(exchange->sandbox)->request =
		(struct wire_request){ request->args, request->data.size, request->keys.size,
				       request->name.size };
	return round_trip(exchange,
			  (struct post){ .kind = POST_REQUEST, .size = exchange->filled });
}

static int receive_reply(struct exchange *exchange, size_t limit, struct reply *reply)
{
	struct sandbox *sandbox = exchange->sandbox;
	struct wire_reply head;
	int err;

	if (!answer_take_reply(sandbox_next_slot(sandbox), limit, &head, sandbox->error))
		return sandbox_lose_liar(sandbox);
	reply->count = head.count;
	reply->cursor = head.cursor;
	for (err = 0; !err && reply->size < head.size;) {
		if (reply->size)
			err = round_trip(exchange, (struct post){ .kind = POST_MORE });
		if (!err)
			err = reply_add(reply, sandbox_next_slot(sandbox)->bytes,
					MIN(head.size - reply->size, SLOT_BYTES), sandbox->error);
	}
	if (err)
		reply_clear(reply);
	return err ?: head.result;
}

int sandbox_serve(struct sandbox *sandbox, const struct request *request, struct reply *reply)
{
	const bool is_long = request->args.op <= REQUEST_JOIN || request->args.op == REQUEST_SAVE ||
			     request->args.op == REQUEST_RESTORE ||
			     request->args.op == REQUEST_TUNE;
	const u64 fuel = request->args.op == REQUEST_FLUSH ? sandbox->crossing.fuel : 0;
	const double work_ns = is_long ? (double)sandbox->timeout_ns * (LOAD_TIMEOUTS - 1) :
					 (double)fuel * NS_PER_FUEL;
	struct exchange exchange = { sandbox, sandbox_deadline(sandbox, work_ns), 0 };
	const int err = sandbox_check(sandbox) ?: send_request(&exchange, request);

	reply_clear(reply);
	return err ?: receive_reply(&exchange, request->reply_limit, reply);
}

/* It becomes each of the worker's descriptors up to @last. */
static int send_descriptor(struct sandbox *sandbox, int fd, enum worker_fd last)
{
	/* The wait that follows explains a dead worker better than EPIPE does. */
	if (!send_with_descriptor(sandbox->end.socket, fd, last + 1) || errno == EPIPE ||
	    errno == ECONNRESET)
		return 0;
	return error_errno(sandbox->error, "cannot pass memory to the sandbox's worker");
}

int sandbox_join(struct sandbox *sandbox, int fd, struct reply *reply)
{
	const struct request request = { .args.op = REQUEST_JOIN };

	return send_descriptor(sandbox, fd, FD_COMMONS) ?: sandbox_serve(sandbox, &request, reply);
}

static int tell_of_block(struct sandbox *sandbox, struct post post)
{
	struct exchange exchange = { sandbox, sandbox_deadline(sandbox, 0), 0 };
	struct reply empty = { 0 };

	return round_trip(&exchange, post) ?: receive_reply(&exchange, 0, &empty);
}

int sandbox_show(struct sandbox *sandbox, u32 index, struct shared_block block, int fd, u64 offset,
		 bool is_writable)
{
	const struct post post = { .kind = POST_ATTACH,
				   .flags = is_writable ? POST_WRITABLE : 0,
				   .block = index,
				   .size = block.size };
	int err;

	sandbox_next_slot(sandbox)->block_offset = offset;
	err = send_descriptor(sandbox, fd, FD_BLOCK) ?: tell_of_block(sandbox, post);
	if (!err)
		sandbox->blocks[index] = block;
	return err;
}

int sandbox_attach(struct sandbox *sandbox, u32 index, size_t size, bool is_writable)
{
	const int fd =
		sandbox_check(sandbox) ?: memory_file_create("kelp-packets", size, sandbox->error);
	struct shared_block block;
	int err;

	if (fd < 0)
		return fd;
	block = (struct shared_block){ memory_file_share(fd, size, !is_writable, sandbox->error),
				       size };
	err = block.bytes ? sandbox_show(sandbox, index, block, fd, 0, is_writable) :
			    sandbox->error->code;
	close(fd);
	if (err)
		block_unmap(&block);
	return err;
}

void sandbox_detach(struct sandbox *sandbox, u32 index)
{
	sandbox->blocks[index] = (struct shared_block){ 0 };
	if (!sandbox_check(sandbox))
		tell_of_block(sandbox, (struct post){ .kind = POST_DETACH, .block = index });
}

/* The worker looks at the clock after each group, so only the disk can make it much later. */
int sandbox_skim(struct sandbox *sandbox, const struct kelp_stretch *stretch,
		 struct kelp_skimmed *skimmed)
{
	const double work_ns = (double)sandbox->timeout_ns * (LOAD_TIMEOUTS - 1) +
			       (double)sandbox->crossing.fuel * NS_PER_FUEL * SKIM_GROUP;
	struct exchange exchange = { sandbox, sandbox_deadline(sandbox, work_ns), 0 };
	struct reply empty = { 0 };
	int err = sandbox_check(sandbox) ?: send_descriptor(sandbox, stretch->fd, FD_BLOCK);

	if (err)
		return err;
	sandbox_follow(sandbox);
	sandbox_next_slot(sandbox)->stretch = *stretch;
	err = round_trip(&exchange, (struct post){ .kind = POST_SKIM }) ?:
		      receive_reply(&exchange, 0, &empty);
	if (!err &&
	    !answer_take_skimmed(sandbox_next_slot(sandbox), &sandbox->crossing, stretch, skimmed))
		return sandbox_lose_liar(sandbox);
	return err;
}
