#include "api/handle.h"

#include <stdlib.h>

#include "api/memory.h"
#include "api/turn.h"

int handle_check(struct kelp *kelp)
{
	return kelp->is_sandboxed ? sandbox_check(&kelp->sandbox) : 0;
}

int handle_ask(struct kelp *kelp, const struct request *request)
{
	batches_settle(kelp);
	if (kelp->is_sandboxed)
		return sandbox_serve(&kelp->sandbox, request, &kelp->reply);
	return engine_serve(&kelp->engine, request, &kelp->reply, &kelp->error);
}

int handle_fetch(struct kelp *kelp, struct request *request, void *answer, size_t size)
{
	int err;

	request->reply_limit = size;
	err = handle_ask(kelp, request);
	if (err)
		return err;
	if (kelp->reply.size != size)
		return handle_distrust(kelp);
	if (size)
		memcpy(answer, kelp->reply.bytes, size);
	return 0;
}

int handle_distrust(struct kelp *kelp)
{
	if (kelp->is_sandboxed)
		return sandbox_lose_liar(&kelp->sandbox);
	return error_set(&kelp->error, KELP_ERROR_SYSTEM, -EPROTO,
			 "the engine gave an answer that cannot be right");
}

int handle_take_reply(struct kelp *kelp, struct kelp_buffer *buffer)
{
	struct reply *reply = &kelp->reply;

	if (!reply_extend(reply, 0))
		return error_no_memory(&kelp->error);
	reply->bytes[reply->size] = '\0';
	*buffer = (struct kelp_buffer){ (char *)reply->bytes, reply->size };
	*reply = (struct reply){ 0 };
	return 0;
}

uint32_t kelp_version(void)
{
	return KELP_VERSION_NUMBER;
}

const struct kelp_error *kelp_last_error(const struct kelp *kelp)
{
	return turn_refusal(kelp) ?: &kelp->error;
}

const struct kelp_info *kelp_get_info(const struct kelp *kelp)
{
	return &kelp->info;
}

int kelp_pin_worker(struct kelp *kelp, int core)
{
	TAKE_TURN(kelp);
	const int err = handle_check(kelp);

	if (!err && core < KELP_ANY_CORE)
		return error_input(&kelp->error, "there is no core %d", core);
	if (err || !kelp->is_sandboxed)
		return err;
	return sandbox_pin(&kelp->sandbox, core);
}

void kelp_close(struct kelp *kelp)
{
	if (!kelp)
		return;
	turn_forget(kelp);
	/* The maps that only this program has would otherwise wait for the next to join. */
	if (kelp->has_joined && !kelp->has_batches && kelp->sharing.family->holders == 1 &&
	    circle_of(&kelp->sharing)->holders > 1)
		handle_ask(kelp, &(struct request){ .args.op = REQUEST_LEAVE });
	if (kelp->is_sandboxed)
		sandbox_stop(&kelp->sandbox);
	else
		engine_release(&kelp->engine);
	compile_thread_release(&kelp->compile_thread);
	sharing_close(&kelp->sharing);
	memory_release(kelp);
	doorbell_close(&kelp->batches.doorbell);
	reply_release(&kelp->reply);
	backlog_release(&kelp->events);
	told_coverage_release(&kelp->coverage);
	free(kelp->helpers);
	free(kelp);
}
